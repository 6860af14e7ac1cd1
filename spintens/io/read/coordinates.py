"""What the numbers of an input mean: their CRS, and which of them stand for "unknown"."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import shapely
from pyproj import CRS, Proj
from pyproj.aoi import AreaOfInterest
from pyproj.database import query_crs_info
from pyproj.enums import PJType
from pyproj.exceptions import ProjError

from spintens.errors import DataError
from spintens.geometry.arrays import Bools, Floats, extent
from spintens.geometry.projection import unit_metres
from spintens.geometry.window import PlaneWindow
from spintens.io.read.area import Outline, describe_extent
from spintens.io.read.records import Records

_SAMPLE = 2000
_BEYOND_USE = 5  # degrees: a UTM zone often serves a whole country


@dataclass(frozen=True)
class Coordinates:
    crs: CRS | None
    zero_is_blank: bool = False

    def possible(self, records: Records) -> Records:
        if self.zero_is_blank:
            fault = "lie at exactly (0, 0), far from all the others,"
            records = records.without(_at_origin(records.xy), fault)
        if self.crs is not None and self.crs.is_geographic and len(records):
            records = records.without(_off_the_globe(records.xy), "have impossible degrees")
        return records


def _at_origin(xy: Floats) -> Bools:
    return (xy[:, 0] == 0) & (xy[:, 1] == 0)


def _off_the_globe(xy: Floats) -> Bools:
    return (np.abs(xy[:, 0]) > 360) | (np.abs(xy[:, 1]) > 90)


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
            raise _not_degrees(xy, name, area, bool(swapped))
    if stated is not None or area is None or area.crs is None:
        return stated, []
    window = PlaneWindow(area.shape)
    if window.contains(some_of(xy)).any() or window.contains(xy).any():
        return area.crs, [
            f"{name} states no CRS, and was taken to be in the window's, {area.crs.name}."
        ]
    return None, []


def check_projected(
    xy: Floats, given: CRS, stated: CRS | None, area: Outline | None, name: str
) -> None:
    """People give --src-crs the CRS that they want, and not the one that they have."""
    if (stated is not None and not stated.is_geographic) or _off_the_globe(some_of(xy)).all():
        return
    wrong, blank = _off_the_globe(xy), _at_origin(xy)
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
        f"{given.name}. {extents(xy[~blank], None)} {remedy}; --dst-crs sets a raster's CRS."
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
    example = "EPSG:32632 if they are in UTM zone 32N"
    if not _off_the_globe(xy).any():
        example = "EPSG:4326 if they are longitude and latitude"
    elif area and area.crs and (fitting := _fitting_crs(xy, area)):
        example = f"{fitting}, which puts them in the window"
    return DataError(
        f"{name} states no CRS{', and the window’s does not fit it' if area and area.crs else ''}. "
        f"{extents(xy, area)} Give the CRS with --src-crs, such as --src-crs {example}, "
        "or use --src-crs none for plain planar numbers."
    )


def _fitting_crs(xy: Floats, area: Outline) -> str | None:
    """The first projected CRS in use there that fits; UTM zones are the likeliest."""
    low, high = extent(area.lonlat())
    x, y = some_of(xy).T
    known = query_crs_info("EPSG", [PJType.PROJECTED_CRS], AreaOfInterest(*low, *high))
    for crs in sorted(known, key=lambda crs: not crs.name.startswith("WGS 84 / UTM"))[:300]:
        with suppress(ProjError):
            lonlat = np.column_stack(Proj(f"EPSG:{crs.code}")(x, y, inverse=True))
            if ((lonlat >= low) & (lonlat <= high)).all(axis=1).mean() > 0.5:
                return f"EPSG:{crs.code} ({crs.name})"
    return None


def _not_degrees(xy: Floats, name: str, area: Outline | None, swapped: bool) -> DataError:
    cause = (
        "Longitude and latitude seem to be swapped: exchange them with --x-field and --y-field."
        if swapped
        else "They seem to be projected: give their CRS with --src-crs."
    )
    return DataError(f"The coordinates of {name} cannot be degrees. {extents(xy, area)} {cause}")


def some_of(xy: Floats) -> Floats:
    return xy[:: len(xy) // _SAMPLE + 1]


def extents(xy: Floats, area: Outline | None, crs: CRS | None = None) -> str:
    def span(corners: Floats, crs: CRS | None) -> str:
        return describe_extent(corners) + (f" in {crs.name}" if crs else "")

    window = f", and the window {span(area.corners, area.crs)}" if area else ""
    return f"The points span {span(np.array(extent(xy)), crs)}{window}."


def zero_is_blank(xy: Floats, crs: CRS | None, area: Outline | None) -> bool:
    """Whether there are rows at (0, 0), much further from the others than those lie apart."""
    if xy.shape[1] != 2 or not (zero := _at_origin(xy)).any() or zero.all():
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
