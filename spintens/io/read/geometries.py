"""Coordinates and shapes from a column of geometries: WKB, WKT or GeoArrow."""

import re
from contextlib import suppress

import geoarrow.pyarrow as geoarrow
import numpy as np
import pyarrow as pa
import shapely
from geoarrow.c.lib import GeoArrowCException
from geopandas import GeoDataFrame
from pyproj import CRS

from spintens.errors import DataError
from spintens.geometry.arrays import Floats, Ints
from spintens.geometry.projection import WGS84, project, project_shapes
from spintens.geometry.sphere import enclosing_cap
from spintens.io.read.cells import floats, is_blank, is_text

_PLURALS = {1: "lines", 2: "polygons"}


def shapes_in(column: pa.Array, name: str) -> np.ndarray:
    """A shapely geometry or None for each row."""
    if pa.types.is_nested(column.type):
        xy = _native_points(column)
        return np.where(np.isnan(xy[:, 0]), np.array(None), shapely.points(xy))
    cells = column.to_numpy(zero_copy_only=False)
    parse = shapely.from_wkb
    if is_text(column):
        cells[:] = [None if is_blank(c) else re.sub(r"^SRID=\d+;", "", c.strip()) for c in cells]
        if not next((cell for cell in cells if cell), "").startswith("0"):
            parse = shapely.from_wkt
    try:
        with np.errstate(invalid="ignore"):
            shapes = parse(cells, on_invalid="fix")
    except NotImplementedError:
        raise DataError(f"{name} holds arcs. Export it as plain points or polygons.") from None
    for cell in filter(None, cells[shapely.is_missing(shapes)]):
        if is_text(column):
            raise DataError(
                f"{name} has {cell[:40]!r} where a geometry should be. "
                "Write it as WKT, such as POINT (9.1 48.7), or leave the cell empty."
            )
        raise DataError(
            f"{name} holds a geometry that is damaged or of an unusual type. "
            "Export it again as plain points or polygons."
        )
    return shapes


def from_geoarrow(column: pa.Array, encoding: str) -> pa.Array:
    """WKB. The nested lists alone do not tell lines from MultiPoints."""
    marks = {"ARROW:extension:name": f"geoarrow.{encoding}"}
    field = pa.field("shape", column.type, metadata=marks)
    shapes = GeoDataFrame.from_arrow(pa.table([column], pa.schema([field]))).geometry
    return pa.array(shapes.to_wkb(), pa.binary())


def along_great_circles(column: pa.Array, name: str) -> pa.Array:
    """WKB with edges so short that they may be taken as straight in degrees."""
    shapes = shapes_in(column, name)
    areas = shapely.area(shapes) > 0
    if areas.any():
        (lon, lat), reach = enclosing_cap(shapely.get_coordinates(shapes[areas]))
        if reach > 80:
            raise DataError(f"{name} has spherical edges across the globe. Save it as planar.")
        chart = CRS(f"+proj=gnom +lon_0={lon} +lat_0={lat} +R=6371000")  # it makes them straight
        straight = shapely.transform(shapes[areas], lambda xy: project(xy, WGS84, chart))
        shapes[areas] = project_shapes(straight, chart, WGS84)
    return pa.array(shapely.to_wkb(shapes), pa.binary())


def _native_points(column: pa.Array) -> Floats:
    if pa.types.is_struct(column.type):
        parts = zip(column.type, column.flatten(), strict=True)
        return np.column_stack([floats(part) for field, part in parts if field.name != "m"])
    size = column.type.list_size
    return floats(column.values).reshape(-1, size)[column.offset :][: len(column)]


def points_in(column: pa.Array, name: str, with_z: bool) -> tuple[Floats, Ints]:
    """The coordinates of each event, NaN where it has none, and its row."""
    rows = np.arange(len(column))
    if pa.types.is_fixed_size_list(column.type):
        return _native_points(column), rows
    if pa.types.is_struct(column.type):
        return _native_points(column)[:, : 2 + with_z], rows
    if not with_z:
        with suppress(GeoArrowCException):  # single points need no object each, which is slow
            return _native_points(geoarrow.as_geoarrow(column, geoarrow.point()).storage), rows
    shapes = shapes_in(column, name)
    dimensions = np.where(shapely.is_empty(shapes), 0, shapely.get_dimensions(shapes))
    if others := [plural for d, plural in _PLURALS.items() if (dimensions == d).any()]:
        raise DataError(
            f"{name} holds {' and '.join(others)} ({(dimensions > 0).sum():,} of {len(shapes):,} "
            "rows), but events must be points. Choose a layer of points, filter with --where, or "
            "make centroids first; a study area goes to --window."
        )
    xy, row = shapely.get_coordinates(shapes, include_z=with_z, return_index=True)
    without = rows[~np.isin(rows, row)]
    nowhere = np.full((len(without), xy.shape[1]), np.nan)
    return np.vstack([xy, nowhere]), np.concatenate([row, without])
