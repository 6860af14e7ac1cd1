"""The judgement of what the recorded places are, which every selector, interval and test shares."""

from dataclasses import dataclass
from typing import Literal

from spintens.geometry.places.lattice import Lattice


@dataclass(frozen=True)
class Places:
    kind: Literal["exact", "addresses", "lattice"] = "exact"
    precision: float = 0.0  # in metres: the radius of a clump, or the longer side of a cell
    least_sigma: float = 0.0  # any less smoothing would draw the clumps or the cells' centres
    lattice: Lattice | None = None  # without one, a cell reaches as far as the nearest location
    least_weight: float = 1.0  # of a row
    weighted: bool = False
    counts: bool = False  # the weights are known to count independent events
