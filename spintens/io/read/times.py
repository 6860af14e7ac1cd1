"""Dates and times, however they are spelt, as days since 1970.

A time counts as the clock showed it: a zone beside it is ignored, so that days and hours are
those of the people who recorded it.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil.parser import parse

from spintens.errors import DataError, UsageError
from spintens.geometry.arrays import Bools, Floats, Ints
from spintens.io.read.cells import (
    distinct_values,
    each_value,
    floats,
    is_blank,
    is_text,
    matches,
    numbers,
)

Times = tuple[Floats, str, Ints]

_PER_DAY = {"s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
_EPOCH = date(1970, 1, 1).toordinal()
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_DATE_AND_HOUR = (
    r"(?is)^\s*(?P<date>.*?)(?:(?:^|,?\s+at\s+|[T,\s]+)(?P<hour>\d\d?):00"
    r"\s*(?P<half>[ap]\.?\s?m\.?)?\s*(?:[a-z]{1,5})?\s*(?:[-+]\d\d?(?::?\d\d)?)?)?\s*$"
)
_MINUTES = re.compile(r"^([0-5]\d)(?::([0-5]\d|60))?(?:[.,]\d+)?")
_THREE_NUMBERS = re.compile(r"(\d{1,4})(?:[-/ 年]|\. ?)(\d\d?)(?:[-/ 月]|\. ?)(\d{1,4})[.日]?")
_YEAR_AND_MONTH = re.compile(r"(\d{4})[-/](\d\d?)|(\d\d?)[-/](\d{4})")
_RANGE = r"^\s*\d{4}-\d\d[^/]*/\s*\d"
# A spreadsheet holds 24:00 as a whole day, which comes back as a length or as its first date.
_WHOLE_DAY = r"^(1 day, 0:00:00|(1899-12-31|1900-01-01)( 00:00:00)?)$"


class OpenOrderError(DataError):
    """The dates that were seen do not tell the day from the month."""


def read_times(column: pa.Array, what: str, order: str | None, mark: str | None = None) -> Times:
    """The values, their form ("date", "clock" or "number"), and the rows that hold none of it."""
    none = np.empty(0, np.intp)
    if order is not None and order.lower() not in _ORDERS:
        raise UsageError(f"--date-order {order}: choose one of {', '.join(_ORDERS)}.")
    if pa.types.is_timestamp(column.type):
        column = pc.local_timestamp(column) if column.type.tz else column
        return floats(column.view(pa.int64())) / _PER_DAY[column.type.unit], "date", none
    if pa.types.is_date(column.type):
        return floats(column.cast(pa.date32()).view(pa.int32())), "date", none
    if pa.types.is_time(column.type):
        return floats(column.cast(pa.time64("ns")).view(pa.int64())) / _PER_DAY["ns"], "clock", none
    values, unreadable = numbers(column[:1000], mark)
    if not is_text(column) or (np.isfinite(values).sum() > len(unreadable)):
        values, unreadable = numbers(column, mark)
        days = _compact_dates(values)
        return (values, "number", unreadable) if days is None else (days, "date", unreadable)
    is_plain = not matches(column, "[Mm/]").any()
    if not is_plain and (is_range := matches(column, _RANGE)).any():
        return _middles(column, is_range, what, order)
    with suppress(pa.ArrowInvalid):  # ISO 8601, less any fraction of a second and any zone
        iso = pc.utf8_slice_codeunits(column, 0, 19) if is_plain else column
        return read_times(iso.cast(pa.timestamp("s")), what, None)
    if matches(column[:1000], r"^\d\d?:").any():
        column = pc.replace_substring_regex(column, _WHOLE_DAY, "24:00")
    # Without their minutes and seconds, a million times have few spellings.
    hours, beyond = _cut_to_the_hour(column)
    spellings, place = distinct_values(hours)
    days, form, unreadable = _written_times(pa.array(spellings), what, order and order.lower())
    return days[place] + beyond, form, np.flatnonzero(np.isin(place, unreadable))


def read_clock(
    column: pa.Array, what: str, order: str | None, mark: str | None, may_be_years: bool = True
) -> Times:
    """As `read_times`, where whole numbers may be hours, or times such as 930 and 1415."""
    values, form, unreadable = read_times(column, what, order, mark)
    known = values[np.isfinite(values)]
    if form != "number" or not len(known):
        return values, form, unreadable
    if may_be_years and 1900 <= known.min() <= known.max() < 2100:
        return values, form, unreadable
    hours, minutes = np.divmod(values * 100 if np.quantile(known, 0.9) <= 24 else values, 100)
    days = (hours + minutes / 60) / 24
    is_clock = (values % 1 == 0) & (minutes < 60) & (days >= 0) & (days <= 1)
    if is_clock.sum() < 0.9 * len(known):
        return values, form, unreadable
    faulty = np.union1d(unreadable, np.flatnonzero(np.isfinite(values) & ~is_clock))
    return np.where(is_clock, days, np.nan), "clock", faulty


def holds_dates(column: pa.Array) -> bool:
    """Rather than a part of one, such as the year or the month."""
    return bool(matches(column.slice(0, 10_000).cast(pa.string()), r"\d{6}|\d\D+\d+\D+\d").any())


def joined_date(parts: Sequence[pa.Array]) -> pa.Array:
    """Year, month and day as one text, which is null if any of them is blank."""
    if len(parts) == 1:
        return parts[0]
    texts = []
    for part in parts:
        cells, place = distinct_values(part.cast(pa.string()))
        cells = [None if is_blank(cell) else cell.strip().removesuffix(".0") for cell in cells]
        texts.append(pa.array(cells, pa.string()).take(place))
    return pc.binary_join_element_wise(*texts, "-")


def order_of(columns: Iterable[pa.Array], what: str) -> str:
    """That of the dates in all the batches of a column."""
    spellings: set[str] = set()
    for column in columns:
        spellings.update(_cut_to_the_hour(column)[0].unique().to_pylist())
    return _settle_order(sorted(spellings), what)


def _middles(text: pa.Array, is_range: Bools, what: str, order: str | None) -> Times:
    """Of ranges such as 2020-05-01/2020-05-03 and 2020-05-01/03, among other dates."""
    cells, place = distinct_values(text)
    starts, ends = list(cells), list(cells)
    for k in np.unique(place[is_range]):
        start, end = (half.strip().replace("/", "?") for half in cells[k].split("/", 1))
        starts[k], ends[k] = start, end if re.match(r"\d{4}", end) else start[: -len(end)] + end
    start, end = (read_times(pa.array(each), what, order)[0][place] for each in (starts, ends))
    # Between plain dates the middle is a plain date, so that all stay recorded to the day.
    middle = np.where((start % 1 == 0) & (end % 1 == 0), (start + end) // 2, (start + end) / 2)
    middle[end < start] = np.nan
    blank = np.array([is_blank(cell) for cell in cells])[place]
    return middle, "date", np.flatnonzero(np.isnan(middle) & ~blank)


def _cut_to_the_hour(text: pa.Array) -> tuple[pa.Array, Floats]:
    """Each time as it would be written on the hour, and the days that this takes off."""
    closed = pc.binary_join_element_wise(text.cast(pa.string()).fill_null(""), "", ":")
    halves = pc.split_pattern(closed, ":", max_splits=1)
    tails, place = distinct_values(pc.list_element(halves, 1))
    found = [_MINUTES.match(tail) for tail in tails]
    seconds = np.array([int(m[1]) * 60 + int(m[2] or 0) if m else 0 for m in found])
    rests = [":" + _MINUTES.sub("00", tail[:-1], 1) if tail else "" for tail in tails]
    hours = pc.binary_join_element_wise(pc.list_element(halves, 0), pa.array(rests).take(place), "")
    return hours, seconds[place] / 86_400


def _compact_dates(values: Floats) -> Floats | None:
    """Numbers such as 20240331 or 202403, if they all are dates."""
    known = np.isfinite(values)
    if known.any() and values[known].max() < 2200_00 and not (values[known] % 1).any():
        values = values * 100 + 1
    if not known.any() or not 1500_00_00 < values[known].min() <= values[known].max() < 2200_00_00:
        return None
    distinct, place = np.unique(values, return_inverse=True)
    days = np.array([_day(v // 10_000, v // 100 % 100, v % 100) for v in distinct.tolist()])[place]
    return days if np.isfinite(days[known]).all() and not (values[known] % 1).any() else None


def _written_times(text: pa.Array, what: str, order: str | None) -> Times:
    spaced = pc.replace_substring(text, "\u202f", " ")
    dates, clocks, halves = pc.extract_regex(spaced, _DATE_AND_HOUR).flatten()
    hours = each_value(clocks, lambda hour: int(hour or 0) if int(hour or 0) <= 24 else np.nan)
    hours += 12 * (matches(halves, "(?i)p") & (hours < 12))
    hours -= 12 * (matches(halves, "(?i)a") & (hours == 12))
    clock = hours / 24
    spellings, place = distinct_values(dates)
    blank = np.array([is_blank(cell) for cell in spellings])[place]
    timed = matches(clocks, ".")
    if blank.all():
        return np.where(timed, clock, np.nan), "clock", np.flatnonzero(timed & np.isnan(clock))
    order = order or _settle_order(filter(None, spellings), what)
    days = np.array([_date(cell, order) if cell else np.nan for cell in spellings])[place] + clock
    return days, "date", np.flatnonzero(np.isnan(days) & (timed | ~blank))


def _settle_order(spellings: Iterable[str], what: str) -> str:
    """The one order in which all the dates exist. Year first is tried only if nothing else fits."""
    open_to_doubt = [
        match[0]
        for cell in spellings
        if (match := _THREE_NUMBERS.search(cell)) and len(match[1]) < 3
    ]
    days = {order: np.array([_date(cell, order) for cell in open_to_doubt]) for order in _ORDERS}
    # Nobody writes the month first with dots, and hardly anybody a short year first without dashes.
    orders = ["dmy"] if all("." in cell for cell in open_to_doubt) else ["dmy", "mdy"]
    orders += ["ymd"] if all("-" in cell for cell in open_to_doubt) else []
    failures = {order: np.isnan(days[order]).sum() for order in orders}
    first, *others = [order for order in orders if failures[order] == min(failures.values())]
    for other in others:
        for at in np.flatnonzero(np.abs(days[first] - days[other]) > 0)[:1]:
            choices = " or ".join(f"--date-order {o} ({_ORDERS[o]})" for o in (first, *others))
            raise OpenOrderError(
                f"The dates in {what}, such as {open_to_doubt[at]!r}, can be read in more than one "
                f"order. Say which with {choices}."
            )
    return first


def _date(text: str, order: str) -> float:
    if match := _THREE_NUMBERS.search(text):
        if re.search(r"\d", text.replace(match[0], "")):
            return np.nan
        part = dict(zip("ymd" if len(match[1]) > 2 else order, match.groups(), strict=True))
        year = int(part["y"])
        if len(part["y"]) <= 2:
            year = _in_the_past(year)
        return _day(year, int(part["m"]), int(part["d"]))
    if match := _YEAR_AND_MONTH.fullmatch(text):
        return _day(int(match[1] or match[4]), int(match[2] or match[3]), 1)
    return _worded_date(text, order)


def _worded_date(text: str, order: str) -> float:
    """Such as 31 Mar 2024. Parsing against two defaults shows whether the year was written."""
    try:
        one, other = (
            parse(text, default=datetime(year, 1, 1), yearfirst=order == "ymd", ignoretz=True)
            for year in (2000, 2004)
        )
    except (ValueError, OverflowError):
        return np.nan
    if one != other:
        return np.nan
    year = one.year if str(one.year) in text else _in_the_past(one.year)
    return (
        _day(year, one.month, one.day) + (one.hour * 3600 + one.minute * 60 + one.second) / 86_400
    )


def _in_the_past(year: int) -> int:
    """The latest year that ends in the same two digits and has begun."""
    now = date.today().year
    return now - (now - year) % 100


def _day(year: float, month: float, day: float) -> float:
    try:
        return float(date(int(year), int(month), int(day)).toordinal() - _EPOCH)
    except (ValueError, OverflowError):
        return np.nan
