"""Whatever GDAL reads."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from spintens.errors import DataError
from spintens.io.gdal import pyogrio
from spintens.io.read.formats.damage import check_complete, shapefile_parts
from spintens.io.read.formats.layer import BATCH_ROWS, GEOMETRY, Layer, listed, stated_crs


@contextmanager
def quietly() -> Iterator[None]:
    """GDAL remarks on versions, M values and open rings; none of that changes what is read."""
    with warnings.catch_warnings(action="ignore"):
        yield


class VectorLayer(Layer):
    def __init__(self, path: Path, layer: str | None, name: str, encoding: str | None) -> None:
        self.name, self.path, self.layer, self.encoding = name, as_given(path), layer, encoding
        with quietly():
            info = pyogrio.read_info(self.path, layer=layer, encoding=encoding)
        self.fields = list(info["fields"])
        self.geometry = GEOMETRY if info["geometry_type"] else None
        self.crs = stated_crs(info["crs"])
        self.crs_assumed = "GeoJSON" in info["driver"] and info["crs"] in ("EPSG:4326", "EPSG:4979")
        self.promised = info["features"]
        self.rows = self.promised if self.promised >= 0 else path.stat().st_size // 100
        if path.suffix.lower() == ".shp":
            self.files = shapefile_parts(path)
            self.promised = -1  # its count includes rows that are marked as deleted
        check_complete(path, info["driver"], info["features"])

    def _tables(self, columns: list[str], where: str | None = None) -> Iterator[pa.Table]:
        rows = 0
        stream = pyogrio.open_arrow(
            self.path,
            layer=self.layer,
            columns=[column for column in columns if column != GEOMETRY],
            read_geometry=GEOMETRY in columns,
            where=where,
            encoding=self.encoding,
            batch_size=BATCH_ROWS // 16,
            datetime_as_string=True,
            use_pyarrow=True,
        )
        with ExitStack() as stack:
            with quietly():
                meta, batches = stack.enter_context(stream)
            while (batch := _next_batch(batches)) is not None:
                rows += len(batch)
                yield with_our_names(pa.Table.from_batches([batch]), meta)
        if where is None and rows < self.promised:
            raise EOFError(f"only {rows:,} of its {self.promised:,} rows are there")

    def _filtered(
        self, columns: list[str], where: str | None, tested: list[str]
    ) -> Iterator[pa.Table]:
        try:
            yield from self._tables(columns, where or None)
        except (ValueError, OSError) as error:
            if not where:
                raise
            raise bad_filter(where, self) from error


def with_our_names(table: pa.Table, meta: dict[str, Any]) -> pa.Table:
    geometry = meta["geometry_name"] or "wkb_geometry"
    return table.rename_columns([GEOMETRY if n == geometry else n for n in table.column_names])


@quietly()
def _next_batch(batches: pa.RecordBatchReader) -> pa.RecordBatch | None:
    return next(batches, None)


def as_given(path: Path) -> str:
    """pyogrio takes "!" for the end of an archive's name, unless the path is already GDAL's."""
    return f"/vsisubfile/0,{path}" if "!" in str(path) else str(path)


def bad_filter(where: str, layer: Layer) -> DataError:
    return DataError(
        f"The filter {where!r} cannot be applied to {layer.name}. Write it as in ogr2ogr, such as "
        f"\"year >= 2020 AND kind = 'theft'\". The fields are {listed(layer.fields)}."
    )


@quietly()
def list_layers(path: Path) -> list[tuple[str, str]]:
    """Each layer's name and what it holds: point, polygon, line, table, or "" if that varies."""
    kinds = {"Point": "point", "Polygon": "polygon", "Surface": "polygon", "Line": "line"}
    return [
        (name, next((kinds[word] for word in kinds if word in held), "") if held else "table")
        for name, held in pyogrio.list_layers(as_given(path))
    ]
