"""A fit's raster for xarray, with its place and unit by the CF conventions."""

from typing import Any

import numpy as np
import xarray as xr

from spintens.analysis.raster import Raster
from spintens.geometry.axis import Axis
from spintens.geometry.grid import Grid

_GRID_MAPPING = "spatial_ref"


def labelled(raster: Raster, names: list[str], groups: list[str], axis: Axis | None) -> xr.Dataset:
    """The bands run through groups, then `names`, then steps. Bands of lengths are left out."""
    leading: dict[str, Any] = {"group": groups} if groups else {}
    coords = _place(raster.grid)
    if axis is not None:
        leading[axis.kind] = _step_starts(axis)
        coords["complete"] = axis.kind, [k not in axis.partial for k in range(len(axis.labels))]
    shape = (*map(len, leading.values()), *raster.grid.shape)
    wanted = [k for k, band in enumerate(raster.bands) if band.kind != "length"]
    cells = raster.read(bands=wanted).reshape(len(groups) or 1, len(names), -1)
    attrs = {"units": raster.bands[0].unit, "_FillValue": np.float32("nan")}
    variables = {
        name: xr.Variable(
            (*leading, "y", "x"), cells[:, k].reshape(shape), attrs, {"grid_mapping": _GRID_MAPPING}
        )
        for k, name in enumerate(names)
    }
    return xr.Dataset(variables, leading | coords)


def _step_starts(axis: Axis) -> Any:
    if axis.kind == "depth":
        return xr.Variable("depth", axis.edges[:-1], {"units": axis.unit} if axis.unit else {})
    if axis.cyclic:
        return list(axis.labels)
    # The labels, since the first edge is where observation began, which may be in mid-step.
    return np.array(axis.labels, "datetime64[s]" if axis.unit == "d" else float)


def _place(grid: Grid) -> dict[str, Any]:
    mapping = {"GeoTransform": " ".join(map(str, grid.transform.to_gdal()))}
    described = {}
    if grid.crs is not None:
        mapping |= grid.crs.to_cf()
        described = {one["axis"]: one for one in grid.crs.cs_to_cf()}
    coords: dict[str, Any] = {_GRID_MAPPING: ((), 0, mapping)}
    a, b, west, d, e, north = grid.transform[:6]
    if b == d == 0:  # the columns of a turned grid have no one x
        coords["x"] = "x", west + a * (np.arange(grid.width) + 0.5), described.get("X")
        coords["y"] = "y", north + e * (np.arange(grid.height) + 0.5), described.get("Y")
    return coords
