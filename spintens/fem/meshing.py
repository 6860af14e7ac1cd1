"""Meshes of planar windows: a simplified outline, filled with a graded triangular lattice.

The work is bounded by the sizes asked for: nothing is refined until some quality is reached.
"""

from typing import Any

import numpy as np
import pythoncdt as cdt
import shapely
from scipy.spatial import KDTree

from spintens.fem.mesh import Mesh
from spintens.fem.outline import Outline, SizeAt
from spintens.geometry.arrays import Floats, Ints
from spintens.geometry.coverage import boundary_edges
from spintens.geometry.window import PlaneWindow

NODES_PER_SQUARE = 2 / 3**0.5  # of a lattice, in a square whose side is an edge's length
_GRADE, _ROUGH_GRADE = 0.35, 0.7  # how fast edges may lengthen with distance
_CLEARANCE = 0.55  # between the lattice and the boundary, in edges
_SIXTH_TURN = np.exp(1j * np.pi / 3)
_NEIGHBOURS = np.array([[1, 0], [0, 1], [-1, 1], [-1, 0], [0, -1], [1, -1]])


class Sizes:
    """The edge length wanted at each place: `largest`, but less at and around the given places."""

    def __init__(
        self,
        largest: float,
        places: Floats | None = None,
        lengths: Floats | None = None,
        rough: bool = False,
    ) -> None:
        self.largest, self.rough, self._tree = largest, rough, None
        self._grade = _ROUGH_GRADE if rough else _GRADE
        if places is not None and lengths is not None and (lengths < largest).any():
            # Lifted by its length, the nearest place has the least √(length² + (grade·distance)²).
            self._tree = KDTree(np.column_stack([places, lengths / self._grade])[lengths < largest])

    def __call__(self, points: Floats) -> Floats:
        if self._tree is None:
            return np.full(len(points), self.largest)
        lifted = np.column_stack([points, np.zeros(len(points))])
        distance = self._tree.query(lifted, distance_upper_bound=self.largest / self._grade)[0]
        return np.minimum(self._grade * distance, self.largest)


class PlaneMesher:
    """Meshes one window at any size. Islands that hold any of `events` are never left out."""

    def __init__(self, window: PlaneWindow, events: Floats) -> None:
        self.origin = window.low
        shape = shapely.transform(window.shape, lambda xy: xy - self.origin)
        self.outline = Outline(shape, events - self.origin)
        self.perimeter = float(shape.length)

    def mesh(self, sizes: Sizes) -> Mesh:
        nodes, triangles = triangulate(
            self.outline, lambda xy: sizes(xy + self.origin), sizes.largest, sizes.rough
        )
        return Mesh.cleaned(nodes + self.origin, triangles)


def triangulate(outline: Outline, size_at: SizeAt, step: float, rough: bool) -> tuple[Floats, Ints]:
    """The constrained Delaunay triangulation. One of the lattice's levels has edges of `step`."""
    shape = outline.simplified(size_at, rough)
    edges = boundary_edges(shape)
    rim, ends = np.unique(edges.reshape(-1, 2).view(complex), return_inverse=True)
    nodes = np.concatenate([rim, _lattice(shape, edges, size_at, step)])
    delaunay: Any = cdt.Triangulation(
        cdt.VertexInsertionOrder.AUTO, cdt.IntersectingConstraintEdges.NOT_ALLOWED, 0.0
    )
    delaunay.insert_vertices(_as_xy(nodes))
    delaunay.insert_edges(ends.reshape(-1, 2).astype(np.uint32))
    delaunay.erase_outer_triangles_and_holes()
    return _as_xy(nodes), delaunay.triangles_array()["vertices"]


def _as_xy(z: np.ndarray) -> Floats:
    return z.view(float).reshape(-1, 2)


def _lattice(shape: shapely.Geometry, edges: Floats, size_at: SizeAt, step: float) -> np.ndarray:
    """Inner nodes, as complex numbers. Each level adds the centres of the last one's triangles."""
    shapely.prepare(shape)
    shore = KDTree(np.vstack([edges[:, 0], edges.mean(axis=1)]))
    low, high = np.reshape(shape.bounds, (2, 2)) @ [1, 1j]
    levels = max(int(np.ceil(np.log(abs(high - low) / step) / np.log(np.sqrt(3)))), 0)
    unit = step * (1 + _SIXTH_TURN) ** levels
    whole, is_new = np.zeros((1, 2), np.int64), np.ones(1, bool)  # multiples of two unit vectors
    nodes = []
    while len(whole):
        z = (low + high) / 2 + unit * (whole[:, 0] + _SIXTH_TURN * whole[:, 1])
        size, inside = size_at(_as_xy(z)), shapely.contains_xy(shape, z.real, z.imag)
        reach = max(abs(unit), _CLEARANCE * size.max())
        to_shore = shore.query(_as_xy(z), distance_upper_bound=reach)[0]
        nodes.append(z[is_new & inside & (to_shore > _CLEARANCE * size)])
        a, b = whole[(size < abs(unit) / 3**0.25) & (inside | (to_shore < abs(unit)))].T
        parents, unit = np.column_stack([a - b, a + 2 * b]), unit / (1 + _SIXTH_TURN)
        children = (parents[:, None] + _NEIGHBOURS).reshape(-1, 2)
        children = children[np.unique(children @ [1 << 32, 1], return_index=True)[1]]
        whole = np.vstack([parents, children])
        is_new = np.arange(len(whole)) >= len(parents)
    return np.concatenate(nodes)
