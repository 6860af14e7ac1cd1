"""Rows as numbers and labels, still in the file's own coordinates."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from spintens.errors import DataError, UsageError
from spintens.geometry.arrays import Bools, Floats, Ints
from spintens.geometry.projection import parse_crs
from spintens.geometry.window import LineWindow
from spintens.io.read import times
from spintens.io.read.area import Outline
from spintens.io.read.cells import flat, numbers
from spintens.io.read.formats.layer import Layer
from spintens.io.read.formats.memory import MemoryLayer
from spintens.io.read.labels import Labels, labels
from spintens.io.read.locator import decimal_mark_of, locate
from spintens.io.read.source import Source, flag


@dataclass(frozen=True, eq=False)
class Records:
    """One for each event that lacks nothing."""

    xy: Floats
    row: Ints  # of the table; the members of a MultiPoint share one
    weights: Floats | None
    replicate: Labels | None
    group: Labels | None
    z: Floats | None  # depths as written; times as days since 1970, or plain numbers
    time_form: str  # "date", "clock" or "number"; "" without times
    missing: Counter[str]  # events left out, by what is wrong with them
    first_row: int = 0  # of the table, in its file

    def __len__(self) -> int:
        return len(self.xy)

    def take(self, rows: Bools) -> "Records":
        return replace(
            self,
            xy=self.xy.compress(rows, axis=0),
            row=self.row[rows],
            weights=None if self.weights is None else self.weights[rows],
            replicate=self.replicate and self.replicate.take(rows),
            group=self.group and self.group.take(rows),
            z=None if self.z is None else self.z[rows],
        )

    def without(self, faulty: Bools, fault: str) -> "Records":
        if not faulty.any():
            return self
        missing = self.missing + Counter({fault: int(faulty.sum())})
        return replace(self.take(~faulty), missing=missing)


def agreeing(count: int, fault: str) -> str:
    """Faults are worded for several points, and start with "have" or "lie"."""
    verb, rest = fault.split(" ", 1)
    return f"{'has' if verb == 'have' else 'lies'} {rest}" if count == 1 else fault


class Input:
    """An opened Source. It knows which columns are needed, and turns tables into Records."""

    def __init__(self, source: Source, layer: Layer, area: Outline | LineWindow | None) -> None:
        self.source, self.layer, self.area = source, layer, area
        self.date_order = source.date_order
        self.given_crs = None
        if source.src_crs is not None and not source.plain:
            self.given_crs = parse_crs(source.src_crs, "--src-crs")
        self.locator = locate(
            layer,
            source.coordinate_fields,
            planar=source.plain or bool(self.given_crs and self.given_crs.is_projected),
            with_z=source.surface and source.z_field is None,
        )
        self.fields = {
            option: _field(layer, given, flag(option))
            for option in ("weight", "replicate", "by", "z_field")
            if (given := getattr(source, option)) is not None
        }
        self.time_fields = _time_fields(layer, source.time)
        self.columns = [*self.locator.columns, *self.fields.values(), *self.time_fields]
        if self.time_fields:
            self.fields["time"] = ",".join(self.time_fields)

    def decode(self, table: pa.Table, name: str, first_row: int = 0) -> Records:
        surface = self.source.surface
        xy, row = self.locator.points(table, name, first_row, surface)
        mark = decimal_mark_of(table, self.locator.columns)
        cells = _Cells(self, table, name, first_row, mark, xy, row)
        weights, z, time_form = cells.numbers("weight"), cells.numbers("z_field"), ""
        if surface and z is not None:
            xy, z = np.column_stack([xy[:, :2], z]), None
        if self.time_fields:
            z, time_form = cells.times()
        replicate, group = cells.labels("replicate"), cells.labels("by")
        _check_dimensions(xy, name, surface)
        records = Records(xy, row, weights, replicate, group, z, time_form, Counter(), first_row)
        return self._complete(records)

    def _complete(self, records: Records) -> Records:
        nowhere = ~np.logical_and.reduce([np.isfinite(along) for along in records.xy.T])
        records = records.without(nowhere, "have no coordinates")
        third = "time" if self.time_fields else "z_field"
        filled_by = {"weights": "weight", "replicate": "replicate", "group": "by", "z": third}
        for name, option in filled_by.items():
            if (values := getattr(records, name)) is not None:
                empty = values.codes < 0 if isinstance(values, Labels) else ~np.isfinite(values)
                records = records.without(empty, f"have no value in {self.fields[option]!r}")
        return records


def _check_dimensions(xy: Floats, name: str, surface: bool) -> None:
    if surface and (xy.shape[1] != 3 or np.isnan(xy[:, 2]).all()):
        raise DataError(
            f"Points on a surface need three coordinates, and {name} has no z. "
            "Use 3D points, a column named z, or --z-field."
        )
    if xy.shape[1] == 3 and not surface:
        raise UsageError(
            "The points have three columns, but a map takes two. "
            "Pass points[:, :2], and points[:, 2] as z_field or time if it is a third axis."
        )


def _field(layer: Layer, given: Any, option: str) -> str:
    if isinstance(given, str):
        return layer.field(given, option)
    if not isinstance(layer, MemoryLayer):
        raise UsageError(f"{option} must name a field of {layer.name}.")
    return layer.add(given, option)


def _time_fields(layer: Layer, given: Any) -> list[str]:
    if not isinstance(given, str) or given.strip().casefold() in map(str.casefold, layer.fields):
        return [] if given is None else [_field(layer, given, "--time")]
    if given.count(",") > 3:
        raise UsageError(f"--time {given}: give at most a year, a month, a day and a time of day.")
    return [layer.field(name, "--time") for name in given.split(",")]


@dataclass(frozen=True)
class _Cells:
    """The columns of one table, by the option that names them, with a value for each event."""

    origin: Input
    table: pa.Table
    name: str
    first_row: int
    mark: str | None  # the decimal one
    xy: Floats
    row: Ints

    def check(self, option: str, faulty: Ints, rule: str) -> None:
        """Rows without coordinates, such as totals and units, are left out whatever they hold."""
        among = " that passes --where" if self.origin.source.where else ""
        fields = self.origin.time_fields if option == "time" else [self.origin.fields[option]]
        events = np.isin(self.row, faulty)
        for row in self.row[events][np.isfinite(self.xy[events, 0])]:
            cells = ", ".join(f"{self.table[name][row].as_py()!r} in {name!r}" for name in fields)
            raise DataError(
                f"Row {self.first_row + row + 1:,}{among} of {self.name} has {cells}, but {rule}. "
                "Mend the cell, or empty it to leave the row out."
            )

    def numbers(self, option: str) -> Floats | None:
        if option not in self.origin.fields:
            return None
        values, unreadable = numbers(flat(self.table[self.origin.fields[option]]), self.mark)
        self.check(option, unreadable, f"{flag(option)} needs one plain number")
        if option == "weight":
            impossible = np.flatnonzero((values < 0) | np.isinf(values))
            self.check(option, impossible, "a weight must be a finite number, zero or more")
        return values[self.row]

    def labels(self, option: str) -> Labels | None:
        field = self.origin.fields.get(option)
        return None if field is None else labels(flat(self.table[field]), field).take(self.row)

    def times(self) -> tuple[Floats, str]:
        origin, mark = self.origin, self.mark
        what, fields = f"{origin.fields['time']!r} of {self.name}", origin.time_fields
        first = flat(self.table[fields[0]])
        has_clock = len(fields) == 4 or (len(fields) == 2 and times.holds_dates(first))
        date_fields = fields[:-1] if has_clock else fields

        def dates(table: pa.Table) -> pa.Array:
            return times.joined_date([flat(table[field]) for field in date_fields])

        read = times.read_clock if origin.source.cycle == "day" else times.read_times
        try:
            days, form, unreadable = read(dates(self.table), what, origin.date_order, mark)
        except times.OpenOrderError:  # another batch, or a row that was filtered out, may tell
            origin.date_order = times.order_of(map(dates, origin.layer.tables(fields)), what)
            days, form, unreadable = read(dates(self.table), what, origin.date_order, mark)
        rule = "--time needs dates, times or numbers, all of one kind, such as 2024-03-31 14:30"
        self.check("time", unreadable, rule)
        if has_clock:
            column = flat(self.table[fields[-1]])
            clock, kind, unreadable = times.read_clock(column, what, None, mark, may_be_years=False)
            faulty = unreadable if kind == "clock" else np.flatnonzero(np.isfinite(clock))
            self.check("time", faulty, "the last field needs a time of day, such as 14:30 or 1430")
            days = np.floor(days) + clock
        return days[self.row], form
