"""What a page cannot show of a map whose peaks are only a pixel or two wide."""

import numpy as np

from spintens.geometry.arrays import Bools, Floats, Ints
from spintens.io.colours import ColourScale

_MOVED = 0.25  # of the events; a shift by a third of a Gaussian's σ moves an eighth
_PALE = 0.12  # of the way along the colours
_NOISE = 1e-6  # of the highest value: the sums' own error


class Specks:
    """`reach` is the radius, in cells, of the smallest spot that the eye finds on the page."""

    def __init__(self, values: Floats, scale: ColourScale, reach: int) -> None:
        self.peaks: Ints = np.empty((0, 2), np.intp)  # (column, row), the highest last
        self.blank: Bools = np.zeros(values.shape, bool)  # cells with no colour and no such peak
        if not _is_speckled(values, reach):
            return
        from scipy.ndimage import maximum_filter, uniform_filter

        values, side = np.fmax(values, 0), 2 * reach + 1
        colour = scale.place_of(values)
        around = uniform_filter(colour, side)
        is_peak = (values == maximum_filter(values, max(reach | 1, 3))) & (
            values > _NOISE * scale.high
        )
        is_peak &= around < np.maximum(colour / 2, _PALE)
        self.peaks = np.argwhere(is_peak)[np.argsort(values[is_peak], kind="stable"), ::-1]
        self.blank = (around < _PALE) & ~maximum_filter(is_peak, side)


def _is_speckled(values: Floats, reach: int) -> bool:
    """Whether a shift by the reach changes much of the map."""
    if reach == 0:
        return False
    moved = np.nansum(np.abs(values[:, reach:] - values[:, :-reach])) / 2
    return bool(moved > _MOVED * np.nansum(values))
