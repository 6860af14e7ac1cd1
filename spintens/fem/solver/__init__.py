"""Newton's method and the sparse Cholesky factorisation. They know nothing of events."""
