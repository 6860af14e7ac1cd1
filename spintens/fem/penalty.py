"""The roughness penalty, and factorisations of it with and without the events' part."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spintens.fem.model import Lengths, Model
from spintens.fem.solver.cholesky import Cholesky
from spintens.geometry.arrays import Floats, sum_by

_ROUNDING = 1e-15


class Penalty:
    """λ ∫∫ (L g)² + λₜ ∫∫ (∂²g/∂t²)², as ½ gᵀ Q g. With a reaction, g's level goes free."""

    def __init__(self, model: Model, lengths: Lengths, masses: Floats, shares: Floats) -> None:
        """`shares` is the share of the events in each part of the mesh."""
        self.model, mesh = model, model.mesh
        # Past this, rounding would swamp the events' hold on a part's level, and g is flat anyway.
        size = np.bincount(mesh.part).astype(float)
        ceiling = (shares * np.minimum(1e13, 1e6 * size**2) / size)[mesh.part]
        ceiling /= model.operator.squares @ np.ones(len(mesh))
        self.weights = np.minimum(2 * model.strength(lengths.space) / mesh.masses, ceiling)
        self.in_time = 2 * model.strength(lengths.time) * model.timeline.curvature[:, None] * masses
        self._pull = self.weights * model.operator.reaction
        self._pull_on_level = float(self._pull @ model.operator.reaction)

    def _residual(self, g: Floats) -> Floats:
        operator = self.model.operator
        residual = (operator.matrix @ g.T).T
        for _ in range(2 if self._pull_on_level else 0):  # again, for what rounding left of it
            residual -= np.outer(residual @ self._pull / self._pull_on_level, operator.reaction)
        return residual

    def value(self, g: Floats) -> float:
        return (
            float((self._residual(g) ** 2 @ self.weights).sum() + np.vdot(self.in_time * g, g)) / 2
        )

    def times(self, g: Floats) -> Floats:
        pushed = self.model.operator.transposed @ (self._residual(g) * self.weights).T
        return pushed.T + self.in_time * g

    def factor(self, modes: Floats, entries: Floats | None = None) -> "Factor":
        """Of Q's block for each of some orthonormal mixtures of the modes, given as columns.

        `entries` are those of a weighted mass matrix to add to each block.
        """
        model, row_sums = self.model, modes.T**2 @ self.in_time
        # As much again as rounding may take from the diagonal keeps the pivots positive.
        diagonal = row_sums + _ROUNDING * (self.weights @ model.operator.squares)
        packed = model.pack_diagonal @ diagonal.T + (model.pack_penalty @ self.weights)[:, None]
        if entries is not None:
            packed += model.pack_mass @ entries.T
            row_sums = row_sums + np.add.reduceat(entries, model.mass.layout.indptr[:-1], axis=1)
        solves = entries is not None or self._pull_on_level > 0
        cholesky = Cholesky(model.dissection, packed.T, solves=solves)
        if not self._pull_on_level:
            return Factor(modes, cholesky, np.zeros((1, 1)), cholesky.log_determinant)
        # Freeing the level takes a matrix of rank one away.
        pulled = cholesky.solve(np.tile(self._pull @ model.operator.matrix, (len(row_sums), 1)))
        remainder = (pulled * row_sums).sum(axis=1, keepdims=True)
        change = float(np.log(remainder / self._pull_on_level).sum())
        return Factor(
            modes, cholesky, pulled / np.sqrt(remainder), cholesky.log_determinant + change
        )

    @cached_property
    def log_determinant(self) -> float:
        """Of Q without its null space, up to a constant."""
        part, curvature = self.model.mesh.part, self.model.timeline.curvature
        is_free = sum_by(part, self.model.operator.reaction) == 0
        in_space = (
            np.log(self.weights).sum() + np.log(sum_by(part, 1 / self.weights)[is_free]).sum()
        )
        flat = int((curvature == 0).sum())
        total = flat * float(in_space - np.log(self._pull_on_level or 1))
        if flat < len(curvature):
            total += self.factor(np.eye(len(curvature))[:, flat:]).log_determinant
        return total


@dataclass(frozen=True, eq=False)
class Factor:
    """A matrix for each of `modes`: its inverse is a Cholesky factor's plus `extra`'s square."""

    modes: Floats
    cholesky: Cholesky
    extra: Floats
    log_determinant: float

    def solve(self, loads: Floats) -> Floats:
        loads = self.modes.T @ loads
        along = (self.extra * loads).sum(axis=1, keepdims=True)
        return self.modes @ (self.cholesky.solve(loads) + self.extra * along)

    def variances(self, means: Floats) -> Floats:
        """At each node, of the sums of the modes' coefficients that the rows of `means` give."""
        return (means @ self.modes) ** 2 @ (self.cholesky.inverse_diagonal() + self.extra**2)
