"""A third axis, time or depth, cut into the steps that become a raster's bands."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from spintens.geometry.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Axis:
    """A band of time holds events per area in its step; a band of depth, events per volume."""

    kind: Literal["time", "depth"]
    edges: Floats  # of the steps, rising; the first and the last bound what was observed
    labels: tuple[str, ...]  # one for each step
    unit: str  # "d" for dates, "m" for depth, "" for plain numbers
    resolution: float = 0.0  # to which the recorded values were rounded
    cyclic: bool = False  # the end borders the start
    turns: Floats | None = None  # on a cycle, how often each step was observed; None: all alike
    partial: frozenset[int] = frozenset()  # the steps of which only a part was observed

    def step_of(self, z: Floats) -> Ints:
        """A value on an edge, but for rounding, is in the step that starts there."""
        return np.searchsorted(self.edges[1:-1], z + 1e-12 * np.abs(self.edges).max())

    @property
    def unobserved(self) -> Bools:
        """The steps of a cycle that the period never reached."""
        return np.zeros(len(self.labels), bool) if self.turns is None else self.turns == 0

    def blanked(self, values: Floats) -> Floats:
        """NaN in the steps that nobody watched: no data is not the same as no events.

        The first dimension runs through the steps, once or several times.
        """
        if not self.unobserved.any():
            return values
        return np.where(np.resize(self.unobserved, len(values)), np.nan, values.T).T

    @property
    def start(self) -> float:
        return float(self.edges[0])

    @property
    def end(self) -> float:
        return float(self.edges[-1])

    @property
    def length(self) -> float:
        return self.end - self.start
