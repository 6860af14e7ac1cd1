"""The selectors' criteria, each with its optimum."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from spintens.geometry.arrays import Floats
from spintens.io.plot.canvas import (
    FAINT,
    INK,
    InFile,
    Target,
    length,
    number,
    set_title,
    short,
    some_of,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARK = "#c23b75"
_NEAR = 4  # the factor around the optimum within which a curve's heights set the vertical range


def plot_curves(
    target: Target,
    curves: Mapping[str, tuple[Sequence[Sequence[float | None]], float]],
    length_unit: str,
    xlabel: str,
) -> None:
    """By name: rows of a length and its criterion, and the chosen length."""
    names = some_of([name for name, (rows, _) in curves.items() if len(rows)], target)
    columns = math.ceil(math.sqrt(len(names)))
    rows = math.ceil(len(names) / columns)
    is_ours = isinstance(target, InFile) or target.axes is None
    with target.panels(len(names), columns, (3.6 * columns + 1, 2.4 * rows + 0.8)) as panels:
        for axes, name in zip(panels, names, strict=True):
            if not is_ours:
                axes.set(xlabel=xlabel, ylabel="criterion")
            elif axes is not panels[0]:
                axes.sharex(panels[0])
            curve, best = curves[name]
            _draw(axes, np.array(curve, float)[:, [0, -1]], best, length_unit)
            set_title(axes, f"{short(name)}: {length(best, length_unit)}", loc="left")
        if is_ours:
            panels[0].figure.supxlabel(xlabel, size=9)
            panels[0].figure.supylabel("criterion", size=9)


def _draw(axes: "Axes", curve: Floats, best: float, unit: str) -> None:
    x, y = curve[np.isfinite(curve[:, 1])].T
    axes.plot(x, y, color=INK, linewidth=1.2, marker=".", markersize=3)
    axes.axvline(best, color=_MARK, linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(lambda value, _: length(value, unit))
    axes.xaxis.set_minor_formatter("")
    axes.yaxis.set_major_formatter(lambda value, _: number(value, 6))
    axes.grid(color=FAINT, alpha=0.2)
    axes.spines[["top", "right"]].set_visible(False)
    # Far from the optimum a criterion runs off, and would flatten the part that matters.
    near = y[(x >= best / _NEAR) & (x <= best * _NEAR)]
    if len(near) > 2 and (margin := 0.15 * np.ptp(near)) > 0:
        axes.set_ylim(near.min() - margin, near.max() + margin)
