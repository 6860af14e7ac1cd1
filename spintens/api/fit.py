"""The result of any estimator, and all that can be made of it."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from spintens.analysis.layers import Measure, intensity_layers
from spintens.analysis.raster import Raster
from spintens.analysis.totals import Totals
from spintens.analysis.uncertainty import Uncertainty, uncertainty
from spintens.api import places
from spintens.api.choice import WHOLE, Choices, Chooser
from spintens.api.delivery import Delivery, Products
from spintens.api.grids import Gridding, GridRequest, count_bands
from spintens.api.keywords import checking_keywords
from spintens.api.reading import PathLike
from spintens.api.report import Report
from spintens.errors import UsageError
from spintens.geometry.arrays import Floats
from spintens.geometry.grid import Grid
from spintens.geometry.intensity import Intensity
from spintens.io.plot import OnAxes, plot_map
from spintens.io.read import Events

if TYPE_CHECKING:
    from geopandas import GeoDataFrame, GeoSeries
    from xarray import DataArray, Dataset


class Fit(Choices):
    """Fitted intensities: one, or one for each group.

    `values` is "intensity", "density" or "count", and `per` the unit of area, as on the
    command line. `inputs` are files that the estimator read, which no output may replace.
    """

    def __init__(
        self,
        command: str,
        events: Events,
        choose: Chooser,
        separately: bool = False,
        inputs: Iterable[object] = (),
    ) -> None:
        super().__init__(command, events, choose, separately)
        self.inputs = list(inputs)
        jobs = {label: partial(c.fit, self.patterns[label]) for label, c in self.choices.items()}
        self.intensities: dict[str, Intensity] = self._run(jobs, "Fitting the groups")

    @property
    def intensity(self) -> Intensity:
        """The estimate itself, in working coordinates and events per square metre."""
        if self.events.groups:
            raise UsageError("There is an intensity for each group: see `intensities`.")
        return self.intensities[WHOLE]

    @property
    def total(self) -> float:
        """Expected events in the window, per replicate, of all groups and steps together."""
        return float(sum(intensity.total for intensity in self.intensities.values()))

    @property
    def steps(self) -> list[str]:
        """The names of the steps of time or depth."""
        axis = self.events.pattern.axis
        return [] if axis is None else list(axis.labels)

    @cached_property
    def report(self) -> Report:
        return self.report_with(Measure(frame=self.events.frame), lambda label: {})

    def report_with(
        self, measure: Measure, keys_of: Callable[[str], Report], notes: Iterable[str] = ()
    ) -> Report:
        pattern = self.events.pattern
        unit = measure.unit(pattern.axis)
        return self._report(
            lambda label: self._totals([label]) | keys_of(label),
            notes,
            unit=unit.removesuffix("2") if pattern.xy.shape[1] == 1 else unit,  # per length
            **self._totals(list(self.intensities)),
        )

    def _totals(self, labels: list[str]) -> Report:
        """Of some groups together."""
        intensities, axis = [self.intensities[label] for label in labels], self.events.pattern.axis
        keys: Report = {"total": sum(intensity.total for intensity in intensities)}
        if axis is not None:
            observed = np.sum([self._tally(label)[0] for label in labels], axis=0)
            observed /= self.events.pattern.replicates
            fitted = np.sum([intensity.step_totals for intensity in intensities], axis=0)
            keys["step_totals"] = [
                {"name": name, "observed": observed[k], "fitted": fitted[k]}
                | {"complete": k not in axis.partial}
                for k, name in enumerate(axis.labels)
            ]
        return keys

    def _tally(self, label: str) -> Floats:
        return Totals().tally(self.patterns[label])

    @cached_property
    def uncertainties(self) -> dict[str, Uncertainty]:
        return {
            label: uncertainty(intensity, self.patterns[label], self.choices[label].fit)
            for label, intensity in self.intensities.items()
        }

    def at(
        self,
        xy: "ArrayLike | GeoDataFrame | GeoSeries",
        *,
        values: str = "intensity",
        per: str | None = None,
    ) -> Floats:
        """Values at a layer's points in any CRS, or at an (n, 2) array in the events' own.

        The shape is (n,), after a dimension for groups and one for steps where there are any.
        Outside the window they are NaN.
        """
        measure = Measure(values, per, self.events.frame)
        to_working = places.shapes_to_working if hasattr(xy, "geom_type") else places.to_working
        working = to_working(self.events, xy)
        found = [places.values(one, working, measure) for one in self.intensities.values()]
        return np.stack(found) if self.events.groups else found[0]

    def add_to(
        self,
        layer: "PathLike | GeoDataFrame",
        *,
        values: str = "intensity",
        per: str | None = None,
        uncertainty: bool = False,
    ) -> "GeoDataFrame":
        """The layer with `value` added to its points, or `expected` and `observed` to polygons."""
        measure = Measure(values, per, self.events.frame)
        features = places.read_places(self.events, layer)
        return places.added(self, features, places.over_layer(self, features, measure, uncertainty))

    @checking_keywords
    def raster(
        self,
        *,
        values: str = "intensity",
        per: str | None = None,
        uncertainty: bool = False,
        **gridding: Unpack[Gridding],
    ) -> Raster:
        """The map, with `.grid`, `.bands` and `.read()`. Cells are computed when they are read."""
        frame = self.events.frame
        bands = count_bands(self.events.pattern.axis, len(self.intensities), uncertainty)
        grid = GridRequest(frame, **gridding, bands=bands).grid(list(self.intensities.values()))
        return self.raster_on(grid, self.intensities, Measure(values, per, frame), uncertainty)

    @checking_keywords
    def to_xarray(
        self,
        *,
        values: str = "intensity",
        per: str | None = None,
        uncertainty: bool = False,
        **gridding: Unpack[Gridding],
    ) -> "DataArray | Dataset":
        """The map, with the dimensions y and x, after group and time or depth where there are any.

        With `uncertainty` it is a Dataset, which also has `standard_error`, `lower` and `upper`.
        """
        from spintens.api.labelled import labelled

        raster = self.raster(values=values, per=per, uncertainty=uncertainty, **gridding)
        names = [values, "standard_error", "lower", "upper"] if uncertainty else [values]
        dataset = labelled(raster, names, self.groups, self.events.pattern.axis)
        return dataset if uncertainty else dataset[values]

    @checking_keywords
    def plot(
        self,
        ax: Any = None,
        *,
        group: str | None = None,
        step: str | None = None,
        values: str = "intensity",
        per: str | None = None,
        **gridding: Unpack[Gridding],
    ) -> Any:
        """Draw the map, or that of one `group` or `step`, and return the Matplotlib axes.

        `ax` holds axes for each group and step that is drawn. Without it they get a new figure.
        """
        labels = _one_or_all("group", group, self.groups) or [WHOLE]
        steps = _one_or_all("step", step, self.steps)
        grid = self.raster(**gridding).grid
        raster = self.raster_on(grid, labels, Measure(values, per, self.events.frame), False)
        bands = [k for k, band in enumerate(raster.bands) if band.kind == "estimate"]
        if step is not None:
            bands = bands[self.steps.index(steps[0]) :: len(self.steps)]
        target = OnAxes(ax)
        pattern = self.patterns[labels[0]] if len(labels) == 1 else None
        is_one_of_several = len(bands) == 1 and (self.groups or self.steps)
        title = raster.bands[bands[0]].name if is_one_of_several else ""
        plot_map(target, raster, pattern, bands, title)
        return target.axes

    def raster_on(
        self, grid: Grid, labels: Iterable[str], measure: Measure, uncertainty: bool
    ) -> Raster:
        layers = []
        for label in labels:
            intensity = self.intensities[label]
            spread = self.uncertainties[label] if uncertainty else None
            layers += intensity_layers(intensity, grid, measure, name=label, uncertainty=spread)
        return Raster(grid, layers, intensity.window)

    @checking_keywords
    def write(self, output: PathLike | None = None, **products: Unpack[Products]) -> Report:
        """Write what the command would, all of it or none, and return the report."""
        return Delivery(self.events, self.inputs, output=output, **products).make(self)


def _one_or_all(keyword: str, given: object, names: list[str]) -> list[str]:
    if given is None:
        return names
    if str(given) not in names:
        known = f"Choose one of `fit.{keyword}s`, such as {names[0]!r}." if names else "Drop it."
        raise UsageError(f"This fit has no {keyword} {given!r}. {known}")
    return [str(given)]
