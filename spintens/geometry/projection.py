"""Points and shapes from one CRS to another. Coordinates are always east first."""

from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from spintens.errors import DataError, UsageError
from spintens.geometry.arrays import Floats
from spintens.geometry.coverage import boundary_edges
from spintens.geometry.sphere import RADIUS, wrap

WGS84 = CRS.from_epsg(4326)
_PROBES = 5000


def parse_crs(given: Any, option: str) -> CRS:
    try:
        crs = CRS.from_user_input(given).to_2d()
    except ProjError:
        crs = None
    if crs is None or not (crs.is_geographic or crs.is_projected):
        raise UsageError(
            f"{option} {given}: that is no geographic or projected CRS that PROJ knows. "
            "Give a code such as EPSG:32632, WKT or a PROJ string."
        )
    return crs


def crs_name(crs: CRS) -> str:
    """Its code where it carries one, else text from which PROJ can rebuild it."""
    if code := crs.to_json_dict().get("id"):
        return f"{code['authority']}:{code['code']}"
    return crs.srs.removesuffix(" +type=crs") if crs.srs.startswith("+") else crs.to_wkt()


def unit_metres(crs: CRS) -> float:
    """The length of one unit of the coordinates; for an angle, along the equator."""
    return crs.axis_info[0].unit_conversion_factor * (RADIUS if crs.is_geographic else 1)


def degrees_for(crs: CRS) -> CRS:
    """Longitude and latitude that are quick to reach from a CRS, and within 1 km of WGS 84's.

    For PROJ to find the way to another datum takes up to a tenth of a second.
    """
    own = crs.geodetic_crs
    if own is None or own.axis_info[0].unit_name != "degree":
        return WGS84
    return WGS84 if own.prime_meridian and own.prime_meridian.longitude else own


@lru_cache(maxsize=32)
def _transformer(source: str, target: str) -> Transformer:
    try:
        return Transformer.from_crs(source, target, always_xy=True)
    except ProjError:
        raise DataError(
            f"PROJ knows no way from the CRS {CRS(source).name!r} to {CRS(target).name!r}. "
            "Use --src-crs none to take the coordinates as plain numbers."
        ) from None


def project(xy: Floats, source: CRS, target: CRS) -> Floats:
    """What cannot be projected comes back infinite."""
    if source == target or not len(xy):
        return xy
    x, y = np.array(xy.T, float, order="C")
    return np.column_stack(_transformer(source.srs, target.srs).transform(x, y, inplace=True))


def densify(shapes: Any, crs: CRS) -> Any:
    """Edges so short that projecting their ends alone moves them by a few metres at most."""
    if not np.size(shapes):
        return shapes
    west, south, east, north = shapely.total_bounds(shapes)
    size, metre = np.nan_to_num(max(east - west, north - south)), 1 / unit_metres(crs)
    step = max(np.clip(size / 128, 200 * metre, 10_000 * metre), size / 10_000)
    return shapely.segmentize(shapes, step)


def polygons_of(shape: shapely.Geometry) -> shapely.Geometry:
    """The valid polygon that a shape's rings enclose: both halves of a bow tie, overlaps once."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    parts = parts[shapely.get_dimensions(parts) == 2]
    whole = parts[0] if len(parts) == 1 else shapely.multipolygons(parts)
    if whole is not None and whole.is_valid:
        return whole
    broken = ~shapely.is_valid(parts)
    parts[broken] = shapely.make_valid(parts[broken], method="structure", keep_collapsed=False)
    return shapely.disjoint_subset_union_all(parts)


def without_slivers(shape: shapely.Geometry, crs: CRS | None) -> shapely.Geometry:
    """With gaps closed that are under half a metre wide, and tiny beside the whole shape."""
    size = np.ptp(np.reshape(shape.bounds, (2, 2)), axis=0).max()
    width = min(size / 1e4, 0.5 / unit_metres(crs)) if crs else min(size / 1e5, 0.5)
    # Closing is slow, so first see whether steps out from the boundary land inside again.
    starts, ends = boundary_edges(shape).transpose(1, 0, 2)
    lengths = np.hypot(*(ends - starts).T)
    reached = lengths.cumsum()
    along = (np.arange(_PROBES) + 0.5) * reached[-1] / _PROBES
    edge = np.searchsorted(reached, along)
    ahead = (ends[edge] - starts[edge]) / lengths[edge, None]
    probes = (
        ends[edge] - ahead * (reached[edge] - along)[:, None] + ahead[:, ::-1] * [width, -width]
    )
    if shapely.contains_xy(shape, *probes.T).sum() < 3:
        return shape
    return shape.buffer(width / 2, join_style="mitre").buffer(-width / 2, join_style="mitre")


def project_shapes(shapes: Any, source: CRS, target: CRS) -> Any:
    """One geometry or an array of them. Long edges stay put, and 180° tears nothing."""
    if source == target:
        return shapes
    moved = np.array(densify(shapes, source), object, ndmin=1)
    # Adding zero turns -0.0 into 0.0, or a ring might start at 180° and end at -180°.
    moved = shapely.transform(moved, lambda xy: project(xy + 0.0, source, target))
    if not np.isfinite(shapely.get_coordinates(moved)).all():
        raise DataError(
            f"A shape in {source.name} reaches beyond what the map's CRS can show. Check that its "
            "CRS is right, or clip it to the study area. A file with no CRS takes the points'."
        )
    if target.is_geographic:
        west, _, east, _ = shapely.bounds(moved).T
        for torn in np.flatnonzero((east - west > 180) & (shapely.get_dimensions(moved) == 2)):
            moved[torn] = _mend_at_180(moved[torn])
    else:
        # The two sides of a cut along 180° differ by rounding; make them meet.
        moved = shapely.transform(moved, lambda xy: xy.round(7))
    for broken in np.flatnonzero((shapely.get_dimensions(moved) == 2) & ~shapely.is_valid(moved)):
        moved[broken] = polygons_of(moved[broken])
    return moved[0] if isinstance(shapes, shapely.Geometry) else moved


def _mend_at_180(shape: shapely.Geometry) -> shapely.Geometry:
    parts = []
    for polygon in shapely.get_parts(shape):
        shell, *holes = (_enclosed_by(ring) for ring in shapely.get_rings(polygon))
        parts.append(shell - shapely.union_all(holes))
    return shapely.union_all(parts)


def _enclosed_by(ring: shapely.LinearRing) -> shapely.Geometry:
    lonlat = shapely.get_coordinates(ring).round(11)
    lonlat[1:, 0] -= 360 * np.cumsum(np.round(np.diff(lonlat[:, 0]) / 360))
    first, last = lonlat[0, 0], lonlat[-1, 0]
    if abs(last - first) > 180:  # it goes round a pole
        pole = np.copysign(90, lonlat[:, 1].mean())
        lonlat = np.vstack([lonlat, [[last, pole], [first, pole]]])
    # On a binary grid a shift by 360° is exact, so the ends of such a ring meet again.
    return wrap(polygons_of(shapely.Polygon(np.round(lonlat * 2.0**36) / 2.0**36)))
