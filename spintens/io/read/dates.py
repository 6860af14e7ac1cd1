"""A third axis of dates: calendar steps, the period observed, and cycles. The unit is the day."""

import re
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from spintens.errors import UsageError
from spintens.geometry import units
from spintens.geometry.arrays import Floats
from spintens.geometry.axis import Axis
from spintens.geometry.period import Period
from spintens.io.read.axes import (
    MAX_STEPS,
    Scale,
    check_count,
    check_rising,
    edges_within,
    step_starts,
    two_ends,
)
from spintens.io.read.source import Source
from spintens.io.read.times import read_times

_HOUR, _MONTH, _YEAR = (units.DAYS[unit] for unit in ("h", "mo", "y"))
_STEPS = {"hour": _HOUR, "day": 1, "week": 7, "month": _MONTH, "quarter": 3 * _MONTH, "year": _YEAR}
_DEFAULT_STEPS = 62  # at most: two months of days, five years of months
_CYCLES = {"day": (1.0, "hour"), "week": (7.0, "day"), "year": (_YEAR, "month")}
_FEW_DATES = 20  # fewer may all fall on the first of a month by chance
_MONDAY = 4  # 5 January 1970
_MONTH_STARTS = np.cumsum([0, 31, 28.25, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_MONTH_NAMES = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
_DAY_NAMES = "Mon Tue Wed Thu Fri Sat Sun"


def date_scale(days: Floats, source: Source, clock_only: bool) -> Scale:
    if clock_only and (source.cycle != "day" or source.period is not None):
        raise UsageError("The times have no dates, so they need --cycle day and take no --period.")
    resolution = _rounding_of(days)
    is_finer = source.step is not None and _step(source.step) < resolution
    if resolution > 1 and is_finer and len(days) < _FEW_DATES:
        resolution = 1.0
    # Months and years differ in length; these shifts stay inside the shortest.
    shift = {_YEAR: 182.5, _MONTH: 15.0}.get(resolution, resolution / 2)
    start, end = float(np.floor(days.min())), _after(float(days.max()), max(resolution, 1))
    period = Period(float(days.min()), _after(float(days.max()), resolution), days + shift)
    if source.period is not None:
        start, end = _period(source)
        if months := _months_in(resolution):  # a row of July stands for all of July
            start = float(_first_day(_month_of(start) // months * months))
            end = _after(end - 1e-6, resolution)
        period = Period(start, end)
    if source.cycle is not None:
        axis = _cyclic_axis(source, resolution)
        axis = axis if clock_only else period.turning(axis, partial(_unroll, axis.length))
        fold = partial(_fold, axis.length)
        return Scale(axis, (start, end), 1, shift, fold, _spelt, notes=_uneven_turns(axis))
    step = _step(source.step) if source.step is not None else _fitting(end - start, resolution)[1]
    if step < resolution * (1 - 1e-9):
        raise _too_fine("--step", source.step, resolution)
    check_count((end - start) / step, "--step", _fitting(end - start, step, MAX_STEPS)[0])
    if source.period is None and step < 1:
        start, end = np.floor(days.min() / step + 1e-9) * step, _after(float(days.max()), step)
    starts = _starts(start, end, step, named=str(source.step or "default").isalpha())
    labels = tuple(_spelt(day, with_clock=bool((starts % 1).any())) for day in starts)
    axis = Axis("time", edges_within(starts, start, end), labels, "d", resolution)
    last = _after(starts[-1], step) if _months_in(step) else starts[-1] + step
    axis = period.marking(axis, starts[0], last)
    return Scale(axis, (start, end), shift=shift, show=_spelt)


def _month_of(days: Any) -> Any:
    """Counted from January 1970."""
    return np.floor(days).astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.int64)


def _first_day(months: Any) -> Any:
    return np.asarray(months, np.int64).astype("M8[M]").astype("M8[D]").astype(float)


def _spelt(day: float, with_clock: bool = False) -> str:
    second = np.datetime64(round(day * 86_400), "s")
    return str(second).removesuffix(":00") if with_clock else str(second.astype("M8[D]"))


def _rounding_of(days: Floats) -> float:
    seconds = (days * 86_400).round().astype(np.int64)
    size = next(size for size in (86_400, 3600, 60, 1) if not (seconds % size).any())
    if size == 86_400:
        dates = np.unique(days)
        months = _month_of(dates)
        # One or two dates may fall on the first of a month by chance.
        if len(dates) >= 3 and (_first_day(months) == dates).all():
            return _MONTH if (months % 12).any() else _YEAR
    return size / 86_400


def _months_in(step: float) -> int:
    """0 unless it is a whole number of them."""
    return round(step / _MONTH) if step % _MONTH == 0 else 0


def _after(day: float, length: float) -> float:
    """The end of the hour, day, month or year in which a time lies."""
    if months := _months_in(length):
        return float(_first_day((_month_of(day) // months + 1) * months))
    return float((np.floor(day / length + 1e-9) + 1) * length)


def _period(source: Source) -> tuple[float, float]:
    """The end's day, month or year is included, but the first of a month ends the month before."""
    ends = [str(end) for end in two_ends(source.period, "--period")]
    texts = [f"{end}-01" if re.fullmatch(r"\d{4}", end) else end for end in ends]
    (start, end), form, _ = read_times(pa.array(texts), "--period", source.date_order)
    if form != "date" or not np.isfinite(start + end):
        raise UsageError(f"--period {source.period}: give two dates, as in 2020-01-01,2020-12-31.")
    if short := re.fullmatch(r"\d{4}([-/]\d\d?|\d\d)?", ends[1]):
        end = _after(end, _MONTH if short[1] else _YEAR)
    elif ":" not in ends[1] and (end != _first_day(_month_of(end)) or end == start):
        end += 1
    check_rising(start, end, "--period", source.period)
    return float(start), float(end)


def _step(given: str | float) -> float:
    if str(given).lower() in _STEPS:
        return _STEPS[str(given).lower()]
    if str(given).isalpha():
        raise UsageError(f"--step {given}: choose {', '.join(_STEPS)}, or a length such as 10d.")
    quantity = units.parse_quantity(given, "--step")
    return units.convert(quantity, units.DAYS, "--step") if quantity.unit else quantity.value


def _fitting(length: float, least: float, most: int = _DEFAULT_STEPS) -> tuple[str, float]:
    """The shortest usual step, by name and length, that makes no more than so many bands."""
    for name in "hour", "day", "week", "month", "year":
        if _STEPS[name] >= least and length / _STEPS[name] <= most:
            return name, _STEPS[name]
    years = max(units.round_up(length / _YEAR / most), 1)
    return f"{years:g}y", years * _YEAR


def _too_fine(option: str, given: Any, resolution: float) -> UsageError:
    name = next((name for name in _STEPS if _STEPS[name] >= resolution), "minute")
    recorded = name if resolution >= _HOUR else f"{resolution * 86_400:g} s"
    return UsageError(
        f"{option} {given} is finer than the times, which are recorded to the {recorded}. "
        "Choose a longer one."
    )


def _starts(start: float, end: float, step: float, named: bool) -> Floats:
    """Named steps follow the calendar, with weeks from Monday. Others run from the start."""
    if months := _months_in(step):
        first = _month_of(start) - (_month_of(start) + 1970 * 12) % months
        return _first_day(np.arange(first, _month_of(end - 1e-6) + 1, months))
    return step_starts(start, end, step, _MONDAY if named or step < 1 else start)


def _cyclic_axis(source: Source, resolution: float) -> Axis:
    if source.cycle not in _CYCLES:
        raise UsageError(f"--cycle {source.cycle}: choose one of {', '.join(_CYCLES)}.")
    length, default = _CYCLES[source.cycle]
    step = _step(default if source.step is None else source.step)
    if resolution >= length:
        raise _too_fine("--cycle", source.cycle, resolution)
    if step < resolution * (1 - 1e-9):
        raise _too_fine("--step", source.step, resolution)
    if step >= length:
        raise UsageError(f"--step {source.step} must be shorter than --cycle {source.cycle}.")
    check_count(length / step, "--step", default)
    months = _months_in(step)
    starts = _MONTH_STARTS[:-1:months] if months else step_starts(0, length, step, 0)
    # A last step of less than half the others joins the one before it.
    starts = starts[:-1] if length - starts[-1] < step / 2 else starts
    labels = []
    for start in starts:
        month = np.searchsorted(_MONTH_STARTS, start, "right") - 1
        parts = [_DAY_NAMES.split()[int(start + 1e-9)]] if length == 7 else []
        if length == _YEAR:
            day = int(start + 1e-9) - int(_MONTH_STARTS[month]) + 1
            parts = [*([] if months else [str(day)]), _MONTH_NAMES.split()[month]]
        if step % 1 and not months:
            parts.append(_spelt(start, with_clock=True)[11:])
        labels.append(" ".join(parts))
    return Axis("time", np.append(starts, length), tuple(labels), "d", resolution, cyclic=True)


def _uneven_turns(axis: Axis) -> tuple[str, ...]:
    if axis.turns is None or axis.turns.min() > 0.95 * axis.turns.max():
        return ()
    return (
        f"The period covers some steps of the cycle {axis.turns.max():.3g} times and others "
        f"{axis.turns.min():.3g}. The bands allow for that, so they differ from the counts.",
    )


def _fold(length: float, days: Floats) -> Floats:
    return _unroll(length, days) % length


def _unroll(length: float, days: Floats) -> Floats:
    """Days on a line along which all turns of the cycle are alike, and one starts at 0."""
    if length != _YEAR:
        return days - _MONDAY
    # Month by month, so that 1 March is the same place in leap years too.
    month = _month_of(days)
    first = _first_day(month)
    share = (days - first) / (_first_day(month + 1) - first)
    return month // 12 * _YEAR + np.interp(month % 12 + share, np.arange(13), _MONTH_STARTS)
