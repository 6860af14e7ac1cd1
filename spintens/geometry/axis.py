"""A third axis, time or depth, cut into the steps that become a raster's bands."""

from dataclasses import dataclass
from typing import Literal

from spintens.geometry.arrays import Floats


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

    @property
    def start(self) -> float:
        return float(self.edges[0])

    @property
    def end(self) -> float:
        return float(self.edges[-1])

    @property
    def length(self) -> float:
        return self.end - self.start
