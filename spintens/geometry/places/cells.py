"""The weight in a cell, as independent events that may lie anywhere in it."""

from dataclasses import dataclass, replace

import numpy as np

from spintens.geometry.arrays import Floats, Ints, expand
from spintens.geometry.neighbours import Neighbours
from spintens.geometry.places.kinds import Places
from spintens.geometry.places.lattice import within_cells
from spintens.geometry.window import Window

_MOST_EVENTS = 1_000_000  # more count as this many, unless there are more rows
_SAMPLED_CELLS = 4_000
_FINE_LATTICE = 200  # cells; on a coarser one, neighbours differ by the pattern more than by noise
_CHANCE = 10  # over the root of the cells: an excess over the Poisson variance that is none
_PEAK = 2  # times its highest neighbour, which a hot spot hardly passes
_TRIES = 40  # to land in the window
# Steps of the R2 sequence, which fills a square evenly however many points there are.
_STRIDE = np.array([0.7548776662466927, 0.5698402909980532])


@dataclass(frozen=True, eq=False)
class Cells:
    """Those that hold events."""

    centres: Floats
    sides: Floats
    held: Floats
    window: Window | None

    def independent(self, places: Places) -> tuple[float, Floats]:
        """The weight of one independent event, and how much of each cell's is made of such."""
        least, is_fine = places.least_weight, len(self.held) >= _FINE_LATTICE
        if places.counts or not (places.weighted or is_fine):
            return 1.0 if places.counts else least, self.held
        cells = self._without_spikes(least) if is_fine else self
        found = cells.dispersion()
        clear = 1 if places.weighted else 1 + _CHANCE / np.sqrt(min(len(self.held), _SAMPLED_CELLS))
        return found if found > clear * least else least, cells.held

    def _without_spikes(self, least: float) -> "Cells":
        """What a cell holds far beyond any neighbour is at one address."""
        crowded = np.flatnonzero(self.held > 4 * least)
        around = self._amounts(crowded, np.array([-1, 1]))
        top = np.fmax.reduce(around, axis=(0, 2), initial=0)
        usual = _PEAK * top + 3 * np.sqrt((top + least) * least)
        held = self.held.copy()
        held[crowded] = np.where(held[crowded] > usual, top + least, held[crowded])
        return replace(self, held=held)

    def dispersion(self) -> float:
        """The variance of what a cell holds over its mean, from second differences of three in a
        row, in which a trend cancels."""
        some = np.arange(0, len(self.held), len(self.held) // _SAMPLED_CELLS + 1)
        amounts = self._amounts(some, np.arange(-2, 3))
        a, b, c = amounts[:-2], amounts[1:-1], amounts[2:]
        known = a + b + c > 0
        if not known.any():
            return float(self.held @ self.held / self.held.sum())
        if len(self.held) < _FINE_LATTICE:  # the pattern shows least where there is least of it
            known &= a + b + c <= np.median((a + b + c)[known]) * (1 + 1e-9)
        a, b, c = a[known], b[known], c[known]
        ratios = (a - 2 * b + c) ** 2 / (2 * (a + b + c))
        once = 1 / np.count_nonzero([a, b, c], axis=0)  # each of its occupied cells has found it
        return float(np.average(ratios, weights=once))

    def _amounts(self, cells: Ints, steps: Ints) -> Floats:
        """(steps, cells, axes): what is held so many steps away. NaN outside the window."""
        shares = 0.5 + steps[:, None, None, None] * np.eye(2)
        places = within_cells(self.centres[cells, None], self.sides[cells, None], shares)
        around = places.reshape(-1, self.centres.shape[1])
        amounts = np.zeros(len(around))
        reach = 0.3 * float(np.median(np.linalg.norm(self.sides, axis=2).min(axis=1)))
        for part, place, cell, _ in Neighbours(self.centres, around, reach):
            np.add.at(amounts, part[place], self.held[cell])
        if self.window is not None:
            amounts[~self.window.contains(around)] = np.nan
        return amounts.reshape(places.shape[:-1])


def events_in(weights: Floats, each: float) -> Ints:
    """How many events each row stands for, where one weighs `each`."""
    each = max(each, weights.sum() / _MOST_EVENTS)
    return np.maximum(np.rint(weights / each * (1 + 1e-9)), 1).astype(np.intp)


def spread(centres: Floats, sides: Floats, counts: Ints, window: Window | None) -> Floats:
    """So many places in each cell's part of the window, evenly; NaN where none was found."""
    rng, (cell, turn) = np.random.default_rng(0), expand(counts)
    shares = rng.random((len(centres), 2))[cell] + turn[:, None] * _STRIDE
    xy = within_cells(centres[cell], sides[cell], shares % 1)
    if window is None:
        return xy
    lost = np.flatnonzero(~window.contains(xy))
    for _ in range(_TRIES):
        shares = rng.random((len(lost), 2))
        xy[lost] = within_cells(centres[cell[lost]], sides[cell[lost]], shares)
        lost = lost[~window.contains(xy[lost])]
    xy[lost] = np.nan
    return xy
