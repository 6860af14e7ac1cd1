"""Estimates whose bandwidth belongs to the place where they are taken."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import shapely

from spintens.geometry.arrays import Floats, chebyshev, chunks, lagrange_basis
from spintens.geometry.intensity import Field
from spintens.geometry.pattern import Pattern
from spintens.geometry.projection import polygons_of
from spintens.geometry.window import PlaneWindow
from spintens.kernel.edge import mass_at, mass_inside
from spintens.kernel.estimators.adaptive import pilot_at_events, widening
from spintens.kernel.estimators.fields import Formula, KernelIntensity
from spintens.kernel.estimators.mixture import Mixture, integral_over
from spintens.kernel.estimators.optimal import OptimalBandwidths
from spintens.kernel.kernels import GAUSSIAN
from spintens.kernel.method import Method, Smoothing
from spintens.kernel.sums.gridded import Accuracy
from spintens.kernel.sums.targets import Scattered, Targets

# On a map, in pilot bandwidths. Beyond these, the leading terms no longer describe the error.
_LIMITS = {"local": np.array([0.5, 2.0]), "local-adaptive": np.array([0.4, 1.6])}
_AT_THE_BOUNDARY = 0.85
_RUNGS_PER_OCTAVE = 3
_FEW = 20  # points
_MANY = 50_000  # locations, over which errors average out
_MOST_QUADRATURE_CELLS = 700

Ladder = dict[float, Mixture]  # by length


class LocalEstimate(KernelIntensity):
    """At each place, the value of one member of a family of mixtures that differ by a length.

    For `local` they are the fixed estimates, and the length is h. For `local-adaptive` they are
    the adaptive ones, and it is h √(λ(x) / G), with G the pilot's geometric mean.
    """

    def __init__(
        self, pattern: Pattern, method: Method, smoothing: Smoothing, pilot: Mixture
    ) -> None:
        self.window, self.pilot, self.edge = pattern.window, pilot, method.edge
        self.given = smoothing.east
        self.is_adaptive = method.estimator == "local-adaptive"
        self.optimal = OptimalBandwidths(
            pattern, pilot, 4 if self.is_adaptive else 2, smoothing.plain_pilot
        )
        if len(pattern) > _MANY:
            self.pilot = pilot = replace(pilot, accuracy=Accuracy.CRITERION)
        self.factors: Floats | float = 1.0
        if self.is_adaptive:
            is_capped = not smoothing.plain_pilot and self.given is None
            self.factors, self.level = widening(pilot_at_events(pilot), pattern.weights, is_capped)
        self.limits = _LIMITS[method.estimator] * pilot.h
        if self.given is not None:
            self.limits = self.given * np.array([1 / 16, 1.5 / np.min(self.factors)])

    def _member(self, length: float) -> Mixture:
        edge = "none" if self.edge == "global" else self.edge
        return replace(self.pilot, h=length * self.factors, edge=edge)

    def _ladder_over(self, low: float, high: float) -> Ladder:
        is_many = len(self.pilot.xy) > _MANY
        per_octave = _RUNGS_PER_OCTAVE - (is_many and self.is_adaptive)
        count = math.ceil(per_octave * math.log2(high / low) - 1e-9) + 1
        lengths = low * (high / low) ** chebyshev(count)
        return {length: self._member(length) for length in lengths}

    @cached_property
    def _ladder(self) -> Ladder:
        return self._ladder_over(*self.limits)

    def _to_length(self, targets: Targets) -> Floats | float:
        if not self.is_adaptive:
            return 1.0
        return np.sqrt(np.maximum(self.pilot.evaluate(targets) / self.level, 1 / 256))

    def _lengths(self, targets: Targets) -> tuple[Floats, Floats]:
        """The member's length at each target, and the bandwidth that it stands for."""
        factor = self._to_length(targets)
        h = self.optimal.smooth(targets) if self.given is None else self.given
        low, high = self.limits
        if self.given is None:
            # The expansion ignores the boundary's own bias, which a wider kernel makes worse.
            inside = mass_at(
                self.window, targets, GAUSSIAN, 2 * self.pilot.scale, Accuracy.CRITERION
            )
            high = high * (_AT_THE_BOUNDARY * self.pilot.h / high) ** (
                1 - np.maximum(2 * inside - 1, 0) ** 3
            )
        lengths = np.clip(h * factor, low, high)
        return lengths, lengths / factor

    def _on_map(self, ladder: Ladder, targets: Targets, power: int = 1) -> Floats:
        """The estimate, or with a power of 2 its variance."""
        lengths, h = self._lengths(targets)
        value = Mixture.evaluate if power == 1 else Mixture.variance
        return _blend(ladder, lengths, targets, value) / self._divisor(targets, h) ** power

    def _divisor(self, targets: Targets, h: Floats) -> Floats | float:
        if self.edge != "global":
            return 1.0
        return mass_inside(self.window, targets.points, self.pilot.kernel, h.ravel()).reshape(
            h.shape
        )

    def evaluate(self, targets: Targets) -> Floats:
        return self._on_map(self._ladder, targets)

    def variance(self, targets: Targets) -> Floats:
        return self._on_map(self._ladder, targets, 2)

    def length_fields(self) -> dict[str, Field]:
        return {"bandwidth": Formula(lambda targets: self._lengths(targets)[1])}

    def describe(self, xy: Floats) -> dict[str, tuple[Floats, str]]:
        """With the optimum at each point alone, which is not the map's smoothed one."""
        h, b = self.optimal.at(xy)
        h = h if self.given is None else np.full(len(xy), self.given)
        pilot, expansion = self.pilot.at(xy), self.optimal.expansion
        lengths = h * np.sqrt(pilot / self.level) if self.is_adaptive else h
        lengths = np.maximum(lengths, self.limits[0] / 100)
        values = np.zeros(len(xy))
        # A few points each get their own member; many share a ladder.
        for rows in chunks(len(xy), 1 if len(xy) <= _FEW else len(xy)):
            ladder = self._ladder_over(lengths[rows].min(), lengths[rows].max())
            values[rows] = _blend(ladder, lengths[rows], Scattered(xy[rows]), Mixture.evaluate)
        return {
            "value": (values / self._divisor(Scattered(xy), h), "intensity"),
            "bandwidth": (h, "length"),
            "bias": (pilot * b * h**expansion.power, "intensity"),
            "variance": (pilot * expansion.v / h**2, "squared intensity"),
        }

    @cached_property
    def total(self) -> float:
        """Such an estimate does not keep the number of events. Of many, an even sample tells."""
        low, high = replace(self._member(self.limits[1]), window=None).bounds
        region = shapely.box(*low, *high)
        if isinstance(self.window, PlaneWindow):
            region &= self.window.shape
        size = np.ptp(np.reshape(region.bounds, (2, 2)), axis=0).max()
        cell = np.clip(2 * self.scale, size / _MOST_QUADRATURE_CELLS, size / 24)
        ladder, gain, weights = self._ladder, 1.0, self.pilot.weights
        if len(weights) > _MANY:
            rows = np.arange(0, len(weights), 2 * len(weights) // _MANY)
            ladder = {length: member.take(rows) for length, member in ladder.items()}
            gain = weights.sum() / weights[rows].sum()
        sampled = Formula(partial(self._on_map, ladder))
        return float(gain * integral_over(PlaneWindow(polygons_of(region)), sampled, float(cell)))

    @cached_property
    def scale(self) -> float:
        if self.given is not None:
            return self.pilot.kernel.sigma(self.given) / 2
        at_events = Scattered(self.pilot.xy[:: 1 + len(self.pilot.xy) // 5000])
        return self.pilot.kernel.sigma(float(self._lengths(at_events)[1].min()))

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        return self._member(self.given or self.limits[1]).bounds


def _blend(
    ladder: Ladder, lengths: Floats, targets: Targets, value: Callable[[Mixture, Targets], Floats]
) -> Floats:
    """Interpolate among the members, in the log of the length."""
    total = np.zeros(targets.shape)
    shares = lagrange_basis(np.log(list(ladder)), np.log(lengths))
    for member, share in zip(ladder.values(), shares, strict=True):
        total += share * value(member, targets)
    return np.maximum(total, 0)
