"""Kernel estimates of more events than fit in memory.

With a fixed bandwidth the estimate is a sum over events, so it is the sum of the batches'
estimates. Only the bandwidth is chosen on a sample, as `auto` would choose it anyway.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import NoReturn, Unpack

import numpy as np

from spintens.analysis.totals import Totals
from spintens.api.choice import Choice
from spintens.api.fit import Fit
from spintens.api.kernel_choice import KernelChooser
from spintens.api.reading import LayeredReading, Points, WindowLike, read
from spintens.api.report import Report
from spintens.errors import UsageError
from spintens.geometry.arrays import Floats
from spintens.geometry.intensity import Field, Intensity
from spintens.geometry.pattern import Pattern
from spintens.io.read import Events, Source
from spintens.io.read.batches import BatchedEvents, read_in_batches
from spintens.io.read.events import read_inputs
from spintens.io.read.formats.opening import is_path
from spintens.io.read.inputs import open_inputs
from spintens.io.read.parts import Part, runs
from spintens.io.read.placing import Placer
from spintens.kernel.kernels import Kernel

BATCHES_FROM = 3_000_000  # rows
_FITTED_AT_ONCE = 1_000_000


def read_any_size(
    points: Points, window: "WindowLike | None" = None, **reading: Unpack[LayeredReading]
) -> Events:
    """As `read`, but a large file in batches."""
    if isinstance(points, BatchedEvents) and window is None and not reading:
        return points
    if not is_path(points):
        return read(points, window, **reading)
    (origin,) = open_inputs([Source(points, window, **reading)])
    return (
        read_in_batches(origin) if origin.layer.rows >= BATCHES_FROM else read_inputs([origin])[0]
    )


class BatchedFit(Fit):
    events: BatchedEvents

    def __init__(
        self,
        events: BatchedEvents,
        choose: KernelChooser,
        separately: bool,
        inputs: Iterable[object],
    ) -> None:
        shares = {label: summary.excerpt.share for label, summary in events.summaries.items()}

        def choose_on_samples(patterns: Sequence[Pattern], group: str | None) -> Choice:
            own = list(shares.values()) if group is None else [shares[group]]
            return choose([replace(p, share=s) for p, s in zip(patterns, own, strict=True)], group)

        super().__init__("estimate", events, choose_on_samples, separately, inputs)
        self._tallies: dict[str, Floats] = {}
        for label in self.intensities:
            if shares[label] < 1:  # or else the sample is all the events, merged
                self.intensities[label] = self._of_all_events(label, choose.method.kernel)

    def _of_all_events(self, label: str, kernel: Kernel) -> Intensity:
        choice, sample = self.choices[label], self.patterns[label]
        reach = kernel.reach() * np.max(choice.keys["bandwidth"])
        batches = _Batches(self.events.placer, label, choice.shape, reach)
        whole = _SumOfBatches(self.events, batches, choice.shape(sample))
        if sample.axis is None:
            return whole
        count = partial(batches.tally, choice.totals or Totals())
        tally = _sum_of_lists(self.events.parts.map(count, "Counting the steps"))
        self._tallies[label] = tally
        return whole if choice.totals is None else choice.totals.applied(whole, sample, tally)

    def _tally(self, label: str) -> Floats:
        return self._tallies[label] if label in self._tallies else super()._tally(label)

    @property
    def uncertainties(self) -> NoReturn:
        _refuse_uncertainty()

    def _group_report(self, label: str, whole: Report, keys_of: Callable[[str], Report]) -> Report:
        group, summary = super()._group_report(label, whole, keys_of), self.events.summaries[label]
        distinct = min(summary.distinct.count, summary.rows)
        counted = {"read": summary.rows, "used": summary.rows, "distinct": distinct}
        return group | {"points": group["points"] | counted}


def _refuse_uncertainty() -> NoReturn:
    raise UsageError(
        "Uncertainty needs all the events in memory, and these were read in batches. "
        "Pass spintens.read(path) to estimate, not the path."
    )


@dataclass(frozen=True)
class _Batches:
    """How to fit a part's events; small enough to send to the worker that reads it."""

    placer: Placer
    label: str
    fit: Callable[[Pattern], Intensity]
    reach: float

    def estimates(self, part: Part, box: Floats | None = None) -> Iterator[Intensity]:
        """Of all the events, or of those whose kernels reach into a box."""
        patterns = part.patterns(self.placer, self.label)
        if box is not None:
            patterns = (self._near(pattern, *box) for pattern in patterns)
        for run in runs(filter(len, patterns), len, _FITTED_AT_ONCE):
            yield self.fit(_joined(run))

    def _near(self, pattern: Pattern, low: Floats, high: Floats) -> Pattern:
        is_near = np.ones(len(pattern), bool)
        for column, start, end in zip(pattern.xy.T, low, high, strict=True):
            is_near &= (column >= start - self.reach) & (column <= end + self.reach)
        return pattern if is_near.all() else pattern.take(np.flatnonzero(is_near))

    def totals(self, part: Part) -> list[Floats]:
        """For each run of events, the pooled total and then those of the steps."""
        return [np.append(one.pooled_total, one.step_totals) for one in self.estimates(part)]

    def tally(self, totals: Totals, part: Part) -> list[Floats]:
        return [totals.tally(pattern) for pattern in part.patterns(self.placer, self.label)]

    def values(
        self, ask: Callable[[Field], Floats], box: Floats, finest: float, part: Part
    ) -> Floats | float:
        fields = (one.split(finest)[0] if finest else one for one in self.estimates(part, box))
        return sum(ask(field) for field in fields if field is not None)


