"""Layers with all their attributes as they were saved, as GeoDataFrames."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pyproj import CRS

from spintens.io.read.cells import check_decoded, flat, is_text, matches
from spintens.io.read.formats.layer import Layer, Request
from spintens.io.read.formats.opening import open_layer
from spintens.io.read.geometries import shapes_in
from spintens.io.read.locator import geometry_column, locate


def read_layer(
    data: Any, layer: str | None = None, option: str | None = None, encoding: str | None = None
) -> GeoDataFrame:
    """Any vector layer or table. `option` is the one that names `layer`."""
    opened = open_layer(data, Request("any", layer, option, encoding=encoding))
    if isinstance(data, GeoDataFrame) and opened.rows and opened.geometry:
        return data if opened.crs else data.set_crs(None, allow_override=True)
    if column := geometry_column(opened):  # polygons come before the columns of their centres
        table = opened.whole([column, *opened.fields])
        shapes = shapes_in(flat(table[column]), opened.name)
        return geodataframe(opened, table, [column], shapes, opened.crs)
    locator, table = locate(opened), opened.whole(opened.fields)
    shapes = shapely.points(locator.points(table, opened.name, 0)[0])
    return geodataframe(opened, table, locator.columns, shapes, locator.crs)


def geodataframe(
    layer: Layer, table: pa.Table, located_by: Sequence[str], shapes: Any, crs: CRS | None
) -> GeoDataFrame:
    """`attrs` names the field of feature ids, and those fields that repeat the shapes."""
    columns = {
        "geometry_" if field == "geometry" else field: _series(table, field, layer)
        for field in layer.fields
    }
    if layer.fid == "fid" and np.array_equal(columns["fid"], np.arange(len(table)) + 1):
        del columns["fid"]  # any writer numbers them so
    features = GeoDataFrame(columns, geometry=GeoSeries(shapes, crs=crs))
    features.attrs = {"fid": layer.fid, "located_by": [f for f in located_by if f in layer.fields]}
    return features


def _series(table: pa.Table, field: str, layer: Layer) -> pd.Series:
    check_decoded([field], field)
    column = flat(table[field])
    if layer.untyped:
        return _as_written(column, field)
    if field in layer.times:  # each may have its own zone, which no Arrow type holds
        times = [cell and datetime.fromisoformat(cell) for cell in column.to_pylist()]
        return pd.Series(times, dtype=None if any(times) else "datetime64[ms]")
    kind = column.type
    has_own_null = is_text(column) or pa.types.is_floating(kind) or pa.types.is_timestamp(kind)
    is_plain = has_own_null or (pa.types.is_primitive(kind) and not column.null_count)
    return column.to_pandas(types_mapper=None if is_plain else pd.ArrowDtype)


def _as_written(text: pa.Array, field: str) -> pd.Series:
    """Numbers, if they would be written as they stand; so 007, 1.10 and 12E3 are text."""
    cells = [cell or None for cell in text.to_pylist()]
    if any(cells) and matches(text, r"^(-?\d{1,15}(\.\d+)?)?$").all():
        values = [cell and (float(cell) if "." in cell else int(cell)) for cell in cells]
        if [value if value is None else str(value) for value in values] == cells:
            types = set(map(type, values))
            if {int, float} <= types:  # or else 3 would become 3.0
                return pd.Series(values, dtype=object)
            return pd.Series(values, dtype="Int64" if types == {int, type(None)} else None)
    check_decoded(cells, field)
    return pd.Series(cells)
