"""Arrays, shapely geometries and data frames."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from spintens.errors import UsageError
from spintens.io.read.formats.layer import GEOMETRY, Layer, Request, stated_crs


class MemoryLayer(Layer):
    """Columns become Arrow only when they are asked for."""

    def __init__(self, data: Any, name: str, request: Request) -> None:
        self.name, self.request = name, request
        self.columns: dict[str, Any] = {}
        self.crs = stated_crs(getattr(data, "crs", None))
        self.bare = not hasattr(data, "index") or callable(data.index)
        shapes = getattr(data, "geometry", None) if hasattr(data, "crs") else None
        if hasattr(data, "columns"):
            skipped = None if shapes is None else shapes.name
            self.columns = {str(label): data[label] for label in data.columns if label != skipped}
        elif shapes is None:
            shapes = data
        self.fields = list(self.columns)
        self.rows = len(data) if hasattr(data, "columns") else 0
        if shapes is not None:
            self.geometry = GEOMETRY
            self.columns[GEOMETRY] = _geometry_column(shapes, name)
            self.rows = len(self.columns[GEOMETRY])

    def add(self, values: Any, option: str) -> str:
        """Make a field of values that were given beside the points."""
        if np.ndim(values) != 1 or len(values) != self.rows:
            raise UsageError(
                f"{option} is neither a field's name nor one value for each of the "
                f"{self.rows:,} rows: its shape is {np.shape(values)}."
            )
        field = option.lstrip("-")
        while field in self.fields:
            field += "_"
        self.fields.append(field)
        self.columns[field] = values
        return field

    def _tables(self, columns: list[str]) -> Iterator[pa.Table]:
        yield pa.Table.from_arrays([_arrow(self.columns[field]) for field in columns], columns)


def _arrow(values: Any) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    if isinstance(values, np.ndarray):
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # objects of mixed types
        return pa.array([None if value is None else str(value) for value in values])


def _geometry_column(data: Any, name: str) -> pa.Array:
    """Lists of coordinates for plain points, which spares writing and parsing WKB."""
    try:
        values = np.array([data]) if isinstance(data, shapely.Geometry) else np.asarray(data)
        if values.dtype == object and shapely.is_geometry(values).any():
            plain = (shapely.get_type_id(values) == 0).all() and not shapely.has_z(values).any()
            xy = shapely.get_coordinates(values) if plain else ()
            if len(xy) != len(values):
                return pa.array(shapely.to_wkb(values), pa.large_binary())
            values = np.asarray(xy)
        values = values.astype(float, copy=False)
    except (TypeError, ValueError):
        values = np.empty(())
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or not 1 <= values.shape[1] <= 3:
        raise UsageError(
            "Expected a path, a data frame, shapely geometries, or an array of shape (n,), (n, 2) "
            f"or (n, 3), but got {name} of shape {values.shape}."
        )
    return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
