"""Raster files as input: a grid to copy, or values to look up."""

import math
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import rasterio
import shapely
from pyproj import CRS
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import NodataShadowWarning, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from spintens.errors import DataError, UsageError
from spintens.geometry.arrays import Floats, lattice_points
from spintens.geometry.frame import Frame
from spintens.geometry.grid import Grid
from spintens.geometry.intensity import Field
from spintens.geometry.projection import WGS84, polygons_of, project
from spintens.geometry.sphere import SphereWindow
from spintens.geometry.window import PlaneWindow, Window
from spintens.io.write.outputs import PathLike

KIND_TAG = "SPINTENS_KIND"  # of a band that we wrote
MOST_PIXELS_READ = 250_000_000


@contextmanager
def open_raster(path: PathLike) -> Iterator[DatasetReader]:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"A raster is read from a file: write the {type(path).__name__} first.")
    if not os.path.exists(path):
        raise DataError(f"There is no file {path}.")
    try:
        with warnings.catch_warnings(), rasterio.Env(GDAL_CACHEMAX=64 << 20):
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            warnings.simplefilter("ignore", NodataShadowWarning)
            with rasterio.open(os.path.abspath(path)) as file:
                is_placed = not (file.transform.is_identity or file.transform.is_degenerate)
                if not is_placed or not data_bands(file):
                    raise DataError(f"{path} does not say where its pixels lie. Give a GeoTIFF.")
                yield file
    except RasterioError as error:
        raise DataError(f"Cannot read {path} as a raster: {error.__cause__ or error}") from error


def crs_of(file: DatasetReader) -> CRS | None:
    crs = CRS(file.crs.to_wkt(version="WKT2_2019")).to_2d() if file.crs else None
    return crs if crs is not None and (crs.is_projected or crs.is_geographic) else None


def grid_of(file: DatasetReader, frame: Frame) -> Grid:
    crs = crs_of(file)
    if crs is None and frame.crs is not None:
        raise DataError(
            f"{file.name} has no CRS, so its place is unknown. Give it one with "
            "`gdal_edit -a_srs`, or use --src-crs none if all coordinates are plain numbers."
        )
    if crs is not None and frame.crs is not None and crs.equals(frame.crs, ignore_axis_order=True):
        crs = frame.crs
    return Grid(file.transform, file.width, file.height, frame.crs and crs, frame)


def read_grid(path: PathLike, frame: Frame) -> Grid:
    with open_raster(path) as file:
        return grid_of(file, frame)


def data_bands(file: DatasetReader) -> list[int]:
    """The numbers of all bands but an alpha band, which is their mask."""
    return [n for n in file.indexes if file.colorinterp[n - 1] != ColorInterp.alpha]


def amount_per_cell(unit: str) -> str | None:
    """What a unit such as events/cell or "people per pixel" counts; None for other units."""
    match = re.fullmatch(r"(.*?)\s*(/|\bper\b)\s*(grid ?)?(cell|pixel)", unit.strip(), re.I)
    return (match[1] or "events") if match else None


def read_band(file: DatasetReader, number: int, shape: tuple[int, int] | None = None) -> Floats:
    """With its scale and offset applied, and NaN for NoData; averaged, if given a smaller shape."""
    masked = file.read(
        number, out_shape=shape, out_dtype=np.float32, masked=True, resampling=Resampling.average
    )
    values = np.where(np.isinf(masked.data) | masked.mask, np.nan, masked.data)
    # GDAL itself heeds an alpha band only in files of small integers.
    for alpha in set(file.indexes) - set(data_bands(file)):
        values[file.read(alpha, out_shape=shape) == 0] = np.nan
    values *= file.scales[number - 1]
    values += file.offsets[number - 1]
    return values


def _check_readable(file: DatasetReader, bands: int) -> None:
    pixels = bands * file.width * file.height
    if pixels > MOST_PIXELS_READ:
        percent = int(100 * math.sqrt(MOST_PIXELS_READ / pixels)) or 0.1
        raise DataError(
            f"{file.name} has {pixels:,} pixels to read, and the limit is {MOST_PIXELS_READ:,}. "
            f"Clip it, or shrink it with `gdal_translate -r average -outsize {percent}% 0`."
        )


def frame_of(file: DatasetReader) -> Frame:
    """The frame in which distances on this raster are true."""
    crs = crs_of(file)
    if crs is None:
        return Frame()
    cells = lattice_points(np.linspace(0, file.width, 33), np.linspace(0, file.height, 33))
    lonlat = project(np.column_stack(file.transform @ tuple(cells.T)), crs, WGS84)
    return Frame.around(lonlat[np.isfinite(lonlat[:, 0])], crs)


def raster_frame(path: PathLike) -> tuple[Frame, Window]:
    """Its frame, and the rectangle that it covers as a window."""
    with open_raster(path) as file:
        frame, (height, width) = frame_of(file), file.shape
        corners = [
            file.transform @ cell for cell in ((0, 0), (width, 0), (width, height), (0, height))
        ]
    shape = polygons_of(frame.shapes_to_working(shapely.Polygon(corners)))
    return frame, SphereWindow(shape) if frame.spherical else PlaneWindow(shape)


class RasterField(Field):
    """The value of the pixel under each point: NaN on NoData and off the raster.

    With several bands, values have a leading dimension. `bands` is how many there must be.
    """

    def __init__(self, path: PathLike, frame: Frame, bands: int | None = None) -> None:
        with open_raster(path) as file:
            numbers = data_bands(file)
            if bands is not None and len(numbers) != bands:
                raise DataError(f"{path} has {len(numbers)} bands, but this option needs {bands}.")
            _check_readable(file, len(numbers))
            self.grid, self.count = grid_of(file, frame), len(numbers)
            self.unit: str = file.units[numbers[0] - 1] or ""
            self.values = np.array([read_band(file, number) for number in numbers])

    def at(self, xy: Floats) -> Floats:
        on_raster, row, column = self.grid.locate(xy)
        found = np.full((self.count, len(xy)), np.nan)
        found[:, on_raster] = self.values[:, row, column]
        return found[0] if self.count == 1 else found
