"""Choosing the smoothing: which criterion, on which samples, for which estimator."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spintens.errors import DataError, UsageError
from spintens.geometry.pattern import Pattern
from spintens.kernel.estimators import check_support, pilot_of
from spintens.kernel.estimators.adaptive import pilot_at_events, widening
from spintens.kernel.method import Method, Smoothing
from spintens.kernel.selectors import cvl, diggle, joint, likelihood, scott, spots
from spintens.kernel.selectors.samples import Sample, normalised, subsamples
from spintens.kernel.selectors.search import Optimum

SELECTORS = ("auto", "cvl", "likelihood", "diggle", "scott")

_SUBSAMPLES, _JOINT_SUBSAMPLES = 10, 2
_DECIDED_WITHIN = 1.2  # times the distance from the most isolated event to its neighbour
_ALONG_AXIS = {
    "top": "The steps differ in their totals, but hardly in the shape of their maps.",
    "bottom": "The map changes faster than the steps can show.",
}


@dataclass(frozen=True)
class Selection:
    smoothing: Smoothing
    sigma: float | tuple[float, float]  # of the bandwidth or, where that is local, of the pilot
    at_bound: bool
    curve: list[tuple[float, float | None]]  # bandwidth and criterion; None is −∞
    notes: list[str]


def applicable(pattern: Pattern, method: Method, per_axis: bool = False) -> list[str]:
    return [name for name in SELECTORS if not _obstacle(name, pattern, method, per_axis)]


def _obstacle(selector: str, pattern: Pattern, method: Method, per_axis: bool) -> str | None:
    if selector in ("auto", "likelihood"):
        return None
    if per_axis or pattern.axis is not None:
        return "cannot choose several bandwidths at once"
    if selector == "diggle" and (method.estimator == "adaptive" or pattern.xy.shape[1] != 2):
        return "is for a fixed bandwidth in a plane"
    if selector == "scott" and pattern.xy.shape[1] == 3:
        return "has no meaning on the sphere"
    return None


def select(
    patterns: Sequence[Pattern],
    method: Method,
    selector: str = "auto",
    *,
    per_axis: bool = False,
    pilot: float | str | None = None,
    bandwidth: float | tuple[float, float] | None = None,
    third: float | None = None,
    seed: int = 0,
) -> Selection:
    """The smoothing that suits the patterns together; what is given of it stays as it is."""
    check_support(patterns[0], method, per_axis or isinstance(bandwidth, tuple))
    search = _Search([pattern.observations for pattern in patterns], method, selector, seed)
    search.check(per_axis)
    found = _select(search, per_axis, pilot, bandwidth, third)
    if selector != "auto" or bandwidth is not None or pilot is not None:
        return found
    gathered = [spots.gathered(one, float(np.min(found.sigma))) for one in search.patterns]
    if all(map(operator.is_, gathered, search.patterns)):
        return found
    again = _select(replace(search, patterns=gathered), per_axis, pilot, bandwidth, third)
    note = (
        "Many events lie in a spot far tighter than the rest. It counts as one place in the choice "
        "of the bandwidth, or the others would be dots. To map the spot itself, use fem-density "
        "or a narrow --bandwidth."
    )
    return replace(again, notes=[*again.notes, note])


def _select(
    search: "_Search",
    per_axis: bool,
    pilot: float | str | None,
    bandwidth: float | tuple[float, float] | None,
    third: float | None,
) -> Selection:
    patterns, method, selector = search.patterns, search.method, search.selector
    is_plain = "cvl" in (selector, pilot) and method.estimator != "fixed"
    if method.is_local:
        return _with_local_bandwidths(search, Smoothing(bandwidth, None, None, is_plain), pilot)
    if isinstance(pilot, str):
        chosen = select([p.pooled for p in patterns], search.fixed, pilot, seed=search.seed)
        pilot = chosen.smoothing.east
    given = Smoothing(bandwidth, pilot, third, is_plain)
    if method.estimator == "fixed" and not per_axis and patterns[0].axis is None:
        found = search.one_bandwidth()
        return search.selection(Smoothing(found.h), found)
    if selector in ("auto", "likelihood"):
        return search.jointly(given, per_axis)
    return search.in_two_steps(given)


def _with_local_bandwidths(
    search: "_Search", given: Smoothing, pilot: float | str | None
) -> Selection:
    if isinstance(pilot, str):
        search = replace(search, selector=pilot)
        search.check(False)
    found = search.one_bandwidth() if pilot is None or isinstance(pilot, str) else Optimum(pilot)
    return search.selection(replace(given, pilot=found.h), found)


@dataclass
class _Search:
    patterns: Sequence[Pattern]
    method: Method
    selector: str
    seed: int

    @property
    def fixed(self) -> Method:
        return replace(self.method, estimator="fixed")

    def check(self, per_axis: bool) -> None:
        name = self.selector
        if name not in SELECTORS:
            raise UsageError(f"{name!r} is not a selector. Use {', '.join(SELECTORS)}.")
        if obstacle := _obstacle(name, self.patterns[0], self.method, per_axis):
            raise UsageError(f"The selector {name} {obstacle}. Use auto or likelihood.")
        least = 1 if name == "cvl" else 2
        self.patterns = [pattern for pattern in self.patterns if pattern.distinct >= least]
        if not self.patterns:
            raise DataError(
                f"The events lie at a single place, and the selector {name} needs two or more. "
                "Give --bandwidth."
            )

    def one_bandwidth(self) -> Optimum:
        return self._not_below_least(self._optimum())

    def _not_below_least(self, found: Optimum) -> Optimum:
        least = self.method.kernel.bandwidth(self.patterns[0].places.least_sigma)
        return replace(found, h=least, at_bound=True) if found.h < least else found

    def _optimum(self) -> Optimum:
        planar = [p if p.axis is None else replace(p, z=None, axis=None) for p in self.patterns]
        kernel = self.method.kernel
        if self.selector == "scott":
            return scott.rule_of_thumb([pattern.pooled for pattern in planar], kernel)
        if self.selector == "cvl":
            return cvl.least_root(self._pooled(), kernel, [1.0] * len(planar))
        if self.selector == "diggle":
            return diggle.least_error(self._pooled(), kernel)
        if self.selector == "likelihood":
            whole = [Sample(normalised(pattern), pattern.region) for pattern in planar]
            return likelihood.best_bandwidth(whole, self.fixed, pseudo_event=False)
        samples = subsamples(planar, _SUBSAMPLES, self.seed, False, capped=True)
        return likelihood.best_bandwidth(samples, self.fixed, pseudo_event=True)

    def _pooled(self) -> list[Sample]:
        return [Sample(normalised(pattern.pooled), pattern.region) for pattern in self.patterns]

    def in_two_steps(self, given: Smoothing) -> Selection:
        """The pilot as for a fixed estimate, then the bandwidth."""
        needs_fixed = given.pilot is None or self.selector == "scott"
        found = self.one_bandwidth() if needs_fixed else Optimum(given.pilot or 0)
        smoothing = replace(given, pilot=given.pilot or found.h)
        if given.bandwidth is None and self.selector == "cvl":
            samples, factors = self._pooled(), []
            for pattern in (sample.pattern for sample in samples):
                at_events = pilot_at_events(pilot_of(pattern, self.method, smoothing))
                factors.append(widening(at_events, pattern.weights, is_capped=False)[0])
            found = self._not_below_least(cvl.least_root(samples, self.method.kernel, factors))
        return self.selection(replace(smoothing, bandwidth=given.bandwidth or found.h), found)

    def jointly(self, given: Smoothing, per_axis: bool) -> Selection:
        axis, is_auto = self.patterns[0].axis, self.selector == "auto"
        h = given.bandwidth or self._rough_start()
        east, north = h if isinstance(h, tuple) else (h, h if per_axis else None)
        start, free = {"east": east}, [] if given.bandwidth else ["east"]
        for name, is_used, value, guess in (
            ("north", north is not None, north if given.bandwidth else None, east),
            ("third", axis is not None, given.third, 1.0),
            ("pilot", self.method.estimator == "adaptive", given.pilot, east),
        ):
            if is_used:
                start[name] = value or guess
                free += [] if value else [name]
        if not free:
            return self.selection(given, Optimum(east))
        samples = subsamples(self.patterns, _JOINT_SUBSAMPLES, self.seed, True, is_auto)
        found = joint.best_widths(samples, self.method, is_auto, start, free)
        is_thinned = any(sample.kept < 1 for sample in samples)
        if "third" in free and is_thinned and self.patterns[0].replicate is None:
            found = joint.along_axis(found, self.patterns, samples, self.method)
        best = found.widths
        h = (best["east"], best["north"]) if "north" in best else best["east"]
        smoothing = replace(given, bandwidth=h, pilot=best.get("pilot"), third=best.get("third"))
        selection = self.selection(smoothing, Optimum(best["east"], False, found.curve))
        names = {"third": axis.kind if axis else "", "east": "east" if north else "planar"}
        notes = [
            self._bound_note(f"{names.get(name, name)} bandwidth", end)
            + (f" {_ALONG_AXIS[end]}" if name == "third" else "")
            for name, end in found.bounded.items()
        ]
        return replace(selection, at_bound=bool(notes), notes=notes)

    def _rough_start(self) -> float:
        planar = [replace(pattern, z=None, axis=None).pooled for pattern in self.patterns[::10]]
        samples = subsamples(planar, 1, self.seed, False, self.selector == "auto")
        return 1.2 * likelihood.best_bandwidth(samples, self.fixed, self.selector == "auto").h

    def selection(self, smoothing: Smoothing, found: Optimum) -> Selection:
        pattern = self.patterns[0]
        d = min(pattern.xy.shape[1], 2) + (pattern.axis is not None)
        unit, h = self.method.kernel.sigma(1, d), smoothing.bandwidth or found.h
        sigma = (unit * h[0], unit * h[1]) if isinstance(h, tuple) else unit * h
        notes = [self._bound_note("bandwidth")] if found.at_bound else []
        if notes and found.h <= self.method.kernel.bandwidth(pattern.places.least_sigma):
            notes = ["The bandwidth is the least that the precision of the places allows."]
        unreachable = [h for h, value in found.curve if value == -np.inf]
        if unreachable and found.h < _DECIDED_WITHIN * max(unreachable):
            notes.append(
                "The bandwidth of likelihood is decided by the most isolated event, which a "
                f"{self.method.kernel.name} kernel must reach. Use auto to avoid that."
            )
        curve = [(h, value if np.isfinite(value) else None) for h, value in found.curve]
        return Selection(smoothing, sigma, found.at_bound, curve, notes)

    def _bound_note(self, what: str, end: str = "end") -> str:
        return f"The {what} that {self.selector} chose is at the {end} of its range."
