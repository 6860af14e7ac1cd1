"""Smoothing, chosen for all the events or for each group, whatever the estimator."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

from pyproj import CRS

from spintens.analysis.spreads import unlike_spreads
from spintens.analysis.totals import Totals
from spintens.api.report import Report, plain, report
from spintens.api.result import Result, smoothing_facts
from spintens.errors import DataError, UsageError
from spintens.geometry.intensity import Intensity
from spintens.geometry.pattern import Pattern
from spintens.io.read import Events
from spintens.parallel import map_parts

T = TypeVar("T")

WHOLE = ""  # the label of the one group that there is without `by`


@dataclass(frozen=True)
class Choice:
    """An estimator with its smoothing settled, ready for any pattern in the same window."""

    shape: Callable[[Pattern], Intensity]  # the estimate, before its steps get their totals
    keys: Report  # what the report says of it
    notes: Sequence[str] = ()
    is_chosen: bool = False  # the smoothing on the ground comes from the data
    totals: Totals | None = None

    def fit(self, pattern: Pattern) -> Intensity:
        if self.totals is None:
            return self.shape(pattern)
        return self.totals.applied(self.shape(pattern), pattern, self.totals.tally(pattern))


# Settles one smoothing for some patterns. The label is given where they are one group of several.
Chooser = Callable[[Sequence[Pattern], str | None], Choice]


class Choices(Result):
    """The groups of some events, each with its Choice. A group that fails loses no other."""

    def __init__(
        self, command: str, events: Events, choose: Chooser, separately: bool = False
    ) -> None:
        if separately and not events.groups:
            raise UsageError("--separately is for groups. Give --by FIELD too, or leave it out.")
        self.command, self.events = command, events
        self.patterns = {
            label: events.pattern.take(rows) for label, rows in (events.groups or {}).items()
        } or {WHOLE: events.pattern}
        self.failures: dict[str, str] = {}
        self.common = None if separately else choose(list(self.patterns.values()), None)
        self.notes: list[str] = []
        if self.common and self.common.is_chosen and (unlike := unlike_spreads(self.patterns)):
            self.common = None
            self.notes.append(
                f"The events of {unlike[0]!r} lie far closer together than those of {unlike[1]!r}, "
                "and no one smoothing suits both. So each group has its own, as with --separately."
            )
        if self.common is None:
            jobs = {label: partial(choose, [one], label) for label, one in self.patterns.items()}
            self.choices = self._run(jobs, "Choosing each group's smoothing")
        else:
            self.choices = dict.fromkeys(self.patterns, self.common)

    @cached_property
    def report(self) -> Report:
        return self._report(lambda label: {})

    @property
    def bandwidth(self) -> Any:
        """A length or a pair (east, north); by group where each has its own; None without one."""
        return self._chosen(lambda keys: keys.get("bandwidth"))

    @property
    def crs(self) -> CRS | None:
        """That of the map. It is the events' own where that is true to scale."""
        return self.events.frame.crs

    @property
    def groups(self) -> list[str]:
        """The names of those that did not fail."""
        return [label for label in self.events.groups if label not in self.failures]

    def _chosen(self, pick: Callable[[Report], Any]) -> Any:
        if self.common is not None:
            return pick(self.common.keys)
        return {label: pick(self.choices[label].keys) for label in self.groups}

    def _facts(self) -> dict[str, Any]:
        facts = {"estimator": self.report["estimator"], **smoothing_facts(self.report)}
        if steps := self.report.get("steps"):
            facts["steps"] = f"{len(steps):,}, from {steps[0]} to {steps[-1]}"
        return facts | {key: self.report.get(key) for key in ("total", "unit")}

    def _rows(self) -> list[Report]:
        return [
            {"group": label, "points": group["points"]["used"]}
            | (smoothing_facts(group) if self.common is None else {})
            | ({"total": group["total"]} if "total" in group else {})
            for label, group in self.report.get("groups", {}).items()
        ]

    def _run(self, jobs: Mapping[str, Callable[[], T]], task: str) -> dict[str, T]:
        if not self.events.groups:
            return {WHOLE: jobs[WHOLE]()}
        results = {}
        for label, result in zip(jobs, map_parts(_attempt, list(jobs.values()), task), strict=True):
            if isinstance(result, DataError):
                self.failures[label] = str(result)
            else:
                results[label] = result
        if not results:
            label, reason = next(iter(self.failures.items()))
            raise DataError(f"No group could be fitted. For {label!r}: {reason}")
        return results

    def _report(
        self, keys_of: Callable[[str], Report], notes: Iterable[str] = (), **shared: Any
    ) -> Report:
        """`keys_of` a group go in its own report; `shared` keys in the whole report."""
        notes = [*self.notes, *notes]
        if self.common is not None:
            shared, notes = self.common.keys | shared, [*self.common.notes, *notes]
        else:  # the names of the method are still common
            own = next(iter(self.choices.values())).keys
            shared = {key: name for key, name in own.items() if isinstance(name, str)} | shared
        if not self.events.groups:
            return report(self.command, self.events, notes, **shared | keys_of(WHOLE))
        whole = report(self.command, self.events, notes, **shared)
        groups = {label: self._group_report(label, whole, keys_of) for label in self.patterns}
        notes = whole.pop("notes")
        for label, group in groups.items():
            notes += [f"Group {label!r}: {note}" for note in group["notes"]]
        return {**whole, "groups": groups, "notes": notes}

    def _group_report(self, label: str, whole: Report, keys_of: Callable[[str], Report]) -> Report:
        pattern = self.patterns[label]
        rows = len(pattern)
        # The curves of a common choice stand once, in the whole report.
        whole_only = ("selections", "total", "step_totals", "places", "notes")
        group = {key: value for key, value in whole.items() if key not in whole_only}
        group["points"] = {"read": rows, "used": rows, "outside": 0, "missing": 0}
        group["points"]["distinct"] = pattern.distinct
        if label in self.failures:
            reason = self.failures[label]
            return group | {"error": reason, "notes": [f"It was left out. {reason}"]}
        if self.common is not None:
            return group | plain(keys_of(label)) | {"notes": []}
        choice = self.choices[label]
        return group | plain(choice.keys | keys_of(label)) | {"notes": list(choice.notes)}


def _attempt(job: Callable[[], T]) -> T | DataError:
    try:
        return job()
    except DataError as error:
        return error
