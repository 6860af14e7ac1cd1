"""The functions that g is chosen from, and all about them that does not depend on the events."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from spintens.fem.assembly import WeightedMass
from spintens.fem.mesh import Mesh
from spintens.fem.operator import Operator
from spintens.fem.solver.dissection import Dissection
from spintens.fem.timeline import Timeline
from spintens.geometry.arrays import Floats, expand


class Lengths(NamedTuple):
    """The smoothing: (2 λ |W|)^¼ for each penalty."""

    space: float  # in metres
    time: float = 1.0  # as a share of the period


class Model:
    """g is linear on each triangle and a spline in time: an array of shape (modes, nodes)."""

    def __init__(self, mesh: Mesh, timeline: Timeline, operator: Operator, area: float) -> None:
        self.mesh, self.timeline, self.area = mesh, timeline, area
        self.operator = operator.on(mesh)
        self.mass = WeightedMass(mesh)
        links = self.mass.layout.astype(bool) + sparse.eye_array(len(mesh), dtype=bool)
        self.dissection = Dissection(links @ links, mesh.nodes)
        pack, nodes = self.dissection.packing, np.arange(len(mesh))
        self.pack_diagonal = pack(nodes, nodes, nodes, np.ones(len(nodes)))
        rows, columns = self.mass.layout.tocoo().coords
        upper = np.flatnonzero(columns >= rows)
        self.pack_mass = pack(rows[upper], columns[upper], upper, np.ones(len(upper)))
        # Bᵀ diag(w) B as a function of w: each row of B couples every pair of its columns.
        b = self.operator.matrix
        row = b.tocoo().coords[0]
        one, onward = expand(b.indptr[row + 1] - np.arange(b.nnz))
        row, other = row[one], one + onward
        self.pack_penalty = pack(b.indices[one], b.indices[other], row, b.data[one] * b.data[other])

    def strength(self, length: float) -> float:
        """The λ of a smoothing length."""
        return length**4 / (2 * self.area)

    @cached_property
    def constant(self) -> Floats:
        """The modes' coefficients in the function 1, as a column."""
        return self.timeline.coefficients(np.ones((len(self.timeline.times), 1)))

    def uniform(self) -> Floats:
        return self.constant * np.full(len(self.mesh), -np.log(self.mesh.area))

    def carried(self, functions: Sequence[Floats], source: "Model") -> list[Floats]:
        """Functions of another model, as ones of this."""
        in_time = self.timeline.coefficients(source.timeline.modes(self.timeline.times))
        basis = source.mesh.basis(self.mesh.nodes)
        return [in_time @ (basis @ g.T).T for g in functions]
