"""Which triangle of a planar mesh holds a point, or lies nearest to it."""

from functools import cached_property, reduce

import numpy as np
from scipy.spatial import KDTree

from spintens.fem.nearest import on_segments
from spintens.geometry.arrays import Bools, Floats, Ints, chunks, expand

_BATCH = 1 << 15
_ON_EDGE = -1e-9  # a barycentric weight that still counts as inside


class PlaneLocator:
    """A grid whose lines follow the nodes, with the triangles that may reach each cell."""

    def __init__(self, nodes: Floats, triangles: Ints, is_rim: Bools) -> None:
        self.triangles = triangles
        self.corners = corners = nodes[triangles]
        self._rim_triangle, opposite = np.nonzero(is_rim)
        self._rim_ends = np.array([[1, 2], [2, 0], [0, 1]], np.intp)[opposite]
        self._rim = corners[self._rim_triangle[:, None], self._rim_ends]
        (ux, uy), (vx, vy) = ((corners[:, k] - corners[:, 0]).T for k in (1, 2))
        # The first corner, and the gradients of the other two's weights.
        self.affine = np.vstack(
            [corners[:, 0].T, np.array([vy, -vx, -uy, ux]) / (ux * vy - uy * vx)]
        )
        shares = np.linspace(0, 1, 2 * int(np.sqrt(len(nodes))) + 2)
        self._lines = [
            np.union1d(np.quantile(c, shares), np.linspace(c.min(), c.max(), len(shares) // 4))
            for c in nodes.T
        ]
        self._width = len(self._lines[0]) + 1

    def cell(self, x: Floats, y: Floats) -> Ints:
        return self._lines[1].searchsorted(y) * self._width + self._lines[0].searchsorted(x)

    def _centre(self, cell: Ints) -> tuple[Floats, Floats]:
        x, y = (np.r_[c[0], (c[1:] + c[:-1]) / 2, c[-1]] for c in self._lines)
        return x[cell % self._width], y[cell // self._width]

    def _covered(self, low: Floats, high: Floats) -> tuple[Ints, Ints, Ints]:
        """Each box with each cell that it reaches; and where a cell starts, were they sorted."""
        first, last = self.cell(*low.T), self.cell(*high.T)
        rows, columns = np.divmod(last - first, self._width)
        box, place = expand((rows + 1) * (columns + 1))
        row, column = np.divmod(place, columns[box] + 1)
        cell = first[box] + row * self._width + column
        counts = np.bincount(cell, minlength=(len(self._lines[1]) + 1) * self._width)
        return box, cell, np.append(0, counts.cumsum())

    @cached_property
    def _buckets(self) -> tuple[Ints, Ints]:
        """The triangles of all cells in one list, the likeliest first, and where each starts."""
        corners = self.corners.transpose(1, 0, 2)
        triangle, cell, starts = self._covered(
            reduce(np.minimum, corners), reduce(np.maximum, corners)
        )
        depth = reduce(np.minimum, self.weights(triangle, *self._centre(cell)))
        return triangle[np.argsort(cell + 1 / (3 + np.maximum(depth, -1.5)))], starts

    @cached_property
    def _rim_buckets(self) -> tuple[Ints, Ints]:
        """The same for the boundary's edges, with a margin for what its simplification cut off."""
        margin = np.hypot(*(self._rim[:, 1] - self._rim[:, 0]).T)[:, None] / 4
        edge, cell, starts = self._covered(
            self._rim.min(axis=1) - margin, self._rim.max(axis=1) + margin
        )
        return edge[np.argsort(cell, kind="stable")], starts

    def is_near_rim(self, cell: Ints) -> Bools:
        starts = self._rim_buckets[1]
        return starts[cell] < starts[cell + 1]

    def weights(self, triangle: Ints, x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        x0, y0, sx, sy, tx, ty = (row.take(triangle) for row in self.affine)
        x, y = x - x0, y - y0
        s, t = sx * x + sy * y, tx * x + ty * y
        return 1 - s - t, s, t

    def locate(self, xy: Floats) -> tuple[Ints, Floats]:
        triangle, weights = np.empty(len(xy), np.intp), np.empty((len(xy), 3))
        for part in chunks(len(xy), _BATCH):
            triangle[part] = found = self.search(xy[part])
            weights[part].T[:] = self.weights(found, *xy[part].T)
        off = np.flatnonzero(triangle < 0)
        if len(off):
            triangle[off], weights[off] = self.on_rim(xy[off])
        return triangle, weights

    def search(self, xy: Floats) -> Ints:
        """The triangle that holds each point, or −1."""
        members, starts = self._buckets
        x, y = xy.T.copy()
        cell = self.cell(x, y)
        turn, end = starts[cell], starts[cell + 1]
        found, left = np.full(len(xy), -1), np.flatnonzero(turn < end)
        while len(left):
            triangle = members[turn[left]]
            inside = reduce(np.minimum, self.weights(triangle, x[left], y[left])) >= _ON_EDGE
            found[left[inside]] = triangle[inside]
            turn[left] += 1
            left = left[~inside & (turn[left] < end[left])]
        return found

    def on_rim(self, xy: Floats) -> tuple[Ints, Floats]:
        """The nearest place on the boundary. Points far from it share the answer for their cell."""
        cell = self.cell(*xy.T)
        is_near = self.is_near_rim(cell)
        edge, share = np.empty(len(xy), np.intp), np.full(len(xy), 0.5)
        cells, member = np.unique(cell[~is_near], return_inverse=True)
        edge[~is_near] = self._rim_middles.query(np.column_stack(self._centre(cells)))[1][member]
        near = np.flatnonzero(is_near)
        for rows in (near[part] for part in chunks(len(near), _BATCH)):
            edge[rows], share[rows] = self._nearest_edge(xy[rows], cell[rows])
        weights = np.zeros((len(xy), 3))
        np.put_along_axis(weights, self._rim_ends[edge], np.c_[1 - share, share], axis=1)
        return self._rim_triangle[edge], weights

    def _nearest_edge(self, xy: Floats, cell: Ints) -> tuple[Ints, Floats]:
        """Of those in each point's cell, and the share of the way along it."""
        members, starts = self._rim_buckets
        counts = starts[cell + 1] - starts[cell]
        point, step = expand(counts)
        edge = members[starts[cell][point] + step]
        share, distance = on_segments(xy.take(point, axis=0), self._rim.take(edge, axis=0))
        least = np.minimum.reduceat(distance, np.flatnonzero(step == 0))
        best = np.flatnonzero(distance == least[point])
        best = best[np.diff(point[best], prepend=-1) > 0]
        return edge[best], share[best]

    @cached_property
    def _rim_middles(self) -> KDTree:
        return KDTree(self._rim.mean(axis=1))
