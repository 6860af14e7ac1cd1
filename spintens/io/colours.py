"""The colour scale of a map, shared by the plots and the QGIS style."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spintens.analysis.raster import Band, Kind, Summary
from spintens.geometry.arrays import Floats

# Even steps along Matplotlib's magma and viridis, and ColorBrewer's Blues and RdBu.
_RISING = "#fcfdbf #fec68a #fc8e64 #ec5860 #c23b75 #912b81 #621980 #311165 #090720"
_LENGTHS = "#440154 #472d7b #3b528b #2c728e #21918c #28ae80 #5ec962 #addc30 #fde725"
_ERRORS = "#f7fbff #deebf7 #c6dbef #9ecae1 #6baed6 #4292c6 #2171b5 #08519c #08306b"
_DIVERGING = "#0d3f76 #307ab6 #75b2d4 #c5dfec #f7f6f6 #fbd0b9 #e98b6e #c2383a #7c0722"
_MIDDLE, _FAINT = 0.42, 0.15  # places for the median event, and for the sparsest tenth


@dataclass(frozen=True)
class ColourScale:
    """A value's place among the colours is its share of the range, raised to `power`."""

    low: float
    high: float
    power: float
    colours: list[str]

    def value_at(self, places: Floats) -> Floats:
        return self.low + (self.high - self.low) * places ** (1 / self.power)

    def place_of(self, values: Floats) -> Floats:
        return ((values - self.low) / (self.high - self.low)) ** self.power


def colour_scales(bands: Sequence[Band], summaries: Sequence[Summary]) -> list[ColourScale]:
    """A scale for each band. Bands of one quantity have the same, so that they compare."""
    kinds = [band.kind for band in bands]
    members: dict[Kind, list[Summary]] = {}
    for kind, summary in zip(kinds, summaries, strict=True):
        members.setdefault(kind, []).extend([summary] if summary.count else [])
    scales = {kind: _scale(kind, alike) for kind, alike in members.items()}
    return [scales[kind] for kind in kinds]


def _scale(kind: Kind, summaries: list[Summary]) -> ColourScale:
    if kind == "p":
        return ColourScale(0, 1, 0.25, _RISING.split()[::-1])
    high = max((max(summary.high, -summary.low) for summary in summaries), default=0) or 1.0
    if kind == "ratio":
        return ColourScale(-high, high, 1, _DIVERGING.split())
    if kind == "length":
        sample = np.concatenate([[0], *(summary.sample for summary in summaries)])
        low = min((summary.low for summary in summaries if summary.low < 0.99 * high), default=0)
        share = max(float(np.median(sample)) - low, 0) / (high - low)
        return ColourScale(low, high, _power(share, _MIDDLE), _LENGTHS.split())
    values, amounts = np.hstack([[[0], [0]], *(summary.at_events for summary in summaries)])
    order = np.argsort(values)
    held = np.cumsum(amounts[order])
    sparse, typical = values[order[np.searchsorted(held[:-1], held[-1] * np.array([0.1, 0.5]))]]
    power = min(_power(typical / high, _MIDDLE), _power(sparse / high, _FAINT))
    colours = _ERRORS if kind == "error" else _RISING
    return ColourScale(0, high, power, colours.split())


def _power(share: float, place: float) -> float:
    """Brings this share of the range up to a place on the scale, so a long tail hides nothing."""
    return max(math.log(place) / math.log(min(max(share, 1e-9), place)), 0.2)
