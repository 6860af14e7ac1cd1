"""The expected events in each cell of a grid.

Gauss-Legendre nodes take what is wide enough for them. Kernels too narrow for as many nodes as
can be afforded arrive from `Intensity.split` as point masses.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from affine import Affine

from spintens.geometry.arrays import Floats, Ints, sum_by
from spintens.geometry.coverage import boundary_edges, cell_coverage
from spintens.geometry.grid import Grid
from spintens.geometry.intensity import Field, Intensity
from spintens.geometry.quadrature import Quadrature

_HIGHEST_ORDER = 8
_MOST_NODES_A_SIDE = 512
_SLIVER = 1e-9  # of a cell; less is rounding
_DENSE_PIXELS = 1 << 24

_AtNodes = Callable[[Grid, Floats, Floats], Floats]


def steps_of(intensity: Intensity) -> int:
    return 1 if intensity.axis is None else len(intensity.axis.labels)


def affordable_nodes(grid: Grid, steps: int) -> float:
    """About half a second's worth."""
    return (1 << 24 if grid.is_lattice else 1 << 21) / math.sqrt(steps)


def nodes_at_once(steps: int) -> int:
    return (min(steps, 8) << 21) // steps


class CellIntegrals:
    """Methods take a part of the grid, and integrate over each cell's part of the window."""

    def __init__(self, intensity: Intensity, grid: Grid, avoid_masses: bool = False) -> None:
        self.intensity, self.grid, self.steps = intensity, grid, steps_of(intensity)
        widths = grid.ground_cell / intensity.scale
        affordable = math.sqrt(affordable_nodes(grid, self.steps) / grid.size)
        least = 1 if widths < 0.03 else 2
        if avoid_masses and 1 < widths <= 2:  # beyond that, finer cells cost less
            least = math.ceil(3 * widths)  # the limits have finer detail than the estimate
        # Smooth kernels need no more than the first; edges and kinks gain from all that is cheap.
        cheap = affordable / 4 / self.steps**0.25
        wanted = math.ceil(min(max(4 * widths + 1, cheap), _MOST_NODES_A_SIDE))
        nodes = max(least, min(wanted, int(affordable)))
        self._splits = -(-nodes // _HIGHEST_ORDER)
        self._quadrature = Quadrature(nodes // self._splits)
        self.finest = 2 * grid.ground_cell / (self._splits * self._quadrature.order)

    @cached_property
    def _edges(self) -> Floats | None:
        if self.intensity.window is None:
            return None
        return boundary_edges(self.grid.shapes_to_cells(self.grid.outline(self.intensity.window)))

    @cached_property
    def _split(self) -> tuple[Field | None, "_PointMasses"]:
        wide, batches = self.intensity.split(self.finest)
        return wide, _PointMasses(batches, self.grid, self.steps)

    @property
    def has_point_masses(self) -> bool:
        return len(self._split[1].pixels) > 0

    @property
    def holds_all_events(self) -> bool:
        corners = self._edges
        if corners is None:
            corners = self.grid.to_cells(np.array(self.intensity.bounds))
        return bool(((corners > -1e-5) & (corners < np.add(self.grid.shape[::-1], 1e-5))).all())

    def events(self, part: Grid) -> Floats:
        """NaN in cells that do not touch the window."""
        wide, masses = self._split
        events = self.of(wide, part)
        (step, row, column), held = masses.within(part)
        grazed = np.isnan(events[0, row, column])  # too slightly for `of` to count them as touching
        events[:, row[grazed], column[grazed]] = 0
        events[step, row, column] += held
        return events

    def of(self, values: Field | None, part: Grid, layers: int = 1) -> Floats:
        """`values` have so many layers for each step."""
        edges, bands = self._edges_in(part), layers * self.steps
        touches = np.ones(part.shape, bool)
        if edges is not None:
            touches = cell_coverage(edges, part.shape) > _SLIVER
        integrals: Floats = np.zeros((bands, *part.shape))
        if values is not None and touches.any():
            integrals = self._integrate(lambda fine, *at: fine.per_cell(values, *at), part, bands)
        return np.where(touches, np.maximum(integrals, 0), np.nan)

    def areas(self, part: Grid) -> Floats:
        """In square metres."""
        if not part.is_lattice:
            return self._integrate(lambda fine, *at: fine.cell_areas(*at)[None], part, 1)[0]
        areas, edges = part.true_areas(), self._edges_in(part)
        return areas if edges is None else areas * cell_coverage(edges, part.shape)

    def _edges_in(self, part: Grid) -> Floats | None:
        return None if self._edges is None else self._edges - (part.column, part.row)

    def _integrate(self, sample: _AtNodes, part: Grid, bands: int) -> Floats:
        splits, quadrature = self._splits, self._quadrature
        cells = max(nodes_at_once(bands) // (splits * quadrature.order) ** 2, 1)
        side = math.isqrt(cells)
        integrals = np.zeros((bands, *part.shape))
        for piece in part.parts(side, side):
            fine = replace(
                piece,
                transform=piece.transform @ Affine.scale(1 / splits),
                width=piece.width * splits,
                height=piece.height * splits,
            )
            samples = sample(fine, quadrature.nodes(fine.width), quadrature.nodes(fine.height))
            edges = self._edges_in(piece)
            found = quadrature.over_cells(samples, None if edges is None else edges * splits)
            found = found.reshape(-1, piece.height, splits, piece.width, splits)
            integrals[:, *piece.place_in(part)] = found.sum(axis=(2, 4))
        return integrals


class _PointMasses:
    """The events in each pixel that has any. Pixels are numbered by row, column and step."""

    def __init__(self, batches: Iterator[tuple[Floats, Floats]], grid: Grid, steps: int) -> None:
        self.shape = (*grid.shape, steps)
        located = (self._located(grid, *batch) for batch in batches)
        if grid.size * steps > _DENSE_PIXELS:
            self.pixels, self.events = _tally(located)
            return
        dense = np.zeros(grid.size * steps)
        for pixels, events in located:
            np.add.at(dense, pixels, events)
        self.pixels = np.flatnonzero(dense)
        self.events = dense[self.pixels]

    def _located(self, grid: Grid, xy: Floats, events: Floats) -> tuple[Ints, Floats]:
        on_grid, row, column = grid.locate(xy)
        events = np.atleast_2d(events)
        steps = np.flatnonzero(events.any(axis=1))
        pixels = (row * grid.width + column) * self.shape[2] + steps[:, None]
        return pixels.ravel(), events[steps].compress(on_grid, axis=1).ravel()

    def within(self, part: Grid) -> tuple[tuple[Ints, Ints, Ints], Floats]:
        """The steps, rows and columns in a part of the grid, and the events there."""
        ends = np.array([part.row, part.row + part.height]) * math.prod(self.shape[1:])
        band = slice(*np.searchsorted(self.pixels, ends))
        row, column, step = np.unravel_index(self.pixels[band], self.shape)
        inside = (column >= part.column) & (column < part.column + part.width)
        place = step[inside], row[inside] - part.row, column[inside] - part.column
        return place, self.events[band][inside]


def _tally(batches: Iterable[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    """The distinct keys in order, and the sum of each one's values."""

    def merged(parts: list[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
        keys, values = map(np.concatenate, zip(*parts, strict=True))
        distinct, index = np.unique(keys, return_inverse=True)
        return distinct, sum_by(index, values)

    parts: list[tuple[Ints, Floats]] = [(np.empty(0, np.int64), np.empty(0))]
    for batch in batches:
        parts.append(batch)
        # Not after every batch, which would sort the same keys over and over.
        if sum(len(keys) for keys, _ in parts) > 2 * len(parts[0][0]):
            parts = [merged(parts)]
    return merged(parts)
