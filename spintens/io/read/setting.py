"""The frame and window that all the rows share, however many batches they come in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely
from pyproj import CRS

from spintens.errors import DataError, UsageError
from spintens.geometry.arrays import Bools, Floats, extent
from spintens.geometry.frame import Frame
from spintens.geometry.projection import WGS84, degrees_for, project, unit_metres
from spintens.geometry.sphere import SphereWindow
from spintens.geometry.window import LineWindow, PlaneWindow, Window
from spintens.io.read.area import Outline, describe_extent
from spintens.io.read.records import Records

_OUTLINE_CELLS = 128
_SAMPLE = 2000
_BEYOND_USE = 5  # degrees: a UTM zone often serves a whole country


@dataclass(frozen=True)
class Coordinates:
    """What one input's numbers mean, and which of them mean "unknown"."""

    crs: CRS | None
    zero_is_blank: bool = False

    def possible(self, records: Records) -> Records:
        if self.zero_is_blank:
            fault = "lie at exactly (0, 0), far from all the others,"
            records = records.without(at_origin(records.xy), fault)
        if self.crs is not None and self.crs.is_geographic and len(records):
            records = records.without(_off_the_globe(records.xy), "have impossible degrees")
        return records


def at_origin(xy: Floats) -> Bools:
    return (xy[:, 0] == 0) & (xy[:, 1] == 0)


def _off_the_globe(xy: Floats) -> Bools:
    return (np.abs(xy[:, 0]) > 360) | (np.abs(xy[:, 1]) > 90)


@dataclass(frozen=True, eq=False)
class Setting:
    frame: Frame
    window: Window | None
    outline: Outline | None = None
    notes: list[str] = field(default_factory=list)

    def place(self, xy: Floats, crs: CRS | None) -> tuple[Floats, Bools]:
        """Working coordinates, and whether they lie in the window."""
        working = self.frame.to_working(xy, crs)
        if self.window is None:
            return working, np.isfinite(working[:, 0])
        inside = self.window.contains(working)
        if self.outline and crs == self.outline.crs != self.frame.crs and not inside.all():
            # Projection may move a point that lies on the boundary a hair beyond it.
            beyond = np.flatnonzero(~inside)
            inside[beyond] = self._unprojected.contains(xy[beyond])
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
    if not frame.spherical:
        return Setting(frame, None)
    note = "The points spread too far for a plane, so the window is the whole globe."
    return Setting(frame, SphereWindow.whole(), None, [note])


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


