"""The weight in a cell, as independent events that may lie anywhere in it."""

import numpy as np

from spintens.geometry.arrays import Floats, Ints, expand
from spintens.geometry.neighbours import Neighbours
from spintens.geometry.places.kinds import Places
from spintens.geometry.places.lattice import within_cells
from spintens.geometry.window import Window

_MOST_EVENTS = 1_000_000  # more count as this many, unless there are more rows
_SAMPLED_CELLS = 4_000
_FINE_LATTICE = 200  # cells; on a coarser one, neighbours differ by the pattern more than by noise
_CLEAR_EXCESS = 1.5  # over the Poisson variance
_TRIES = 40  # to land in the window
# Steps of the R2 sequence, which fills a square evenly however many points there are.
_STRIDE = np.array([0.7548776662466927, 0.5698402909980532])


def events_in(weights: Floats, each: float) -> Ints:
    """How many events each row stands for, where one weighs `each`."""
    each = max(each, weights.sum() / _MOST_EVENTS)
    return np.maximum(np.rint(weights / each * (1 + 1e-9)), 1).astype(np.intp)


def event_weight(
    places: Places, centres: Floats, sides: Floats, held: Floats, window: Window | None
) -> float:
    """The weight of one independent event: the variance of what a cell holds, over its mean."""
    least = places.least_weight
    if places.counts:
        return 1.0
    if not places.weighted and len(centres) < _FINE_LATTICE:
        return least
    found = dispersion(centres, sides, held, window)
    return found if found > least * (1 if places.weighted else _CLEAR_EXCESS) else least


def dispersion(centres: Floats, sides: Floats, held: Floats, window: Window | None) -> float:
    """From the second differences of three cells in a row, in which a trend cancels."""
    some = slice(None, None, len(centres) // _SAMPLED_CELLS + 1)
    steps = np.arange(-2, 3)[:, None, None, None]
    rows = within_cells(centres[some, None], sides[some, None], 0.5 + steps * np.eye(2))
    around = rows.reshape(-1, centres.shape[1])
    amounts = np.zeros(len(around))
    reach = 0.3 * float(np.median(np.linalg.norm(sides, axis=2).min(axis=1)))
    for part, place, cell, _ in Neighbours(centres, around, reach):
        np.add.at(amounts, part[place], held[cell])
    if window is not None:
        amounts[~window.contains(around)] = np.nan
    in_rows = amounts.reshape(len(steps), -1)
    a, b, c = in_rows[:-2], in_rows[1:-1], in_rows[2:]
    known = a + b + c > 0
    if not known.any():
        return float(held @ held / held.sum())
    if len(centres) < _FINE_LATTICE:  # the pattern itself shows least where there is least of it
        known &= a + b + c <= np.median((a + b + c)[known]) * (1 + 1e-9)
    a, b, c = a[known], b[known], c[known]
    ratios = (a - 2 * b + c) ** 2 / (2 * (a + b + c))
    once = 1 / np.count_nonzero([a, b, c], axis=0)  # each of its occupied cells has found it
    return float(np.average(ratios, weights=once))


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
