"""Meshes of planar windows: a simplified outline, filled with a graded triangular lattice.

The work is bounded by the sizes asked for: nothing is refined until some quality is reached.
"""

from typing import Any

import numpy as np
import pythoncdt as cdt
import shapely
from scipy.spatial import KDTree

from spintens.fem.mesh import Mesh
from spintens.fem.meshing.outline import Outline, SizeAt
from spintens.fem.meshing.sizes import Sizes
from spintens.geometry.arrays import Floats, Ints
from spintens.geometry.coverage import boundary_edges
from spintens.geometry.window import PlaneWindow

NODES_PER_SQUARE = 2 / 3**0.5  # of a lattice, in a square whose side is an edge's length
_CLEARANCE = 0.55  # between the lattice and the boundary, in edges
_SIXTH_TURN = np.exp(1j * np.pi / 3)
_NEIGHBOURS = np.array([[1, 0], [0, 1], [-1, 1], [-1, 0], [0, -1], [1, -1]])


class PlaneMesher:
    """Meshes one window at any size. Islands that hold any of `events` are never left out."""

    def __init__(self, window: PlaneWindow, events: Floats) -> None:
        self.origin = window.low
        shape = shapely.transform(window.shape, lambda xy: xy - self.origin)
        self.outline = Outline(shape, events - self.origin)
        self.perimeter = float(shape.length)

    def mesh(self, sizes: Sizes) -> Mesh:
        nodes, triangles = triangulate(self.outline, sizes, lambda xy: sizes(xy + self.origin))
        return Mesh.cleaned(nodes + self.origin, triangles)


def triangulate(outline: Outline, sizes: Sizes, size_at: SizeAt) -> tuple[Floats, Ints]:
    """The constrained Delaunay triangulation. `size_at` is `sizes` in the outline's coordinates."""
    shape = outline.simplified(size_at, sizes.rough)
    edges = boundary_edges(shape)
    rim, ends = np.unique(edges.reshape(-1, 2).view(complex), return_inverse=True)
    nodes = np.concatenate([rim, _lattice(shape, edges, sizes, size_at)])
    delaunay: Any = cdt.Triangulation(
        cdt.VertexInsertionOrder.AUTO, cdt.IntersectingConstraintEdges.NOT_ALLOWED, 0.0
    )
    delaunay.insert_vertices(_as_xy(nodes))
    delaunay.insert_edges(ends.reshape(-1, 2).astype(np.uint32))
    delaunay.erase_outer_triangles_and_holes()
    return _as_xy(nodes), delaunay.triangles_array()["vertices"]


def _as_xy(z: np.ndarray) -> Floats:
    return z.view(float).reshape(-1, 2)


def _lattice(shape: shapely.Geometry, edges: Floats, sizes: Sizes, size_at: SizeAt) -> np.ndarray:
    """Inner nodes, as complex numbers. Each level adds the centres of the last one's triangles."""
    shapely.prepare(shape)
    shore = KDTree(np.vstack([edges[:, 0], edges.mean(axis=1)]))
    low, high = np.reshape(shape.bounds, (2, 2)) @ [1, 1j]
    step = sizes.largest  # one of the levels has such edges
    levels = max(int(np.ceil(np.log(abs(high - low) / step) / np.log(np.sqrt(3)))), 0)
    unit = step * (1 + _SIXTH_TURN) ** levels
    whole, is_new = np.zeros((1, 2), np.int64), np.ones(1, bool)  # multiples of two unit vectors
    nodes = np.empty(0, complex)
    while len(whole):
        z = (low + high) / 2 + unit * (whole[:, 0] + _SIXTH_TURN * whole[:, 1])
        size, inside = size_at(_as_xy(z)), shapely.contains_xy(shape, z.real, z.imag)
        reach = max(abs(unit), _CLEARANCE * size.max())
        to_shore = shore.query(_as_xy(z), distance_upper_bound=reach)[0]
        level = z[is_new & inside & (to_shore > _CLEARANCE * size)]
        if len(nodes) + len(level) > sizes.most:
            break
        nodes = np.append(nodes, level)
        a, b = whole[(size < abs(unit) / 3**0.25) & (inside | (to_shore < abs(unit)))].T
        parents, unit = np.column_stack([a - b, a + 2 * b]), unit / (1 + _SIXTH_TURN)
        children = (parents[:, None] + _NEIGHBOURS).reshape(-1, 2)
        children = children[np.unique(children @ [1 << 32, 1], return_index=True)[1]]
        whole = np.vstack([parents, children])
        is_new = np.arange(len(whole)) >= len(parents)
    return nodes
