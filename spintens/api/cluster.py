"""Modes and their basins."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import shapely

from spintens.analysis import cluster as analysis
from spintens.analysis.layers import Measure, intensity_layers
from spintens.analysis.raster import Raster
from spintens.api.any_estimator import FEM, Options, chooser, require_plain_map
from spintens.api.choice import WHOLE, Choice
from spintens.api.files import claim, write_report
from spintens.api.grids import GridRequest
from spintens.api.keywords import checking_keywords
from spintens.api.maps import inputs_of, is_fit
from spintens.api.reading import PathLike, Points, WindowLike, read, split_reading
from spintens.api.refusal import refuse
from spintens.api.report import HULL_NOTE, Report, report
from spintens.api.result import Result, area_text, smoothing_facts
from spintens.errors import UsageError
from spintens.geometry.sphere import SphereWindow
from spintens.geometry.window import PlaneWindow
from spintens.io.plot import InFile, OnAxes, Target, plot_clusters
from spintens.io.read import Events
from spintens.io.write.vector import write_layers

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from spintens.api.fit import Fit

LAYERS = ("modes", "basins", "points")
_MOST_NAMED = 10


class Clusters(Result):
    """What `cluster` found. The layers are in the points' own CRS."""

    def __init__(
        self,
        events: Events,
        choice: Choice,
        count: int | None,
        measure: Measure,
        inputs: Iterable[object],
    ) -> None:
        self.events, self.choice, self.measure, self.inputs = events, choice, measure, inputs
        self.intensity = choice.fit(events.pattern.observations)
        self.found = analysis.cluster(self.intensity, events.pattern, count)
        region = events.pattern.region
        assert isinstance(region, PlaneWindow | SphereWindow)
        self._shapes = self.found.partition.polygons(region)
        self._areas = {label: type(region)(shape).area for label, shape in self._shapes.items()}

    @cached_property
    def report(self) -> Report:
        notes = [*self.choice.notes, *[HULL_NOTE] * (self.events.pattern.window is None)]
        notes += _notes(self.found, in_cells=self.events.pattern.for_tests.places.kind == "lattice")
        clusters = [
            dict(zip(self._columns, row, strict=True))
            for row in zip(*self._columns.values(), strict=True)
        ]
        keys = self.choice.keys | {"unit": self.measure.unit(), "clusters": clusters}
        return report("cluster", self.events, notes, **keys)

    @cached_property
    def _columns(self) -> dict[str, Any]:
        found, factor = self.found, self.measure.factor(self.intensity)
        ids = 1 + np.arange(len(found.peak))
        x, y = self.events.frame.from_working(found.modes).T
        return {
            "id": ids,
            "x": x,
            "y": y,
            "peak": found.peak * factor,
            "area": [self._areas.get(label, 0.0) for label in ids.tolist()],
            "events": found.events[1:],
            "persistence": found.persistence * factor,
            "significance": found.significance,
            "busiest_share": found.busiest_share,
        }

    @cached_property
    def modes(self) -> "GeoDataFrame":
        columns = dict(self._columns)
        return self._layer(columns, shapely.points(columns.pop("x"), columns.pop("y")))

    @cached_property
    def basins(self) -> "GeoDataFrame":
        """They tile the window. The id 0, if there is one, holds the parts that have no mode."""
        ids = list(self._shapes)
        columns = {"id": ids, "area": list(self._areas.values()), "events": self.found.events[ids]}
        shapes = self.events.frame.shapes_from_working(np.array(list(self._shapes.values())))
        return self._layer(columns, [shapely.multipolygons(shapely.get_parts(s)) for s in shapes])

    @cached_property
    def points(self) -> "GeoDataFrame":
        """A field of the input that has the name of a new one is kept, with `input_` before it."""
        table = self.events.table()
        added = {"cluster": self.found.member, "probability": self.found.probability}
        for column in [column for column in table.columns if str(column).lower() in added]:
            name = f"input_{column}"
            while name in table:
                name = f"input_{name}"
            table = table.rename(columns={column: name})
        return table.assign(**added)

    def _layer(self, columns: dict[str, Any], shapes: Any) -> "GeoDataFrame":
        from geopandas import GeoDataFrame

        return GeoDataFrame(columns, geometry=shapes, crs=self.events.frame.source_crs)

    def write(
        self,
        output: PathLike | None = None,
        *,
        plot: PathLike | None = None,
        overwrite: bool = False,
    ) -> Report:
        """Write the three layers to a GeoPackage, the report beside it, and a picture."""
        with claim(self.inputs, output, layers=3, plot=plot, overwrite=overwrite) as outputs:
            if output is not None:
                write_layers(outputs, output, {name: getattr(self, name) for name in LAYERS})
            if plot is not None:
                self._draw(InFile(outputs, plot))
            return write_report(outputs, output, self.report)

    def plot(self, ax: Any = None) -> Any:
        """Draw the map with the modes and their basins, and return the Matplotlib axes."""
        self._draw(target := OnAxes(ax))
        return target.axes

    def _draw(self, target: Target) -> None:
        grid = GridRequest(self.events.frame).grid([self.intensity])
        layers = intensity_layers(self.intensity, grid, self.measure)
        plot_clusters(target, Raster(grid, layers, self.intensity.window), self.basins, self.modes)

    def _facts(self) -> dict[str, Any]:
        facts = {"estimator": self.report["estimator"], **smoothing_facts(self.report)}
        return facts | {"clusters": len(self.report["clusters"]), "unit": self.report["unit"]}

    def _rows(self) -> list[Report]:
        return [
            {key: one[key] for key in ("id", "peak", "events", "significance")}
            | {"area": area_text(one["area"], self.report)}
            for one in self.report["clusters"]
        ]


