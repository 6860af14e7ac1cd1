"""How the events of the whole window rise and fall in time.

The model in time has one smoothing for every place. Where the map itself hardly changes, that
smoothing is long, and would flatten seasons that all the events together show plainly. So the
steps' totals come from the same penalised likelihood in time alone, with a smoothing of its own.
"""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from spintens.fem.search import minimum
from spintens.fem.solver.newton import minimise
from spintens.fem.timeline import Timeline
from spintens.geometry.arrays import Floats
from spintens.geometry.pattern import Pattern


class _Rate:
    """J and its derivatives at one g, a function of time."""

    def __init__(self, timeline: Timeline, load: Floats, penalty: Floats, g: Floats) -> None:
        self.g, self._modes, self._load, self._penalty = g, timeline.values, load, penalty
        with np.errstate(over="ignore"):  # a step too far is taken back
            self._events = timeline.weights * np.exp(self._modes @ g)
            self.value = float(self._events.sum() - load @ g + penalty @ g**2 / 2)

    @property
    def hessian(self) -> Floats:
        return self._modes.T * self._events @ self._modes + np.diag(self._penalty)

    def gradient(self) -> Floats:
        return self._events @ self._modes - self._load + self._penalty * self.g

    def hessian_times(self, direction: Floats) -> Floats:
        return self.hessian @ direction

    def factor(self) -> "_Rate":
        return self

    def solve(self, loads: Floats) -> Floats:
        return np.linalg.solve(self.hessian, loads)


def rhythm(rows: Pattern, capped: Floats, count: float) -> tuple[Floats, Floats]:
    """The logarithm of each step's share of the events, and its variance.

    The smoothing is chosen with the `capped` weights, which count as `count` independent events.
    """
    timeline = Timeline.of_steps(rows.axis)
    everywhere = sparse.csr_array(np.ones((len(rows), 1)))
    pseudo_event = timeline.weights @ timeline.values / count

    def load(weights: Floats) -> Floats:
        return timeline.load(everywhere, weights / weights.sum(), rows.z)[:, 0] + pseudo_event

    def solved(load: Floats, log_length: float) -> _Rate:
        expand = partial(_Rate, timeline, load, np.exp(4 * log_length) * timeline.curvature)
        return minimise(expand, expand(np.zeros(len(timeline))), None, 1e-4 / count)[0]

    def criterion(load: Floats, log_length: float) -> float:
        rate, rank = solved(load, log_length), np.count_nonzero(timeline.curvature)
        return count * rate.value + np.linalg.slogdet(rate.hessian)[1] / 2 - 2 * rank * log_length

    best = minimum(partial(criterion, load(capped)), np.log(timeline.shortest), 0, None, 0.15)[0]
    rate, means = solved(load(rows.weights), best), timeline.step_means()
    shares = np.array([logsumexp(modes @ rate.g, b=weights) for modes, weights in timeline.steps()])
    variances = (means.T * rate.solve(means.T)).sum(axis=0) / count
    return shares - logsumexp(shares), variances - 1 / (count + 1)  # the total's is counted apart
