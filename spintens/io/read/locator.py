"""Where a layer's rows are: in its geometries, or in a pair of columns."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyproj import CRS

from spintens.errors import DataError
from spintens.geometry.arrays import Floats, Ints
from spintens.geometry.projection import WGS84
from spintens.io.read.cells import decimal_mark, each_value, flat, matches, numbers
from spintens.io.read.columns import Pair, coordinate_pairs, is_geometry, role_of, words
from spintens.io.read.formats.layer import Layer, listed
from spintens.io.read.geometries import points_in

_PART = r"(\d+(?:[.,]\d+)?)"
_ANGLE = re.compile(
    rf"([-+NSEW]?)\s*{_PART}\s*[°º]?\s*(?:(?<=[°º\s]){_PART}\s*['′’]\s*)?"
    rf"(?:{_PART}\s*(?:[\"″”]|'')\s*)?([NSEW]?)"
)


@dataclass(frozen=True)
class Locator:
    columns: tuple[str, ...]  # one of geometries, or x, y and perhaps z
    crs: CRS | None
    crs_assumed: bool
    notes: tuple[str, ...] = ()

    @property
    def latitude_first(self) -> bool:
        return _roles(self.columns[:2]) == ["latitude", "longitude"]

    def points(
        self, table: pa.Table, name: str, first_row: int, with_z: bool = False
    ) -> tuple[Floats, Ints]:
        """As `points_in`."""
        if len(self.columns) == 1:
            return points_in(flat(table[self.columns[0]]), name, with_z)
        columns = [flat(table[field]) for field in self.columns]
        mark = decimal_mark_of(table, self.columns)
        read = [_coordinates(column, mark) for column in columns]
        for field, column, (_, unreadable), (partner, _) in zip(
            self.columns, columns, read, [read[1], *read[:1] * 2], strict=False
        ):
            # A footnote has nothing beside it; a misspelt coordinate has.
            beside = np.isfinite(partner[unreadable]) | (len(unreadable) > len(table) / 2)
            for row in unreadable[beside][:1]:
                raise DataError(
                    f"Row {first_row + row + 1:,} of {name} has {column[row].as_py()!r} in "
                    f"{field!r}, which is no coordinate. Mend the cell, or empty it."
                )
        return np.column_stack([values for values, _ in read]), np.arange(len(table))


def decimal_mark_of(table: pa.Table, coordinates: Iterable[str]) -> str | None:
    """What the coordinates say of how the table writes numbers."""
    return decimal_mark(*(flat(table[column].slice(0, 10_000)) for column in coordinates))


def _roles(fields: tuple[str, ...]) -> list[str]:
    return [(role_of(field) or ("",))[0] for field in fields]


def _coordinates(column: pa.Array, mark: str | None) -> tuple[Floats, Ints]:
    """Words, such as "withheld", count as blanks. A lone comma is a decimal one."""
    values, unreadable = numbers(column, mark)
    if len(unreadable) and mark is None:
        values, unreadable = numbers(column, ",")
    if len(unreadable):
        cells = column.take(unreadable).cast(pa.string())
        values[unreadable] = each_value(cells, _degrees)
        unreadable = unreadable[np.isnan(values[unreadable]) & matches(cells, r"\d")]
    return values, unreadable


def _degrees(text: str) -> float:
    """52.5°N, or 52°30'10"N."""
    match = _ANGLE.fullmatch(text.strip().upper())
    if match is None:
        return np.nan
    before, *parts, after = match.groups()
    angle = sum(float((part or "0").replace(",", ".")) / 60**k for k, part in enumerate(parts))
    return -angle if {before, after} & {"-", "S", "W"} else angle


def geometry_column(layer: Layer) -> str | None:
    """The format's own, or else the column of a table that holds WKT or WKB."""
    if layer.geometry or not layer.fields:
        return layer.geometry
    head = next(layer.tables(layer.fields), None)
    cells = {} if head is None else head.slice(0, 100).to_pydict()
    found = [field for field in layer.fields if any(map(is_geometry, cells.get(field, ())))]
    if len(found) > 1:
        raise DataError(
            f"{layer.name} has several columns of geometries: {listed(found)}. Keep one of them."
        )
    return found[0] if found else None


def locate(
    layer: Layer, fields: tuple[str, ...] = (), *, planar: bool = False, with_z: bool = False
) -> Locator:
    """`fields` are the user's x and y; `planar` says that the CRS is known not to be degrees."""
    notes: tuple[str, ...] = ()
    if fields:
        x, y = layer.field(fields[0], "--x-field"), layer.field(fields[1], "--y-field")
        pair = Pair(x, y, _roles((x, y)) == ["longitude", "latitude"])
    else:
        pairs = [] if layer.geometry else coordinate_pairs(layer.fields)
        if not any(not pair.qualified for pair in pairs) and (column := geometry_column(layer)):
            return Locator((column,), layer.crs, layer.crs_assumed)
        pair = _best_pair(layer, pairs, planar)
        if len(pairs) > 1:
            notes = (
                f"Of several pairs of coordinates, {pair.x!r} and {pair.y!r} were used; "
                "--x-field and --y-field choose others.",
            )
    heights = [field for field in layer.fields if with_z and words(field) == ["z"]]
    crs = WGS84 if pair.geographic else None
    return Locator((pair.x, pair.y, *heights[:1]), crs, pair.geographic, notes)


def _best_pair(layer: Layer, pairs: list[Pair], planar: bool) -> Pair:
    if not pairs:
        raise DataError(
            f"{layer.name} has no geometries, and no columns named like longitude and latitude or "
            f"x and y. Its columns are {listed(layer.fields)}: "
            "name two with --x-field and --y-field."
        )

    def rank(pair: Pair) -> tuple[bool, bool]:
        return pair.geographic == planar, pair.qualified

    best = [pair for pair in pairs if rank(pair) == min(map(rank, pairs))]
    if len(best) > 1:
        choices = "; ".join(f"{pair.x!r} and {pair.y!r}" for pair in best[:12])
        raise DataError(
            f"{layer.name} has {len(best)} pairs of coordinate columns: {choices}. "
            "Choose one with --x-field and --y-field."
        )
    return best[0]
