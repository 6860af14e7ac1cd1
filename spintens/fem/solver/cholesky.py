"""The sparse Cholesky factorisation, as a tree of dense ones that LAPACK does.

Beside a general sparse LU it is faster, takes a stack of matrices with one pattern, and gives the
diagonal of the inverse.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from spintens.fem.solver.dissection import Dissection, Front
from spintens.geometry.arrays import Floats, Ints


class Cholesky:
    """Factors of a stack of matrices, each packed by `Dissection.packing`.

    Raises LinAlgError unless all are positive definite.
    """

    def __init__(self, dissection: Dissection, packed: Floats, *, solves: bool = True) -> None:
        """Without `solves` it gives only the determinant."""
        self.dissection, count = dissection, len(packed)
        store = np.zeros((count, dissection.fronts[-1].panel.stop))
        # For each front: its columns of the matrix, which become L₁₁⁻¹ above −L₂₁ L₁₁⁻¹.
        self._steps = [store[:, f.panel].reshape(count, -1, f.size) for f in dissection.fronts]
        self.log_determinant = 0.0
        for k, entries in enumerate(packed):
            store[k, dissection.places] = entries
            updates: dict[Front, Floats] = {}
            for front, step in zip(dissection.fronts, self._steps, strict=True):
                _eliminate(front, step[k], updates, solves)
            self.log_determinant -= 2 * float(np.log(store[k, dissection.pivots]).sum())

    def solve(self, loads: Floats) -> Floats:
        """With a row of `loads` for each matrix."""
        order = self.dissection.order
        flat = loads.take(order, axis=1).ravel()
        times: Any = np.dot if len(loads) == 1 else np.matmul  # the first is quicker to call
        for step, _, own, nodes in self._sweep:
            change = times(step, flat[own])
            flat[own] = 0.0
            change += flat[nodes]
            flat[nodes] = change
        for _, transposed, own, nodes in reversed(self._sweep):
            flat[own] = times(transposed, flat[nodes])
        solution = np.empty_like(loads)
        solution[:, order] = flat.reshape(loads.shape)
        return solution

    @cached_property
    def _sweep(self) -> list[tuple[Floats, Floats, slice | Ints, Ints]]:
        """Each front's step and places in the flattened loads. Indexing takes much of the time."""
        pairs = list(zip(self.dissection.fronts, self._steps, strict=True))
        if (count := len(self._steps[0])) == 1:
            return [(step[0], step[0].T, front.own, front.nodes) for front, step in pairs]
        starts = len(self.dissection.order) * np.arange(count)[:, None, None]
        places = ((step, starts + front.nodes[:, None], front.size) for front, step in pairs)
        return [(step, step.mT, at[:, :size], at) for step, at, size in places]

    def inverse_diagonal(self) -> Floats:
        """Exact, by Takahashi's recursion: a front's inverse needs only that on its border."""
        count = len(self._steps[0])
        diagonal = np.empty((count, len(self.dissection.order)))
        borders: dict[Front, Floats] = {}
        for front, step in zip(self.dissection.fronts[::-1], self._steps[::-1], strict=True):
            border = borders.pop(front, np.empty((count, 0, 0)))
            side = border @ step[:, front.size :]
            own = step.mT @ np.concatenate([step[:, : front.size], side], axis=1)
            diagonal[:, self.dissection.order[front.own]] = own.diagonal(axis1=1, axis2=2)
            for child in front.children:
                inverse = np.block([[own, side.mT], [side, border]])
                borders[child] = inverse.take(child.in_parent, 1).take(child.in_parent, 2)
        return diagonal


def _eliminate(front: Front, panel: Floats, updates: dict[Front, Floats], solves: bool) -> None:
    """In place. It takes the children's updates, and leaves its own for the border."""
    rest = np.zeros((len(panel) - front.size,) * 2)
    for child in front.children:
        update = updates.pop(child)
        for is_rest, target, source in child.patches:
            patch = (rest if is_rest else panel)[target]
            patch += update[source]
    # LAPACK sees transposes: its upper triangle is our lower.
    root, side = panel[: front.size].T, panel[front.size :].T
    if lapack.dpotrf(root, overwrite_a=True)[1]:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    lapack.dtrtri(root, overwrite_c=True)
    if len(rest):
        blas.dtrmm(1.0, root, side, trans_a=True, overwrite_b=True)
        updates[front] = blas.dsyrk(-1.0, side, 1.0, rest.T, trans=True, overwrite_c=True).T
        if solves:
            blas.dtrmm(-1.0, root, side, overwrite_b=True)
