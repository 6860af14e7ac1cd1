"""What to make of a fit: checked before the work, and then made all together."""

import os
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spintens.analysis.layers import Measure
from spintens.api import places
from spintens.api.files import claim_plot, protecting
from spintens.api.grids import Gridding, GridRequest, count_bands
from spintens.api.reading import Length, PathLike
from spintens.api.refusal import refuse, refuse_without
from spintens.api.report import Report
from spintens.api.report_file import claim_beside, write_beside
from spintens.errors import UsageError
from spintens.io.plot import InFile, plot_map
from spintens.io.read import Events
from spintens.io.write.geotiff import creation_options, write_geotiff
from spintens.io.write.names import group_paths
from spintens.io.write.outputs import Outputs
from spintens.io.write.vector import write_layers

if TYPE_CHECKING:
    from spintens.api.fit import Fit


class Products(Gridding, total=False):
    """The output options of the command line."""

    overwrite: bool
    values: str
    per: str
    uncertainty: bool
    co: Sequence[str]
    at: Sequence[Any]  # "X,Y" or pairs; or one path or GeoDataFrame
    at_layer: str
    plot: PathLike


class Delivery:
    """`inputs` are what the estimator reads. `outputs` may claim further files."""

    def __init__(
        self,
        events: Events,
        inputs: Iterable[object] = (),
        *,
        output: PathLike | None = None,
        overwrite: bool = False,
        values: str | None = None,
        per: str | None = None,
        uncertainty: bool = False,
        res: Length | None = None,
        like: PathLike | None = None,
        dst_crs: Any = None,
        co: Sequence[str] = (),
        at: Sequence[Any] = (),
        at_layer: str | None = None,
        plot: PathLike | None = None,
    ) -> None:
        self.events, self.co, self.uncertainty = events, co, uncertainty
        self.measure = Measure(values or "intensity", per, events.frame)
        self.points, layer = _points_or_layer(at)
        self.xy = places.to_working(events, self.points) if self.points else None
        self.layer = None if layer is None else places.read_places(events, layer, at_layer)
        read = (*events.inputs, *inputs, like, layer)
        self.outputs = protecting(read, overwrite)

        is_raster = output is not None and layer is None
        if layer is None:
            refuse_without("--at FILE", {"--at-layer": at_layer})
        elif output is None:
            raise UsageError("--at FILE writes a copy of that layer. Name the copy with -o.")
        if len(at):
            refuse("--at", {"--values count": values == "count"})
        if not is_raster:
            refuse_without("a GeoTIFF as -o", {"--co": co or None})
        if not is_raster and plot is None:
            refuse_without("a raster", {"--res": res, "--like": like, "--dst-crs": dst_crs})
            if self.layer is not None and places.holds_polygons(self.layer):
                refuse("polygons as --at", {"--values": values, "--per": per})

        self.files, self.plots = self._by_group(output), self._by_group(plot)
        drawn = self.plots | (self.files if is_raster else {})
        pattern, groups = events.pattern, len(events.groups) if None in drawn else 1
        bands = count_bands(pattern.axis, groups, uncertainty) if drawn else 1
        self.request = GridRequest(
            events.frame, res, like, dst_crs, window=pattern.window, bands=bands
        )
        if layer is not None and None not in self.files:
            raise UsageError("--at FILE writes one layer, with a column for each group. Drop {}.")
        for path in self.files.values():
            (self.outputs.claim_raster if is_raster else self.outputs.claim_vector)(path)
            claim_beside(self.outputs, path)
        for path in self.plots.values():
            claim_plot(self.outputs, path)
        if co:
            creation_options(co)

    def _by_group(self, path: PathLike | None) -> dict[str | None, Path]:
        """Each group's own file; or under None, the one file for them all."""
        if path is None:
            return {}
        if "{}" not in os.fspath(path):
            return {None: Path(path)}
        if not self.events.groups:
            raise UsageError(f"The {{}} in {path} stands for a group's name. Give --by FIELD.")
        return dict(group_paths(path, self.events.groups).items())

    def make(self, fit: "Fit", also: Callable[[Outputs], None] | None = None) -> Report:
        """`also` writes further files, which appear together with the rest."""
        known = {
            label: places.described(fit, label, self.xy, self.measure, self.uncertainty)
            for label in fit.intensities
            if self.xy is not None
        }

        def keys_of(label: str) -> Report:
            keys: Report = {}
            if known:
                keys["at"] = places.records(self.points, known[label], fit.choices[label].keys)
            if self.uncertainty:
                keys["uncertainty"] = fit.uncertainties[label].source
            return keys

        with self.outputs as outputs:
            notes = places.notes(known) if known else []
            if self.layer is not None:
                found = places.over_layer(fit, self.layer, self.measure, self.uncertainty)
                layer, notes = places.added(fit, self.layer, found), places.notes(found)
                write_layers(outputs, self.files[None], {self.files[None].stem: layer})
            self._draw(fit, {} if self.layer is not None else self.files)
            if also is not None:
                also(outputs)
            report = fit.report_with(self.measure, keys_of, [*notes, *outputs.notes])
            for label, path in self.files.items():
                if label is None:
                    report = write_beside(outputs, path, report)
                else:
                    report["groups"][label] = write_beside(outputs, path, report["groups"][label])
        return report

    def _draw(self, fit: "Fit", files: dict[str | None, Path]) -> None:
        if not files and not self.plots:
            return
        grid = self.request.grid(list(fit.intensities.values()))
        for label in (None, *fit.intensities):
            if label not in files and label not in self.plots:
                continue
            labels = fit.intensities if label is None else [label]
            raster = fit.raster_on(grid, labels, self.measure, self.uncertainty)
            if label in files:
                write_geotiff(self.outputs, files[label], raster, self.co)
            if label in self.plots:
                # Where panels are groups, all the events on each would mislead.
                pattern = fit.patterns[next(iter(labels))] if len(labels) == 1 else None
                plot_map(InFile(self.outputs, self.plots[label]), raster, pattern)


def _points_or_layer(at: Any) -> tuple[list[list[float]], Any]:
    given = list(at) if isinstance(at, list | tuple | np.ndarray) else [at]
    if given and isinstance(given[0], Real):  # one pair
        given = [given]
    points = [places.coordinates(place) for place in given]
    if points == [None]:
        return [], given[0]
    if None in points or not all(np.isfinite(point).all() for point in points if point):
        raise UsageError("--at takes X,Y as often as you like, or one file alone.")
    return [point for point in points if point is not None], None
