"""A raster as a GeoTIFF, block by block."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from rasterio.enums import Resampling
from rasterio.io import DatasetWriter
from rasterio.windows import Window as Rectangle

from spintens.analysis.raster import TILE, Raster, Summary
from spintens.errors import UsageError
from spintens.io.raster import KIND_TAG
from spintens.io.write.complaints import complaints_raised
from spintens.io.write.names import style_path
from spintens.io.write.outputs import Outputs, PathLike
from spintens.io.write.style import qgis_style

_OVERVIEWS_ABOVE = 2048
_PIXELS_IN_MEMORY = 1 << 24
_GDAL_SETTINGS = {"GDAL_CACHEMAX": 64 << 20, "GDAL_NUM_THREADS": "ALL_CPUS", "ZLEVEL_OVERVIEW": 1}
_FIXED = {"DRIVER", "WIDTH", "HEIGHT", "COUNT", "DTYPE", "CRS", "TRANSFORM", "NODATA", "NBITS"}

if hasattr(os, "register_at_fork"):  # GDAL's threads do not survive a fork: a child would hang
    os.register_at_fork(after_in_child=lambda: _GDAL_SETTINGS.update(GDAL_NUM_THREADS=1))


def creation_options(options: Sequence[str]) -> dict[str, str]:
    """GDAL's options: ours, overridden by the user's NAME=VALUE, which are tried out first."""
    given = {}
    for option in [options] if isinstance(options, str) else options:
        name, _, value = option.upper().partition("=")
        if not name or not value:
            raise UsageError(f"--co {option} is not NAME=VALUE. An example is --co COMPRESS=LZW.")
        if name in _FIXED:
            raise UsageError(f"--co {option} cannot take effect: spintens sets {name} itself.")
        given[name] = value
    settled = {"TILED": "YES", "COMPRESS": "DEFLATE", "INTERLEAVE": "BAND", "BIGTIFF": "IF_SAFER"}
    settled |= given
    if settled["COMPRESS"] in ("DEFLATE", "LZW", "ZSTD"):
        settled.setdefault("PREDICTOR", "3")
    if settled["COMPRESS"] == "DEFLATE":
        settled.setdefault("ZLEVEL", "1")  # higher levels gain little on floats
    if given:
        try:
            with complaints_raised(with_warnings=True), rasterio.MemoryFile() as memory:
                profile = _profile((1, 16, 16), Affine.scale(2, -2), TILE, settled)
                with memory.open(**profile) as trial:
                    trial.write(np.ones((1, 16, 16), np.float32))
        except (OSError, ValueError) as error:
            raise UsageError(f"GDAL refuses --co {' --co '.join(options)}: {error}") from error
    return settled


def write_geotiff(
    outputs: Outputs,
    path: PathLike,
    raster: Raster,
    options: Sequence[str] = (),
    tags: Mapping[str, str] | None = None,
) -> None:
    """Also writes the QGIS style beside it."""
    path = Path(path)
    if path not in outputs:
        outputs.claim_raster(path)
    settled = creation_options(options)
    with outputs.writing(path) as temporary, rasterio.Env(**_GDAL_SETTINGS):
        if options or raster.grid.size * len(raster.bands) > _PIXELS_IN_MEMORY:
            summaries = _write(str(temporary), raster, settled, tags or {})
        else:  # on a full disk Python tells the reason once, and libtiff for each tile
            with rasterio.MemoryFile() as memory:
                summaries = _write(memory.name, raster, settled, tags or {})
                temporary.write_bytes(memory.getbuffer())
    if style_path(path) in outputs:
        outputs.write_text(style_path(path), qgis_style(raster.bands, summaries))


def _profile(
    shape: tuple[int, int, int], transform: Affine, tile: int, options: dict[str, str]
) -> dict[str, Any]:
    tiles = {"BLOCKXSIZE": str(tile), "BLOCKYSIZE": str(tile)} if options["TILED"] == "YES" else {}
    return {
        "driver": "GTiff",
        "dtype": "float32",
        "nodata": np.nan,
        **dict(zip(("count", "height", "width"), shape, strict=True)),
        "transform": transform,
        **{name.lower(): value for name, value in (tiles | options).items()},
    }


def _write(
    path: str, raster: Raster, options: dict[str, str], tags: Mapping[str, str]
) -> list[Summary]:
    grid = raster.grid
    tile = min(TILE, raster.block_side)
    profile = _profile((len(raster.bands), *grid.shape), grid.transform, tile, options)
    with complaints_raised():
        file = rasterio.open(path, "w", crs=grid.crs, **profile)
    try:
        summaries = _write_pixels(file, raster)
        with complaints_raised():
            file.update_tags(**tags)
            _describe(file, raster, summaries)
            file.close()
    finally:
        if not file.closed:
            with suppress(OSError), complaints_raised():
                file.close()
    return summaries


def _write_pixels(file: DatasetWriter, raster: Raster) -> list[Summary]:
    summaries = [Summary(raster.grid.size) for _ in raster.bands]
    for bands, block, values in raster.blocks():
        place = Rectangle(block.column, block.row, block.width, block.height)
        with complaints_raised():
            file.write(values, [band + 1 for band in bands], window=place)
        for band, pixels in zip(bands, values, strict=True):
            summaries[band].add(pixels)
    return summaries


def _describe(file: DatasetWriter, raster: Raster, summaries: list[Summary]) -> None:
    file.descriptions = [band.name for band in raster.bands]
    file.units = [band.unit for band in raster.bands]
    for number, (band, summary) in enumerate(zip(raster.bands, summaries, strict=True), 1):
        file.update_tags(number, **{KIND_TAG: band.kind}, **_statistics(summary))
    if max(file.shape) > _OVERVIEWS_ABOVE:
        levels = (max(file.shape) // (2 * TILE)).bit_length()
        file.build_overviews([2 << level for level in range(levels)], Resampling.average)


def _statistics(summary: Summary) -> dict[str, float]:
    tags = {"STATISTICS_VALID_PERCENT": 100 * summary.count / summary.cells}
    if summary.count:
        tags["STATISTICS_MINIMUM"], tags["STATISTICS_MAXIMUM"] = summary.low, summary.high
        tags["STATISTICS_MEAN"], tags["STATISTICS_STDDEV"] = summary.mean, summary.deviation
    return tags
