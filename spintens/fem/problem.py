"""The penalised likelihood of one pattern: J(g) = −mean g(xᵢ) + ∫ exp g + penalty."""

from functools import cached_property, partial

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import xlogy

from spintens.fem.mesh import Mesh
from spintens.fem.model import Lengths, Model
from spintens.fem.penalty import Factor, Penalty
from spintens.fem.solver.newton import NotConverged, Solver, minimise
from spintens.geometry.arrays import Floats, sum_by

_ENOUGH_EVENTS = 5  # for a part of the window to have an intensity of its own
_NEAR_NODES = 60


class Problem:
    def __init__(self, model: Model, load: Floats, count: float) -> None:
        """`load` is `Timeline.load` of the events, which count as `count` independent ones."""
        self.model, self.count, mesh = model, count, model.mesh
        events = np.maximum((model.constant * load).sum(axis=0), 0)
        self.load = load / events.sum()
        self.events = events = events / events.sum()  # the share at each node
        self.areas, self.shares = mesh.areas, sum_by(mesh.part, events)
        if len(self.shares) > 1 or len(model.timeline) > 1:
            # The penalty leaves each part's level and trend free: a pseudo-event holds them.
            area = sum_by(mesh.part, mesh.masses)
            self.load = self.load + model.constant * mesh.masses / area[mesh.part] / count
            self.shares = self.shares + 1 / count
            growth = 1 + _area_per_event(mesh, events * count) / area
            self.areas = mesh.areas * growth[mesh.part[mesh.triangles[:, 0]]]

    def penalty(self, lengths: Lengths) -> Penalty:
        return Penalty(self.model, lengths, self.model.mesh.to_nodes(self.areas), self.shares)

    def solve(
        self,
        lengths: Lengths,
        starts: tuple[Floats, ...] = (),
        solver: Solver | None = None,
        tolerance: float = 1e-9,
    ) -> tuple["State", Solver]:
        """From the best of `starts`, with a factorisation from a like problem if there is one."""
        expand = partial(State, self, self.penalty(lengths))
        here = min(map(expand, starts), key=lambda state: state.value, default=None)
        if here is None or not here.value < 1e6:
            here, solver = expand(self.model.uniform()), None
        return minimise(expand, here, solver, tolerance)


class State:
    """J and its derivatives at one g."""

    def __init__(self, problem: Problem, penalty: Penalty, g: Floats) -> None:
        self.problem, self.penalty, self.g = problem, penalty, g
        self._time, self._mass = problem.model.timeline, problem.model.mass
        moments = zip(self._time.values @ g, self._time.weights, strict=True)
        with np.errstate(over="ignore", invalid="ignore"):  # a step too far is taken back
            self._entries = np.array(
                [self._mass.entries(at, w * problem.areas) for at, w in moments]
            )
            value = float(self._entries.sum() - np.vdot(problem.load, g) + penalty.value(g))
        self.value = value if np.isfinite(value) else np.inf

    @cached_property
    def _matrices(self) -> sparse.csr_array:
        return self._mass.matrices(self._entries)

    def _weighted(self, moments: Floats) -> Floats:
        return self._time.values.T @ (self._matrices @ moments.ravel()).reshape(len(moments), -1)

    def gradient(self) -> Floats:
        ones = np.ones((len(self._entries), self.g.shape[1]))
        return self._weighted(ones) - self.problem.load + self.penalty.times(self.g)

    def hessian_times(self, direction: Floats) -> Floats:
        return self._weighted(self._time.values @ direction) + self.penalty.times(direction)

    def factor(self) -> Factor:
        """Of the Hessian. With time, of its blocks for the mixtures of modes that it couples least.

        They are not coupled at all where the intensity varies in time alone.
        """
        values, masses = self._time.values, self.problem.model.mesh.masses
        events = np.add.reduceat(self._entries.sum(axis=0), self._mass.layout.indptr[:-1])
        typical = np.exp(xlogy(events, events / masses).sum() / events.sum()) / events.sum()
        in_time = values.T * (typical * self._entries.sum(axis=1)) @ values
        in_time += np.diag(self.penalty.in_time.sum(axis=1) / masses.sum())
        modes = np.linalg.eigh(in_time).eigenvectors
        try:
            return self.penalty.factor(modes, (values @ modes).T ** 2 @ self._entries)
        except np.linalg.LinAlgError:
            raise NotConverged from None


def _area_per_event(mesh: Mesh, events: Floats) -> Floats:
    """In each part. Where it has too few events to tell, the nearest ones make up the number."""
    area, own = sum_by(mesh.part, mesh.masses), sum_by(mesh.part, events)
    lacking = np.maximum(_ENOUGH_EVENTS - own, 0)
    held = np.flatnonzero(events > 1e-9)
    tree = KDTree(mesh.nodes[held])
    around = sum_by(tree.query(mesh.nodes)[1], mesh.masses, len(held))
    centres = np.column_stack([sum_by(mesh.part, c * mesh.masses) / area for c in mesh.nodes.T])
    near = tree.query(centres, np.arange(min(_NEAR_NODES, len(held))) + 1)[1]
    nearby = around[near].sum(axis=1) / events[held][near].sum(axis=1)
    return (area + lacking * nearby) / (own + lacking)
