"""Whatever GDAL reads."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from spintens.io.gdal import for_reading
from spintens.io.read.cells import Undecodable, flat, is_text
from spintens.io.read.formats.layer import (
    BATCH_ROWS,
    GEOMETRY,
    Layer,
    Request,
    damaged,
    failing_clearly,
    stated_crs,
)

# Else GDAL takes 13/03/20 in GeoJSON for 2013, and for GML it writes a file and asks the network.
_OPTIONS = {"DATE_AS_STRING": "YES", "WRITE_GFS": "NO", "DOWNLOAD_SCHEMA": "NO"}


class VectorLayer(Layer):
    def __init__(self, path: Path, layer: str | int, name: str, request: Request) -> None:
        self.name, self.request = name, request
        encoding = request.encoding if path.suffix.lower() in (".shp", ".dbf") else None
        self.path, self.options = for_reading(path), dict(_OPTIONS, layer=layer, encoding=encoding)
        with _calling_gdal(name):
            info = pyogrio.read_info(self.path, force_feature_count=True, **self.options)
        self.fields, self.rows = list(info["fields"]), info["features"]
        types = zip(info["fields"], info["ogr_types"], strict=True)
        self.times = [field for field, kind in types if kind == "OFTDateTime"]
        fid = info["fid_column"]
        if info["driver"] == "GeoJSON" and _check_geojson(path, name, self.rows):
            fid = "id"
        if fid and fid.casefold() not in map(str.casefold, self.fields):
            self.fid, self.fields = fid, [fid, *self.fields]
        self.geometry = GEOMETRY if info["geometry_type"] else None
        self.crs = stated_crs(info["crs"])
        self.crs_assumed = "GeoJSON" in info["driver"] and info["crs"] in ("EPSG:4326", "EPSG:4979")
        self.promised = self.rows
        if path.suffix.lower() == ".shp":
            self.files = _whole_shapefile(path, name)
            self.promised = 0  # its count includes rows that are marked as deleted

    def _tables(self, columns: list[str]) -> Iterator[pa.Table]:
        # Only pyogrio's plain reader turns arcs into lines, and only Arrow is quick with points.
        may_curve = GEOMETRY in columns and self.request.kind != "point"
        stream = pyogrio.open_arrow(
            self.path,
            columns=[column for column in columns if column not in (GEOMETRY, self.fid)],
            read_geometry=GEOMETRY in columns and not may_curve,
            return_fids=self.fid in columns or (may_curve and len(columns) == 1),
            batch_size=BATCH_ROWS // 16,
            datetime_as_string=True,
            use_pyarrow=True,
            **self.options,
        )
        rows = 0
        with ExitStack() as stack:
            with _calling_gdal(self.name):
                if may_curve:
                    shapes = pyogrio.raw.read(self.path, columns=[], **self.options)[2]
                batches = stack.enter_context(stream)[1]
            while table := self._next(batches):
                if self.fid in columns:
                    table = table.rename_columns([self.fid, *table.column_names[1:]])
                if may_curve:
                    own = pa.array(shapes[rows : rows + len(table)], pa.large_binary())
                    table = table.append_column(GEOMETRY, own)
                elif GEOMETRY in columns:
                    table = table.rename_columns([*table.column_names[:-1], GEOMETRY])
                rows += len(table)
                yield table
        if rows < self.promised:
            raise damaged(self.name, f"only {rows:,} of its {self.promised:,} rows are there")

    def _next(self, batches: pa.RecordBatchReader) -> pa.Table | None:
        with _calling_gdal(self.name):
            batch = next(batches, None)
        if batch is None:
            return None
        # Without their extension types, which parse the CRS anew at every touch.
        names, columns = batch.schema.names, list(map(flat, batch.columns))
        for field, column in zip(names, columns, strict=True):
            try:
                column.validate(full=is_text(column))
            except pa.ArrowInvalid:
                raise Undecodable.of(f"The field {field!r} of {self.name}") from None
        return pa.table(columns, names)


@contextmanager
def _calling_gdal(name: str) -> Iterator[None]:
    """GDAL remarks on versions, M values and open rings; none of that changes what is read."""
    faults = DataSourceError, DataLayerError, pa.ArrowInvalid
    with warnings.catch_warnings(action="ignore"), failing_clearly(name, *faults):
        try:
            yield
        except UnicodeError:
            raise Undecodable.of(f"The name of a field of {name}") from None


def _check_geojson(path: Path, name: str, rows: int) -> bool:
    """Returns whether its features have ids. GDAL skips in silence one whose "type" is misspelt."""
    words = (b'"geometry"', b'"properties"', b'"Feature"', b'"id"')
    with path.open("rb") as file:
        blocks = iter(partial(file.read, 1 << 24), b"")
        counts = [[block.count(word) for word in words] for block in blocks]
    geometries, properties, features, ids = map(sum, zip(*counts, strict=True))
    if (written := min(geometries, properties)) > max(features, rows):
        raise damaged(name, f"only {rows:,} of its {written:,} features are valid GeoJSON")
    return ids > rows // 2


def _whole_shapefile(path: Path, name: str) -> tuple[Path, ...]:
    """Its parts. GDAL reads a cut one as empty rows, but the headers state the lengths."""
    case = str.upper if path.suffix.isupper() else str.lower
    parts = [path.with_suffix(case(end)) for end in (".shp", ".dbf", ".shx", ".prj", ".cpg")]
    for part in filter(Path.exists, parts[:2]):
        with part.open("rb") as file:
            header = file.read(28).ljust(28, b"\xff")
        rows, start, width = struct.unpack_from("<IHH", header, 4)
        stated = 2 * int.from_bytes(header[24:]) if part == path else start + rows * width
        if part.stat().st_size < stated:
            raise damaged(name, f"{part.name} ends before its stated {stated:,} bytes")
    return tuple(parts)


def list_layers(path: Path, name: str) -> list[tuple[str, str]]:
    """Each layer's name and what it holds: point, polygon, line, table, or "" if that varies."""
    kinds = {"Point": "point", "Polygon": "polygon", "Surface": "polygon", "Line": "line"}
    with _calling_gdal(name):
        layers = pyogrio.list_layers(for_reading(path))
    return [
        (title, next((kinds[word] for word in kinds if word in held), "") if held else "table")
        for title, held in layers
    ]
