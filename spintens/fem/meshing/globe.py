"""Meshes of windows on the sphere, made in a stereographic projection, which keeps shapes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import KDTree

from spintens.fem.mesh import NEXT, PREVIOUS, Mesh
from spintens.fem.meshing.outline import Outline
from spintens.fem.meshing.plane import triangulate
from spintens.fem.meshing.sizes import Sizes
from spintens.fem.nearest import closest_weights
from spintens.geometry.arrays import Floats, Ints
from spintens.geometry.sphere import RADIUS, SphereWindow

_CANDIDATES = 1000


class Chart:
    """The projection that sends `pole` to infinity. Opposite the pole its scale is true."""

    def __init__(self, pole: Floats) -> None:
        self.pole = pole
        self._axes = np.linalg.svd(pole[None])[2][1:]

    def flatten(self, xyz: Floats) -> Floats:
        chord = ((xyz - self.pole) ** 2).sum(axis=1, keepdims=True)
        return xyz @ self._axes.T * 4 * RADIUS**2 / np.maximum(chord, 1e-6)

    def scale(self, xy: Floats) -> Floats:
        return 1 + (xy**2).sum(axis=1) / (4 * RADIUS**2)

    def lift(self, xy: Floats) -> Floats:
        return self.pole + (xy @ self._axes - 2 * self.pole) / self.scale(xy)[:, None]


@dataclass(frozen=True, eq=False)
class GlobeMesh(Mesh):
    chart: Chart
    cap: float  # the radius of the triangles around the chart's pole, which come last; or 0

    def locate(self, points: Floats) -> tuple[Ints, Floats]:
        triangle = self._flat.locate(self.chart.flatten(points))[0]
        in_cap = np.linalg.norm(points - self.chart.pole, axis=1) < 1.5 * self.cap
        if in_cap.any():
            triangle[in_cap] = super().locate(points[in_cap])[0]
        return triangle, closest_weights(points, self.corners[triangle])[0]

    @cached_property
    def _flat(self) -> Mesh:
        at_pole = (self.corners == self.chart.pole).all(axis=2).any(axis=1)
        return Mesh(self.chart.flatten(self.nodes), self.triangles[~at_pole])


class GlobeMesher:
    def __init__(self, window: SphereWindow, events: Floats) -> None:
        edges = window.edges
        self.perimeter = float(np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1).sum())
        # The pole is far from the boundary, and outside the window or away from the events.
        poles = _spread_over_sphere(_CANDIDATES)
        room = np.minimum(KDTree(edges[:, 0]).query(poles)[0], 2 * RADIUS)
        inside = window.contains(poles)
        lonely = KDTree(events[:: len(events) // 5000 + 1]).query(poles)[0].clip(max=RADIUS)
        best = np.argmax(np.where(inside, np.minimum(room, RADIUS / 2 + lonely) / 10, room))
        self.chart, self._room, self._covers_pole = Chart(poles[best]), room[best], inside[best]
        self._events = self.chart.flatten(events)
        lines = shapely.linestrings(self.chart.flatten(edges.reshape(-1, 3)).reshape(-1, 2, 2))
        # Rounding joins the ends that meet at 180° and at the poles.
        self._enclosed = shapely.build_area(shapely.union_all(lines, grid_size=0.25))

    def mesh(self, sizes: Sizes) -> Mesh:
        chart, shape, cap = self.chart, self._enclosed, 0.0
        if self._covers_pole:
            cap = min(0.9 * sizes(chart.pole[None])[0], self._room / 2)
            turns = np.arange(6) * np.pi / 3
            hexagon = 4 * RADIUS**2 / cap * np.column_stack([np.cos(turns), np.sin(turns)])
            shape = shapely.Polygon(hexagon) - shape
        flat, triangles = triangulate(
            Outline(shape, self._events),
            sizes,
            lambda xy: sizes(chart.lift(xy)) * chart.scale(xy),
        )
        nodes = chart.lift(flat)
        if cap:
            is_rim = Mesh(flat, triangles).is_rim
            rim = np.column_stack([triangles[:, PREVIOUS][is_rim], triangles[:, NEXT][is_rim]])
            rim = rim[np.linalg.norm(nodes[rim[:, 0]] - chart.pole, axis=1) < 1.5 * cap]
            triangles = np.vstack([triangles, np.c_[rim, np.full(len(rim), len(nodes))]])
            nodes = np.vstack([nodes, chart.pole])
        mesh = Mesh.cleaned(nodes, triangles)
        return GlobeMesh(mesh.nodes, mesh.triangles, chart, cap)


def _spread_over_sphere(count: int) -> Floats:
    """A Fibonacci spiral."""
    height, turn = (2 * np.arange(count) + 1) / count - 1, np.arange(count) * np.pi * (3 - 5**0.5)
    across = np.sqrt(1 - height**2)
    return RADIUS * np.column_stack([across * np.cos(turn), across * np.sin(turn), height])
