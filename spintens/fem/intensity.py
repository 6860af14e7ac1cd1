"""The fitted intensity, and other functions on its mesh."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from spintens.fem.assembly import blunted, log_integrals
from spintens.fem.criteria import Criterion
from spintens.fem.masses import point_masses
from spintens.fem.mesh import Mesh
from spintens.fem.model import Lengths
from spintens.fem.problem import Problem, State
from spintens.fem.runs import runs_of
from spintens.fem.solver.threads import one_thread
from spintens.geometry.arrays import Floats, extent
from spintens.geometry.intensity import Field, Intensity
from spintens.geometry.window import Window


class MeshField(Field):
    """exp g, times `factor` if there is one. Both are linear on each triangle."""

    _factor: Floats | None = None

    def __init__(self, mesh: Mesh, g: Floats, factor: Floats | None = None) -> None:
        self.mesh, self._g, self._factor = mesh, g, factor

    def at(self, xy: Floats) -> Floats:
        basis = self.mesh.basis(xy)
        values = np.exp((basis @ self._g.T).T)
        return values if self._factor is None else values * (basis @ self._factor.T).T

    def on(self, xs: Floats, ys: Floats) -> Floats:
        if len(xs) * len(ys) < len(self.mesh):
            return super().on(xs, ys)
        runs = runs_of(self.mesh.plane, xs, ys)
        values = runs.interpolate(self._g)
        np.exp(values, out=values)
        if self._factor is not None:
            values *= np.maximum(runs.interpolate(self._factor), 0)
        return values


class FemIntensity(MeshField, Intensity):
    """With a time axis, arrays over the nodes have a leading dimension for its steps."""

    window: Window
    error_allows_for_bias = True

    def __init__(
        self, problem: Problem, coefficients: Floats, lengths: Lengths, window: Window, total: float
    ) -> None:
        self.problem, self.coefficients = problem, coefficients
        self.lengths, self.window, self._total = lengths, window, total
        self.mesh, self.axis = problem.model.mesh, problem.model.timeline.axis

    @classmethod
    def solved(
        cls, criterion: Criterion, lengths: Lengths, window: Window, rough: bool = False
    ) -> "FemIntensity":
        problem, g = criterion.estimate(lengths, rough)
        return cls(problem, g, lengths, window, criterion.sample.rows.total)

    @cached_property
    @one_thread()
    def log_density(self) -> Floats:
        """The logarithm at the nodes of the share of the events per square metre."""
        if self.axis is None:
            g = blunted(self.mesh, self.coefficients[0])
            return g - log_integrals(self.mesh, g[None])
        maps = []
        for modes, weights in self.problem.model.timeline.steps():
            moments = np.array([blunted(self.mesh, g) for g in modes @ self.coefficients])
            moments += np.log(weights)[:, None]
            maps.append(logsumexp(moments, axis=0))
        return np.array(maps) - logsumexp(log_integrals(self.mesh, np.array(maps)))

    @cached_property
    def _g(self) -> Floats:  # type: ignore[override]
        return self.log_density + np.log(self.total)

    def _shaped(self, steps: Floats) -> Floats:
        return steps[0] if self.axis is None else steps

    @property
    def total(self) -> float:
        return self._total

    @cached_property
    def step_totals(self) -> Floats:
        return np.exp(log_integrals(self.mesh, np.atleast_2d(self._g)))

    @cached_property
    def widths(self) -> Floats:
        """The smoothing acts like a kernel this wide at each node: less where events are many."""
        model = self.problem.model
        peak = (model.timeline.values @ self.coefficients).max(axis=0)
        relative = np.clip(peak + np.log(model.area), -60, 60)
        return self.lengths.space * model.operator.stretch * np.exp(-relative / 4)

    @cached_property
    def scale(self) -> float:
        narrow = np.quantile(self.widths, 0.1, weights=self.problem.events, method="inverted_cdf")
        return min(float(narrow), self.window.diameter / 10)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        return extent(self.mesh.nodes)

    @one_thread()
    def resmoothed(self, factor: float) -> "FemIntensity":
        lengths = Lengths(*(length * factor for length in self.lengths))
        state, _ = self.problem.solve(lengths, (self.coefficients,), tolerance=1e-6)
        return FemIntensity(self.problem, state.g, lengths, self.window, self.total)

    @one_thread()
    def standard_error(self) -> Field:
        """The intensity times the standard deviation of g, in the Laplace approximation."""
        problem, g, timeline = self.problem, self.coefficients, self.problem.model.timeline
        factor = State(problem, problem.penalty(self.lengths), g).factor()
        variance = factor.variances(timeline.step_means()) / problem.count
        if self.axis is not None:
            # The factor knows each node's mean intensity and each step's, but not how the map
            # changes. In three dimensions, the variance goes as the intensity to the power −¼.
            of_step = logsumexp(self.log_density, axis=1, b=self.mesh.masses, keepdims=True)
            shortfall = logsumexp(self.log_density, axis=0) + of_step - self.log_density
            variance *= np.exp(np.minimum(shortfall, 40) / 4)
        return MeshField(self.mesh, self._g, self._shaped(np.sqrt(variance)))

    def split(self, finest: float) -> tuple[Field | None, Iterator[tuple[Floats, Floats]]]:
        """The share that goes to point masses rises from 0 to 1 as features narrow to `finest`."""
        if self.widths.min() >= finest:
            return self, iter(())
        narrow = np.clip(2 - self.widths / finest, 0, 1)
        masses = point_masses(self.mesh, self.window, np.atleast_2d(self._g), narrow, finest)
        wide = MeshField(self.mesh, self._g, 1 - narrow)
        return wide, ((xy, self._shaped(events)) for xy, events in masses)
