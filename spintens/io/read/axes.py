"""The third axis: its range and steps from the options and the data, and each row's place on it."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spintens.errors import DataError, UsageError
from spintens.geometry import units
from spintens.geometry.arrays import Bools, Floats
from spintens.geometry.axis import Axis
from spintens.geometry.frame import Frame
from spintens.geometry.period import Period
from spintens.geometry.projection import unit_metres
from spintens.geometry.strays import stray_values
from spintens.io.read.columns import words
from spintens.io.read.source import Source

MAX_STEPS = 5_000
DEFAULT_STEPS = 20  # at most, for numbers and depths


@dataclass(frozen=True, eq=False)
class Scale:
    """From recorded values to places on an Axis."""

    axis: Axis
    limits: tuple[float, float]  # of the values that are kept, after `factor` and `shift`
    factor: float = 1.0
    shift: float = 0.0  # moves a value that was cut to its day or year into the middle of it
    fold: Callable[[Floats], Floats] | None = None
    show: Callable[[float], str] = "{:g}".format
    notes: tuple[str, ...] = ()
    plausible: tuple[float, float] = (-np.inf, np.inf)  # recorded values lie between these

    @property
    def option(self) -> str:
        return "--period" if self.axis.kind == "time" else "--z-range"

    @property
    def range_name(self) -> str:
        return "the period" if self.axis.kind == "time" else "the range of depths"

    def place(self, recorded: Floats) -> tuple[Floats, Bools]:
        z = recorded * self.factor + self.shift
        within = (z >= self.limits[0]) & (z <= self.limits[1])
        return (z if self.fold is None else self.fold(z)), within

    def none_within(self, recorded: Floats, name: str) -> DataError:
        return DataError(
            f"No point of {name} in the window lies in {self.range_name}. The values run from "
            f"{self.show(float(recorded.min()))} to {self.show(float(recorded.max()))}: "
            f"check {self.option}."
        )


def without_strays(values: Floats, form: str, scale_of: Callable[[Floats], Scale]) -> Scale:
    """The scale of all but the far-off values, such as 1970-01-01 or -9999 for "unknown"."""
    if form == "date":
        early, late = stray_values(np.floor(values), 366)
    else:
        least = 20 * rounding_of(values[:10_000]) if form else 3 * np.quantile(abs(values), 0.9)
        early, late = stray_values(values, float(least))
    low, high = early.max(initial=-np.inf), late.min(initial=np.inf)
    low += (1 - 1e-6) * (form == "date")  # to the end of that day
    scale = scale_of(values[(values > low) & (values < high)])
    if named := ", ".join(map(scale.show, [*early, *late])):
        note = (
            f"Far from all the other {scale.axis.kind}s, and taken to mean unknown: {named}. "
            f"{scale.option} keeps every value that lies in it."
        )
        scale = replace(scale, notes=(*scale.notes, note), plausible=(low, high))
    return scale


def two_ends(given: Any, option: str) -> Sequence[Any]:
    ends = re.split(r"\s*,\s*", given.strip()) if isinstance(given, str) else tuple(given)
    if len(ends) != 2:
        raise UsageError(
            f"{option} {given}: give the start and the end, with a comma between them."
        )
    return ends


def check_rising(start: float, end: float, option: str, given: Any) -> None:
    if not start < end:
        raise UsageError(f"{option} {given}: the end must come after the start.")


def check_count(steps: float, option: str, fitting: str) -> None:
    if steps > MAX_STEPS:
        raise UsageError(
            f"That {option} makes {steps:,.0f} bands, and the limit is {MAX_STEPS:,}. "
            f"Use {option} {fitting}, or a shorter range."
        )


def step_starts(start: float, end: float, step: float, origin: float) -> Floats:
    """The starts of the steps that cover a range. The first may lie before it."""
    first = math.floor((start - origin) / step + 1e-9)
    last = max(math.ceil((end - origin) / step - 1e-9), first + 1)
    return origin + step * np.arange(first, last, dtype=float)


def edges_within(starts: Floats, start: float, end: float) -> Floats:
    return np.concatenate([[start], starts[1:], [end]])


def rounding_of(values: Floats) -> float:
    """The greatest power of ten, up to 1, that all the values are multiples of; else 0."""
    for digits in range(4):
        scaled = values * 10**digits
        if (np.abs(scaled - scaled.round()) < 1e-6).all():
            return 10.0**-digits
    return 0.0


def number_scale(values: Floats, source: Source) -> Scale:
    """Whole numbers count periods, as years do: 2008 runs from 2008 to 2009."""

    def number(given: Any, option: str, signed: bool) -> float:
        quantity = units.parse_quantity(given, option, signed=signed)
        return units.plain_number(quantity, option, "the times are plain numbers")

    if source.cycle is not None:
        raise UsageError(
            f"--cycle {source.cycle} needs dates, but the times are plain numbers. "
            "Name a date field, or several fields as in --time year,month."
        )
    resolution = rounding_of(values)
    whole = resolution == 1
    start, end = float(values.min()), float(values.max()) + whole
    if source.period is not None:
        start, end = (number(v, "--period", True) for v in two_ends(source.period, "--period"))
        end += bool(whole and (values == end).any())
        check_rising(start, end, "--period", source.period)
    if source.step is None:
        step = max(units.round_up((end - start) / DEFAULT_STEPS or 1), float(whole))
    elif source.step == "year" and 1000 < start < end < 3000:
        step = 1.0
    elif str(source.step).isalpha():
        raise UsageError(
            f"--step {source.step} needs dates, but the times are plain numbers such as "
            f"{values[0]:.10g}. Give the step as a number."
        )
    else:
        step = number(source.step, "--step", False)
    end = end if end > start else start + step
    check_count((end - start) / step, "--step", f"{units.round_up((end - start) / MAX_STEPS):g}")
    starts = step_starts(start, end, step, 0 if source.period is None else start)
    labels = tuple(f"{value:.12g}" for value in starts.round(12))
    axis = Axis("time", edges_within(starts, start, end), labels, "", resolution)
    period = Period(start, end, values + whole / 2 if source.period is None else None)
    axis = period.marking(axis, starts[0], starts[-1] + step)
    note = "The times are plain numbers. If they are a spreadsheet's dates, format them as dates."
    notes = (note,) if 20_000 < values.min() <= values.max() < 60_000 else ()
    return Scale(axis, (start, end), shift=whole / 2, show="{:.10g}".format, notes=notes)


def depth_scale(values: Floats, source: Source, field: str, frame: Frame) -> Scale:
    """Bare numbers in --z-range and --z-step are in the field's unit."""
    ends = [] if source.z_range is None else two_ends(source.z_range, "--z-range")
    given = [units.parse_quantity(end, "--z-range", signed=True) for end in ends]
    given += [] if source.z_step is None else [units.parse_quantity(source.z_step, "--z-step")]
    unit, notes = _depth_unit(source, field, frame, {q.unit for q in given} - {""})
    factor = units.METRES.get(unit, 1.0)
    lengths = []
    for quantity, option in zip(given, ["--z-range"] * len(ends) + ["--z-step"], strict=False):
        if unit and quantity.unit:
            lengths.append(units.convert(quantity, units.METRES, option) / factor)
        else:
            lengths.append(units.plain_number(quantity, option, "the coordinates have no CRS"))
    start, end = lengths[:2] if ends else (float(values.min()), float(values.max()))
    if ends:
        check_rising(start, end, "--z-range", source.z_range)
    default = units.round_up((end - start) / DEFAULT_STEPS or 1)
    step = default if source.z_step is None else lengths[-1]
    fitting = f"{units.round_up((end - start) / MAX_STEPS or 1):g}{unit}"
    check_count((end - start) / step, "--z-step", fitting)
    starts = step_starts(start, end, step, start if ends else 0)
    if not ends:
        start, end = min(start, starts[0]), max(end, starts[-1] + step)
    edges = edges_within(starts, start, end) * factor
    labels = tuple(f"{value:.12g} {unit}".strip() for value in starts.round(12))
    axis = Axis("depth", edges, labels, "m" if unit else "", rounding_of(values) * factor)
    axis = Period(axis.start, axis.end).marking(axis, axis.start, (starts[-1] + step) * factor)
    return Scale(axis, (axis.start, axis.end), factor, notes=notes)


