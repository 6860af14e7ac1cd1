"""An estimate at places that the user names: coordinates, or a layer's points or polygons."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from spintens.analysis.layers import Measure
from spintens.analysis.zones import expected_events, observed_events
from spintens.api.refusal import refuse
from spintens.api.report import Report
from spintens.errors import DataError, UsageError
from spintens.geometry.arrays import Bools, Floats
from spintens.geometry.intensity import Intensity
from spintens.io.read import Events, read_layer
from spintens.io.read.batches import BatchedEvents
from spintens.io.read.cells import Undecodable
from spintens.io.read.parts import Part
from spintens.io.read.placing import Placer

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from spintens.api.fit import Fit

Found = dict[str, dict[str, Floats]]  # by group and then by name, with the places last

_POWER_OF_UNIT = {"length": 0, "intensity": 1, "squared intensity": 2}


def coordinates(place: Any) -> list[float] | None:
    """Those of "X,Y" or of a pair; None for what may be a file or a layer."""
    if not isinstance(place, str | tuple | list | np.ndarray):
        return None
    try:
        return [float(part) for part in (place.split(",") if isinstance(place, str) else place)]
    except ValueError:
        return None


def read_places(events: Events, data: Any, layer: str | None = None) -> "GeoDataFrame":
    """--encoding is first of all the events', so it must not garble a layer that does without."""
    try:
        return read_layer(data, layer, "--at-layer")
    except Undecodable:
        return read_layer(data, layer, "--at-layer", events.origin.source.encoding)


def to_working(events: Events, xy: ArrayLike) -> Floats:
    width = 2 if events.frame.spherical else events.pattern.xy.shape[1]
    try:
        points = np.asarray(xy, float)
    except (TypeError, ValueError):
        points = np.empty((1, 0))
    points = points.reshape(-1, 1) if width == 1 else np.atleast_2d(points)
    if points.shape[1:] != (width,):
        raise UsageError(f"--at takes {','.join('XYZ'[:width])} in the points' CRS, or one file.")
    return events.frame.to_working(points)


def values(intensity: Intensity, xy: Floats, measure: Measure) -> Floats:
    inside = _inside(intensity, xy, measure)
    found = intensity.at(xy[inside]) * measure.factor(intensity)
    return _spread(_if_observed(intensity, found), inside)


def described(
    fit: "Fit", label: str, xy: Floats, measure: Measure, uncertainty: bool
) -> dict[str, Floats]:
    """All that is known of each point, by name; NaN outside the window."""
    intensity = fit.intensities[label]
    inside = _inside(intensity, xy, measure)
    known = dict(intensity.describe(xy[inside]))
    if uncertainty:
        for name, found in fit.uncertainties[label].by_name(xy[inside]).items():
            known[name] = found, "intensity"
    factor, results = measure.factor(intensity), {}
    for name, (found, kind) in known.items():
        if kind != "length":
            found = _if_observed(intensity, found * factor ** _POWER_OF_UNIT[kind])
        results[name] = _spread(found, inside)
    return results


def records(points: list[list[float]], known: dict[str, Floats], method: Report) -> list[Report]:
    """The report's `at`. A place's own bandwidth goes before the method's."""
    common = {key: method[key] for key in method.keys() & {"bandwidth"} - known.keys()}
    return [
        dict(zip("xyz", point, strict=False))
        | {name: at[..., row] for name, at in known.items()}
        | common
        for row, point in enumerate(points)
    ]


def over_layer(fit: "Fit", layer: "GeoDataFrame", measure: Measure, uncertainty: bool) -> Found:
    frame = fit.events.frame
    shapes = layer.geometry.to_numpy()
    if holds_polygons(layer):
        zones = frame.shapes_to_working(shapes, layer.crs)
        refuse("polygons as --at", {"--uncertainty": uncertainty})
        return {
            label: {
                "expected": _if_observed(intensity, expected_events(intensity, zones)),
                "observed": _observed(fit, label, zones),
            }
            for label, intensity in fit.intensities.items()
        }
    xy = _points_of(fit.events, layer)
    return {label: described(fit, label, xy, measure, uncertainty) for label in fit.intensities}


