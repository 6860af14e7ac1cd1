"""Where events could be observed."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import shapely

from spintens.geometry.arrays import Bools, Floats, Ints, chunks, extent
from spintens.geometry.coverage import boundary_edges, cell_coverage, cell_of, cut_at_gridlines
from spintens.geometry.outline import Outline

_OUTSIDE, _INSIDE, _CROSSED = 0, 1, 2
_LOOKUP_CELLS = 512
_LOOKUP_PAYS_FROM = 20_000


class Window(ABC):
    dimension = 2

    @property
    @abstractmethod
    def area(self) -> float: ...

    @property
    @abstractmethod
    def diameter(self) -> float:
        """No two of its points are further apart than this."""

    @abstractmethod
    def contains(self, xy: Floats) -> Bools:
        """The boundary counts as inside."""


class LineWindow(Window):
    """An interval, for one-dimensional patterns."""

    dimension = 1

    def __init__(self, start: float, end: float) -> None:
        self.start, self.end = start, end

    @property
    def area(self) -> float:
        return self.end - self.start

    @property
    def diameter(self) -> float:
        return self.area

    def contains(self, xy: Floats) -> Bools:
        return (xy[:, 0] >= self.start) & (xy[:, 0] <= self.end)


class PlaneWindow(Window):
    """A valid polygon, which may have holes and many parts."""

    def __init__(self, shape: shapely.Polygon | shapely.MultiPolygon) -> None:
        self.shape = shape
        self.low, self.high = np.reshape(shape.bounds, (2, 2))

    @cached_property
    def area(self) -> float:
        return float(self.shape.area)

    @cached_property
    def diameter(self) -> float:
        return 2 * float(shapely.minimum_bounding_radius(self.shape.convex_hull))

    @cached_property
    def edges(self) -> Floats:
        return boundary_edges(self.shape)

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.edges)

    def stretched(self, factor: float) -> "PlaneWindow":
        """With every y times the factor. A search makes many, so they inherit what they can."""
        scale, (origin, cell, states) = np.array([1, factor]), self._lookup
        other = PlaneWindow(shapely.transform(self.shape, lambda xy: xy * scale))
        other.edges, other._lookup = self.edges * scale, (origin * scale, cell * scale, states)
        other._crossings = self._crossings
        return other

    def contains(self, xy: Floats) -> Bools:
        shapely.prepare(self.shape)
        if len(xy) < _LOOKUP_PAYS_FROM:
            return shapely.intersects_xy(self.shape, xy[:, 0], xy[:, 1])
        if len(self.edges) == 4 and self.shape.equals(self.shape.envelope):
            low, high = extent(xy)
            if (low >= self.low).all() and (high <= self.high).all():
                return np.ones(len(xy), bool)
        origin, cell, states = self._lookup
        state = np.empty(len(xy), np.uint8)
        for part in chunks(len(xy), 1 << 15):
            # fmax and fmin, unlike clip, send NaN to the rim too.
            column, row = (
                np.fmin(np.fmax((xy[part, k] - origin[k]) / cell[k], 0), len(states) - 1)
                for k in (0, 1)
            )
            state[part] = states.take(row.astype(np.intp) * len(states) + column.astype(np.intp))
        inside = state == _INSIDE
        unsure = np.flatnonzero(state == _CROSSED)
        inside[unsure] = shapely.intersects_xy(self.shape, xy[unsure, 0], xy[unsure, 1])
        return inside

    def is_near_boundary(self, xy: Floats, distance: Floats | float) -> Bools:
        """True for all points within the distance of the boundary, and for some a little beyond."""
        origin, cell, _ = self._lookup
        (west, south), (east, north) = (
            np.clip(
                (xy.T - origin[:, None] + shift) / cell[:, None] + extra, 0, _LOOKUP_CELLS
            ).astype(np.intp)
            for shift, extra in ((-distance, 0), (distance, 1))
        )
        below, above, sums = (
            south * (_LOOKUP_CELLS + 1),
            north * (_LOOKUP_CELLS + 1),
            self._crossings,
        )
        return sums.take(above + east) - sums.take(above + west) > (
            sums.take(below + east) - sums.take(below + west)
        )

    @cached_property
    def _crossings(self) -> Ints:
        """The cells that the boundary crosses, counted from the lookup's corner."""
        return np.pad(self._lookup[2] == _CROSSED, (1, 0)).cumsum(0, np.int32).cumsum(1, np.int32)

    @cached_property
    def _lookup(self) -> tuple[Floats, Floats, np.ndarray]:
        """A coarse grid with an empty rim, which settles all points but those near the boundary."""
        shape = (_LOOKUP_CELLS, _LOOKUP_CELLS)
        cell = (self.high - self.low) / (_LOOKUP_CELLS - 5)
        origin = self.low - 2.5 * cell
        edges = (self.edges - origin) / cell
        states = (cell_coverage(edges, shape) > 0.5).astype(np.uint8)
        row, column = cell_of(cut_at_gridlines(edges, shape), shape)
        for down, across in np.ndindex(3, 3):  # an edge on a grid line touches both sides
            states[row + down - 1, column + across - 1] = _CROSSED
        return origin, cell, states
