"""A sum of kernels in a window: the fixed and the adaptive estimate."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spintens.geometry.arrays import Bools, Floats, Ints, extent, ranks, sum_by
from spintens.geometry.intensity import Field
from spintens.geometry.quadrature import Quadrature
from spintens.geometry.window import PlaneWindow, Window
from spintens.kernel.edge import mass_at, mass_inside, peak
from spintens.kernel.estimators.atoms import atoms
from spintens.kernel.estimators.fields import KernelField, KernelIntensity
from spintens.kernel.kernels import Kernel
from spintens.kernel.sums import sum_profiles
from spintens.kernel.sums.gridded import Accuracy
from spintens.kernel.sums.targets import Scattered, Targets

_ATOMS = 2_000_000
_MOST_QUADRATURE_CELLS = 450_000
_A_MAP_OF_POINTS = 50_000


@dataclass(frozen=True, eq=False)
class Mixture(KernelIntensity):
    xy: Floats
    weights: Floats
    kernel: Kernel
    h: Floats | float  # one for all, or one each
    window: Window | None
    edge: str
    coverage: KernelField | None = None  # the e(x) of global correction, where h varies
    accuracy: Accuracy | None = None  # None: what the targets call for
    pilot_h: float | None = None  # of the pilot, where one has set h

    def take(self, rows: Ints) -> "Mixture":
        h = self.h[rows] if isinstance(self.h, np.ndarray) else self.h
        return replace(self, xy=self.xy.take(rows, axis=0), weights=self.weights[rows], h=h)

    def resmoothed(self, factor: float) -> "Mixture":
        """With global correction: the bias of the others at the boundary does not narrow away."""
        coverage = self.coverage and self.coverage.resmoothed(factor)
        edge = "local" if coverage is None and np.ndim(self.h) else "global"
        return replace(self, h=self.h * factor, edge=edge, coverage=coverage)

    @cached_property
    def inside(self) -> Floats:
        """Each kernel's share in the window."""
        return mass_inside(self.window, self.xy, self.kernel, self.h, self._edge_accuracy)

    @cached_property
    def peaks(self) -> Floats:
        """Each term's height, before any global correction."""
        peaks = self.weights * peak(self.window, self.xy.shape[1], self.kernel, self.h)
        return peaks / self.inside if self._is("local") else peaks

    def evaluate(self, targets: Targets) -> Floats:
        accuracy = self._accuracy_for(targets)
        sums = sum_profiles(self.xy, self.peaks, targets, self.kernel, self.h, accuracy)
        return sums / self.divisor(targets) if self._is("global") else sums

    def divisor(self, targets: Targets) -> Floats:
        """e(x), for global correction."""
        if self.coverage is not None:
            return self.coverage.evaluate(targets)
        return mass_at(self.window, targets, self.kernel, float(self.h), self._edge_accuracy)

    def variance(self, targets: Targets) -> Floats:
        squares, (kernel, narrower) = self._by_location, self.kernel.squared()
        xy, peaks, h = squares[0], squares[1] ** 2, squares[2] * narrower
        if self.pilot_h is not None:
            # An event also narrows its neighbours' kernels. To first order, for Gaussians:
            ratio = (self.pilot_h / squares[2]) ** 2
            peaks = peaks * (1 + (1 + ratio / 2) ** -2 + (1 + ratio) ** -3 / 2)
        sums = sum_profiles(xy, peaks, targets, kernel, h, self._accuracy_for(targets))
        return sums / self.divisor(targets) ** 2 if self._is("global") else sums

    @cached_property
    def _by_location(self) -> tuple[Floats, Floats, Floats | float]:
        location = ranks(*self.xy.T)
        peaks = sum_by(location, self.peaks)
        xy = np.empty((len(peaks), self.xy.shape[1]))
        xy[location] = self.xy
        if isinstance(self.h, np.ndarray):
            return xy, peaks, np.sqrt(sum_by(location, self.peaks * self.h**2) / peaks)
        return xy, peaks, self.h

    def describe(self, xy: Floats) -> dict[str, tuple[Floats, str]]:
        if isinstance(self.h, np.ndarray):
            return super().describe(xy)
        return super().describe(xy) | {"bandwidth": (np.full(len(xy), self.h), "length")}

    @cached_property
    def total(self) -> float:
        if self._is("global") and len(self.xy):
            return self._integral()
        return float(self.weights @ self.inside if self._is("none") else self.weights.sum())

    @property
    def scale(self) -> float:
        d = self.xy.shape[1] if self.window is None else self.window.dimension
        return self.kernel.sigma(float(np.min(self.h)), d)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        if isinstance(self.window, PlaneWindow):
            return self.window.low, self.window.high
        reach = self.kernel.reach(4.5) * np.reshape(self.h, (-1, 1))
        if len(reach) == 1:
            low, high = extent(self.xy)
            return low - reach[0], high + reach[0]
        return extent(self.xy - reach)[0], extent(self.xy + reach)[1]

    def split(self, finest: float) -> tuple[Field | None, Iterator[tuple[Floats, Floats]]]:
        wide = None if self.is_narrower(finest).all() else self.wider_than(finest)
        return wide, ((xy, events) for _, xy, events in self.narrow_atoms(finest))

    def narrow_atoms(self, finest: float) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Batches of point masses for the narrower kernels: their rows, places and events."""
        rows = np.flatnonzero(self.is_narrower(finest))
        narrow = self.take(rows)
        # The narrower the kernels, the fewer of them lie across the side of a cell.
        sigma = self.kernel.sigma(float(np.max(narrow.h, initial=0)))
        for owner, xy, events in narrow._atoms(int(_ATOMS * min(30 * sigma / finest, 1))):
            yield rows[owner], xy, events

    def wider_than(self, sigma: float) -> "Mixture":
        is_narrow = self.is_narrower(sigma)
        return self.take(np.flatnonzero(~is_narrow)) if is_narrow.any() else self

    def is_narrower(self, sigma: float) -> Bools:
        return np.broadcast_to(self.h < self.kernel.bandwidth(sigma * (1 - 1e-9)), len(self.xy))

    def _atoms(self, budget: int) -> Iterator[tuple[Ints, Floats, Floats]]:
        held = self.weights if self._is("local") else self.weights * self.inside
        for owner, xy, shares in atoms(self.xy, self.kernel, self.h, self.window, budget):
            events = shares * held[owner]
            yield owner, xy, events / self.divisor(Scattered(xy)) if self._is("global") else events

    def _integral(self) -> float:
        window, effort = self.window, 0.05 if self.accuracy is Accuracy.CRITERION else 1
        if isinstance(window, PlaneWindow):
            size = window.high - window.low
            per_sigma = 1 if self.kernel.smoothness > 5 else 3
            cell = min(self.scale / per_sigma, size.max() / 24)
            if self.kernel.smoothness < 2 and self.accuracy is None:
                cell = min(cell, size.max() / 120)
            if math.prod(size / cell + 1) <= effort * _MOST_QUADRATURE_CELLS:
                return integral_over(window, self, cell)
        # Only kernels near the boundary are changed by the correction.
        is_near = mass_inside(window, self.xy, self.kernel, 2 * self.h) < 1 - 1e-4
        near = self.take(np.flatnonzero(is_near))._atoms(int(effort * _ATOMS / 20))
        return float(self.weights[~is_near].sum() + sum(events.sum() for *_, events in near))

    def _is(self, edge: str) -> bool:
        return self.window is not None and self.edge == edge

    @property
    def _edge_accuracy(self) -> Accuracy:
        return Accuracy.CRITERION if self.accuracy is Accuracy.CRITERION else Accuracy.RASTER

    def _accuracy_for(self, targets: Targets) -> Accuracy:
        is_map = not isinstance(targets, Scattered) or (
            self.xy.shape[1] == 3 and targets.size > _A_MAP_OF_POINTS
        )
        return self.accuracy or (Accuracy.RASTER if is_map else Accuracy.POINTS)


def integral_over(window: PlaneWindow, field: Field, cell: float) -> float:
    rule, cells = Quadrature(3), np.ceil((window.high - window.low) / cell).astype(int)
    sides = (window.high - window.low) / cells
    samples = field.on(*(window.low[k] + sides[k] * rule.nodes(cells[k]) for k in (0, 1)))
    chords, slivers = window.outline.straightened(sides.min() / 8)
    chords = (chords - window.low) / sides
    column, row = np.clip(rule.order * chords.mean(axis=1), 0, rule.order * cells - 1).astype(int).T
    within_chords = rule.over_cells(samples[None], chords).sum() * sides.prod()
    return float(within_chords + slivers @ samples[row, column])
