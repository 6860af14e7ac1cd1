"""Which triangle holds a point, or lies nearest to it."""

from functools import cached_property, reduce

import numpy as np
from scipy.spatial import KDTree

from spintens.geometry.arrays import Bools, Floats, Ints, chunks, expand

_BATCH = 1 << 15
_ON_EDGE = -1e-9  # a barycentric weight that still counts as inside


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("nd,nd->n", a, b)


def _on_segments(points: Floats, ends: Floats) -> tuple[Floats, Floats]:
    """The share of the way along each segment that is nearest its point; how far that is."""
    offset, along = points - ends[:, 0], ends[:, 1] - ends[:, 0]
    share = np.clip(_dot(offset, along) / _dot(along, along), 0, 1)
    gap = offset - share[:, None] * along
    return share, np.sqrt(_dot(gap, gap))


def closest_weights(points: Floats, corners: Floats) -> tuple[Floats, Floats]:
    """Barycentric weights of the place on each triangle nearest its point; how far that is."""
    offset, u = points - corners[:, 0], corners[:, 1] - corners[:, 0]
    uu, ou = _dot(u, u), _dot(offset, u)
    v = corners[:, 2] - corners[:, 0]
    uv = _dot(u, v) / uu
    upright = v - uv[:, None] * u
    t = _dot(offset, upright) / _dot(upright, upright)
    s = ou / uu - t * uv
    weights, gap = np.column_stack([1 - s - t, s, t]), offset - s[:, None] * u - t[:, None] * v
    beyond = weights < 0
    distance = np.where(beyond.any(axis=1), np.inf, np.sqrt(_dot(gap, gap)))
    for corner, side in enumerate(([1, 2], [2, 0], [0, 1])):
        rows = np.flatnonzero(beyond[:, corner])
        share, far = _on_segments(points[rows], corners[rows][:, side])
        better = far < distance[rows]
        rows = rows[better]
        distance[rows], weights[rows, corner] = far[better], 0
        weights[rows[:, None], side] = np.c_[1 - share, share][better]
    return weights, distance


class Nearest:
    """Finds the nearest of many triangles in space.

    Those of like size share a tree of their centres, so that a large one is not hidden by small.
    """

    def __init__(self, corners: Floats) -> None:
        self.corners = corners
        centres = corners.mean(axis=1)
        self.radii = np.linalg.norm(corners - centres[:, None], axis=2).max(axis=1)
        size = np.minimum(np.log(self.radii.max() / self.radii) // np.log(3), 6)
        members = [np.flatnonzero(size == each) for each in np.unique(size)]
        self.trees = [(rows, KDTree(centres[rows]), self.radii[rows].max()) for rows in members]
        self.centres = KDTree(centres)

    def locate(self, points: Floats) -> tuple[Ints, Floats]:
        found = self.centres.query(points)[1]
        for part in chunks(len(points), _BATCH // 4):
            self._improve(points[part], found[part])
        return found, closest_weights(points, self.corners[found])[0]

    def _improve(self, points: Floats, found: Ints) -> None:
        best = closest_weights(points, self.corners[found])[1]
        for rows, tree, radius in self.trees:
            unsure, seen = np.arange(len(points)), 0
            for count in (4, 16, 64, 256):
                reach = best[unsure].max() + radius
                ranks = np.arange(seen, count) + 1
                far, member = tree.query(points[unsure], ranks, distance_upper_bound=reach)
                other = rows.take(member, mode="clip")
                point, rank = np.nonzero(far - self.radii[other] < best[unsure, None])
                point, other = unsure[point], other[point, rank]
                distance = closest_weights(points[point], self.corners[other])[1]
                np.minimum.at(best, point, distance)
                wins = distance == best[point]
                found[point[wins]] = other[wins]
                unsure, seen = unsure[far[:, -1] - radius < best[unsure]], count
                if not len(unsure):
                    break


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
        share, distance = _on_segments(xy.take(point, axis=0), self._rim.take(edge, axis=0))
        least = np.minimum.reduceat(distance, np.flatnonzero(step == 0))
        best = np.flatnonzero(distance == least[point])
        best = best[np.diff(point[best], prepend=-1) > 0]
        return edge[best], share[best]

    @cached_property
    def _rim_middles(self) -> KDTree:
        return KDTree(self._rim.mean(axis=1))