def interpret(
    xy: Floats, stated: CRS | None, assumed: bool, area: Outline | None, name: str
) -> tuple[CRS | None, list[str]]:
    """The points' CRS, where it is stated or can be told safely, and notes on that."""
    if stated is not None and stated.is_geographic:
        wrong = _off_the_globe(xy)
        projected = wrong.mean() > 0.5 and np.abs(xy[wrong]).max(axis=1).min() > 360
        swapped = wrong.mean() > 0.05 and not _off_the_globe(xy[:, ::-1]).any()
        if projected and assumed:
            stated = None
        elif swapped or wrong.mean() > 0.5:
            raise not_degrees(xy, name, area, bool(swapped))
    if stated is not None or area is None or area.crs is None:
        return stated, []
    sample = xy[:: len(xy) // _SAMPLE + 1]
    if PlaneWindow(area.shape).contains(sample).any() or PlaneWindow(area.shape).contains(xy).any():
        return area.crs, [
            f"{name} states no CRS, and was taken to be in the window's, {area.crs.name}."
        ]
    return None, []


def check_projected(
    xy: Floats, given: CRS, stated: CRS | None, area: Outline | None, name: str
) -> None:
    """People give --src-crs the CRS that they want, and not the one that they have."""
    if stated is not None and not stated.is_geographic:
        return
    wrong, blank = _off_the_globe(xy), at_origin(xy)
    if wrong.sum() >= (~blank).sum() / 2:
        return
    if stated is not None:
        holds, remedy = "holds", "Drop --src-crs"
    elif _are_degrees_near(xy[~wrong & ~blank], given, area):
        holds, remedy = "seems to hold", "Use --src-crs EPSG:4326, or none for plain numbers"
    else:
        return
    raise DataError(
        f"{name} {holds} longitudes and latitudes, but --src-crs says that they are in "
        f"{given.name}. {_extents(xy[~blank], None)} {remedy}; --dst-crs sets a raster's CRS."
    )


def _are_degrees_near(xy: Floats, crs: CRS, area: Outline | None) -> bool:
    """As degrees they lie where the CRS is used; as metres they would be a speck beside its origin.

    A plot with its own coordinates starts at the origin, so it is larger than its distance from it.
    """
    low, high = extent(xy if area is None else np.vstack([xy, area.corners]))
    if crs.area_of_use is None or not 0 < np.hypot(*(high - low)) < np.hypot(*(low + high) / 2):
        return False
    west, south, east, north = crs.area_of_use.bounds
    lon, lat = np.median(xy, axis=0)
    width = east - west + 360 * (east < west) + 2 * _BEYOND_USE
    in_longitudes = (lon - west + _BEYOND_USE) % 360 <= width
    return bool(in_longitudes and south - _BEYOND_USE <= lat <= north + _BEYOND_USE)


def no_crs(xy: Floats, name: str, area: Outline | None) -> DataError:
    fits_degrees = not _off_the_globe(xy).any()
    example = (
        "EPSG:4326 if they are longitude and latitude"
        if fits_degrees
        else "EPSG:32632 if they are in UTM zone 32N"
    )
    return DataError(
        f"{name} states no CRS{', and the window’s does not fit it' if area and area.crs else ''}. "
        f"{_extents(xy, area)} Give the CRS with --src-crs, such as --src-crs {example}, "
        "or use --src-crs none for plain planar numbers."
    )


def not_degrees(xy: Floats, name: str, area: Outline | None, swapped: bool) -> DataError:
    cause = (
        "Longitude and latitude seem to be swapped: exchange them with --x-field and --y-field."
        if swapped
        else "They seem to be projected: give their CRS with --src-crs."
    )
    return DataError(f"The coordinates of {name} cannot be degrees. {_extents(xy, area)} {cause}")


def none_inside(xy: Floats, crs: CRS | None, setting: Setting, name: str) -> DataError:
    area, sample = setting.outline, xy[:: len(xy) // _SAMPLE + 1]
    cause = "Most likely one has the wrong CRS (see --src-crs), or it is the wrong window."
    if area is None:
        return DataError(f"No point of {name} lies in the window. {_extents(xy, None)}")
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
    return DataError(f"No point of {name} lies in the window. {_extents(xy, area, crs)} {cause}")


def _extents(xy: Floats, area: Outline | None, crs: CRS | None = None) -> str:
    def span(corners: Floats, crs: CRS | None) -> str:
        return describe_extent(corners) + (f" in {crs.name}" if crs else "")

    window = f", and the window {span(area.corners, area.crs)}" if area else ""
    return f"The points span {span(np.array(extent(xy)), crs)}{window}."


def zero_is_blank(xy: Floats, crs: CRS | None, area: Outline | None) -> bool:
    """Whether there are rows at (0, 0), much further from the others than those lie apart."""
    if xy.shape[1] != 2 or not (zero := at_origin(xy)).any() or zero.all():
        return False
    in_degrees = crs is not None and crs.is_geographic
    shares_plane = not in_degrees and area is not None and crs in (None, area.crs or crs)
    if area and shares_plane and area.shape.intersects(shapely.Point(0, 0)):
        return False
    others = xy[~zero]
    low, high = extent(others)
    spacing = float(np.linalg.norm(high - low) / np.sqrt(len(others)))
    least = 100_000 / unit_metres(crs) if crs else 0 if spacing else np.inf
    return bool(np.hypot(*others.T).min() > max(3 * spacing, least))
