"""Simulated patterns."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from pyproj import CRS

from spintens.analysis import simulate as processes
from spintens.api.files import claim, write_report
from spintens.api.maps import MapLike, as_file, inputs_of, is_in_memory, name_of
from spintens.api.raster_intensity import RasterIntensity
from spintens.api.reading import Length, PathLike, WindowLike
from spintens.api.refusal import refuse, refuse_without
from spintens.api.report import Report, report
from spintens.api.result import Result, area_text
from spintens.errors import UsageError
from spintens.geometry import units
from spintens.geometry.frame import Frame
from spintens.geometry.pattern import Pattern
from spintens.io.raster import raster_frame
from spintens.io.read import StudyArea, read_window
from spintens.io.write.vector import write_layers

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

PROCESSES: dict[str, type[processes.Process]] = {
    "poisson": processes.Poisson,
    "matern": processes.Matern,
    "lgcp": processes.LogGaussianCox,
    "regular": processes.Regular,
}
_LENGTHS = ("radius", "scale")


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result):
    pattern: Pattern
    area: StudyArea
    report: Report
    inputs: Iterable[object]

    @cached_property
    def points(self) -> "GeoDataFrame":
        """In the window's CRS. Replicates are numbered from 1."""
        import geopandas as gpd

        frame, replicate = self.area.frame, self.pattern.replicate
        points = gpd.points_from_xy(*frame.from_working(self.pattern.xy).T, crs=frame.source_crs)
        columns = {} if replicate is None else {"replicate": replicate + 1}
        return gpd.GeoDataFrame(columns, geometry=points)

    def write(self, output: PathLike, *, overwrite: bool = False) -> Report:
        """A GeoPackage gets the window too, so that other commands need only the one file."""
        import geopandas as gpd

        frame, layers = self.area.frame, {"points": self.points}
        if str(output).lower().endswith(".gpkg"):
            shape = frame.shapes_from_working(self.area.window.shape)  # type: ignore[attr-defined]
            layers["window"] = gpd.GeoDataFrame(geometry=[shape], crs=frame.source_crs)
        with claim(self.inputs, output, layers=1, overwrite=overwrite) as outputs:
            write_layers(outputs, output, layers)
            return write_report(outputs, output, self.report)

    def _facts(self) -> dict[str, Any]:
        facts = {"points": len(self.pattern), "replicates": self.report["replicates"]}
        facts["window"] = area_text(self.area.window.area, self.report)
        process = dict(self.report["process"])
        return facts | {"process": process.pop("name"), **process}


def simulate(
    window: "WindowLike | MapLike | None" = None,
    *,
    process: str = "poisson",
    events: float | None = None,
    intensity: "MapLike | None" = None,
    per: str | None = None,
    radius: Length | None = None,
    size: float | None = None,
    scale: Length | None = None,
    variance: float | None = None,
    replicates: int = 1,
    seed: int = 0,
    window_layer: str | None = None,
    window_where: str | None = None,
    src_crs: str | int | CRS | None = None,
) -> Simulation:
    """Draw a pattern with `events` expected per replicate: uniformly, or as a raster says.

    Without `events` the raster holds the intensity itself; without `window`, it is the window.
    A `Fit` or its raster serves as `intensity`, also as the first argument.
    """
    if is_in_memory(window):
        refuse("a map as the first argument", {"intensity": intensity})
        window, intensity = None, window
    with nullcontext() if intensity is None else as_file(intensity) as path:
        if window is not None:
            area = read_window(window, window_layer, window_where, src_crs)
        elif path is not None:
            others = {"--window-layer": window_layer, "--window-where": window_where}
            refuse_without("--window", others | {"--src-crs": src_crs})
            frame, footprint = raster_frame(path)
            area = StudyArea(footprint, frame, name_of(intensity), ())
        else:
            raise UsageError("Say where to draw the events: give --window, --intensity or both.")
        frame, notes = area.frame, []
        model = _process(process, frame, radius=radius, size=size, scale=scale, variance=variance)
        field = None if path is None else RasterIntensity(path, frame)
    if field is None:
        refuse_without("--intensity", {"--per": per})
    elif events is not None:
        refuse("--events", {"--per": per})
    elif field.is_per_cell:
        refuse(f"a raster in {field.unit}", {"--per": per})
    else:
        name, square_metres = frame.area_unit(per or _area_unit_of(field, frame))
        field.values = field.values.astype(float) / square_metres
        if per is None and not field.unit:
            notes.append(f"The raster states no unit, and was read as events/{name}. See --per.")
    pattern = processes.simulate(
        model, area.window, events, field, replicates=replicates, seed=seed
    )
    if pattern.replicate is not None and len(np.unique(pattern.replicate)) < replicates:
        notes.append(f"Some replicates are empty: give --replicates {replicates} with this file.")
    summary = report(
        "simulate",
        None,
        notes,
        points={"read": len(pattern), "used": len(pattern), "outside": 0, "missing": 0}
        | {"distinct": len(pattern)},
        window={"source": area.source, "area": area.window.area},
        crs=frame.name,
        length_unit=frame.length_unit,
        replicates=replicates,
        process={"name": process, **vars(model), "seed": seed},
    )
    return Simulation(pattern, area, summary, (*area.inputs, *inputs_of(intensity)))


def _process(name: str, frame: Frame, **options: Any) -> processes.Process:
    if name not in PROCESSES:
        raise UsageError(f"--process {name} is not known. Use {', '.join(PROCESSES)}.")
    own = {}
    for field in fields(PROCESSES[name]):
        value = options.pop(field.name)
        if field.name in _LENGTHS and value is None:
            raise UsageError(f"--process {name} needs --{field.name}, a length such as 200m.")
        if value is not None:
            is_length = field.name in _LENGTHS
            own[field.name] = frame.length(value, f"--{field.name}") if is_length else value
    refuse(f"--process {name}", {f"--{option}": value for option, value in options.items()})
    return PROCESSES[name](**own)


def _area_unit_of(field: RasterIntensity, frame: Frame) -> str | None:
    what, _, area = field.unit.partition("/")
    is_known = area == "unit2" if frame.crs is None else area in units.SQUARE_METRES
    if field.unit and (what == "1" or not is_known):
        raise UsageError(
            f"The raster is in {field.unit}, which is not events per area. "
            "Say how many events to expect with --events."
        )
    return area if area in units.SQUARE_METRES else None
