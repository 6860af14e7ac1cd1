"""A function on a planar mesh, at all the points of a lattice.

Along a row within a triangle it is a straight line, so no point has to be searched for.
"""

from functools import lru_cache

import numpy as np

from spintens.fem.locate import PlaneLocator
from spintens.geometry.arrays import Floats, Ints, expand


def runs_of(plane: PlaneLocator, xs: Floats, ys: Floats) -> "Runs":
    """The last are kept, for the other groups' maps on the same mesh and lattice."""
    return _kept(plane, tuple(xs.tolist()), tuple(ys.tolist()))


@lru_cache(maxsize=1)
def _kept(plane: PlaneLocator, xs: tuple[float, ...], ys: tuple[float, ...]) -> "Runs":
    return Runs(plane, np.array(xs), np.array(ys))


class Runs:
    """The lattice's rows, cut into stretches that each lie in one triangle or off the mesh."""

    def __init__(self, plane: PlaneLocator, xs: Floats, ys: Floats) -> None:
        self._shape = len(ys), len(xs)
        triangle, start, stop = _crossings(plane.corners, xs, ys)
        row, column = np.divmod(start, len(xs))
        weights = plane.weights(triangle, xs[column], ys[row])
        slopes = plane.affine[2::2].take(triangle, axis=1)

        off = _off_mesh(plane, xs, ys, np.append(0, stop), np.append(start, len(xs) * len(ys)))
        row, column = np.divmod(off, len(xs))
        nearest, along = plane.locate(np.column_stack([xs[column], ys[row]]))

        order = np.argsort(start := np.append(start, off), kind="stable")
        start, triangle = start[order], np.append(triangle, nearest)[order]
        self._lengths = np.diff(start, append=len(xs) * len(ys))
        self._nodes = plane.triangles.T.take(triangle, axis=1)
        # The second and third corners' weights at each run's start, and their slopes along it.
        self._weights = np.hstack([weights[1:], along.T[1:]]).take(order, axis=1)
        self._slopes = np.pad(slopes, ((0, 0), (0, len(off)))).take(order, axis=1)
        self._offsets = np.tile(xs, len(ys)) - xs[start % len(xs)].repeat(self._lengths)

    def interpolate(self, at_nodes: Floats) -> Floats:
        """Leading dimensions are kept."""
        values = np.empty((*at_nodes.shape[:-1], *self._shape))
        for known, found in zip(
            np.atleast_2d(at_nodes), values.reshape(-1, len(self._offsets)), strict=True
        ):
            corners = known.take(self._nodes)
            rises = corners[1:] - corners[0]
            slopes = np.einsum("kr,kr->r", rises, self._slopes)
            first = np.einsum("kr,kr->r", rises, self._weights) + corners[0]
            np.multiply(slopes.repeat(self._lengths), self._offsets, out=found)
            found += first.repeat(self._lengths)
        return values


def _crossings(corners: Floats, xs: Floats, ys: Floats) -> tuple[Ints, Ints, Ints]:
    """Each stretch that a triangle covers: the triangle, and its ends in the flattened lattice."""
    near = np.flatnonzero((corners[:, :, 0] > xs[0]).any(1) & (corners[:, :, 0] <= xs[-1]).any(1))
    order = np.argsort(corners[near, :, 1], axis=1)
    rising = corners[near[:, None], order].T.copy()  # the lowest, middle and highest corner
    first, last = ys.searchsorted(rising[1, ::2])
    triangle, step = expand(last - first)
    row = first[triangle] + step
    (x0, x1, x2), (y0, y1, y2) = rising.take(triangle, axis=2)
    y = ys[row]
    across = x0 + (x2 - x0) * (y - y0) / (y2 - y0)
    is_low = y < y1
    xa, ya, xb, yb = (np.where(is_low, a, b) for a, b in ((x0, x1), (y0, y1), (x1, x2), (y1, y2)))
    along = xa + (xb - xa) * (y - ya) / (yb - ya)
    start = row * len(xs) + xs.searchsorted(np.minimum(across, along))
    stop = row * len(xs) + xs.searchsorted(np.maximum(across, along))
    kept = np.flatnonzero(stop > start)
    kept = kept[np.argsort(start[kept])]
    return near[triangle[kept]], start[kept], stop[kept]


def _off_mesh(plane: PlaneLocator, xs: Floats, ys: Floats, start: Ints, stop: Ints) -> Ints:
    """Where the nearest place on the mesh changes, in these stretches of the flattened lattice."""
    gap, step = expand(np.maximum(stop - start, 0))
    places = start[gap] + step
    cell = plane.cell(xs, ys[:, None]).take(places)
    return places[(step == 0) | (np.diff(cell, prepend=-1) != 0) | plane.is_near_rim(cell)]