def _depth_unit(
    source: Source, field: str, frame: Frame, typed: set[str]
) -> tuple[str, tuple[str, ...]]:
    """As given, or as the field is named. Other hints count only if they all agree."""
    if frame.source_crs is None:
        if source.z_unit is not None:
            raise UsageError(
                f"--z-unit {source.z_unit}: without a CRS, z is in the unit of x and y."
            )
        return "", ()
    if source.z_unit is not None:
        if (unit := units.unit_named(source.z_unit)) not in units.METRES:
            raise UsageError(f"--z-unit {source.z_unit}: choose one of {', '.join(units.METRES)}.")
        return unit, ()
    if (unit := units.unit_named("".join(words(field)[1:][-1:]))) in units.METRES:
        return unit, ()
    hints = typed & set(units.METRES)
    if frame.source_crs.is_projected:
        size = unit_metres(frame.source_crs)
        hints |= {
            u for u, metres in units.METRES.items() if math.isclose(metres, size, rel_tol=1e-4)
        }
    if len(hints) != 1:
        raise UsageError(
            f"--z-field {field}: its name does not tell its unit. "
            "Give it with --z-unit, such as --z-unit km or --z-unit m."
        )
    unit = hints.pop()
    return unit, (f"The values of {field!r} were taken to be in {unit}; --z-unit changes that.",)
