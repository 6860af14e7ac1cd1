"""Triangles in the plane or in space, and the piecewise linear functions on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from spintens.errors import DataError
from spintens.fem.locate import PlaneLocator
from spintens.fem.nearest import Nearest
from spintens.geometry.arrays import Bools, Floats, Ints, sum_by

MAX_NODES = 400_000
_MOST_AT_A_NODE = 3_000  # the penalty couples each pair of them
NEXT, PREVIOUS = [1, 2, 0], [2, 0, 1]


@dataclass(frozen=True, eq=False)
class Mesh:
    nodes: Floats  # (n, 2) or (n, 3), in metres
    triangles: Ints  # (m, 3) rows of `nodes`

    @classmethod
    def cleaned(cls, nodes: Floats, triangles: Ints) -> "Mesh":
        """Without flat triangles or unused nodes, and cut where triangles meet at a node only."""
        raw = cls(nodes, triangles.astype(np.intp))
        triangles = raw.triangles[raw.areas > 1e-10 * raw.side_lengths.max(axis=1) ** 2]
        if not len(triangles):
            raise DataError("The mesh has no triangle with an area. Check its coordinates.")
        fan = _fans(cls(nodes, triangles))
        kept, corners = np.unique(triangles.ravel() * len(fan) + fan, return_inverse=True)
        if len(kept) > MAX_NODES:
            raise DataError(
                f"The mesh has {len(kept):,} nodes, and the limit is {MAX_NODES:,}. "
                "Use a coarser mesh or a simpler window."
            )
        if (most := np.bincount(corners.ravel()).max()) > _MOST_AT_A_NODE:
            raise DataError(
                f"{most:,} triangles of the mesh meet at one node, and the limit is "
                f"{_MOST_AT_A_NODE:,}. Use a more even mesh or a simpler window."
            )
        return cls(nodes[kept // len(fan)], corners.reshape(-1, 3))

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def corners(self) -> Floats:
        return self.nodes[self.triangles]

    @cached_property
    def centroids(self) -> Floats:
        return (self.corners[:, 0] + self.corners[:, 1] + self.corners[:, 2]) / 3

    @property
    def sides(self) -> Floats:
        """The vector along the side opposite each corner."""
        return self.corners[:, PREVIOUS] - self.corners[:, NEXT]

    @cached_property
    def side_lengths(self) -> Floats:
        return np.sqrt(np.einsum("tcd,tcd->tc", sides := self.sides, sides))

    @cached_property
    def areas(self) -> Floats:
        a, b, _ = self.sides.transpose(1, 2, 0)
        if len(a) == 2:
            return np.abs(a[0] * b[1] - a[1] * b[0]) / 2
        return np.linalg.norm(np.cross(a, b, axis=0), axis=0) / 2

    @cached_property
    def area(self) -> float:
        return float(self.areas.sum())

    def to_nodes(self, amounts: Floats) -> Floats:
        """Share an amount for each triangle equally among its corners."""
        return sum_by(self.triangles.ravel(), np.repeat(amounts / 3, 3), len(self))

    @cached_property
    def masses(self) -> Floats:
        """The area that belongs to each node: the lumped mass matrix."""
        return self.to_nodes(self.areas)

    @cached_property
    def spacing(self) -> Floats:
        """The typical length of the edges around each node."""
        return self.to_nodes(self.areas * self.side_lengths.mean(axis=1)) / self.masses

    @cached_property
    def _edges(self) -> tuple[Ints, Ints]:
        a, b = self.triangles[:, NEXT], self.triangles[:, PREVIOUS]
        keys = np.minimum(a, b).astype(np.int64) * len(self) + np.maximum(a, b)
        keys, edge = np.unique(keys, return_inverse=True)
        return np.column_stack(np.divmod(keys, len(self))), edge.reshape(-1, 3)

    @property
    def edges(self) -> Ints:
        """Each pair of neighbouring nodes, once."""
        return self._edges[0]

    @property
    def edge_of(self) -> Ints:
        """The row of `edges` that lies opposite each corner."""
        return self._edges[1]

    @property
    def is_rim(self) -> Bools:
        """Whether the side opposite each corner is on the boundary."""
        return np.bincount(self.edge_of.ravel())[self.edge_of] == 1

    @cached_property
    def part(self) -> Ints:
        """The number of the connected part that each node belongs to."""
        return _components(self.edges[:, 0], self.edges[:, 1], len(self))

    def locate(self, points: Floats) -> tuple[Ints, Floats]:
        """The triangle of each point and its barycentric weights; off the mesh, the nearest's."""
        return (self.plane if self.nodes.shape[1] == 2 else self._nearest).locate(points)

    def basis(self, points: Floats) -> sparse.csr_array:
        """The matrix that takes values at the nodes to values at the points."""
        triangle, weights = self.locate(points)
        starts = np.arange(0, weights.size + 1, 3)
        entries = (weights.ravel(), self.triangles[triangle].ravel(), starts)
        return sparse.csr_array(entries, shape=(len(points), len(self)))

    @cached_property
    def plane(self) -> PlaneLocator:
        return PlaneLocator(self.nodes, self.triangles, self.is_rim)

    @cached_property
    def _nearest(self) -> Nearest:
        return Nearest(self.corners)


def _components(a: Ints, b: Ints, size: int) -> Ints:
    links = sparse.coo_array((np.ones(len(a), bool), (a, b)), shape=(size, size))
    return connected_components(links, directed=False)[1].astype(np.intp)


def _fans(mesh: Mesh) -> Ints:
    """A number for each corner, the same for those at one node that are joined through edges."""
    corner = np.arange(mesh.triangles.size).reshape(-1, 3)
    ends = []
    for edge in (mesh.edge_of[:, NEXT], mesh.edge_of[:, PREVIOUS]):
        ends.append(corner.size + 2 * edge + (mesh.edges[edge, 1] == mesh.triangles))
    size = corner.size + mesh.edges.size
    return _components(np.tile(corner.ravel(), 2), np.ravel(ends), size)[: corner.size]
