"""Edge correction: the share of a kernel that lies inside the window, e(x), on the true polygon."""

from spintens.kernel.edge.mass import between_rungs, mass_at, mass_inside, peak

__all__ = ["between_rungs", "mass_at", "mass_inside", "peak"]
