"""The globe as the sphere that has the area of WGS 84, and windows on it."""

from functools import cached_property

import numpy as np
import shapely
from shapely.affinity import translate

from spintens.geometry.arrays import Bools, Floats
from spintens.geometry.coverage import boundary_edges
from spintens.geometry.window import PlaneWindow, Window

RADIUS = 6_371_007.180918

# Series in sin 2φ, sin 4φ and sin 6φ between geodetic and authalic latitude, good to 2 mm.
_POWERS = 0.00669437999014 ** np.arange(1, 4)  # of the squared eccentricity
_TO_AUTHALIC = [[-1 / 3, -31 / 180, -59 / 560], [0, 17 / 360, 61 / 1260], [0, 0, -383 / 45360]]
_TO_GEODETIC = [[1 / 3, 31 / 180, 517 / 5040], [0, 23 / 360, 251 / 3780], [0, 0, 761 / 45360]]
_LONGEST_EDGE = 0.5  # degrees


def _convert_latitude(radians: Floats, series: list[list[float]]) -> Floats:
    first, second, third = np.array(series) @ _POWERS
    cos = np.cos(2 * radians)
    return radians + np.sin(2 * radians) * (first - third + cos * (2 * second + 4 * third * cos))


def to_cartesian(lonlat: Floats) -> Floats:
    """(n, 3) metres. Latitudes become authalic, so that areas are true."""
    lon = np.radians(lonlat[:, 0])
    lat = _convert_latitude(np.radians(lonlat[:, 1]), _TO_AUTHALIC)
    across = RADIUS * np.cos(lat)
    return np.column_stack([across * np.cos(lon), across * np.sin(lon), RADIUS * np.sin(lat)])


def to_lonlat(xyz: Floats) -> Floats:
    x, y, z = xyz.T
    lat = _convert_latitude(np.arctan2(z, np.hypot(x, y)), _TO_GEODETIC)
    return np.degrees(np.column_stack([np.arctan2(y, x), lat]))


def tangents(points: Floats) -> tuple[Floats, Floats]:
    """Unit vectors east and north on the sphere; at a pole, any such pair."""
    longitude = np.arctan2(points[:, 1], points[:, 0])
    east = np.column_stack([-np.sin(longitude), np.cos(longitude), np.zeros(len(points))])
    return east, np.cross(points / RADIUS, east)


def enclosing_cap(lonlat: Floats) -> tuple[Floats, float]:
    """The centre of a small circle around the places, and its radius in degrees.

    It is close to the least such circle where that is under a hemisphere.
    """
    unit = to_cartesian(lonlat) / RADIUS
    centre = np.array([(column.min() + column.max()) / 2 for column in unit.T])
    if np.linalg.norm(centre) < 0.1:
        return np.zeros(2), 180.0
    for _ in range(2):
        centre /= np.linalg.norm(centre)
        tangents = np.linalg.svd(centre[None])[2][1:]
        hull = shapely.linestrings(np.vstack([unit, unit[:1]]) @ tangents.T).convex_hull
        circle = shapely.minimum_bounding_circle(hull)
        middle = np.reshape((hull if circle.is_empty else circle).bounds, (2, 2)).mean(axis=0)
        centre = centre + middle @ tangents
    centre /= np.linalg.norm(centre)
    reach = np.degrees(np.arccos(np.clip((unit @ centre).min(), -1, 1)))
    return to_lonlat(centre[None])[0], float(reach)


def wrap(shape: shapely.Geometry, centre: float = 0.0) -> shapely.Geometry:
    """A valid shape in degrees, cut and joined so that it lies within 180° of a longitude."""
    west, _, east, _ = shape.bounds
    if shape.is_empty or (west >= centre - 180 and east <= centre + 180):
        return shape
    globe = shapely.box(centre - 180, -90, centre + 180, 90)
    turns = range(round((west - centre) / 360), round((east - centre) / 360) + 1)
    parts = shapely.get_parts([translate(shape, -360 * turn) & globe for turn in turns])
    return shapely.union_all(parts[shapely.get_dimensions(parts) == shapely.get_dimensions(shape)])


class SphereWindow(Window):
    """A valid polygon whose edges are straight in longitude and latitude."""

    def __init__(self, shape: shapely.Polygon | shapely.MultiPolygon) -> None:
        self.shape = wrap(shape)

    @classmethod
    def whole(cls) -> "SphereWindow":
        return cls(shapely.box(-180, -90, 180, 90))

    @cached_property
    def area(self) -> float:
        def equal_area(lonlat: Floats) -> Floats:
            return np.column_stack([RADIUS * np.radians(lonlat[:, 0]), to_cartesian(lonlat)[:, 2]])

        return float(shapely.transform(self.shape.segmentize(0.05), equal_area).area)

    @cached_property
    def diameter(self) -> float:
        outline = shapely.get_coordinates(self.shape.segmentize(_LONGEST_EDGE))
        return RADIUS * float(np.radians(min(2 * enclosing_cap(outline)[1], 180)))

    @cached_property
    def edges(self) -> Floats:
        """(m, 2, 3) starts and ends of the true boundary, with the inside on their left."""
        edges = boundary_edges(self.shape.segmentize(_LONGEST_EDGE))
        lon, lat = edges[..., 0], edges[..., 1]
        on_seam = (np.abs(lon) == 180).all(axis=1)
        at_pole = (np.abs(lat) == 90).all(axis=1)
        edges = np.concatenate([edges[~on_seam & ~at_pole], _open_seam(lat[on_seam])])
        return to_cartesian(edges.reshape(-1, 2)).reshape(-1, 2, 3)

    def contains(self, xy: Floats) -> Bools:
        if not len(self.edges):
            return np.isfinite(xy[:, 0])
        # Rounding puts a point that came from the boundary back on it.
        lonlat = to_lonlat(xy).round(7)
        inside = self._chart.contains(lonlat)
        on_seam = np.abs(lonlat[:, 0]) == 180
        inside[on_seam] |= self._chart.contains(lonlat[on_seam] * [-1, 1])
        return inside

    @cached_property
    def _chart(self) -> PlaneWindow:
        return PlaneWindow(self.shape)


def _open_seam(latitudes: Floats) -> Floats:
    """Of edges along 180°, the stretches that no edge on the other side runs against."""
    breaks, index = np.unique(latitudes.round(9).ravel(), return_inverse=True)
    starts, ends = (np.bincount(end, minlength=len(breaks)) for end in index.reshape(-1, 2).T)
    northward = np.cumsum(starts - ends)[:-1]
    stretches = np.column_stack([breaks[:-1], breaks[1:]])
    lat = np.concatenate([stretches[northward > 0], stretches[northward < 0, ::-1]])
    return np.stack([np.full_like(lat, 180.0), lat], axis=-1)
