"""The total of each step of time or depth, apart from the shape of its map.

The smoothing that suits the shape is often years long, and would flatten seasons, trends and
spikes that the counts show plainly. So every estimator's steps are scaled to totals found here.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spintens.analysis.derived import Derived, Sampler
from spintens.geometry.arrays import Floats, sum_by
from spintens.geometry.axis import Axis
from spintens.geometry.intensity import Field, Intensity
from spintens.geometry.pattern import Pattern
from spintens.geometry.places.kinds import Places
from spintens.kernel.estimators.layered import binned
from spintens.kernel.kernels import GAUSSIAN, Kernel

_MOST_DEPARTURE = 2.5  # of a total from its count n, in √(n + 1)
_CLEAR_GAIN = 2.0  # in log-likelihood, for a less steady account of the counts
_VARIANCES = np.r_[0, 4.0 ** np.arange(-7, 4)]  # of a step's rate about the trend, relative
_MOST_STRETCH = 1e4  # a step that the estimate hardly reaches has no shape to scale up


@dataclass(frozen=True)
class Totals:
    """They follow the counts or, with a `bandwidth` along the axis, are smoothed by that."""

    bandwidth: float | None = None
    kernel: Kernel = GAUSSIAN

    def tally(self, pattern: Pattern) -> Floats:
        """For each step: its weight, its rows and its smoothed weight. Those of batches add up."""
        axis, z = pattern.axis, pattern.z
        assert axis is not None and z is not None
        step, steps = axis.step_of(z), len(axis.labels)
        held = smoothed = sum_by(step, pattern.weights, steps)
        if self.bandwidth is not None:
            weights = pattern.weights / np.maximum(_turns(axis), 1e-3)[step]
            smoothed = _reflected(axis, z, weights, self.kernel, self.bandwidth)
        return np.array([held, np.bincount(step, minlength=steps), smoothed])

    def applied(self, intensity: Intensity, like: Pattern, tally: Floats) -> Intensity:
        """`like` is the pattern that was tallied, or a sample of it."""
        assert like.axis is not None
        held, rows, shares = tally
        variances: Floats = np.zeros(len(held))
        if self.bandwidth is None:
            counts = held / _event_weight(like.places, held.sum() / rows.sum())
            turns = _turns(like.axis)
            lengths = turns * np.diff(like.axis.edges)
            fitted, variances = following(counts, lengths, like.axis.cyclic)
            shares = np.divide(fitted, turns, out=np.zeros(len(turns)), where=turns > 0)
        return Rescaled(intensity, shares / shares.sum() * intensity.pooled_total, variances)


def _event_weight(places: Places, mean: float) -> float:
    if places.counts:
        return 1.0
    return mean if places.weighted else places.least_weight


def _turns(axis: Axis) -> Floats:
    return np.ones(len(axis.labels)) if axis.turns is None else axis.turns


def _reflected(axis: Axis, z: Floats, weights: Floats, kernel: Kernel, h: float) -> Floats:
    """Mirrored at the ends, kernels keep both their mass and a steady rate."""
    h = min(h, kernel.bandwidth(2 * axis.length, 3))  # which is flat already
    z, weights = binned(z, weights, h)
    period, reach = axis.length * (1 if axis.cyclic else 2), kernel.reach() * h
    if not axis.cyclic:
        z, weights = np.r_[z, 2 * axis.start - z], np.tile(weights, 2)
    turns = math.ceil(reach / period) + 1
    z = (z + period * np.arange(-turns, turns + 1)[:, None]).ravel()
    order = np.argsort(z)
    z, weights = z[order], np.tile(weights, 2 * turns + 1)[order]
    totals = []
    for start, end in zip(axis.edges, axis.edges[1:], strict=False):
        near = slice(*np.searchsorted(z, (start - reach, end + reach)))
        shares = kernel.below((end - z[near]) / h, 3) - kernel.below((start - z[near]) / h, 3)
        totals.append(shares @ weights[near])
    return np.array(totals)


def following(counts: Floats, lengths: Floats, cyclic: bool) -> tuple[Floats, Floats]:
    """The expected counts in steps that were observed so long, and their relative variances.

    Each count is drawn towards the trend of the others, as far as counts are seen to keep to it:
    a steady rate stays steady, and a sudden change stays sudden.
    """
    lengths = np.maximum(lengths, 1e-3 * lengths.max())
    accounts = []
    for trend, support in _trends(counts, lengths, cyclic):
        for variance in _VARIANCES:
            shape = 1 / (variance + 1 / support)
            accounts.append((_log_likelihood(counts, trend, shape), trend, shape))
    best = max(score for score, *_ in accounts)
    _, trend, shape = next(one for one in accounts if one[0] >= best - _CLEAR_GAIN)
    drawn = (shape + counts) / (shape / trend + 1)

    fitted, margin = drawn, _MOST_DEPARTURE * np.sqrt(counts + 1)
    for _ in range(50):
        fitted = np.clip(fitted * counts.sum() / fitted.sum(), counts - margin, counts + margin)
    is_departure = np.abs(drawn - counts) > margin
    return fitted, 1 / (counts + np.where(is_departure, 1, np.maximum(shape, 1)))


def _trends(counts: Floats, lengths: Floats, cyclic: bool) -> Iterator[tuple[Floats, Floats]]:
    """From flat to local: what the other steps predict for each, and the events behind that."""
    steps = len(counts)
    lags = np.abs(np.arange(1 - steps, steps))
    lags = np.minimum(lags, steps - lags) if cyclic else lags
    for width in np.inf, *2.0 ** np.arange(math.log2(steps) // 1 - 1, -2, -1):
        kernel = np.exp(-0.5 * (lags / width) ** 2) * (lags > 0)
        # Half an event at the overall rate keeps the trend above zero.
        events = np.convolve(counts, kernel, "valid") + 0.5
        observed = np.convolve(lengths, kernel, "valid") + 0.5 * lengths.sum() / counts.sum()
        yield lengths * events / observed, events


def _log_likelihood(counts: Floats, means: Floats, shape: Floats) -> float:
    """Negative binomial, less a constant."""
    from scipy.special import gammaln

    terms = gammaln(counts + shape) - gammaln(shape) - shape * np.log1p(means / shape)
    return float((terms + counts * np.log(means / (means + shape))).sum())


@dataclass(frozen=True, eq=False)
class Rescaled(Derived, Intensity):
    """An estimate whose steps have the `wanted` totals, with these relative variances."""

    shape: Intensity
    wanted: Floats
    variances: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "window", self.shape.window)
        object.__setattr__(self, "axis", self.shape.axis)
        object.__setattr__(self, "error_allows_for_bias", self.shape.error_allows_for_bias)

    @cached_property
    def step_totals(self) -> Floats:
        totals = np.minimum(self.wanted, _MOST_STRETCH * self.shape.step_totals)
        return totals * self.wanted.sum() / totals.sum()

    @cached_property
    def _factors(self) -> Floats:
        return self.step_totals / np.maximum(self.shape.step_totals, 1e-300)

    def combine(self, sample: Sampler) -> Floats:
        return _by_step(sample(self.shape), self._factors)

    @property
    def total(self) -> float:
        return float(self.wanted.sum())

    @property
    def scale(self) -> float:
        return self.shape.scale

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        return self.shape.bounds

    def standard_error(self) -> Field:
        terms = [(self.shape.standard_error(), self._factors), (self, np.sqrt(self.variances))]
        return _InQuadrature(terms)

    def resmoothed(self, factor: float) -> Intensity:
        return Rescaled(self.shape.resmoothed(factor), self.wanted, self.variances)

    def split(self, finest: float) -> tuple[Field | None, Iterator[tuple[Floats, Floats]]]:
        wide, masses = self.shape.split(finest)
        scaled = ((xy, _by_step(events, self._factors)) for xy, events in masses)
        return wide and _InQuadrature([(wide, self._factors)]), scaled


@dataclass(frozen=True)
class _InQuadrature(Derived):
    """The root of the sum of the squares of fields, each with a factor for each step."""

    terms: list[tuple[Field, Floats]]

    def combine(self, sample: Sampler) -> Floats:
        return np.sqrt(sum(_by_step(sample(field), factors) ** 2 for field, factors in self.terms))


def _by_step(values: Floats, factors: Floats) -> Floats:
    return (values.T * factors).T
