"""What the pixels of an estimate's raster hold: values at centres, means over cells, or counts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from spintens.analysis.integrals import CellIntegrals
from spintens.analysis.raster import Band, Kind, Layer, block_side
from spintens.analysis.uncertainty import Uncertainty
from spintens.errors import UsageError
from spintens.geometry import units
from spintens.geometry.arrays import Floats
from spintens.geometry.axis import Axis
from spintens.geometry.frame import Frame
from spintens.geometry.grid import Grid
from spintens.geometry.intensity import Field, Intensity
from spintens.geometry.window import Window
from spintens.text import printable

VALUES = ("intensity", "density", "count")
COUNT_UNIT = "events/cell"
_LONGEST_NAME = 200
_UNCERTAINTY: dict[str, Kind] = {
    "standard error": "error",
    "lower 95%": "limit",
    "upper 95%": "limit",
}

Sample = Callable[[Grid], Floats]


@dataclass(frozen=True)
class Measure:
    """--values and --per."""

    values: str = "intensity"
    per: str | None = None
    frame: Frame = field(default_factory=Frame)

    def __post_init__(self) -> None:
        if self.values not in VALUES:
            raise UsageError(f"--values {self.values}: choose one of {', '.join(VALUES)}.")
        if self.values == "count" and self.per is not None:
            raise UsageError("--per cannot take effect with --values count, which is per cell.")
        self.frame.area_unit(self.per)

    def unit(self, axis: Axis | None = None) -> str:
        if self.values == "count":
            return COUNT_UNIT
        name = self.frame.area_unit(self.per)[0]
        if axis is not None and axis.kind == "depth":
            name = "ha/m" if name == "ha" else f"{name[:-1]}3"
        return f"{'1' if self.values == 'density' else 'events'}/{name}"

    def factor(self, intensity: Intensity) -> Floats | float:
        """Turns `intensity.at(xy)` into `unit`."""
        name, area = self.frame.area_unit(self.per)
        factor = area / intensity.total if self.values == "density" else area
        if intensity.axis is None or intensity.axis.kind != "depth":
            return factor
        thickness = 1.0 if name == "ha" else area**0.5
        return factor * thickness / np.diff(intensity.axis.edges)[:, None]


def intensity_layers(
    intensity: Intensity,
    grid: Grid,
    measure: Measure,
    *,
    name: str = "",
    uncertainty: Uncertainty | None = None,
) -> list[Layer]:
    """A band for each step of the estimate, then of its uncertainty, then its length fields."""
    pixels = _Pixels(intensity, grid, measure, avoid_masses=uncertainty is not None)
    steps = [""] if intensity.axis is None else _step_names(intensity.axis)

    def bands(kinds: dict[str, Kind]) -> tuple[Band, ...]:
        return tuple(
            Band(_band_name(name, step, what) or measure.values, measure.unit(intensity.axis), kind)
            for what, kind in kinds.items()
            for step in steps
        )

    layers = [Layer(bands({"": "estimate"}), _where_observed(pixels.estimate, intensity.axis))]
    if uncertainty is not None:
        beside = _where_observed(pixels.beside(uncertainty), intensity.axis)
        layers.append(Layer(bands(_UNCERTAINTY), beside))
    for what, lengths in intensity.length_fields().items():
        title, unit = _band_name(name, what), grid.frame.length_unit
        layers.append(field_layer(lengths, grid, intensity.window, title, unit, "length"))
    return layers


def field_layer(
    values: Field,
    grid: Grid,
    window: Window | None,
    name: str,
    unit: str = "",
    kind: Kind = "length",
) -> Layer:
    return Layer((Band(name, unit, kind),), lambda part: part.at_centres(values, window))


def _step_names(axis: Axis) -> list[str]:
    marks = dict.fromkeys(axis.partial, " (partial)")
    marks |= dict.fromkeys(np.flatnonzero(axis.unobserved).tolist(), " (not observed)")
    return [label + marks.get(k, "") for k, label in enumerate(axis.labels)]


def _where_observed(sample: Sample, axis: Axis | None) -> Sample:
    return sample if axis is None else lambda part: axis.blanked(sample(part))


def _band_name(*parts: str) -> str:
    """One printable line."""
    name = ", ".join(part for part in parts if part)
    return printable(name)[:_LONGEST_NAME]


class _Pixels:
    def __init__(
        self, intensity: Intensity, grid: Grid, measure: Measure, avoid_masses: bool
    ) -> None:
        self.intensity, self.grid = intensity, grid
        self.counts = measure.values == "count"
        self.at_centres = not self.counts and intensity.scale >= grid.ground_cell * (1 - 1e-9)
        self.factor = measure.factor(intensity)
        self.integrals = CellIntegrals(intensity, grid, avoid_masses)
        self._events_on_grid = cache(self._sum_all_blocks)

    def estimate(self, part: Grid) -> Floats:
        if self.at_centres:
            return self._centres(self.intensity, part)
        events = self.integrals.events(part)
        if not self.counts:
            return self._means(events, part)
        if self.integrals.holds_all_events:
            # What little the nodes miss is shared out, so that the cells add up to the total.
            found = np.nansum(events) if part.size == self.grid.size else self._events_on_grid()
            events *= self.intensity.total / found if found > 0 else 1
        return events

    def beside(self, values: Uncertainty) -> Sample:
        """Sampled as the estimate is."""
        if self.at_centres:
            return lambda part: self._centres(values, part)
        if self.integrals.has_point_masses:
            cell = units.round_down(self.intensity.scale)
            raise UsageError(
                f"--uncertainty holds at points, and cells of {self.grid.ground_cell:.3g} "
                f"{self.grid.frame.length_unit} are too coarse to show it for kernels this narrow. "
                f"Use a --res of {cell:g} {self.grid.frame.length_unit} or less, or --at."
            )
        integrals = partial(self.integrals.of, values, layers=len(_UNCERTAINTY))
        return integrals if self.counts else lambda part: self._means(integrals(part), part)

    def _centres(self, values: Field, part: Grid) -> Floats:
        sampled = self._in_unit(part.at_centres(values, self.intensity.window))
        return np.maximum(sampled, 0, out=sampled)

    def _means(self, integrals: Floats, part: Grid) -> Floats:
        areas = self.integrals.areas(part)
        inside = part.mask(self.intensity.window) & (areas > 0)
        return self._in_unit(integrals / np.where(inside, areas, np.nan))

    def _in_unit(self, values: Floats) -> Floats:
        """In place. The steps, each with its factor, may come round more than once."""
        values *= np.resize(self.factor, (len(values), 1, 1))
        return values

    def _sum_all_blocks(self) -> float:
        side = block_side(self.grid, self.integrals.steps)
        blocks = self.grid.parts(side, side)
        return sum(float(np.nansum(self.integrals.events(block))) for block in blocks)