def _sum_of_lists(lists: Iterable[list[Floats]]) -> Floats:
    return np.sum([array for arrays in lists for array in arrays], axis=0)


def _joined(patterns: list[Pattern]) -> Pattern:
    arrays = {
        name: np.concatenate([getattr(pattern, name) for pattern in patterns])
        for name in ("xy", "weights", "replicate", "z")
        if len(patterns) > 1 and getattr(patterns[0], name) is not None
    }
    return replace(patterns[0], **arrays)  # type: ignore[arg-type]


@dataclass(eq=False)
class _SumOfBatches(Intensity):
    """Every question reads the events again. With `finest`, only kernels that wide count."""

    events: BatchedEvents
    batches: _Batches
    like: Intensity  # the estimate of the sample, which has the same shape and scale
    finest: float = 0.0

    def __post_init__(self) -> None:
        self.window, self.axis = self.like.window, self.like.axis

    def at(self, xy: Floats) -> Floats:
        return self._sum(methodcaller("at", xy), xy.T, (len(xy),))

    def on(self, xs: Floats, ys: Floats) -> Floats:
        return self._sum(methodcaller("on", xs, ys), (xs, ys), (len(ys), len(xs)))

    def _sum(
        self, ask: Callable[[Field], Floats], coordinates: Iterable[Floats], shape: tuple[int, ...]
    ) -> Floats:
        total = np.zeros(shape if self.axis is None else (len(self.axis.labels), *shape))
        if total.size:
            box = np.transpose([(along.min(), along.max()) for along in coordinates])
            job = partial(self.batches.values, ask, box, self.finest)
            for values in self.events.parts.map(job, "Adding up the batches"):
                total += values
        return total

    @cached_property
    def _totals(self) -> Floats:
        return _sum_of_lists(self.events.parts.map(self.batches.totals, "Counting the events"))

    @property
    def total(self) -> float:
        return float(self.step_totals.sum())

    @property
    def step_totals(self) -> Floats:
        return self._totals[1:]

    @property
    def pooled_total(self) -> float:
        return float(self._totals[0])

    @property
    def scale(self) -> float:
        return self.like.scale

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        corners = self.events.summaries[self.batches.label].corners
        outermost = self.events.pattern.take(np.zeros(2, np.intp))
        return self.batches.fit(replace(outermost, xy=corners)).bounds

    def standard_error(self) -> Field:
        _refuse_uncertainty()

    def split(self, finest: float) -> tuple[Field | None, Iterator[tuple[Floats, Floats]]]:
        wide, masses = self.like.split(finest)
        if next(masses, None) is None:
            return self, iter(())
        estimates = (
            one for part in self.events.parts.parts for one in self.batches.estimates(part)
        )
        masses = (batch for estimate in estimates for batch in estimate.split(finest)[1])
        return wide and replace(self, finest=finest), masses
