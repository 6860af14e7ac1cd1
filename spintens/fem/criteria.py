"""How well a smoothing suits one pattern on one mesh. Lower is better."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from spintens.fem.assembly import log_integrals
from spintens.fem.model import Lengths, Model
from spintens.fem.problem import Problem, State
from spintens.fem.sample import Sample
from spintens.fem.solver.newton import Solver
from spintens.geometry.arrays import Floats

# Newton stops after a step that gains less than this: in the log-likelihood, and in J.
_ROUGH, _SEARCH, _FINAL = (2.0, 1e-2), (0.1, 1e-4), (1e-3, 1e-7)


class Path:
    """One problem's solutions at the smoothings tried, from which the next fit starts."""

    def __init__(self, problem: Problem, start: Floats | None = None) -> None:
        self.problem, self.start = problem, start
        self.solver: Solver | None = None
        self._solved: dict[Lengths, Floats] = {}

    def solve(self, lengths: Lengths) -> State:
        tolerance = min(_SEARCH[0] / self.problem.count, _SEARCH[1])
        state, self.solver = self.problem.solve(
            lengths, self.starts(lengths), self.solver, tolerance
        )
        self._solved[lengths] = state.g
        return state

    def starts(self, lengths: Lengths) -> tuple[Floats, ...]:
        """The nearest solution, and the line through the nearest two."""
        if not self._solved:
            return () if self.start is None else (self.start,)
        offsets = np.log(list(self._solved)) - np.log(lengths)
        order = np.argsort(np.abs(offsets).sum(axis=1))[:2]
        solutions = [list(self._solved.values())[k] for k in order]
        if len(order) == 2:
            apart = offsets[order[1]] - offsets[order[0]]
            share = -offsets[order[0]] @ apart / (apart @ apart)
            solutions[1] = solutions[0] + share * (solutions[1] - solutions[0])
        return tuple(solutions)


class Criterion(ABC):
    def __init__(self, model: Model, sample: Sample, start: Floats | None, seed: int) -> None:
        self.model, self.sample, self.seed = model, sample, seed
        self._basis = model.mesh.basis(sample.rows.xy)
        self.path = Path(Problem(model, self._load(sample.capped), sample.count), start)

    def _load(self, weights: Floats) -> Floats:
        return self.model.timeline.load(self._basis, weights, self.sample.rows.z)

    @abstractmethod
    def __call__(self, lengths: Lengths) -> float: ...

    def estimate(self, lengths: Lengths, rough: bool = False) -> tuple[Problem, Floats]:
        """The fit with the true weights."""
        path, sample = self.path, self.sample
        problem = path.problem
        if not np.array_equal(sample.capped, sample.rows.weights):
            problem = Problem(self.model, self._load(sample.rows.weights), sample.count)
        solver, path.solver = path.solver, None
        in_all, each = _ROUGH if rough else _FINAL
        tolerance = min(in_all / sample.count, each)
        return problem, problem.solve(lengths, path.starts(lengths), solver, tolerance)[0].g


class MarginalLikelihood(Criterion):
    """Its negative logarithm, by the Laplace approximation."""

    def __call__(self, lengths: Lengths) -> float:
        state = self.path.solve(lengths)
        self.path.solver = None  # frees its memory first
        self.path.solver = factor = state.factor()
        occam = factor.log_determinant - state.penalty.log_determinant
        return self.sample.count * state.value + occam / 2


class CrossValidation(Criterion):
    """The negative log density of held-out events."""

    @cached_property
    def _folds(self) -> list[tuple[Path, Floats]]:
        sample, fold = self.sample, self.sample.folds(self.seed)
        whole, folds = self._load(sample.capped), []
        for each in np.unique(fold):
            held = self._load(sample.capped * (fold == each))
            share = sample.capped[fold != each].sum() / sample.capped.sum()
            path = Path(Problem(self.model, whole - held, share * sample.count), self.path.start)
            folds.append((path, held * sample.count / sample.capped.sum()))
        return folds

    def __call__(self, lengths: Lengths) -> float:
        model, score, solver = self.model, 0.0, None
        for path, held in self._folds:
            # Fewer events meet the same prior.
            widening = (self.sample.count / path.problem.count) ** 0.25
            path.solver = solver
            g = path.solve(Lengths(*(widening * length for length in lengths))).g
            solver, path.solver = path.solver, None
            level = logsumexp(
                log_integrals(model.mesh, model.timeline.values @ g), b=model.timeline.weights
            )
            score -= float(np.vdot(held, g - level * model.constant))
        return score


CRITERIA: dict[str, type[Criterion]] = {"auto": MarginalLikelihood, "likelihood": CrossValidation}
