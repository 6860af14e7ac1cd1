"""Fields made of kernel sums."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from spintens.geometry.arrays import Floats
from spintens.geometry.intensity import Field, Intensity
from spintens.kernel.sums.targets import Lattice, Scattered, Targets


class KernelField(Field):
    """A field that treats points and lattices alike."""

    @abstractmethod
    def evaluate(self, targets: Targets) -> Floats: ...

    def resmoothed(self, factor: float) -> Self:
        return self

    def at(self, xy: Floats) -> Floats:
        return self.evaluate(Scattered(xy))

    def on(self, xs: Floats, ys: Floats) -> Floats:
        return self.evaluate(Lattice((xs, ys)))


@dataclass(frozen=True)
class Formula(KernelField):
    function: Callable[[Targets], Floats]

    def evaluate(self, targets: Targets) -> Floats:
        return self.function(targets)


class KernelIntensity(KernelField, Intensity):
    @abstractmethod
    def variance(self, targets: Targets) -> Floats:
        """Σ (weight · kernel)² over the locations."""

    def standard_error(self) -> Field:
        return Formula(lambda targets: np.sqrt(self.variance(targets)))
