"""The standard error of an estimate, and a pointwise 95% interval.

The interval allows for the smoothing's bias too. Where a wide and a narrow smoothing disagree
beyond their noise, the wide one is biased, and the interval reaches out to the narrow one's.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from spintens.analysis.derived import Derived, Sampler
from spintens.geometry.arrays import Floats
from spintens.geometry.intensity import Field, Intensity
from spintens.geometry.pattern import Pattern
from spintens.progress import track

_PARTS = ("standard_error", "lower", "upper")
_MOST_REFITS = 20
_Z = 1.959964

# The constants below were set by simulation.
_OF_THE_RISE = 0.7
_DISAGREEMENT = 2.0  # in standard errors; at one more, the narrower smoothing counts in full


@dataclass(frozen=True)
class _Allowance:
    clumps: float  # times the noise: a choice of smoothing cannot tell clumps from hot spots
    narrower: tuple[float, ...]  # factors on the smoothing
    wider: float | None = None


_FOR_NOISE_ALONE = _Allowance(1.5, (0.7, 0.4, 0.18), 2.0)
_FOR_NOISE_AND_BIAS = _Allowance(1.3, (0.6,))


@dataclass(frozen=True)
class _Rung:
    factor: float
    value: Field
    error: Field  # for independent events


@dataclass(frozen=True)
class Uncertainty(Derived):
    """One field for the error and both limits, which share the work. Its leading dimension has
    every step of the error, then of the lower limit, then of the upper."""

    intensity: Intensity
    error: Field
    quantile: float
    source: str  # "replicates" or "poisson"
    allowance: _Allowance
    rungs: list[_Rung]  # the estimate's own smoothing, then ever less
    wider: Field | None
    next_event: Field

    def by_name(self, xy: Floats) -> dict[str, Floats]:
        return dict(zip(_PARTS, self._parts(lambda field: field.at(xy)), strict=True))

    def combine(self, sample: Sampler) -> Floats:
        return (np.stack if self.intensity.axis is None else np.concatenate)(self._parts(sample))

    def _parts(self, sample: Sampler) -> list[Floats]:
        own = self.rungs[0]
        value, noise, one = sample(own.value), sample(own.error), sample(self.next_event)
        error = noise if self.error is own.error else sample(self.error)
        clustering = np.maximum((self.quantile * error / _Z) ** 2 - noise**2, 0)
        estimate = value if self.intensity is own.value else sample(self.intensity)
        variance = np.maximum((self.allowance.clumps * noise) ** 2, noise**2 + clustering)
        lower, upper = _limits(estimate, variance, one)
        if self.wider is not None:
            # What more smoothing takes off a peak, this much has partly taken off already.
            rise = _OF_THE_RISE * (estimate - sample(self.wider))
            lower, upper = lower + np.minimum(rise, 0), upper + np.maximum(rise, 0)

        counts = np.ones((2, *value.shape))  # how far a rung does, below and above
        for before, rung in pairwise(self.rungs):
            finer, finer_noise = sample(rung.value), sample(rung.error)
            z = _disagreement(finer - value, noise, finer_noise, rung.factor / before.factor)
            disagrees = np.clip(np.array([-z, z]) - _DISAGREEMENT, 0, 1)
            counts = disagrees if before is own else counts
            low, high = _limits(finer, finer_noise**2 + clustering, one)
            lower -= counts[0] * np.maximum(lower - low, 0)
            upper += counts[1] * np.maximum(high - upper, 0)
            value, noise, counts = finer, finer_noise, counts * disagrees
        return [error, np.maximum(lower, 0), upper]


def _limits(value: Floats, variance: Floats, one: Floats) -> tuple[Floats, Floats]:
    """Like a count, an estimate is nearly normal as a cube root, and its upper limit is that of
    `one` event more."""
    shortfall = _Z * np.sqrt(variance) / 3
    share = np.divide(shortfall, value, out=np.ones(value.shape), where=value > shortfall)
    lower = value * _cube(1 - share)
    value, margin = value + one, _Z * np.sqrt(variance + one**2)
    # Beyond 1, the relative error is that of a Laplace approximation that has broken down.
    upper = value * _cube(1 + np.minimum(margin / value, _Z) / 3)
    return lower, np.maximum(upper, value + margin)


def _cube(values: Floats) -> Floats:
    return values * values * values  # many times faster than a power


def _disagreement(difference: Floats, noise: Floats, finer_noise: Floats, ratio: float) -> Floats:
    """In standard errors, between a Gaussian and one so many times as wide."""
    noise = np.maximum(noise, ratio * finer_noise)  # or a lone event would pass for a peak
    deviation = noise * np.sqrt(1 / ratio**2 + 1 - 4 / (1 + ratio**2))
    return np.divide(difference, deviation, out=np.zeros(noise.shape), where=deviation > 0)


class _NextEvent(Field):
    """What one more event would add: spread over a kernel, or over the empty land around it."""

    def __init__(self, intensity: Intensity, pattern: Pattern) -> None:
        self.places, self.scale = pattern.pooled, intensity.scale
        weights = self.places.capped().weights
        steps = 1 if pattern.axis is None else len(pattern.axis.labels)
        self.weight = weights @ weights / weights.sum() / pattern.replicates / steps

    def at(self, xy: Floats) -> Floats:
        squares = 8 * self.scale**2 + self.places.tree.query(xy, workers=-1)[0] ** 2
        return self.weight / (2 * np.sqrt(squares) if xy.shape[1] == 1 else np.pi * squares)


def uncertainty(
    intensity: Intensity, pattern: Pattern, refit: Callable[[Pattern], Intensity]
) -> Uncertainty:
    """`refit` applies the estimator and smoothing that gave `intensity` to some of the rows."""
    observations = pattern.observations
    own = intensity if observations is pattern else refit(observations)
    allowance = _FOR_NOISE_AND_BIAS if own.error_allows_for_bias else _FOR_NOISE_ALONE
    rungs = [_Rung(1, own, own.standard_error())]
    for factor in allowance.narrower:
        finer = own.resmoothed(factor)
        rungs.append(_Rung(factor, finer, finer.standard_error()))
    wider = None if allowance.wider is None else own.resmoothed(allowance.wider)
    bias = allowance, rungs, wider, _NextEvent(own, observations)
    if pattern.replicate is None or pattern.replicates == 1:
        return Uncertainty(intensity, rungs[0].error, _Z, "poisson", *bias)

    from scipy.special import stdtrit

    error = _Jackknife(own, observations, refit)
    quantile = float(stdtrit(len(error.refits) - 1, 0.975))
    return Uncertainty(intensity, error, quantile, "replicates", *bias)


class _Jackknife(Derived):
    """For an estimate that is a sum over events, this is the replicates' spread over √r."""

    def __init__(
        self, intensity: Intensity, pattern: Pattern, refit: Callable[[Pattern], Intensity]
    ) -> None:
        assert pattern.replicate is not None
        self.intensity = intensity
        self.refits: list[tuple[float, Intensity | None]] = []
        groups = min(pattern.replicates, _MOST_REFITS)
        for group in track(range(groups), "Leaving out replicates"):
            stays = np.arange(pattern.replicates) % groups != group
            rest, kept = pattern.take(stays[pattern.replicate]), int(stays.sum())
            renumbered = (np.cumsum(stays) - 1)[rest.replicate]
            rest = replace(rest, replicate=renumbered, replicates=kept)
            weight = kept / (pattern.replicates - kept) / groups
            self.refits.append((weight, refit(rest) if len(rest) else None))

    def combine(self, sample: Sampler) -> Floats:
        whole = sample(self.intensity)
        variance = np.zeros(whole.shape)
        for weight, rest in self.refits:
            change = whole if rest is None else whole - sample(rest)
            variance += weight * np.square(change, dtype=float)
        return np.sqrt(variance)
