"""The smallest areas that hold given shares of the events."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from affine import Affine
from rasterio.io import DatasetReader

from spintens.analysis.contours import Contours
from spintens.api.files import claim, write_report
from spintens.api.maps import MapLike, as_file, inputs_of, name_of
from spintens.api.reading import PathLike
from spintens.api.report import Report, report
from spintens.api.result import Result, area_text
from spintens.errors import DataError, UsageError
from spintens.geometry.arrays import Floats
from spintens.geometry.grid import Grid
from spintens.io.raster import (
    KIND_TAG,
    amount_per_cell,
    data_bands,
    frame_of,
    grid_of,
    open_raster,
    read_band,
)
from spintens.io.write.vector import write_layers
from spintens.parallel import in_threads
from spintens.progress import track

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

MOST_CELLS = 1 << 24
MOST_LEVELS = 100
_ROUNDING = 1e-6  # of the peak: another program's FFT leaves negative values this small


@dataclass(frozen=True, repr=False)
class Ranges(Result):
    """`polygons` has a row for each band and level, widest first so that it hides no other."""

    polygons: "GeoDataFrame"
    report: Report
    inputs: tuple[object, ...]

    def write(self, output: PathLike, *, overwrite: bool = False) -> Report:
        with claim(self.inputs, output, layers=1, overwrite=overwrite) as outputs:
            write_layers(outputs, output, {"contours": self.polygons})
            return write_report(outputs, output, self.report)

    def _facts(self) -> dict[str, Any]:
        return {"unit": self.report["unit"] or None}

    def _rows(self) -> list[Report]:
        return [
            {key: level[key] for key in ("name", "percent", "threshold")}
            | {"area": area_text(level["area"], self.report)}
            for level in self.report["levels"]
        ]


def contour(raster: MapLike, levels: str | float | Sequence[float] = (50, 95)) -> Ranges:
    """For each band of a map, the smallest area that holds each percentage of its events."""
    from geopandas import GeoDataFrame

    percents = _parse_levels(levels)
    notes: list[str] = []
    records, shapes = [], []
    with as_file(raster) as path, open_raster(path) as file:
        frame = frame_of(file)
        grid = _within_limit(grid_of(file, frame), notes)
        areas, unit = grid.true_areas(), file.units[data_bands(file)[0] - 1] or ""
        per_area: Floats | float = 1.0
        if amount := amount_per_cell(unit):  # cells may differ in size, so counts do not compare
            name, size = frame.area_unit(None)
            shrunk = file.width * file.height / grid.size
            unit, per_area = f"{amount}/{name}", size * shrunk / np.where(areas > 0, areas, np.inf)
        for band, values in _bands_of_events(file, grid, notes):
            contours = Contours(values * per_area, areas)
            name = file.descriptions[band - 1] or f"band {band}"
            levels_found = in_threads(contours.holding, [percent / 100 for percent in percents])
            for percent, found in zip(percents, levels_found, strict=True):
                shapes.append(grid.shapes_from_cells(found.shape))
                level = {"percent": percent, "threshold": found.threshold, "area": found.area}
                records.append(level | {"band": band, "name": name})
                if 100 * found.share > percent + 2:
                    notes.append(
                        f"The {percent:g}% area of {name} holds {found.share:.0%}, because "
                        "the cells along its edge are level or coarse."
                    )
    if not records:
        raise DataError(f"{name_of(raster)} has no band with events: no pixel is above zero.")
    polygons = GeoDataFrame(records, geometry=shapely.orient_polygons(shapes), crs=grid.crs)
    polygons = polygons.sort_values(["band", "percent"], ascending=[True, False], ignore_index=True)
    crs = replace(frame, crs=grid.crs).name
    keys = {"crs": crs, "length_unit": frame.length_unit, "unit": unit, "levels": records}
    return Ranges(polygons, report("contour", None, notes, **keys), inputs_of(raster))


def _parse_levels(levels: str | float | Sequence[float]) -> list[float]:
    given = levels.replace("%", "").split(",") if isinstance(levels, str) else levels
    try:
        percents = sorted({float(level) for level in np.atleast_1d(given)})
    except ValueError:
        percents = []
    if not 0 < len(percents) <= MOST_LEVELS or not all(0 < level < 100 for level in percents):
        raise UsageError(
            f"--levels {levels}: give up to {MOST_LEVELS} percentages above 0 and below 100, "
            "such as 50,95."
        )
    if percents[-1] < 1:
        raise UsageError(f"--levels {levels}: levels are percentages, so half is 50, not 0.5.")
    return percents


def _within_limit(grid: Grid, notes: list[str]) -> Grid:
    shrink = math.ceil(math.sqrt(grid.size / MOST_CELLS))
    if shrink == 1:
        return grid
    height, width = (math.ceil(cells / shrink) for cells in grid.shape)
    notes.append(f"The raster is large, and was averaged to {width:,} by {height:,} cells first.")
    transform = grid.transform @ Affine.scale(grid.width / width, grid.height / height)
    return replace(grid, transform=transform, width=width, height=height)


def _bands_of_events(
    file: DatasetReader, grid: Grid, notes: list[str]
) -> Iterator[tuple[int, Floats]]:
    bands = data_bands(file)
    numbers = [n for n in bands if file.tags(n).get(KIND_TAG, "estimate") == "estimate"]
    if not numbers:
        raise DataError(f"{file.name} holds no intensity. Give a map by estimate or fem-density.")
    if len(numbers) < len(bands):
        notes.append("Bands of uncertainty or bandwidth hold no events, and were left out.")
    for number in track(numbers, "Drawing contours"):
        values = read_band(file, number, grid.shape)
        low, high = (extreme.reduce(values, axis=None) for extreme in (np.fmin, np.fmax))
        if low < -_ROUNDING * abs(high):
            raise DataError(
                f"Band {number} of {file.name} goes down to {low:.4g}, and no intensity is "
                "negative. If that marks missing data, say so with `gdal_edit -a_nodata`."
            )
        if high > 0:
            yield number, np.maximum(values, 0)
        else:
            notes.append(f"Band {number} has no pixel above zero, and was left out.")
