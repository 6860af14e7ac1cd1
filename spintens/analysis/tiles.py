"""Small tiles of equal area that cover a window, to integrate over it and to draw points in it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from spintens.errors import DataError
from spintens.geometry.arrays import Floats, Ints, chunks, lattice_points
from spintens.geometry.coverage import cell_coverage
from spintens.geometry.intensity import Field
from spintens.geometry.sphere import RADIUS
from spintens.geometry.window import PlaneWindow, Window

_MOST_TRIALS = 200_000_000
_BATCH = 1 << 20


class Tiles:
    """A square lattice over a planar window's box, or over the sphere's equal-area cylinder."""

    def __init__(self, window: Window, side: int, margin: float = 0.0) -> None:
        """`side` tiles along each axis reach at least `margin` beyond the window."""
        self.window, self.side, self.margin = window, side, margin
        self.planar = isinstance(window, PlaneWindow)
        if isinstance(window, PlaneWindow):
            self.low, high = window.low - margin, window.high + margin
        else:
            high = np.array([np.pi, 1]) * RADIUS
            self.low = -high
        self.step = (high - self.low) / side
        self.area = float(self.step.prod())
        self.axes = [self.low[k] + (np.arange(side) + 0.5) * self.step[k] for k in (0, 1)]

    def centres(self) -> Floats:
        return self._to_ground(lattice_points(*self.axes))

    def values(self, field: Field) -> Floats:
        values = field.on(*self.axes) if self.planar else field.at(self.centres())
        return values.reshape(self.side, self.side)

    @cached_property
    def cover(self) -> Floats:
        """The share of each tile that lies in the window."""
        shape = (self.side, self.side)
        if isinstance(self.window, PlaneWindow):
            return cell_coverage((self.window.edges - self.low) / self.step, shape)
        return self.window.contains(self.centres()).reshape(shape).astype(float)

    @cached_property
    def near(self) -> Floats:
        """1 for the tiles that may lie within the margin of the window, else 0."""
        if not self.planar:
            return np.ones((self.side, self.side))
        touched = (self.cover > 1e-12).astype(float)
        return highest_nearby(touched, np.ceil(self.margin / self.step[::-1]).astype(int))

    def points_in(self, tile: Ints, rng: np.random.Generator) -> Floats:
        """One uniform point in each of the given tiles, which are numbered row by row."""
        corner = np.column_stack([tile % self.side, tile // self.side])
        return self._to_ground(self.low + (corner + rng.random(corner.shape)) * self.step)

    def _to_ground(self, chart: Floats) -> Floats:
        if self.planar:
            return chart
        longitude, height = chart[:, 0] / RADIUS, chart[:, 1]
        ring = np.sqrt(np.maximum(RADIUS**2 - height**2, 0))
        return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), height])


class Scatter:
    """A Poisson process whose intensity is constant on each tile."""

    def __init__(self, tiles: Tiles, intensity: Floats) -> None:
        self.tiles, self.intensity = tiles, intensity.ravel()
        self.cumulative = np.cumsum(self.intensity) * tiles.area

    def draw(
        self, rng: np.random.Generator, keep: Callable[[Floats, Floats], Floats] | None = None
    ) -> Floats:
        """`keep` turns each batch of points and their tiles' intensities into what is returned."""
        expected = self.cumulative[-1]
        check_trials(expected)
        batches = []
        for part in list(chunks(int(rng.poisson(expected)), _BATCH)) or [slice(0, 0)]:
            marks = np.sort(rng.random(part.stop - part.start)) * expected
            tile = np.searchsorted(self.cumulative, marks, side="right")
            xy = self.tiles.points_in(tile, rng)
            batches.append(xy if keep is None else keep(xy, self.intensity[tile]))
        return np.concatenate(batches)


def check_trials(expected: float, most: int = _MOST_TRIALS) -> None:
    if not expected <= most:
        raise DataError(
            f"This pattern takes about {expected:.2g} trial points to draw, and the limit is "
            f"{most:,}. Ask for fewer events, a more even intensity or smaller clusters."
        )


def highest_nearby(values: Floats, reach: Ints | int) -> Floats:
    if not np.any(reach):
        return values
    from scipy.ndimage import maximum_filter

    return maximum_filter(values, 2 * np.broadcast_to(reach, 2) + 1, mode="nearest")
