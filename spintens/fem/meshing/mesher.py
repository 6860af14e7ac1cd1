"""Meshes that follow the estimate: fine where its features are narrow, within a budget."""

from dataclasses import replace

import numpy as np

from spintens.errors import DataError, UsageError
from spintens.fem.mesh import MAX_NODES, Mesh
from spintens.fem.meshing.globe import GlobeMesher
from spintens.fem.meshing.plane import NODES_PER_SQUARE, PlaneMesher
from spintens.fem.meshing.sizes import Sizes
from spintens.geometry.arrays import Floats
from spintens.geometry.sphere import RADIUS, SphereWindow
from spintens.geometry.window import PlaneWindow, Window

NODE_BUDGET = 50_000
_FIRST_NODES, _LEAST_NODES = 500, 2_000  # in the window, were the mesh even
_PER_WIDTH = 0.7  # an edge's length, in local smoothing lengths
_WIDEST_ON_GLOBE = np.radians(4) * RADIUS  # flat triangles then lack 0.06% of the area


class Mesher:
    """Meshes of one window, in the plane or on the sphere."""

    def __init__(self, window: Window, events: Floats) -> None:
        self.window, self._meshes = window, _mesher_of(window, events)

    def side(self, nodes: float) -> float:
        """The edge length of an even mesh with about so many nodes."""
        inner = np.sqrt(NODES_PER_SQUARE * self.window.area / nodes)
        return max(float(inner), self._meshes.perimeter / (2 * nodes))

    def first(self) -> Mesh:
        return self._meshes.mesh(Sizes(self.side(_FIRST_NODES), rough=True))

    def even(self, size: float) -> Mesh:
        nodes = (
            NODES_PER_SQUARE * self.window.area / size / size + self._meshes.perimeter / size / 2
        )
        if nodes > MAX_NODES:
            fits = max(self.side(MAX_NODES / 2), 1.2 * self._meshes.perimeter / MAX_NODES)
            raise UsageError(
                f"--mesh-size {size:g} means about {nodes:.2g} nodes, and the limit is "
                f"{MAX_NODES:,}. Give a size of {float(f'{fits:.2g}'):g} or more, or leave it out."
            )
        widest = 5 * _WIDEST_ON_GLOBE if isinstance(self.window, SphereWindow) else np.inf
        return self._meshes.mesh(Sizes(min(size, self.window.diameter, widest)))

    def graded(
        self, places: Floats, lengths: Floats, largest: float, budget: int, rough: bool = False
    ) -> Mesh:
        """With about these edge lengths at and around the places; a rough one, twice those."""
        lengths = np.maximum(lengths, 1e-7 * self.window.diameter)
        sizes, factor = Sizes(largest, places, lengths, rough=rough), 2.0 if rough else 1.0
        for most in (4, 4, 4, 1):  # the grading and the shores take nodes too
            mesh = self._meshes.mesh(replace(sizes.coarser(factor), most=most * budget))
            if len(mesh) < 1.2 * budget:
                break
            factor *= np.sqrt(len(mesh) / budget)
        return mesh

    def wanted(self, mesh: Mesh, widths: Floats, budget: int) -> tuple[Floats, float, bool]:
        """Edge lengths at a mesh's nodes, the greatest of them, and whether the budget set them."""
        largest = self.side(min(_LEAST_NODES, budget / 2))
        if isinstance(self.window, SphereWindow):
            largest = min(largest, _WIDEST_ON_GLOBE)
        # A spike far narrower than the edges has no true width yet, and must not take the budget.
        lengths = np.minimum(np.maximum(_PER_WIDTH * widths, mesh.spacing / 16), largest)
        is_limited = False
        for _ in range(20):
            excess = 1.1 * NODES_PER_SQUARE * (mesh.masses / lengths**2).sum() / budget
            if excess < 1.02:
                break
            lengths, is_limited = np.minimum(lengths * np.sqrt(excess), largest), True
        return lengths, largest, is_limited


def _mesher_of(window: Window, events: Floats) -> PlaneMesher | GlobeMesher:
    if isinstance(window, PlaneWindow):
        return PlaneMesher(window, events)
    if isinstance(window, SphereWindow):
        return GlobeMesher(window, events)
    raise DataError("Finite elements need events on an area. For a line, use a kernel estimator.")
