"""What every estimator returns, and all that writers and analyses know of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from spintens.geometry.arrays import Floats, lattice_points
from spintens.geometry.axis import Axis
from spintens.geometry.window import Window


class Field(ABC):
    """A function of place. With a third axis, values have a leading dimension for its steps."""

    @abstractmethod
    def at(self, xy: Floats) -> Floats:
        """Values at points. They are finite also just outside the window; callers mask them."""

    def on(self, xs: Floats, ys: Floats) -> Floats:
        """Values on a planar lattice of rising coordinates, with shape (len(ys), len(xs))."""
        values = self.at(lattice_points(xs, ys))
        return values.reshape(*values.shape[:-1], len(ys), len(xs))


class Intensity(Field):
    """Expected events per square metre and replicate, and per step of a third axis."""

    window: Window | None
    axis: Axis | None = None
    error_allows_for_bias = False  # as a posterior's standard deviation does

    @property
    @abstractmethod
    def total(self) -> float:
        """Expected events in the window, per replicate."""

    @property
    def step_totals(self) -> Floats:
        """The parts of `total` in the steps of a third axis."""
        return np.array([self.total])

    @property
    def pooled_total(self) -> float:
        """`total`, with whatever is lost over the ends of a third axis."""
        return self.total

    @property
    @abstractmethod
    def scale(self) -> float:
        """The width of its narrow features, like a kernel's σ: what a raster should resolve."""

    @property
    @abstractmethod
    def bounds(self) -> tuple[Floats, Floats]:
        """The corners of a planar box that holds all its events."""

    @abstractmethod
    def standard_error(self) -> Field:
        """Under the assumption that locations are a Poisson process."""

    def resmoothed(self, factor: float) -> "Intensity":
        """The same estimate with so many times the smoothing. The two differ by their biases."""
        return self

    def split(self, finest: float) -> tuple[Field | None, Iterator[tuple[Floats, Floats]]]:
        """The part that samples `finest` apart resolve, and the rest as batches of point masses.

        A batch is (xy, events). Its points lie in the window.
        """
        return self, iter(())

    def length_fields(self) -> dict[str, Field]:
        """Lengths that vary over the map and belong beside it, such as a local bandwidth."""
        return {}

    def describe(self, xy: Floats) -> dict[str, tuple[Floats, str]]:
        """What a report says of points: by name, values and what they are.

        That is "length", "intensity" or "squared intensity". The one named "value" is the estimate.
        """
        return {"value": (self.at(xy), "intensity")}
