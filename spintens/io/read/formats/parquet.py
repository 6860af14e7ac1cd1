"""GeoParquet and plain Parquet: one file, or a folder of them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyproj import CRS
from pyproj.exceptions import CRSError

from spintens.errors import DataError
from spintens.io.read.cells import typed
from spintens.io.read.formats.layer import BATCH_ROWS, Layer, stated_crs

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class _Span:
    """Consecutive row groups of one file."""

    path: Path
    row_groups: range
    rows: range


class ParquetLayer(Layer):
    """Folders named field=value give their files that field."""

    def __init__(self, paths: list[Path], root: Path, name: str) -> None:
        self.name, self.root, self.files = name, root, tuple(paths)
        self.spans: list[_Span] = []
        with pq.ParquetFile(paths[0]) as file:
            stored, geometry = file.schema_arrow.names, _geometry_of(file)
        for path in paths:
            with pq.ParquetFile(path) as file:
                self.spans += _spans(path, file.metadata)
                if _geometry_of(file) != geometry:
                    raise DataError(
                        f"{path.name} and {paths[0].name} in {name} differ in their geometry "
                        "column or CRS. Save all the files of a data set alike."
                    )
        self.geometry, self.crs = geometry[0], stated_crs(_by_code(geometry[1]))
        self.rows = sum(len(span.rows) for span in self.spans)
        partitions = [self._partition(path) for path in paths]
        self.partition_texts = {
            field: sorted({partition.get(field, "") for partition in partitions})
            for field in partitions[0]
            if field not in stored
        }
        self.fields = [
            field for field in (*stored, *self.partition_texts) if field != self.geometry
        ]

    def _partition(self, path: Path) -> dict[str, str]:
        folders = path.relative_to(self.root).parts[:-1]
        pairs = (unquote(folder).partition("=") for folder in folders if "=" in folder)
        return {field: "" if value == _HIVE_NULL else value for field, _, value in pairs}

    def _tables(self, columns: list[str]) -> Iterator[pa.Table]:
        stored = [column for column in columns if column not in self.partition_texts]
        # A field's values are typed together, so that all the files agree.
        values = {
            field: dict(zip(texts, typed(pa.array(texts), field), strict=True))
            for field, texts in self.partition_texts.items()
            if field in columns
        }
        for span in self.spans:
            with pq.ParquetFile(span.path, pre_buffer=False, buffer_size=1 << 20) as file:
                if lacking := set(stored) - set(file.schema_arrow.names):
                    raise KeyError(f"{span.path.name} lacks the field {lacking.pop()}")
                for batch in file.iter_batches(BATCH_ROWS, list(span.row_groups), stored):
                    table = pa.Table.from_batches([batch])
                    for field in values:
                        value = values[field][self._partition(span.path).get(field, "")]
                        table = table.append_column(field, pa.repeat(value, len(table)))
                    yield table

    def pieces(self) -> Sequence[Layer]:
        pieces = [copy(self) for _ in self.spans]
        for piece, span in zip(pieces, self.spans, strict=True):
            piece.spans, piece.files, piece.scratch = [span], (), None
            piece.rows, piece.first_row = len(span.rows), span.rows.start
            if self.spans[0].path != self.spans[-1].path:
                piece.name = f"{self.name}/{span.path.relative_to(self.root)}"
        return pieces


def _spans(path: Path, metadata: pq.FileMetaData) -> Iterator[_Span]:
    first_group, first_row, row = 0, 0, 0
    for group in range(1, metadata.num_row_groups + 1):
        row += metadata.row_group(group - 1).num_rows
        if row - first_row >= BATCH_ROWS // 2 or group == metadata.num_row_groups:
            yield _Span(path, range(first_group, group), range(first_row, row))
            first_group, first_row = group, row


def _geometry_of(file: pq.ParquetFile) -> tuple[str | None, object]:
    """The column of geometries and its CRS, which is longitude and latitude unless stated."""
    if geo := json.loads((file.metadata.metadata or {}).get(b"geo", "{}")):
        column = geo["primary_column"]
        return column, geo["columns"][column].get("crs", "OGC:CRS84")
    for column in file.schema:
        if column.logical_type.type in ("GEOMETRY", "GEOGRAPHY"):
            return column.name, json.loads(column.logical_type.to_json()).get("crs") or "OGC:CRS84"
    return None, None


def _by_code(crs: Any) -> Any:
    """PROJ finds its way from a code a tenth of a second sooner than from the same in JSON."""
    if not isinstance(crs, dict) or "id" not in crs:
        return crs
    with suppress(CRSError):
        if (known := CRS.from_authority(crs["id"]["authority"], crs["id"]["code"])) == CRS(crs):
            return known
    return crs