def _notes(found: analysis.Clustering, in_cells: bool) -> Iterator[str]:
    if not len(found.peak):
        yield (
            "No mode stands out from chance, so there are no clusters, and every point's cluster "
            "is 0. --clusters K gives the K clearest modes all the same."
        )
    elif unclaimed := np.count_nonzero(found.member == 0):
        yield (
            f"{unclaimed:,} of the points lie on parts of the window, such as islands, that "
            "have no cluster of their own. Their cluster is 0."
        )
    if not in_cells and len(ids := 1 + np.flatnonzero(found.peak_share > 0.5)):
        named = ", ".join(map(str, ids[:_MOST_NAMED]))
        if len(ids) > _MOST_NAMED:
            named += f" and {len(ids) - _MOST_NAMED:,} more"
        yield (
            f"The mode of cluster{'s' * (len(ids) > 1)} {named} is a single address: one place "
            "holds over half of the events at the peak. Check that it is not where events of "
            "unknown place were recorded."
        )


@checking_keywords
def cluster(
    points: "Points | Fit",
    window: "WindowLike | None" = None,
    *,
    clusters: int | None = None,
    estimator: str | None = None,
    per: str | None = None,
    seed: int = 0,
    **options: Unpack[Options],
) -> Clusters:
    """Find the modes that stand out from the estimate's noise, or the `clusters` that do most.

    The estimator is `fem`, unless another is named or an option for kernels is given. A `Fit` in
    place of the points brings its own events, window and smoothing.
    """
    if clusters is not None and clusters < 1:
        raise UsageError(f"--clusters {clusters}: there must be at least 1.")
    if is_fit(points):
        given = {"window": window, "estimator": estimator, "seed": seed or None, **options}
        return _cluster_fit(points, clusters, per, given)
    reading, smoothing = split_reading(options)
    events = read(points, window, **reading)
    require_plain_map("cluster", events)
    measure = Measure(per=per, frame=events.frame)
    choice = chooser(events, estimator, FEM, seed, **smoothing)([events.pattern], None)
    return Clusters(events, choice, clusters, measure, (*events.inputs, options.get("bandwidth")))


def _cluster_fit(fit: "Fit", count: int | None, per: str | None, given: dict[str, Any]) -> Clusters:
    refuse("a Fit, which has its own events and smoothing", given)
    require_plain_map("cluster", fit.events)
    if not isinstance(fit.events.pattern.region, PlaneWindow | SphereWindow):
        raise UsageError("cluster works on a map, and this fit is on a surface.")
    measure = Measure(per=per, frame=fit.events.frame)
    return Clusters(fit.events.in_memory(), fit.choices[WHOLE], count, measure, inputs_of(fit))
