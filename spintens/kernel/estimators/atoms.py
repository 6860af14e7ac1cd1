"""Kernels as a few point masses each, for what is too narrow to sample on a lattice."""

from collections.abc import Iterator

import numpy as np

from spintens.geometry.arrays import Floats, Ints, chunks
from spintens.geometry.sphere import RADIUS, tangents
from spintens.geometry.window import PlaneWindow, Window
from spintens.kernel.kernels import Kernel

_FEWEST, _MOST, _BATCH = 16, 1 << 16, 1 << 17
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def atoms(
    xy: Floats, kernel: Kernel, h: Floats | float, window: Window | None, budget: int
) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Batches of atoms in the window: each one's kernel, its place and its share of that kernel."""
    count = int(np.clip(budget // max(len(xy), 1), _FEWEST, _MOST))
    quantiles = (np.arange(count) + 0.5) / count
    if xy.shape[1] == 1:
        offsets = kernel.reach(5) * (2 * quantiles - 1)
        shares = kernel.profile(offsets**2)
    else:
        offsets = np.sqrt(kernel.quantile(quantiles)) * np.exp(
            1j * _GOLDEN_ANGLE * np.arange(count)
        )
        shares = np.ones(count)
    # The event's own place keeps its mass where all other atoms fall outside the window.
    offsets, shares = np.append(offsets, 0), np.append(shares, 1e-9)
    widths = np.broadcast_to(h, len(xy))
    for rows in chunks(len(xy), _BATCH // count):
        places = _moved(xy[rows], widths[rows, None] * offsets)
        inside = np.ones(places.shape[:2], bool)
        if window is not None:
            near = np.arange(len(places))
            if isinstance(window, PlaneWindow):
                near = near[window.is_near_boundary(xy[rows], widths[rows] * np.abs(offsets).max())]
            tested = places[near, :-1].reshape(-1, xy.shape[1])
            inside[near, :-1] = window.contains(tested).reshape(len(near), count)
        kept = np.flatnonzero(inside)
        yield (
            rows.start + kept // len(shares),
            places.reshape(-1, xy.shape[1]).take(kept, axis=0),
            (shares / (inside @ shares)[:, None]).take(kept),
        )


def _moved(xy: Floats, offsets: np.ndarray) -> Floats:
    """Offsets are complex numbers; on the sphere, their lengths are chords."""
    if xy.shape[1] < 3:
        return xy[:, None] + np.dstack([offsets.real, offsets.imag][: xy.shape[1]])
    east, north = tangents(xy)
    drop = np.minimum(np.abs(offsets) ** 2 / (2 * RADIUS**2), 2)[..., None]
    sideways = offsets.real[..., None] * east[:, None] + offsets.imag[..., None] * north[:, None]
    return xy[:, None] * (1 - drop) + sideways * np.sqrt(1 - drop / 2)
