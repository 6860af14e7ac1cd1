"""GeoParquet and plain Parquet: one file, or a folder of them."""

import json
from collections.abc import Iterator
from copy import copy
from functools import lru_cache, partial
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyproj import CRS

from spintens.errors import DataError
from spintens.io.read.cells import flat
from spintens.io.read.formats.layer import (
    BATCH_ROWS,
    Layer,
    Request,
    Stack,
    damaged,
    failing_clearly,
    stated_crs,
)
from spintens.io.read.geometries import along_great_circles, from_geoarrow

_FAULTS = (pa.ArrowInvalid, pa.ArrowNotImplementedError, json.JSONDecodeError)
_open = partial(
    pq.ParquetFile, pre_buffer=False, buffer_size=1 << 20, arrow_extensions_enabled=False
)


def open_parquet(paths: list[Path], root: Path, name: str, request: Request) -> Layer:
    files = [ParquetLayer(path, root, name, request, len(paths) > 1) for path in paths]
    for file in files:
        if (file.geometry, file.crs) != (files[0].geometry, files[0].crs):
            raise DataError(
                f"{file.name} and {files[0].name} differ in their geometry column or CRS. "
                "Save all the files of a data set alike."
            )
    return Stack([span for file in files for span in file.spans()] or files, name)


class ParquetLayer(Layer):
    """Row groups of one file. A folder named field=value gives its files that field."""

    def __init__(self, path: Path, root: Path, name: str, request: Request, among: bool) -> None:
        self.path, self.request = path, request
        self.name = f"{name}/{path.relative_to(root)}" if among else name
        with failing_clearly(self.name, *_FAULTS), _open(path) as file:
            self.stored, metadata = file.schema_arrow.names, file.metadata
            self.geometry, self.geo = _geometry_of(file)
        self.crs = _crs_of(self.geo["crs"]) if self.geometry else None
        self.rows, self.groups = metadata.num_rows, range(metadata.num_row_groups)
        self.sizes = [metadata.row_group(group).num_rows for group in self.groups]
        folders = [folder for folder in path.relative_to(root).parts[:-1] if "=" in folder]
        self.partition = dict(unquote(folder).split("=", 1) for folder in folders)
        fields = dict.fromkeys([*self.stored, *self.partition])
        self.fields = [field for field in fields if field != self.geometry]

    def spans(self) -> Iterator[Layer]:
        first, rows, first_row = 0, 0, 0
        for end, size in enumerate(self.sizes, 1):
            rows += size
            if rows >= BATCH_ROWS // 2 or end == len(self.sizes):
                span = copy(self)
                span.groups, span.rows, span.first_row = range(first, end), rows, first_row
                yield span
                first, rows, first_row = end, 0, first_row + rows

    def _tables(self, columns: list[str]) -> Iterator[pa.Table]:
        if lacking := set(columns) - {*self.stored, *self.partition}:
            raise damaged(self.name, f"it lacks the field {lacking.pop()}")
        for batch in self._batches([column for column in columns if column in self.stored]):
            cells = dict(zip(batch.schema.names, batch.columns, strict=True))
            for field in set(columns) - set(cells):
                value = self.partition[field].replace("__HIVE_DEFAULT_PARTITION__", "") or None
                cells[field] = pa.repeat(pa.scalar(value, pa.string()), len(batch))
            if self.geometry in cells:
                cells[self.geometry] = self._shapes(flat(cells[self.geometry]))
            yield pa.table(cells).select(columns)

    def _batches(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        with failing_clearly(self.name, *_FAULTS), _open(self.path) as file:
            yield from file.iter_batches(BATCH_ROWS, list(self.groups), columns)

    def _shapes(self, column: pa.Array) -> pa.Array:
        if pa.types.is_nested(column.type) and self.geo["encoding"] != "point":
            column = from_geoarrow(column, self.geo["encoding"])
        if self.geo.get("edges", "planar") != "planar" and self.request.kind != "point":
            column = along_great_circles(column, self.name)
        return column


def _geometry_of(file: pq.ParquetFile) -> tuple[str | None, dict[str, str]]:
    """The column of geometries, and GeoParquet's description of it with the CRS as text."""
    metadata = {key.decode(): value for key, value in (file.metadata.metadata or {}).items()}
    geo = json.loads(metadata.get("geo", "{}"))
    if described := geo.get("columns", {}).get(geo.get("primary_column")):
        crs = described.get("crs", "OGC:CRS84")
        text = crs if isinstance(crs, str) else json.dumps(crs)
        return geo["primary_column"], described | {"crs": text}
    for column in file.schema:
        logical = json.loads(column.logical_type.to_json())
        if logical["Type"] in ("Geometry", "Geography"):
            crs = logical.get("crs") or "OGC:CRS84"
            if isinstance(crs, dict):
                crs = json.dumps(crs)
            elif crs.startswith("projjson:"):
                crs = metadata.get(crs.removeprefix("projjson:"), b"").decode()
            edges = "planar" if logical["Type"] == "Geometry" else "spherical"
            return column.name, {"crs": crs.replace("srid:", "EPSG:"), "edges": edges}
    return None, {}


@lru_cache
def _crs_of(text: str) -> CRS | None:
    """A data set has thousands of files, and one CRS."""
    return stated_crs(text)
