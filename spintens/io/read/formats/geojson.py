"""GeoJSON and GeoJSONSeq of plain points, by Arrow's parser, which is ten times as quick as GDAL.

Anything unusual or damaged is left to GDAL, which reads it or says what is wrong.
"""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.json
from pyproj import CRS
from pyproj.exceptions import CRSError

from spintens.geometry.projection import WGS84
from spintens.io.read.cells import flat, floats, from_numpy, is_text, present
from spintens.io.read.formats.layer import GEOMETRY, HeldLayer, stated_crs

_MOST_BYTES = 400 << 20  # about 3 million points; GDAL reads more without holding them
_PIECE = 1 << 18
_BETWEEN_FEATURES = re.compile(rb"\}\s*(,)\s*\{")


def read_plain_points(path: Path, name: str) -> HeldLayer | None:
    if path.stat().st_size > _MOST_BYTES:
        return None
    try:
        features, crs = _parse(_in_pieces(path.read_bytes()))
        table = pa.table({**_properties(features), GEOMETRY: _points(features)})
    except (pa.ArrowException, CRSError, LookupError, TypeError, ValueError, AttributeError):
        return None
    assumed = crs.equals(WGS84, ignore_axis_order=True)
    return HeldLayer(table, name, WGS84 if assumed else crs, assumed)


def _in_pieces(text: bytes) -> pa.Buffer:
    """Arrow takes a stream of small objects, so a large collection becomes many.

    A cut that is not between two features leaves invalid JSON, and so cannot pass unnoticed.
    """
    pieces, start = [], 0
    view = memoryview(text := text.replace(b"\x1e", b" "))
    while cut := _BETWEEN_FEATURES.search(text, start + _PIECE):
        pieces.append(view[start : cut.start(1)])
        start = cut.end(1)
    return pa.py_buffer(b']}\n{"features":['.join([*pieces, view[start:]]))


def _parse(text: pa.Buffer, schema: pa.Schema | None = None) -> tuple[dict[str, pa.Array], CRS]:
    """The members of the features, each as a column."""
    options = pyarrow.json.ParseOptions(schema, newlines_in_values=True)
    table = pyarrow.json.read_json(pa.BufferReader(text), parse_options=options)
    # Arrow would move times to UTC, and they count as the clock showed them.
    if (as_text := pa.schema(map(_without_times, table.schema))) != table.schema:
        return _parse(text, as_text)
    members = {name: flat(table[name]) for name in table.column_names}
    stated = members["crs"].drop_null().to_pylist() if "crs" in members else []
    crs = stated_crs(stated[0]["properties"]["name"]) if stated else WGS84
    features = _members(members["features"].flatten()) if "features" in members else members
    if crs is None or features["type"].unique().to_pylist() != ["Feature"]:
        raise ValueError
    return features, crs


def _without_times(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_without_times, kind)))
    if pa.types.is_list(kind):
        return field.with_type(pa.list_(_without_times(kind.value_field)))
    return field.with_type(pa.string()) if pa.types.is_timestamp(kind) else field


def _members(objects: pa.Array) -> dict[str, pa.Array]:
    if pa.types.is_null(objects.type):
        return {}
    return {field.name: part for field, part in zip(objects.type, objects.flatten(), strict=True)}


def _properties(features: dict[str, pa.Array]) -> dict[str, pa.Array]:
    fields = _members(features["properties"])
    if any(pa.types.is_nested(column.type) for column in fields.values()):
        raise ValueError
    is_named = "id" in features and is_text(features["id"])  # as in GDAL, a number is no field
    return {"id": features["id"], **fields} if is_named else fields


def _points(features: dict[str, pa.Array]) -> pa.Array:
    located = present(features["geometry"])
    geometries = _members(features["geometry"].drop_null())
    positions = geometries["coordinates"]
    (kind,) = geometries["type"].unique().to_pylist()
    (size,) = positions.value_lengths().unique().to_pylist()
    if kind != "Point" or size not in (2, 3) or is_text(values := positions.flatten()):
        raise ValueError
    xyz = np.full((size, len(located)), np.nan)
    xyz[:, located] = floats(values).reshape(-1, size).T
    return pa.StructArray.from_arrays([from_numpy(axis) for axis in xyz], list("xyz")[:size])