def shapes_to_working(events: Events, shapes: Any) -> Floats:
    """The points of a GeoDataFrame or a GeoSeries, or one Shapely point."""
    from geopandas import GeoDataFrame, GeoSeries

    layer = GeoDataFrame(geometry=GeoSeries(getattr(shapes, "geometry", shapes)).array)
    if layer.count_coordinates().any():
        layer = read_places(events, layer)
        if holds_polygons(layer):
            raise UsageError("`at` takes points. Give polygons to `add_to`.")
    return _points_of(events, layer)


def _points_of(events: Events, layer: "GeoDataFrame") -> Floats:
    if not events.frame.spherical and events.pattern.xy.shape[1] != 2:
        raise UsageError("On a line or a surface, `at` takes an array of coordinates.")
    # The centroid opens a MultiPoint of one member; what is empty gives NaN.
    centres = shapely.centroid(layer.geometry.to_numpy())
    return events.frame.to_working(shapely.bounds(centres)[:, :2], layer.crs)


def _observed(fit: "Fit", label: str, zones: np.ndarray) -> Floats:
    events = fit.events
    if isinstance(events, BatchedEvents):  # whose pattern is only a sample
        count = partial(_observed_in_part, events.placer, label, zones)
        return np.asarray(sum(events.parts.map(count, "Counting the events in the zones")))
    return observed_events(fit.patterns[label], zones)


def _observed_in_part(placer: Placer, label: str, zones: np.ndarray, part: Part) -> Floats | int:
    return sum(observed_events(pattern, zones) for pattern in part.patterns(placer, label))


def notes(found: Found) -> list[str]:
    """Places that miss the map are mostly in another CRS, or have x and y swapped."""
    results = np.vstack([known.get("value", known.get("expected", [])) for known in found.values()])
    lost, said = int(np.isnan(results).all(axis=0).sum()), []
    if lost:
        said.append(
            f"{lost:,} of {results.shape[1]:,} places of --at lay outside the window, "
            "or nowhere, and got no value."
        )
    if not (results > 0).any():
        said.append(
            "No event is near any place of --at. X,Y is east then north, in the points' CRS; "
            "a file without a CRS takes theirs too."
        )
    return said


def added(fit: "Fit", layer: "GeoDataFrame", found: Found) -> "GeoDataFrame":
    axis = fit.events.pattern.axis
    columns, taken = {}, {str(name).casefold() for name in layer.columns}
    for label, known in found.items():
        for name, at in known.items():
            steps = axis.labels if axis is not None and at.ndim == 2 else ("",)
            for step, column in zip(steps, np.atleast_2d(at), strict=True):
                heading = "_".join(part for part in (name, label, step) if part)
                while heading.casefold() in taken:  # the layer's own attribute stays
                    heading += "_"
                taken.add(heading.casefold())
                columns[heading] = column
    joined = pd.concat([layer, pd.DataFrame(columns, layer.index)], axis=1)
    joined.attrs = layer.attrs
    return joined


def holds_polygons(layer: "GeoDataFrame") -> bool:
    """Or else single points."""
    shapes = layer.geometry.to_numpy()
    shapes = shapes[~shapely.is_missing(shapes) & ~shapely.is_empty(shapes)]
    dimensions = set(shapely.get_dimensions(shapes).tolist())
    if dimensions == {2}:
        return True
    if dimensions == {0} and (shapely.get_num_coordinates(shapes) == 1).all():
        return False
    held = ", ".join(sorted({shape.geom_type for shape in shapes})) or "no shapes"
    raise DataError(f"The layer of --at holds {held}. Give one of single points, or of polygons.")


def _inside(intensity: Intensity, xy: Floats, measure: Measure) -> Bools:
    if measure.values == "count":
        raise UsageError("--values count is for the cells of a raster, and --at has none.")
    inside = np.isfinite(xy.sum(axis=1))
    if intensity.window is not None:
        inside[inside] = intensity.window.contains(xy[inside])
    return inside


def _if_observed(intensity: Intensity, found: Floats) -> Floats:
    return found if intensity.axis is None else intensity.axis.blanked(found)


def _spread(found: Floats, inside: Bools) -> Floats:
    result = np.full((*found.shape[:-1], len(inside)), np.nan)
    result[..., inside] = found
    return result
