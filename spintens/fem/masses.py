"""An intensity on a mesh as point masses, for features too narrow for a raster's samples."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from spintens.fem.assembly import mean_of_exp
from spintens.fem.mesh import Mesh
from spintens.geometry.arrays import Floats, chunks, expand
from spintens.geometry.sphere import RADIUS, SphereWindow
from spintens.geometry.window import Window

_VALUES_AT_ONCE = 1 << 20
_MOST_MASSES = 1 << 24


def point_masses(
    mesh: Mesh, window: Window, g: Floats, share: Floats, finest: float
) -> Iterator[tuple[Floats, Floats]]:
    """Batches of places in the window and their part of share · exp g, for each row of g.

    Each triangle is cut into like ones, whose exact integrals go to their centres.
    """
    triangles, shore = np.flatnonzero(share[mesh.triangles].any(axis=1)), _Shore(mesh, window)
    cuts = 4 * mesh.side_lengths[triangles].max(axis=1) / finest
    cuts /= max(np.sqrt((cuts**2).sum() * len(g) / _MOST_MASSES), 1)
    cuts = np.ceil(cuts.clip(2, 256)).astype(np.intp)
    for count in np.unique(cuts):
        pieces, chosen = _pieces(count), triangles[cuts == count]
        centres = pieces.mean(axis=1)
        for part in chunks(len(chosen), max(_VALUES_AT_ONCE // (len(g) * count**2), 1)):
            nodes = mesh.triangles[chosen[part]]
            means = mean_of_exp(np.tensordot(g[:, nodes], pieces, (2, 2)))
            areas = mesh.areas[chosen[part], None] / count**2 * (share[nodes] @ centres.T)
            yield shore.moved_in(centres @ mesh.nodes[nodes]), (means * areas).reshape(len(g), -1)


def _pieces(count: int) -> Floats:
    """The barycentric corners of count² like triangles that tile a triangle."""
    origins = np.column_stack(expand(count - np.arange(count)))
    upright = origins[:, None] + [[0, 0], [1, 0], [0, 1]]
    inverted = origins[origins.sum(axis=1) < count - 1, None] + [[1, 1], [1, 0], [0, 1]]
    corners = np.vstack([upright, inverted]) / count
    return np.concatenate([1 - corners.sum(axis=2, keepdims=True), corners], axis=2)


class _Shore:
    """The mesh strays a little over the true boundary."""

    def __init__(self, mesh: Mesh, window: Window) -> None:
        self.mesh, self.window = mesh, window

    def moved_in(self, by_triangle: Floats) -> Floats:
        """Each triangle's points in turn. One that is out goes to a near one that is in."""
        points = self._on_ground(by_triangle.reshape(-1, by_triangle.shape[2]))
        outside = ~self.window.contains(points)
        if outside.any():
            strays = outside.reshape(len(by_triangle), -1).any(axis=1).repeat(by_triangle.shape[1])
            centroids = self._centroids.data[np.unique(self._centroids.query(points[outside])[1])]
            tree = KDTree(np.vstack([points[strays & ~outside], centroids]), balanced_tree=False)
            points[outside] = tree.data[tree.query(points[outside])[1]]
        return points

    def _on_ground(self, points: Floats) -> Floats:
        if isinstance(self.window, SphereWindow):
            return points * RADIUS / np.linalg.norm(points, axis=1, keepdims=True)
        return points

    @cached_property
    def _centroids(self) -> KDTree:
        centroids = self._on_ground(self.mesh.centroids)
        inside = self.window.contains(centroids)
        return KDTree(centroids[inside] if inside.any() else centroids, balanced_tree=False)
