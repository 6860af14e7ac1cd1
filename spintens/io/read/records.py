"""Rows as numbers and labels, still in the file's own coordinates."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from spintens.errors import DataError, UsageError
from spintens.geometry.arrays import Bools, Floats, Ints
from spintens.geometry.projection import parse_crs
from spintens.io.read.cells import flat, numbers
from spintens.io.read.formats.layer import Layer
from spintens.io.read.formats.memory import MemoryLayer
from spintens.io.read.labels import Labels, labels
from spintens.io.read.locator import locate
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

    def take(self, rows: Ints | Bools) -> "Records":
        return replace(
            self,
            xy=self.xy[rows] if rows.dtype != bool else self.xy.compress(rows, axis=0),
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


class Decoder:
    """Knows which columns of a layer are needed, and turns tables of them into Records."""

    def __init__(self, layer: Layer, source: Source) -> None:
        self.where, self.date_order, self.surface = source.where, source.date_order, source.surface
        self.layer, self.daily = layer, source.cycle == "day"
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
        xy, row = self.locator.points(table, name, first_row, self.surface)
        cells = _Cells(table, name, first_row, self, xy[:, 0] if row is None else None)
        weights, z, time_form = cells.numbers("weight"), cells.numbers("z_field"), ""
        if weights is not None:
            impossible = np.flatnonzero((weights < 0) | np.isinf(weights))
            cells.check("weight", impossible, "a weight must be a finite number, zero or more")
        if self.surface and z is not None:
            xy, z = np.column_stack([xy[:, :2], z if row is None else z[row]]), None
        if "time" in self.fields:
            z, time_form = cells.times()
        replicate, group = cells.labels("replicate"), cells.labels("by")
        if row is not None:
            weights, z = (None if values is None else values[row] for values in (weights, z))
            replicate, group = (names and names.take(row) for names in (replicate, group))
        row = np.arange(len(xy)) if row is None else row
        records = Records(xy, row, weights, replicate, group, z, time_form, Counter(), first_row)
        self._check_dimensions(xy, name)
        return self._complete(records)

    def _check_dimensions(self, xy: Floats, name: str) -> None:
        if self.surface and (xy.shape[1] != 3 or np.isnan(xy[:, 2]).all()):
            raise DataError(
                f"Points on a surface need three coordinates, and {name} has no z. "
                "Use 3D points, a column named z, or --z-field."
            )
        if xy.shape[1] == 3 and not self.surface:
            raise UsageError(
                "The points have three columns, but a map takes two. "
                "Pass points[:, :2], and points[:, 2] as z_field or time if it is a third axis."
            )

    def _complete(self, records: Records) -> Records:
        if not np.isfinite(records.xy).all():
            nowhere = ~np.logical_and.reduce(list(np.isfinite(records.xy).T))
            records = records.without(nowhere, "have no coordinates")
        third = "time" if "time" in self.fields else "z_field"
        filled_by = {"weights": "weight", "replicate": "replicate", "group": "by", "z": third}
        for name, option in filled_by.items():
            if (values := getattr(records, name)) is not None:
                empty = values.codes < 0 if isinstance(values, Labels) else ~np.isfinite(values)
                records = records.without(empty, f"have no value in {self.fields[option]!r}")
        return records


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
    """The columns of one table, by the option that names them."""

    table: pa.Table
    name: str
    first_row: int
    decoder: Decoder
    x: Floats | None  # each row's, where a row is one event

    def check(self, option: str, faulty: Ints, rule: str) -> None:
        """Rows without coordinates, such as totals and units, are left out whatever they hold."""
        for row in (faulty if self.x is None else faulty[np.isfinite(self.x[faulty])])[:1]:
            raise self.fault(option, row, rule)

    def column(self, option: str) -> pa.Array:
        return flat(self.table[self.decoder.fields[option]])

    def fault(self, option: str, row: int, rule: str) -> DataError:
        among = " that passes --where" if self.decoder.where else ""
        fields = self.decoder.time_fields if option == "time" else [self.decoder.fields[option]]
        cells = ", ".join(f"{self.table[field][row].as_py()!r} in {field!r}" for field in fields)
        return DataError(
            f"Row {self.first_row + row + 1:,}{among} of {self.name} has {cells}, but {rule}. "
            "Mend the cell, or empty it to leave the row out."
        )

    def numbers(self, option: str) -> Floats | None:
        if option not in self.decoder.fields:
            return None
        mark = self.decoder.locator.decimal_mark(self.table)
        values, unreadable = numbers(self.column(option), mark)
        self.check(option, unreadable, f"{flag(option)} needs one plain number")
        return values

    def labels(self, option: str) -> Labels | None:
        fields = self.decoder.fields
        return labels(self.column(option), fields[option]) if option in fields else None

    def times(self) -> tuple[Floats, str]:
        from spintens.io.read import times

        decoder, mark = self.decoder, self.decoder.locator.decimal_mark(self.table)
        what, fields = f"{decoder.fields['time']!r} of {self.name}", decoder.time_fields
        first = flat(self.table[fields[0]])
        has_clock = len(fields) == 4 or (len(fields) == 2 and times.holds_dates(first))
        date_fields = fields[:-1] if has_clock else fields

        def dates(table: pa.Table) -> pa.Array:
            return times.joined_date([flat(table[field]) for field in date_fields])

        read = times.read_clock if decoder.daily else times.read_times
        try:
            days, form, unreadable = read(dates(self.table), what, decoder.date_order, mark)
        except times.OpenOrderError:  # another batch, or a row that was filtered out, may tell
            decoder.date_order = times.order_of(map(dates, decoder.layer.tables(fields)), what)
            days, form, unreadable = read(dates(self.table), what, decoder.date_order, mark)
        rule = "--time needs dates, times or numbers, all of one kind, such as 2024-03-31 14:30"
        self.check("time", unreadable, rule)
        if has_clock:
            column = flat(self.table[fields[-1]])
            clock, kind, unreadable = times.read_clock(column, what, None, mark, may_be_years=False)
            faulty = unreadable if kind == "clock" else np.flatnonzero(np.isfinite(clock))
            self.check("time", faulty, "the last field needs a time of day, such as 14:30 or 1430")
            days = np.floor(days) + clock
        return days, form
