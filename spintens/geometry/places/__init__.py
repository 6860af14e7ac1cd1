"""What the recorded places stand for: themselves, addresses with noise, or cells of a lattice."""
