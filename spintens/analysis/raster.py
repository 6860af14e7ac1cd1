"""Bands on a grid, computed a block at a time so that no size of raster fills the memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from spintens.errors import DataError
from spintens.geometry.arrays import Floats
from spintens.geometry.grid import Grid
from spintens.geometry.gridding import check_size
from spintens.geometry.window import Window
from spintens.progress import track

Kind = Literal["estimate", "limit", "error", "length", "ratio", "p"]

TILE, _LEAST_TILE = 256, 16
_PIXELS_AT_ONCE = 1 << 22
_SAMPLE, _EVENTS = 20_000, 1_000
_MOST_NAMED = 4


@dataclass(frozen=True)
class Band:
    name: str
    unit: str
    kind: Kind


@dataclass(frozen=True)
class Layer:
    """Bands that are computed together, such as the steps of one estimate."""

    bands: tuple[Band, ...]
    sample: Callable[[Grid], Floats]  # (bands, rows, columns) on a part of the grid; NaN is NoData


def block_side(grid: Grid, bands: int) -> int:
    """Blocks are made of whole tiles. Each costs a pass over the events for every band, so many
    bands get more memory."""
    cells = _PIXELS_AT_ONCE * min(bands, 4) / bands / (1 if grid.is_lattice else 4)
    if grid.size <= cells:
        return _LEAST_TILE * math.ceil(max(grid.shape) / _LEAST_TILE)
    step = TILE if cells >= TILE**2 else _LEAST_TILE
    return step * max(math.isqrt(int(cells)) // step, 1)


class Raster:
    def __init__(self, grid: Grid, layers: Sequence[Layer], window: Window | None = None) -> None:
        self.grid, self.layers, self.window = grid, layers, window
        self.bands = [band for layer in layers for band in layer.bands]
        check_size(grid, len(self.bands))
        self.block_side = block_side(grid, max(len(layer.bands) for layer in layers))

    def __repr__(self) -> str:
        names = ", ".join(repr(band.name) for band in self.bands[:_MOST_NAMED])
        more = len(self.bands) - _MOST_NAMED
        names += f" and {more:,} more" if more > 0 else ""
        cells = f"{self.grid.height:,} rows, {self.grid.width:,} columns"
        return f"<spintens.Raster: {cells}, bands {names}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        """The cells are computed anew each time, so there is nothing to copy."""
        return np.asarray(self.read(), dtype)

    def blocks(self) -> Iterator[tuple[range, Grid, Floats]]:
        """The numbers of some bands, a part of the grid, and its float32 values."""
        side = self.block_side
        count = math.ceil(self.grid.height / side) * math.ceil(self.grid.width / side)
        progress = track(range(count * len(self.layers)), "Making the map")
        ends = list(accumulate(len(layer.bands) for layer in self.layers))
        # Not a list: a part keeps its mask and its centres.
        steps = ((part, k) for part in self.grid.parts(side, side) for k in range(len(ends)))
        is_empty = True
        for _, (part, k) in zip(progress, steps, strict=True):
            layer = self.layers[k]
            bands = range(ends[k] - len(layer.bands), ends[k])
            values = np.broadcast_to(layer.sample(part), (len(bands), *part.shape))
            with np.errstate(over="ignore"):
                values = values.astype(np.float32)
            if np.isinf(values).any():
                raise DataError(
                    "The map has values beyond 3e38, the most that a float32 raster holds. "
                    "Scale the weights down, or use --values density."
                )
            is_empty = is_empty and bool(np.isnan(values).all())
            yield bands, part, values
        if is_empty:
            raise DataError(
                "No cell of the grid has its centre in the window, so the map would be empty. "
                "Use a finer --res, or a --like raster that covers the window."
            )

    def read(self, shrink: int = 1, bands: Sequence[int] | None = None) -> Floats:
        """(bands, rows, columns). `shrink` averages that many cells a side."""
        wanted = range(len(self.bands)) if bands is None else bands
        places = {band: place for place, band in enumerate(wanted)}
        shape = (len(wanted), *(-(-side // shrink) for side in self.grid.shape))
        sums, counts = np.zeros(shape, np.float32), np.zeros(shape, np.min_scalar_type(shrink**2))
        for numbers, part, values in self.blocks():
            for band, pixels in zip(numbers, values, strict=True):
                if band in places:
                    valid = ~np.isnan(pixels)
                    _add_shrunk(sums[places[band]], np.where(valid, pixels, 0), part, shrink)
                    _add_shrunk(counts[places[band]], valid, part, shrink)
        with np.errstate(invalid="ignore"):
            return np.divide(sums, counts, out=sums)


def _add_shrunk(total: np.ndarray, values: np.ndarray, part: Grid, shrink: int) -> None:
    if shrink > 1:
        for axis, first in enumerate((part.row, part.column)):
            starts = np.arange(-(first % shrink), values.shape[axis], shrink)
            values = np.add.reduceat(values, np.maximum(starts, 0), axis, total.dtype)
    row, column = part.row // shrink, part.column // shrink
    total[row : row + values.shape[0], column : column + values.shape[1]] += values


class Summary:
    """A band's exact statistics, and samples of its values, gathered block by block.

    `sample` is even over the cells. `at_events` is even over the events, which may fill few of
    them: its rows are values, and the share of the band's sum that each stands for.
    """

    def __init__(self, cells: int) -> None:
        self.cells, self.count = cells, 0
        self.low, self.high, self.mean, self._squares = math.inf, -math.inf, 0.0, 0.0
        self.sample: Floats = np.empty(0, np.float32)
        self.at_events: Floats = np.empty((2, 0))

    def add(self, pixels: Floats) -> None:
        valid = pixels[~np.isnan(pixels)]
        if not len(valid):
            return
        self.low, self.high = min(self.low, float(valid.min())), max(self.high, float(valid.max()))
        self.sample = np.append(self.sample, valid[:: self.cells // _SAMPLE | 1])
        offsets = valid.astype(float)
        held = np.cumsum(offsets)
        each = np.full(_EVENTS, held[-1] / _EVENTS)
        picks = np.searchsorted(held[:-1], np.cumsum(each) - each / 2)
        self.at_events = np.hstack([self.at_events, [valid[picks], each]])
        mean = float(offsets.mean())
        offsets -= mean
        squares = float(np.einsum("i,i", offsets, offsets))  # BLAS would wake its threads
        before, self.count = self.count, self.count + len(valid)
        shift = mean - self.mean
        self._squares += squares + shift**2 * before * len(valid) / self.count
        self.mean += shift * len(valid) / self.count

    @property
    def deviation(self) -> float:
        return math.sqrt(self._squares / self.count)
