"""From the kernel options, as the user gave them, to a settled estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from spintens.analysis.totals import Totals
from spintens.api import saved
from spintens.api.choice import Choice, Choices
from spintens.api.reading import Length, PathLike
from spintens.api.refusal import refuse
from spintens.api.report import HULL_NOTE, Report
from spintens.errors import DataError, UsageError
from spintens.geometry.frame import Frame
from spintens.geometry.pattern import Pattern
from spintens.kernel import estimators, selection
from spintens.kernel.kernels import Kernel
from spintens.kernel.method import Method, Smoothing
from spintens.kernel.selection import Selection
from spintens.progress import track

Bandwidth: TypeAlias = Length | tuple[Length, Length] | PathLike | Mapping[str, Any] | Choices

ALL_SELECTORS: tuple[str, ...] = ()


class KernelChooser:
    """A Chooser. An option that is None was not given; one that cannot take effect is refused."""

    def __init__(
        self,
        frame: Frame,
        *,
        kernel: str | None = None,
        estimator: str | None = None,
        edge: str | None = None,
        selector: str | Sequence[str] | None = None,
        bandwidth: Bandwidth | None = None,
        pilot: Length | None = None,
        per_axis: bool = False,
        time_bandwidth: Length | None = None,
        z_bandwidth: Length | None = None,
        seed: int = 0,
    ) -> None:
        if bandwidth is not None:
            refuse("--bandwidth", {"--selector": selector, "--per-axis": per_axis})
        self.frame, self.per_axis, self.seed, self.edge = frame, per_axis, seed, edge
        self.thirds = {"time": time_bandwidth, "depth": z_bandwidth}
        names = ["auto"] if selector is None else selector
        self.selectors = [names] if isinstance(names, str) else list(dict.fromkeys(names))
        self.pilot_selector = pilot if isinstance(pilot, str) and pilot.isalpha() else None
        self.saved = saved.load(bandwidth) if saved.is_report(bandwidth) else None
        if self.saved is not None:
            refuse("a report as --bandwidth", {"--pilot": pilot})
            self.method = self.saved.method(frame, kernel, estimator, edge)
            self.given = Smoothing(None)
            return
        self.method = Method(
            Kernel.parse(kernel or "gaussian"), estimator or "fixed", edge or "local"
        )
        if self.method.estimator == "fixed":
            refuse("--estimator fixed, the default", {"--pilot": pilot})
        if self.method.estimator == "local":
            refuse("--estimator local, which finds one for each place", {"--bandwidth": bandwidth})
        self.given = Smoothing(
            None if bandwidth is None else self._lengths(bandwidth),
            None if pilot is None or self.pilot_selector else frame.length(pilot, "--pilot"),
        )
        if self.method.is_local and pilot is not None:  # then a selector has nothing else to choose
            if self.selectors == ["cvl"] and not self.pilot_selector:
                self.given = replace(self.given, plain_pilot=True)
            else:
                refuse("the --pilot of a local estimator", {"--selector": selector or None})
                self.selectors = [self.pilot_selector or "auto"]

    def __call__(self, patterns: Sequence[Pattern], group: str | None = None) -> Choice:
        pattern = patterns[0]
        smoothing = self._given(pattern, group)
        totals, is_chosen = self._totals(pattern, smoothing), self._lacks_planar(smoothing)
        found: dict[str, Selection] = {}
        notes: list[str] = []
        if self._is_incomplete(smoothing, pattern):
            found, notes = self._select(patterns, smoothing)
            smoothing = next(iter(found.values())).smoothing
        is_bounded = pattern.window is not None or pattern.axis is not None
        if not is_bounded and self.edge not in (None, "none"):
            raise UsageError(f"--edge {self.edge} has no effect without a boundary. Give --window.")
        keys: Report = {
            "estimator": self.method.estimator,
            "kernel": self.method.kernel.name,
            "edge": self.method.edge if is_bounded else "none",
            "selections": {
                name: self._keys(one.smoothing, pattern)
                | {"sigma": one.sigma, "at_bound": one.at_bound, "curve": one.curve}
                for name, one in found.items()
            },
            **self._keys(smoothing, pattern),
        }
        if pattern.axis is not None:
            keys["totals"] = "counts" if totals and totals.bandwidth is None else "smoothed"
        shape = partial(estimators.fit, method=self.method, smoothing=smoothing)
        return Choice(shape, keys, notes, is_chosen, totals)

    def _totals(self, pattern: Pattern, given: Smoothing) -> Totals | None:
        if pattern.axis is None:
            return None
        if given.third is None or (self.saved is not None and self.saved.follows_counts):
            return Totals()
        # The other corrections say themselves what happens at the ends of the axis.
        return Totals(given.third, self.method.kernel) if self.method.edge == "local" else None

    def _lengths(self, bandwidth: Any) -> float | tuple[float, float]:
        parts = bandwidth.split(",") if isinstance(bandwidth, str) else bandwidth
        if not isinstance(parts, Sequence):
            parts = [parts]
        if len(parts) not in (1, 2):
            raise UsageError(f"--bandwidth {bandwidth}: give one length, or two as in 2km,500m.")
        # 1,5km is more likely a decimal comma than 1 m east by 5 km north.
        if isinstance(bandwidth, str) and len({part.strip()[-1:].isdigit() for part in parts}) > 1:
            raise UsageError(
                f"--bandwidth {bandwidth}: write one length as 1.5km, or a pair as 2km,500m."
            )
        east, *north = (self.frame.length(part, "--bandwidth") for part in parts)
        return (east, north[0]) if north else east

    def _given(self, pattern: Pattern, group: str | None) -> Smoothing:
        axis = pattern.axis
        given = self.given if self.saved is None else self.saved.smoothing(axis, group)
        for kind, length in self.thirds.items():
            option, field = _THIRD_OPTIONS[kind]
            if length is None:
                continue
            if axis is None or axis.kind != kind:
                raise UsageError(f"{option} has no effect without {field}.")
            if given.third is not None:
                refuse("a report that has its own", {option: length})
            given = replace(given, third=self.frame.length_along(axis, length, option))
        if group is not None and self.saved is None and not self._is_incomplete(given, pattern):
            refuse("smoothing that is given", {"--separately": True})
        return given

    def _is_incomplete(self, smoothing: Smoothing, pattern: Pattern) -> bool:
        lacks_third = pattern.axis is not None and smoothing.third is None
        return lacks_third or self._lacks_planar(smoothing)

    def _lacks_planar(self, smoothing: Smoothing) -> bool:
        if self.saved is not None:
            return False
        if self.method.estimator != "fixed" and smoothing.pilot is None:
            return True
        return smoothing.bandwidth is None and not self.method.is_local

    def _select(
        self, patterns: Sequence[Pattern], given: Smoothing
    ) -> tuple[dict[str, Selection], list[str]]:
        names = self.selectors or selection.applicable(patterns[0], self.method, self.per_axis)
        found, notes, errors = {}, [], []
        for name in track(names, "Running the selectors"):
            try:
                found[name] = selection.select(
                    patterns,
                    self.method,
                    name,
                    per_axis=self.per_axis,
                    pilot=given.pilot or self.pilot_selector,
                    bandwidth=given.bandwidth,
                    third=given.third,
                    seed=self.seed,
                )
            except DataError as error:
                if self.selectors:
                    raise
                errors.append(error)
                notes.append(f"The selector {name} was left out. {error}")
            else:
                notes += found[name].notes
        if not found:
            raise errors[0]
        if patterns[0].window is None and list(found) != ["scott"]:
            notes.append(HULL_NOTE)
        return found, notes

    def _keys(self, smoothing: Smoothing, pattern: Pattern) -> Report:
        keys: Report = {"bandwidth": smoothing.bandwidth}
        if self.method.estimator != "fixed":
            keys |= {"pilot": smoothing.pilot, "plain_pilot": smoothing.plain_pilot}
        if pattern.axis is not None:
            keys[saved.THIRD_KEYS[pattern.axis.kind]] = smoothing.third
        return keys


_THIRD_OPTIONS = {"time": ("--time-bandwidth", "--time"), "depth": ("--z-bandwidth", "--z-field")}
