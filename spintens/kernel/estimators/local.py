"""Estimates whose bandwidth belongs to the place where they are taken."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import shapely

from spintens.geometry.arrays import Floats, chunks
from spintens.geometry.intensity import Field
from spintens.geometry.pattern import Pattern
from spintens.geometry.projection import polygons_of
from spintens.geometry.window import PlaneWindow
from spintens.kernel.edge import mass_at, mass_inside
from spintens.kernel.estimators.adaptive import pilot_at_events, widening
from spintens.kernel.estimators.atoms import atoms
from spintens.kernel.estimators.family import Family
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
_SAMPLED_EVENTS, _SAMPLED_PLACES = 2_000, 100_000


class LocalEstimate(KernelIntensity):
    """At each place, the value of one member of a family of mixtures that differ by a length.

    For `local` they are the fixed estimates, and the length is h. For `local-adaptive` they are
    the adaptive ones, and it is h √(λ(x) / G), with G the pilot's geometric mean. No kernel has a
    bandwidth below `least`.
    """

    def __init__(
        self,
        pattern: Pattern,
        method: Method,
        smoothing: Smoothing,
        pilot: Mixture,
        least: float = 0.0,
    ) -> None:
        self.window, self.pilot, self.edge = pattern.window, pilot, method.edge
        self.given, self.least = smoothing.east, least
        self.keeps_events = self.window is None or self.edge == "local"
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
            self.lone = float(np.median(pilot.peaks))  # the pilot at an isolated event
        limits = _LIMITS[method.estimator] * pilot.h
        if self.given is not None:
            limits = self.given * np.array([1 / 16, 1.5 / np.min(self.factors)])
        self.limits = np.maximum(limits, least / np.max(self.factors))

    def _member(self, length: Floats | float) -> Mixture:
        edge = "none" if self.edge == "global" else self.edge
        return replace(self.pilot, h=np.maximum(length * self.factors, self.least), edge=edge)

    @cached_property
    def _family(self) -> Family:
        is_many = len(self.pilot.xy) > _MANY
        low, high = self.limits
        return Family.over(
            low, high, _RUNGS_PER_OCTAVE - (is_many and self.is_adaptive), self._member
        )

    def _to_length(self, targets: Targets, widest: Floats | None) -> Floats | float:
        """Where λ(x) falls faster than a kernel, that kernel narrows away from its event, and
        draws a flat disc. So λ is the widest member, and never below one event's height."""
        if not self.is_adaptive:
            return 1.0
        if self.given is not None:
            height = np.maximum(self.pilot.evaluate(targets), self.lone)
        else:
            widest = self._family.members[-1].evaluate(targets) if widest is None else widest
            height = widest + self.lone
        return np.sqrt(np.maximum(height / self.level, 1 / 256))

    def _lengths(self, targets: Targets, widest: Floats | None = None) -> tuple[Floats, Floats]:
        """The member's length at each target, and the bandwidth that it stands for."""
        factor = self._to_length(targets, widest)
        h = self.optimal.smooth(targets) if self.given is None else self.given
        low, high = self.limits
        if self.given is None:
            # The expansion ignores the boundary's own bias, which a wider kernel makes worse.
            inside = mass_at(
                self.window, targets, GAUSSIAN, 2 * self.pilot.scale, Accuracy.CRITERION
            )
            high = high * (max(_AT_THE_BOUNDARY * self.pilot.h, low) / high) ** (
                1 - np.maximum(2 * inside - 1, 0) ** 3
            )
        lengths = np.clip(h * factor, low, high)
        return lengths, np.maximum(lengths / factor, self.least)

    def _blended(self, family: Family, targets: Targets) -> Floats:
        """The estimate from some or all of the events, before `_gain`."""
        last = family.members[-1]
        widest = last.evaluate(targets)
        lengths, h = self._lengths(targets, widest if family is self._family else None)
        values = family.blend(lengths, lambda one: widest if one is last else one.evaluate(targets))
        return values / self._divisor(targets, h)

    def _divisor(self, targets: Targets, h: Floats) -> Floats | float:
        if self.edge != "global":
            return 1.0
        return mass_inside(self.window, targets.points, self.pilot.kernel, h.ravel()).reshape(
            h.shape
        )

    def evaluate(self, targets: Targets) -> Floats:
        return self._gain * self._blended(self._family, targets)

    def variance(self, targets: Targets) -> Floats:
        lengths, h = self._lengths(targets)
        variance = self._family.blend(lengths, lambda member: member.variance(targets))
        return variance * (self._gain / self._divisor(targets, h)) ** 2

    def split(self, finest: float) -> tuple[Field | None, Iterator[tuple[Floats, Floats]]]:
        if self.scale >= finest or not (is_narrow := self._by_event.is_narrower(finest)).any():
            return self, iter(())
        masses, rows = self._by_event.split(finest)[1], np.flatnonzero(~is_narrow)
        if not len(rows):
            return None, masses
        wide, guide = partial(self._blended, self._family.take(rows)), self._by_event.take(rows)
        gain = guide.total / _integral_near(guide, Formula(wide)) if self.keeps_events else 1.0
        return Formula(lambda targets: gain * wide(targets)), masses

    @cached_property
    def _by_event(self) -> Mixture:
        """Much the same estimate, in which each event has the length of its own place."""
        mixture = self._member(self._lengths(Scattered(self.pilot.xy))[0])
        return replace(mixture, edge="local") if self.edge == "global" else mixture

    def resmoothed(self, factor: float) -> Mixture:  # type: ignore[override]
        return self._by_event.resmoothed(factor)

    def length_fields(self) -> dict[str, Field]:
        return {"bandwidth": Formula(lambda targets: self._lengths(targets)[1])}

    def describe(self, xy: Floats) -> dict[str, tuple[Floats, str]]:
        """With the optimum at each point alone, which is not the map's smoothed one."""
        h, b = self.optimal.at(xy)
        h = np.maximum(h if self.given is None else np.full(len(xy), self.given), self.least)
        pilot, expansion = self.pilot.at(xy), self.optimal.expansion
        lengths = h * np.sqrt(pilot / self.level) if self.is_adaptive else h
        lengths = np.maximum(lengths, self.limits[0] / 100)
        values = np.zeros(len(xy))
        # A few points each get their own member; many share a family.
        for rows in chunks(len(xy), 1 if len(xy) <= _FEW else len(xy)):
            low, high = lengths[rows].min(), lengths[rows].max()
            family = Family.over(low, high, _RUNGS_PER_OCTAVE + 1, self._member)
            values[rows] = family.blend(lengths[rows], partial(Mixture.at, xy=xy[rows]))
        return {
            "value": (self._gain * values / self._divisor(Scattered(xy), h), "intensity"),
            "bandwidth": (h, "length"),
            "bias": (pilot * b * h**expansion.power, "intensity"),
            "variance": (pilot * expansion.v / h**2, "squared intensity"),
        }

    @property
    def total(self) -> float:
        return float(self.pilot.weights.sum()) if self.keeps_events else self._integral

    @property
    def _gain(self) -> float:
        """A bandwidth that changes within a kernel's reach adds or loses a few percent."""
        return self.total / self._integral if self.keeps_events else 1.0

    @cached_property
    def _integral(self) -> float:
        """Of `_blended`. Of many events, an even sample tells."""
        low, high = replace(self._member(self.limits[1]), window=None).bounds
        region = shapely.box(*low, *high)
        if isinstance(self.window, PlaneWindow):
            region &= self.window.shape
        size = np.ptp(np.reshape(region.bounds, (2, 2)), axis=0).max()
        cell = min(2 * self.scale, size / 24)
        family, weights = self._family, self.pilot.weights
        if size / cell > _MOST_QUADRATURE_CELLS:
            return _integral_near(self._by_event, Formula(partial(self._blended, family)))
        share = 1.0
        if len(weights) > _MANY:
            rows = np.arange(0, len(weights), 2 * len(weights) // _MANY)
            family, share = family.take(rows), weights[rows].sum() / weights.sum()
        sampled = Formula(partial(self._blended, family))
        return integral_over(PlaneWindow(polygons_of(region)), sampled, float(cell)) / share

    @cached_property
    def scale(self) -> float:
        if self.given is not None:
            return self.pilot.kernel.sigma(max(self.given / 2, self.least))
        some = slice(None, None, 1 + len(self.pilot.xy) // 5000)
        factors = np.broadcast_to(self.factors, len(self.pilot.xy))[some]
        own = self._lengths(Scattered(self.pilot.xy[some]))[0] * factors
        return self.pilot.kernel.sigma(max(float(own.min()), self.least))

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        return self._member(self.given or self.limits[1]).bounds


def _integral_near(guide: Mixture, field: Field) -> float:
    """By importance sampling, from a mixture that is much like the field."""
    # Wider Gaussians, so that the field's tails lie within theirs.
    h = 1.6 * guide.kernel.sigma(1) * guide.h
    guide = replace(guide, kernel=GAUSSIAN, h=h, edge="local", accuracy=None)
    held = np.cumsum(guide.weights)
    marks = (np.arange(_SAMPLED_EVENTS) + 0.5) / _SAMPLED_EVENTS * held[-1]
    some = guide.take(np.searchsorted(held, marks))
    batches = atoms(some.xy, GAUSSIAN, some.h, guide.window, _SAMPLED_PLACES)
    ratios = sum(shares @ (field.at(xy) / guide.at(xy)) for _, xy, shares in batches)
    return float(held[-1] * ratios / _SAMPLED_EVENTS)
