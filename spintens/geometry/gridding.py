"""The choice of a raster's grid, and the limits on its size."""

import math
from collections.abc import Sequence

import numpy as np
from affine import Affine
from pyproj import CRS

from spintens.errors import UsageError
from spintens.geometry import units
from spintens.geometry.arrays import Floats
from spintens.geometry.footprint import in_one_piece, region_of, window_in
from spintens.geometry.frame import Frame
from spintens.geometry.grid import Grid
from spintens.geometry.intensity import Intensity
from spintens.geometry.projection import parse_crs, unit_metres
from spintens.geometry.sphere import RADIUS
from spintens.geometry.window import Window

MOST_BANDS = 10_000
MOST_PIXELS = 4_000_000_000  # in all bands together
MOST_ACROSS = 1_000_000

_DEGREE = RADIUS * math.pi / 180
_LEGIBLE_CELLS, _LEGIBLE_PIXELS = 400**2, 1 << 21
_SPECK = 50  # the ratio of two groups' scales
_DEFAULT_MOST_CELLS, _DEFAULT_MOST_PIXELS = 1 << 24, 1 << 26


def check_grid_options(
    frame: Frame,
    res: str | float | None,
    dst_crs: str | CRS | None,
    window: Window | None = None,
    bands: int = 1,
) -> tuple[float | None, CRS | None]:
    """The cell's side in the unit of the raster's CRS, and that CRS. It needs no estimate."""
    _check_bands(bands)
    if dst_crs is not None and frame.crs is None:
        raise UsageError("--dst-crs cannot take effect with --src-crs none. Drop one of them.")
    crs = frame.crs if dst_crs is None else parse_crs(dst_crs, "--dst-crs")
    if res is None:
        return None, crs
    cell, most = _parse_cell(res, frame, crs), MOST_PIXELS / bands
    if window is not None and not _fits(bounds := _bounds(window, frame, crs), cell, most):
        unit, size = _spelling(crs)
        width, height = (bounds[2:] - bounds[:2]) / max(cell, 1e-100)
        raise UsageError(
            f"--res {res} means {_excess(width, height, bands)} "
            f"Use --res {_finest_fitting(bounds, most, size):g}{unit} or more."
        )
    return cell, crs


def _parse_cell(res: str | float, frame: Frame, crs: CRS | None) -> float:
    if crs is None:
        return frame.length(res, "--res")
    quantity = units.parse_quantity(res, "--res")
    if crs.is_geographic:
        if quantity.unit != "deg":
            like = quantity.value * (units.METRES.get(quantity.unit, _DEGREE) / _DEGREE)
            raise UsageError(
                f"--res {res}: the raster is in longitude and latitude, so its cells are in "
                f"degrees. Write --res {like:.2g}deg, or give a projected --dst-crs."
            )
        metres = quantity.value * _DEGREE
    elif quantity.unit == "deg":
        raise UsageError(
            f"--res {res}: the raster is projected, so its cells are lengths. "
            f"Write --res {quantity.value * _DEGREE:.0f}m, or add --dst-crs EPSG:4326."
        )
    elif unit_metres(crs) == 1:
        metres = frame.length(res, "--res")
    else:
        metres = units.convert(quantity, units.METRES, "--res")
    cell = metres / unit_metres(crs)
    # 100ft on a grid in US survey feet means 100 of them, not 99.9998.
    return quantity.value if math.isclose(cell, quantity.value, rel_tol=1e-5) else cell


def choose_grid(
    frame: Frame,
    intensities: Sequence[Intensity],
    *,
    res: str | float | None = None,
    dst_crs: str | CRS | None = None,
    bands: int = 1,
) -> Grid:
    """A north-up grid over the window, or without one over all that the estimates reach."""
    window = region_of(intensities)
    cell, crs = check_grid_options(frame, res, dst_crs, window, bands)
    bounds = _bounds(window, frame, crs)
    if cell is None:
        probe = _covering(bounds, math.sqrt(_area(bounds)) / 100, crs, frame)
        scales = [intensity.scale for intensity in intensities]
        cell = _default_cell(bounds, probe, scales, window.area, bands)
    return _covering(bounds, cell, crs, frame)


