"""The histogram of the distances between all pairs of events, with translation correction.

Short lags are counted pair by pair. Where pairs are too many, longer ones come from the
correlation of the events spread on nodes, and the shorter ones are counted anew, part by part.
"""

from functools import cached_property

import numpy as np

from spintens.geometry.arrays import Floats, extent, sum_by
from spintens.geometry.coverage import cell_coverage
from spintens.geometry.neighbours import Neighbours
from spintens.geometry.window import PlaneWindow
from spintens.kernel.sums.gridded import fft_size
from spintens.kernel.sums.splines import Nodes
from spintens.kernel.sums.targets import rows_in_box

_FEW = 2_500  # events; their criterion is jagged, and nodes would smooth its optimum away
_WINDOW_CELLS = 256
_NODES_ACROSS = 400
_SHORTEST_LAG = 7  # in steps, that nodes resolve
_PAIRS_WORTH_COUNTING = 600_000  # candidates, that is
_GREATEST_CORRECTION = 100


class LagHistogram:
    def __init__(self, window: PlaneWindow, lags: Floats) -> None:
        """A bin ends at each of the lags, which rise geometrically; the first starts at 0."""
        self.lags, self.area = lags, window.area
        self.side = (window.high - window.low) / _WINDOW_CELLS
        shape = (_WINDOW_CELLS, _WINDOW_CELLS)
        covered = cell_coverage((window.edges - window.low) / self.side, shape).T
        spectrum = np.fft.rfft2(covered, (2 * _WINDOW_CELLS + 28,) * 2)
        overlaps = np.fft.fftshift(np.fft.irfft2(np.abs(spectrum) ** 2)) * self.side.prod()
        overlaps[len(overlaps) // 2, len(overlaps) // 2] = self.area
        self.overlaps = np.maximum(overlaps, self.area / _GREATEST_CORRECTION, order="C")
        self.shifts = Nodes(np.full(2, -(len(overlaps) // 2)), 1.0, overlaps.shape)

    def of(self, xy: Floats, weights: Floats) -> Floats:
        """Σ w_i w_j / |W ∩ (W + x_i − x_j)| over the ordered pairs in each bin."""
        events = np.column_stack([xy, weights])
        longest = float(self.lags[-1])
        if len(xy) <= _FEW:
            return self._pair_by_pair(events, events, Neighbours(xy, xy, longest))
        return self._between(events, events, longest)

    def _overlap(self, shifts: Floats) -> Floats:
        in_cells = np.clip(shifts / self.side, -_WINDOW_CELLS, _WINDOW_CELLS)
        return self.shifts.read(self.overlaps, in_cells, 2)

    def _between(self, these: Floats, those: Floats, longest: float) -> Floats:
        if not len(these):
            return np.zeros(len(self.lags))
        low, high = extent(these[:, :2])
        those = those[rows_in_box(those[:, :2], low - longest, high + longest)]
        near = Neighbours(those[:, :2], these[:, :2], longest)
        if near.candidates < _PAIRS_WORTH_COUNTING + 12 * len(these):
            return self._pair_by_pair(these, those, near)
        step = ((high - low).max() + longest) / _NODES_ACROSS
        if longest > 3 * _SHORTEST_LAG * step:
            shorter = _SHORTEST_LAG * step
            longer = self._on_nodes(these, those, step, shorter, longest)
            return longer + self._between(these, those, shorter)
        axis = np.argmax(high - low)
        is_low = these[:, axis] <= (low[axis] + high[axis]) / 2
        return np.add(*(self._between(these[half], those, longest) for half in (is_low, ~is_low)))

    def _pair_by_pair(self, these: Floats, those: Floats, near: Neighbours) -> Floats:
        counts, first, ratio = np.zeros(len(self.lags)), self.lags[0], self.lags[1] / self.lags[0]
        # Over short lags the correction hardly depends on the direction.
        is_short = near.radius < self.lags[-1] / 10
        for rows, i, j, squares in near:
            a, b = these.take(rows.take(i), axis=0), those.take(j, axis=0)
            terms = a[:, 2] * b[:, 2] * (squares > 0)
            if not is_short:
                terms /= self._overlap(a[:, :2] - b[:, :2])
            bins = np.ceil(np.log(np.maximum(squares / first**2, 1)) / np.log(ratio**2))
            counts += sum_by(np.minimum(bins, len(counts) - 1).astype(np.intp), terms, len(counts))
        return counts / self._mean_overlaps if is_short else counts

    @cached_property
    def _mean_overlaps(self) -> Floats:
        angles, lags = np.pi * (np.arange(8) + 0.5) / 8, self.lags[::16]
        around = [self._overlap(np.outer(lags, (np.cos(a), np.sin(a)))) for a in angles]
        return np.interp(self.lags, lags, np.mean(around, axis=0))

    def _on_nodes(
        self, these: Floats, those: Floats, step: float, shortest: float, longest: float
    ) -> Floats:
        low, high = extent(those[:, :2])
        reach = int(longest / step) + 3
        near_low, near_high = extent(these[:, :2])
        size = (
            np.maximum(near_high - low, high - near_low) / step + reach + 4
        )  # no lag wraps around
        nodes = Nodes(low - step, step, tuple(fft_size(n) for n in size))
        first = np.fft.rfft2(nodes.spread(these[:, :2], these[:, 2], 2))
        second = (
            first
            if len(these) == len(those)
            else np.fft.rfft2(nodes.spread(those[:, :2], those[:, 2], 2))
        )
        product = np.fft.irfft2(first * second.conj(), nodes.shape)
        across = np.arange(-reach, reach + 1)
        i, j = np.nonzero(across[:, None] ** 2 + across**2 <= reach**2)
        shifts = np.column_stack([across[i], across[j]])
        terms = product[across[i], across[j]] / self._overlap(shifts * step)
        # The mean over each ring, not the sum, so that the nodes' own pattern leaves no trace.
        radius = np.hypot(*shifts.T)
        ring = np.rint(radius).astype(np.intp)
        members = np.bincount(ring)
        radii, density = sum_by(ring, radius) / members, sum_by(ring, terms) / members / step**2
        ends = np.clip(self.lags, shortest, longest)
        starts = np.r_[shortest, ends[:-1]]
        return np.interp((starts + ends) / 2, radii * step, density) * np.pi * (ends**2 - starts**2)
