"""The frame and window that all the rows share, however many batches they come in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from pyproj import CRS

from spintens.errors import DataError, UsageError
from spintens.geometry.arrays import Bools, Floats, extent
from spintens.geometry.frame import Frame
from spintens.geometry.projection import WGS84, degrees_for, project
from spintens.geometry.sphere import SphereWindow
from spintens.geometry.window import LineWindow, PlaneWindow, Window
from spintens.io.read.area import Outline, describe_extent
from spintens.io.read.coordinates import extents, some_of

_OUTLINE_CELLS = 128
_ROUNDING = 0.001  # metres: how far a projection and its inverse may move a point


@dataclass(frozen=True, eq=False)
class Setting:
    frame: Frame
    window: Window | None
    outline: Outline | None = None

    def place(self, xy: Floats, crs: CRS | None) -> tuple[Floats, Bools]:
        """Working coordinates, and whether they lie in the window."""
        working = self.frame.to_working(xy, crs)
        if self.window is None:
            return working, np.isfinite(working[:, 0])
        inside = self.window.contains(working)
        if self.outline and crs == self.outline.crs != self.frame.crs and not inside.all():
            # An edge is straight in its own CRS, and only nearly the same line once projected.
            beyond = np.flatnonzero(~inside)
            inside[beyond] = self._unprojected.contains(xy[beyond])
        if self.frame.crs and isinstance(self.window, PlaneWindow) and not inside.all():
            beyond = np.flatnonzero(~inside & np.isfinite(working[:, 0]))
            if len(beyond) > 5000:
                beyond = beyond[self.window.is_near_boundary(working[beyond], _ROUNDING)]
            points = shapely.points(working[beyond])
            inside[beyond] = shapely.dwithin(self.window.shape, points, _ROUNDING)
        return working, inside

    @cached_property
    def _unprojected(self) -> PlaneWindow:
        assert self.outline is not None
        return PlaneWindow(self.outline.shape)


def settle(
    inputs: Sequence[tuple[Floats, CRS | None]], area: Outline | LineWindow | None
) -> Setting:
    """From each input's usable points and their CRS; the first one's is the source CRS."""
    xy, crs = inputs[0]
    on_a_line = xy.shape[1] == 1
    if area is not None and on_a_line != isinstance(area, LineWindow):
        raise UsageError(
            "Points on a line take a window (start, end), and points on a map take polygons or "
            f"(west, south, east, north). These points have {xy.shape[1]} coordinates."
        )
    if isinstance(area, LineWindow):
        return Setting(Frame(), area)
    if crs is None:
        return Setting(Frame(), area.window(Frame()) if area else None, area)
    if area is not None:
        area = area.in_crs(crs)
        frame = Frame.around(area.lonlat(), crs)
        return Setting(frame, area.window(frame), area)
    frame = Frame.around(np.vstack([_outline(xy, own or crs) for xy, own in inputs]), crs)
    return Setting(frame, SphereWindow.whole() if frame.spherical else None)


def _outline(xy: Floats, crs: CRS) -> Floats:
    """The nodes of a coarse grid that have points near them, in longitude and latitude."""
    low, high = extent(xy)
    cell = np.maximum(high - low, 1e-9) / _OUTLINE_CELLS
    occupied = np.zeros((_OUTLINE_CELLS + 1,) * 2, bool)
    occupied[tuple(((xy[:, k] - low[k]) / cell[k] + 0.5).astype(np.intp) for k in (0, 1))] = True
    lonlat = project(np.minimum(low + np.argwhere(occupied) * cell, high), crs, degrees_for(crs))
    if not np.isfinite(lonlat).all():
        raise DataError(
            f"The points span {describe_extent(np.array([low, high]))}, and some of that is "
            f"nowhere on Earth in {crs.name}. Check --src-crs, or give a --window."
        )
    return lonlat


def none_inside(xy: Floats, crs: CRS | None, setting: Setting, name: str) -> DataError:
    area, sample = setting.outline, some_of(xy)
    cause = "Most likely one has the wrong CRS (see --src-crs), or it is the wrong window."
    if area is None:
        return DataError(f"No point of {name} lies in the window. {extents(xy, None)}")
    if setting.place(sample[:, ::-1], crs)[1].any():
        axes = "Longitude and latitude" if crs and crs.is_geographic else "x and y"
        cause = f"{axes} seem to be swapped: exchange them with --x-field and --y-field."
    elif area.crs and crs != area.crs and setting.place(sample, area.crs)[1].any():
        cause = (
            f"The points seem to be in the window's CRS, {area.crs.name}: give it with --src-crs."
        )
    elif crs and crs.is_projected and setting.place(sample, WGS84)[1].any():
        cause = "The points seem to be longitudes and latitudes: give --src-crs EPSG:4326."
    elif area.crs and area.crs.is_geographic and 180 < np.ptp(area.corners[:, 0]) < 360:
        cause = "If the window is meant to cross 180°, cut it there or use longitudes up to 360."
    return DataError(f"No point of {name} lies in the window. {extents(xy, area, crs)} {cause}")
