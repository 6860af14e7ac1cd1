"""What the reader needs of a format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
from pyproj import CRS
from pyproj.exceptions import CRSError

from spintens.errors import DataError
from spintens.parallel import executor, map_parts

BATCH_ROWS = 1 << 20
MOST_ROWS = 50_000_000
GEOMETRY = "__geometry__"  # our name for the column, which no field will have


@dataclass(frozen=True)
class Request:
    """What is sought in a file. Tables need it to find their header."""

    kind: Literal["point", "polygon", "any"]
    layer: str | None = None
    layer_option: str | None = None  # that names a layer, if there is one
    columns: tuple[str, ...] = ()  # --x-field and --y-field
    encoding: str | None = None
    date_order: str | None = None  # for a filter


class Layer(ABC):
    name: str  # for messages
    request = Request("any")
    fields: list[str]
    rows: int  # roughly, and before any filter
    first_row = 0  # of a piece, in its file
    geometry: str | None = None  # the column of geometries, where the format has one
    fid: str | None = None  # the field of feature ids, where the format has one
    times: Sequence[str] = ()  # the fields of dates with times, where those arrive as text
    crs: CRS | None = None
    crs_assumed = False  # it is the format's default, not something that the file states
    locates = True  # it may say where its rows are
    bare = False  # an array, which has no way to state a CRS
    untyped = False  # numbers arrive as text
    files: tuple[Path, ...] = ()
    scratch: Any = None  # keeps an unpacked copy on disk while the layer is in use

    @abstractmethod
    def _tables(self, columns: list[str]) -> Iterator[pa.Table]: ...

    def tables(self, columns: Sequence[str], where: str | None = None) -> Iterator[pa.Table]:
        """The rows that pass the filter, in the same order each time."""
        if not where:
            return self._tables(list(dict.fromkeys(columns)))
        from spintens.io.read.filter import Filter

        condition = Filter(where, self)
        return map(condition.apply, filter(len, self.tables([*columns, *condition.fields])))

    def whole(self, columns: Sequence[str], where: str | None = None) -> pa.Table:
        if where is None:
            self._check_fits(self.rows)
        read = partial(_tables_of, columns, where)
        # Workers cannot see an unpacked copy, and one piece is not worth sending.
        if executor.get() is not map and self.scratch is None and len(self.pieces()) > 1:
            tables = list(chain.from_iterable(map_parts(read, self.pieces(), "Reading")))
        else:
            tables = read(self)
        if not tables:
            raise self.empty(where)
        with failing_clearly(self.name, pa.ArrowTypeError, pa.ArrowInvalid):  # files that differ
            return pa.concat_tables(tables, promote_options="permissive")

    def _check_fits(self, rows: int) -> None:
        if rows > MOST_ROWS:
            raise DataError(
                f"{self.name} has over {MOST_ROWS:,} rows, the limit for what is held in memory. "
                "Only `estimate` reads more: with the fixed estimator, auto or a given bandwidth, "
                "and no --uncertainty. Use that, or narrow the rows with --where."
            )

    def pieces(self) -> Sequence["Layer"]:
        """Parts that can be read independently."""
        return [self]

    def empty(self, where: str | None) -> DataError:
        if where:
            return DataError(
                f"No row of {self.name} passes the filter {where!r}. "
                "= heeds letter case and the time of day: try LIKE or date(). NULL takes IS. "
                f"The fields are {listed(self.fields)}."
            )
        return DataError(f"{self.name} has no rows. Check that it is the right file and layer.")

    def field(self, given: str, option: str) -> str:
        """The field's name as the file spells it."""
        alike = [field for field in self.fields if field.casefold() == given.strip().casefold()]
        if given in self.fields or len(alike) == 1:
            return given if given in self.fields else alike[0]
        raise DataError(
            f"{option} {given}: {self.name} has no such field. It has {listed(self.fields)}."
        )


class Stack(Layer):
    """Layers with the same columns, one below the other."""

    def __init__(self, layers: Sequence[Layer], name: str) -> None:
        self.layers, self.name = layers, name
        self.rows = sum(layer.rows for layer in layers)
        for shared in "request", "fields", "geometry", "crs", "untyped":
            setattr(self, shared, getattr(layers[0], shared))

    def _tables(self, columns: list[str]) -> Iterator[pa.Table]:
        for layer in self.layers:
            yield from layer.tables(columns)

    def pieces(self) -> Sequence[Layer]:
        return [self] if self.untyped else self.layers  # text is understood as a whole


def _tables_of(columns: Sequence[str], where: str | None, layer: Layer) -> list[pa.Table]:
    tables, rows = [], 0
    for table in filter(len, layer.tables(columns, where)):
        layer._check_fits(rows := rows + len(table))
        tables.append(table)
    return tables


def listed(names: Sequence[str], most: int = 30) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown or "none"


def stated_crs(text: Any) -> CRS | None:
    """Placeholders, such as a GeoPackage's "undefined" systems, and what PROJ lacks are no CRS."""
    try:
        crs = CRS.from_user_input(text)
    except CRSError:
        return None
    if crs.is_compound or len(crs.axis_info) > 2:
        crs = crs.to_2d()
    is_placeholder = crs.name.lower().startswith("undefined")
    return crs if (crs.is_geographic or crs.is_projected) and not is_placeholder else None


def damaged(name: str, reason: str) -> DataError:
    return DataError(
        f"{name} cannot be read ({reason}). "
        "If it is damaged or incomplete, copy or export it again."
    )


@contextmanager
def failing_clearly(name: str, *faults: type[Exception]) -> Iterator[None]:
    """`faults` are what a format's library raises for a damaged file."""
    faults = (OSError, *faults)
    try:
        yield
    except PermissionError as error:
        raise DataError(f"{name} cannot be read: {error.strerror}.") from error
    except faults as error:
        reason = " ".join(str(error).split("; ")[0].split())[:200].rstrip(".")
        raise damaged(name, reason or type(error).__name__) from error