def _check_bands(bands: int) -> None:
    if bands > MOST_BANDS:
        raise UsageError(
            f"The raster would have {bands:,} bands, and the limit is {MOST_BANDS:,}. Use a longer "
            "--step or --z-step, fewer groups, or {} in the output's name for a file per group."
        )


def check_size(grid: Grid, bands: int) -> None:
    _check_bands(bands)
    if grid.size * bands > MOST_PIXELS or max(grid.shape) > MOST_ACROSS:
        excess = _excess(grid.width, grid.height, bands)
        raise UsageError(f"The grid has {excess} Use a coarser grid, with --like or --res.")


def _excess(width: float, height: float, bands: int) -> str:
    in_bands = f" in each of {bands:,} bands" if bands > 1 else ""
    return (
        f"{np.ceil(width):,.9g} by {np.ceil(height):,.9g} cells{in_bands}. "
        f"The limits are {MOST_PIXELS:,} pixels in all and {MOST_ACROSS:,} a side."
    )


def _spelling(crs: CRS | None) -> tuple[str, float]:
    """A unit that --res takes, and its size in the unit of the CRS."""
    if crs is None:
        return "", 1.0
    name, metres = ("deg", _DEGREE) if crs.is_geographic else ("m", 1.0)
    return name, metres / unit_metres(crs)


def _default_cell(
    bounds: Floats, probe: Grid, scales: Sequence[float], area: float, bands: int
) -> float:
    per_metre, scale = probe.cell / probe.ground_cell, min(scales)
    cells = min(_LEGIBLE_CELLS, _LEGIBLE_PIXELS / bands)
    legible = min(math.sqrt(_area(bounds) / cells), 4 * per_metre * math.sqrt(area / cells))
    wanted = units.round_down(min(legible, per_metre * scale / 3))
    # A cell costs more where it must be projected, and more again where it must be averaged.
    most = min(_DEFAULT_MOST_CELLS, _DEFAULT_MOST_PIXELS / bands) / (1 if probe.is_lattice else 4)
    finest = _finest_fitting(bounds, most)
    if finest > per_metre * scale:
        # The cells are too coarse anyway, unless a tight group is only a speck among wide ones.
        ample = min(2 * most, _DEFAULT_MOST_PIXELS / bands)
        finest = _finest_fitting(bounds, ample if max(scales) > _SPECK * scale else most / 4)
    return max(wanted, finest)


def _bounds(window: Window, frame: Frame, crs: CRS | None) -> Floats:
    shape = window_in(window, frame, crs)
    return np.array((in_one_piece(shape) if crs and crs.is_geographic else shape).bounds)


def _area(bounds: Floats) -> float:
    return float(np.prod(bounds[2:] - bounds[:2]))


def _edges(bounds: Floats, cell: float) -> tuple[Floats, Floats]:
    """The grid's corners, counted in cells from the origin of the CRS."""
    low = np.floor(bounds[:2] / cell + 1e-6)
    return low, np.maximum(np.ceil(bounds[2:] / cell - 1e-6), low + 1)


def _fits(bounds: Floats, cell: float, most_cells: float) -> bool:
    if max(bounds[2:] - bounds[:2]) > cell * MOST_ACROSS:
        return False
    low, high = _edges(bounds, cell)
    return bool(np.prod(high - low) <= most_cells and max(high - low) <= MOST_ACROSS)


def _finest_fitting(bounds: Floats, most_cells: float, unit: float = 1.0) -> float:
    cell = units.round_up(math.sqrt(_area(bounds) / most_cells) / unit)
    while not _fits(bounds, cell * unit, most_cells):
        cell = units.round_up(cell * 1.5)
    return cell


def _covering(bounds: Floats, cell: float, crs: CRS | None, frame: Frame) -> Grid:
    low, high = _edges(bounds, cell)
    width, height = (high - low).astype(int).tolist()
    transform = Affine(cell, 0, float(low[0] * cell), 0, -cell, float(high[1] * cell))
    return Grid(transform, width, height, crs, frame)
