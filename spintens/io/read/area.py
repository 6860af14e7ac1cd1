"""The study area: from a layer of polygons to a Window."""

from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS

from spintens.errors import DataError, UsageError
from spintens.geometry.arrays import Floats
from spintens.geometry.frame import Frame
from spintens.geometry.projection import (
    degrees_for,
    densify,
    parse_crs,
    polygons_of,
    project,
    unit_metres,
    without_slivers,
)
from spintens.geometry.sphere import RADIUS, SphereWindow, enclosing_cap, wrap
from spintens.geometry.window import LineWindow, PlaneWindow, Window
from spintens.io.read.cells import flat
from spintens.io.read.formats.layer import Layer, Request
from spintens.io.read.formats.opening import open_layer
from spintens.io.read.geometries import shapes_in
from spintens.io.read.locator import geometry_column
from spintens.io.read.source import means_no_crs


@dataclass(frozen=True, eq=False)
class Outline:
    """A window as its file has it."""

    shape: shapely.Geometry
    crs: CRS | None
    name: str
    files: tuple[Path, ...] = ()

    def in_crs(self, crs: CRS) -> "Outline":
        """With a CRS, if it had none, and checked against it."""
        crs = self.crs or crs
        west, south, east, north = self.shape.bounds
        if crs.is_geographic and (max(-south, north) > 90.001 or max(-west, east) > 360.001):
            raise DataError(
                f"The window {self.name} spans {describe_extent(self.corners)}, which cannot be "
                f"longitude and latitude in {crs.name}. Are they swapped, or is its CRS another? "
                "A window without a CRS takes that of --src-crs."
            )
        shape = self.shape
        if crs.is_geographic and max(-south, north) > 90:
            shape = polygons_of(shape & shapely.box(west, -90, east, 90))
        return replace(self, shape=shape, crs=crs)

    @property
    def corners(self) -> Floats:
        return np.reshape(self.shape.bounds, (2, 2))

    def lonlat(self) -> Floats:
        """Places that outline it on the globe."""
        assert self.crs is not None
        # The hull has few vertices, but it would bridge the two sides of a cut along 180°.
        is_wide = np.ptp(self.corners[:, 0]) * unit_metres(self.crs) > np.pi * RADIUS
        shape = self.shape if is_wide else self.shape.convex_hull
        vertices = shapely.get_coordinates(densify(shape, self.crs))
        places = project(vertices, self.crs, degrees_for(self.crs))
        if not np.isfinite(places).all(axis=1).any():
            raise DataError(
                f"The window {self.name} spans {describe_extent(self.corners)}, which is nowhere "
                f"on Earth in {self.crs.name}. Check its CRS."
            )
        return places[np.isfinite(places).all(axis=1)]

    def window(self, frame: Frame) -> Window:
        shape = self.shape
        if frame.crs is None or self.crs is None:
            return PlaneWindow(shape)
        west, _, east, _ = shape.bounds
        if self.crs.is_geographic and east - west > 180 and not frame.spherical:
            shape = wrap(shape, round(enclosing_cap(self.lonlat())[0][0]))
        shape = frame.shapes_to_working(shape, self.crs)
        return SphereWindow(shape) if frame.spherical else PlaneWindow(shape)


def describe_extent(corners: Floats) -> str:
    spans = zip("xyz", corners[0], corners[1], strict=False)
    return ", ".join(f"{axis} {low:.8g} to {high:.8g}" for axis, low, high in spans)


def outline_of(layer: Layer, where: str | None) -> Outline:
    column = geometry_column(layer)
    if column is None:
        raise DataError(f"The window {layer.name} has no geometries. Give a layer of polygons.")
    shapes = shapes_in(flat(layer.whole([column], where)[column]), layer.name)
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise DataError(f"The window {layer.name} has vertices without coordinates. Mend it.")
    shape = polygons_of(shapely.geometrycollections(shapes))
    if not shape.area > 0:
        held = {geometry.geom_type for geometry in shapes if geometry is not None}
        raise DataError(
            f"The window {layer.name} encloses no area: it holds "
            f"{' and '.join(sorted(held)) or 'empty'} geometries. Give a layer of polygons."
        )
    in_degrees = np.abs(shape.bounds).max() <= 360.001
    crs = None if layer.crs_assumed and not in_degrees else layer.crs
    return Outline(without_slivers(shapely.force_2d(shape), crs), crs, layer.name, layer.files)


def read_outline(window: Any, request: Request, where: str | None) -> Outline | LineWindow:
    if isinstance(window, LineWindow):
        return window
    is_sequence = isinstance(window, tuple | list) or getattr(window, "ndim", None) == 1
    if is_sequence and all(isinstance(v, Real) for v in window):
        if len(window) not in (2, 4):
            raise UsageError(
                f"The window has {len(window):,} numbers, but (west, south, east, north) has four. "
                "If they are the points' y, pass x and y together as one (n, 2) array."
            )
        low, high = np.array_split(np.array(window, float), 2)
        if not (np.isfinite(high - low) & (low < high)).all():
            raise UsageError(
                f"The window {window} must be (west, south, east, north) or, on a line, "
                "(start, end), with each end beyond its start."
            )
        if len(window) == 2:
            return LineWindow(float(low[0]), float(high[0]))
        window = shapely.box(*low, *high)
    return outline_of(open_layer(window, request), where)


@dataclass(frozen=True)
class StudyArea:
    window: Window
    frame: Frame
    source: str
    inputs: tuple[Path, ...]


def read_window(
    window: Any, layer: str | None = None, where: str | None = None, src_crs: Any = None
) -> StudyArea:
    """A window without points. The frame's source CRS is then the window's."""
    outline = read_outline(window, Request("polygon", layer, "--window-layer"), where)
    if isinstance(outline, LineWindow):
        return StudyArea(outline, Frame(), "the window", ())
    frame = Frame()
    if not means_no_crs(src_crs):
        crs = outline.crs if src_crs is None else parse_crs(src_crs, "--src-crs")
        if crs is not None:
            outline = outline.in_crs(crs)
            frame = Frame.around(outline.lonlat(), crs)
        elif outline.files:
            raise DataError(
                f"The window {outline.name} states no CRS. Give it with --src-crs, such as "
                "--src-crs EPSG:32632, or use --src-crs none for plain planar numbers."
            )
    return StudyArea(outline.window(frame), frame, outline.name, outline.files)
