"""Colour bars and keys."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from spintens.analysis.raster import Band
from spintens.geometry import units
from spintens.io.colours import ColourScale
from spintens.io.plot.canvas import length, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap, Normalize
    from matplotlib.figure import FigureBase

_TICKS_APART = 0.1  # of the bar


def norm_and_colours(scale: ColourScale) -> tuple["Normalize", "Colormap"]:
    from matplotlib.colors import LinearSegmentedColormap, PowerNorm

    colours = LinearSegmentedColormap.from_list("spintens", scale.colours)
    return PowerNorm(scale.power, scale.low, scale.high), colours


def draw_colour_bar(figure: "FigureBase", scale: ColourScale, band: Band, **place: Any) -> None:
    from matplotlib.cm import ScalarMappable

    bar = figure.colorbar(ScalarMappable(*norm_and_colours(scale)), **place)
    if band.kind == "ratio":
        ticks = _ratio_ticks(scale.high)
        labels = [f"{'' if t >= 0 else '1/'}{number(math.exp(abs(t)))}" for t in ticks]
    else:
        ticks = _ticks(scale)
        labels = [length(t, band.unit) if band.kind == "length" else number(t) for t in ticks]
    bar.set_ticks(ticks, labels=labels, size=8)
    bar.set_label(_caption(band))
    bar.ax.spines["outline"].set_linewidth(0.4)


def draw_key(axes: "Axes", entries: Mapping[str, Any]) -> None:
    """Under the map on the right, across from the scale bar."""
    axes.legend(
        entries.values(),
        entries,
        loc="upper right",
        bbox_to_anchor=(1, 0),
        frameon=False,
        fontsize=8,
        borderaxespad=0.1,
        handletextpad=0.4,
    )


def _caption(band: Band) -> str:
    unit = band.unit.replace("2", "²").replace("3", "³").replace("/", " per ")
    unit = unit.replace("1 per", "share of events per")
    captions = {
        "error": f"standard error, {unit}",
        "length": "bandwidth",
        "ratio": "ratio of the densities",
        "p": "p-value",
    }
    return captions.get(band.kind, unit)


def _ticks(scale: ColourScale) -> list[float]:
    """Both ends, and round numbers that lie well apart on the bar."""
    low, high = scale.low, scale.high
    step = units.round_up((high - low) / 8)
    candidates = (step * np.arange(high // step, low / step, -1)).tolist()
    while len(candidates) < 24:
        candidates.append(units.round_down(0.99 * min(candidates, default=high)))
    ticks, last = [low, high], 1.0
    for value in candidates:
        place = (max(value - low, 0) / (high - low)) ** scale.power
        if 1.2 * _TICKS_APART <= place <= last - _TICKS_APART:
            ticks.append(value)
            last = place
    return ticks


def _ratio_ticks(high: float) -> list[float]:
    """Logarithms of round ratios, alike on both sides."""
    ticks = [0.0]
    for ratio in (1.01, 1.02, 1.05, 1.1, 1.2, 1.5, 2, 3, 5, 10, 20, 50, 100, 1e3, 1e4, 1e6):
        if ticks[-1] + 2 * _TICKS_APART * high <= math.log(ratio) <= high:
            ticks.append(math.log(ratio))
    return [-tick for tick in ticks[:0:-1]] + ticks
