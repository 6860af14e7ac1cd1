"""The place on triangles in space that lies nearest to a point."""

import numpy as np
from scipy.spatial import KDTree

from spintens.geometry.arrays import Floats, Ints, chunks

_BATCH = 1 << 13


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("nd,nd->n", a, b)


def on_segments(points: Floats, ends: Floats) -> tuple[Floats, Floats]:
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
        share, far = on_segments(points[rows], corners[rows][:, side])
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
        self._centres = KDTree(centres)

    def locate(self, points: Floats) -> tuple[Ints, Floats]:
        found = self._centres.query(points)[1]
        for part in chunks(len(points), _BATCH):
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
