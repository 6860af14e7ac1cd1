"""A bandwidth for each axis is one bandwidth in a plane whose north axis is stretched."""

from collections.abc import Iterator
from dataclasses import replace

from spintens.geometry.arrays import Floats
from spintens.geometry.intensity import Field
from spintens.geometry.pattern import Pattern
from spintens.geometry.window import PlaneWindow
from spintens.kernel.estimators.fields import Formula, KernelField, KernelIntensity
from spintens.kernel.sums.targets import Targets


def stretch(pattern: Pattern, factor: float) -> Pattern:
    window = pattern.window
    if isinstance(window, PlaneWindow):
        window = window.stretched(factor)
    return replace(pattern, xy=pattern.xy * (1, factor), window=window)


class Unstretched(KernelIntensity):
    """An estimate for `stretch(pattern, factor)`, as one for the pattern."""

    def __init__(self, inner: KernelIntensity, pattern: Pattern, factor: float) -> None:
        self.inner, self.pattern, self.factor = inner, pattern, factor
        self.window, self.axis = pattern.window, pattern.axis

    def evaluate(self, targets: Targets) -> Floats:
        return self.inner.evaluate(targets.stretched(self.factor)) * self.factor

    def variance(self, targets: Targets) -> Floats:
        return self.inner.variance(targets.stretched(self.factor)) * self.factor**2

    @property
    def total(self) -> float:
        return self.inner.total

    @property
    def step_totals(self) -> Floats:
        return self.inner.step_totals

    @property
    def pooled_total(self) -> float:
        return self.inner.pooled_total

    def resmoothed(self, factor: float) -> "Unstretched":
        return Unstretched(self.inner.resmoothed(factor), self.pattern, self.factor)

    @property
    def scale(self) -> float:
        return self.inner.scale / max(self.factor, 1)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        low, high = self.inner.bounds
        return low / (1, self.factor), high / (1, self.factor)

    def split(self, finest: float) -> tuple[Field | None, Iterator[tuple[Floats, Floats]]]:
        wide, masses = self.inner.split(finest * max(self.factor, 1))
        moved = ((xy / (1, self.factor), events) for xy, events in masses)
        if not isinstance(wide, KernelField):
            return None, moved
        return Formula(lambda at: wide.evaluate(at.stretched(self.factor)) * self.factor), moved
