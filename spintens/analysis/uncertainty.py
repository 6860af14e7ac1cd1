"""The standard error of an estimate, and a pointwise 95% interval."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from spintens.analysis.derived import Derived, Sampler
from spintens.geometry.arrays import Floats
from spintens.geometry.intensity import Field, Intensity
from spintens.geometry.pattern import Pattern
from spintens.progress import track

_PARTS = ("standard_error", "lower", "upper")
_MOST_REFITS = 20


@dataclass(frozen=True)
class Uncertainty(Derived):
    """One field for the error and both limits, which share the work. Its leading dimension has
    every step of the error, then of the lower limit, then of the upper."""

    intensity: Intensity
    error: Field
    quantile: float
    source: str  # "replicates" or "poisson"

    def by_name(self, xy: Floats) -> dict[str, Floats]:
        return dict(zip(_PARTS, self._parts(lambda field: field.at(xy)), strict=True))

    def combine(self, sample: Sampler) -> Floats:
        return (np.stack if self.intensity.axis is None else np.concatenate)(self._parts(sample))

    def _parts(self, sample: Sampler) -> list[Floats]:
        """Like a count, an estimate is nearly normal as a cube root."""
        value, error = sample(self.intensity), sample(self.error)
        # Beyond 1, the ratio is rounding noise or a Laplace approximation that has broken down.
        relative = np.divide(error, value, out=np.ones(value.shape), where=value > error)
        margin = self.quantile * relative / 3
        upper = np.maximum(value * _cube(1 + margin), value + self.quantile * error)
        return [error, value * _cube(np.maximum(1 - margin, 0)), upper]


def _cube(values: Floats) -> Floats:
    return values * values * values  # many times faster than a power


def uncertainty(
    intensity: Intensity, pattern: Pattern, refit: Callable[[Pattern], Intensity]
) -> Uncertainty:
    """`refit` applies the estimator and smoothing that gave `intensity` to some of the rows."""
    from scipy.special import ndtri, stdtrit

    if pattern.replicate is None or pattern.replicates == 1:
        return Uncertainty(intensity, intensity.standard_error(), float(ndtri(0.975)), "poisson")
    error = _Jackknife(intensity, pattern, refit)
    return Uncertainty(intensity, error, float(stdtrit(len(error.refits) - 1, 0.975)), "replicates")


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
