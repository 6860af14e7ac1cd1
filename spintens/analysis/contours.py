"""The smallest areas that hold given shares of a raster's events.

The cells, taken from the highest down, give the size of such an area well, but its threshold
badly: that jumps from one cell's value to the next. So the threshold is solved for, as that of the
interpolated contour which encloses this size.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
from affine import Affine

from spintens.geometry.arrays import Floats
from spintens.geometry.coverage import cell_coverage, owned_edges
from spintens.geometry.projection import polygons_of

_AREA_TOLERANCE = 5e-4
# Cells taken as flat put a little less inside a true contour than it holds. More than this is
# missing only where the peaks are a few cells wide, and there the share decides, not the size.
_SHORTFALL = 0.005


@dataclass(frozen=True)
class Contour:
    shape: shapely.MultiPolygon  # in cell coordinates
    threshold: float
    area: float
    share: float  # that it holds: above the one asked for where many cells have the same value


class Contours:
    """`values` are per area, with NaN for NoData; some are positive and none is negative."""

    def __init__(self, values: Floats, areas: Floats) -> None:
        self._values = values
        self._areas = np.where(np.isnan(values), 0, areas)
        positive = values > 0
        order = np.argsort(-values[positive])
        self._falling = values[positive][order].astype(float)
        sizes = self._areas[positive][order]
        self._sizes = np.append(0, np.cumsum(sizes))
        self._events = np.append(0, np.cumsum(sizes * self._falling))
        self._surface = _extended(values)
        self._peaks = [self._surface[1:-1, 1:-1].max(axis=axis) for axis in (1, 0)]

    def holding(self, share: float) -> Contour:
        from scipy.optimize import brentq

        events = share * self._events[-1]
        size = float(np.interp(events, self._events, self._sizes))
        tried: dict[float, tuple[float, Contour]] = {}

        def surplus(threshold: float) -> float:
            if threshold not in tried:
                found = self._above(threshold)
                spare = min(found.area / size - 1, found.share - share * (1 - 2 * _SHORTFALL))
                tried[threshold] = (spare if abs(spare) > _AREA_TOLERANCE else 0), found
            return tried[threshold][0]

        low = high = float(self._falling[np.searchsorted(self._events, events) - 1])
        for step in 1 + 0.02 * 3.0 ** np.arange(12):
            if surplus(high) > 0:
                low, high = high, high * step
            elif surplus(low) < 0:
                low, high = low / step, low
        if surplus(low) > 0 > surplus(high):
            brentq(surplus, low, high, xtol=1e-7 * low, disp=False)
        enough = [threshold for threshold, (spare, _) in tried.items() if spare >= 0]
        return self._trimmed(tried[max(enough, default=low)][1])

    def _above(self, threshold: float) -> Contour:
        """Its shape may reach into NoData, but its area and share do not count that."""
        from contourpy import contour_generator

        if threshold >= self._falling[0]:
            return Contour(shapely.MultiPolygon(), threshold, 0, 0)
        rows, columns = (_span(peaks > threshold) for peaks in self._peaks)
        # One cell more each way, in the surface that has a rim.
        around = self._surface[rows.start : rows.stop + 2, columns.start : columns.stop + 2]
        filled = contour_generator(z=around, fill_type="ChunkCombinedOffsetOffset")
        chunks: Any = filled.filled(threshold, np.inf)
        (xy,), (rings,), (polygons,) = chunks
        corner = np.array([columns.start, rows.start])
        parts = shapely.from_ragged_array(
            shapely.GeometryType.POLYGON, xy + corner - 0.5, (rings, polygons)
        )
        areas = self._areas[rows, columns]
        covered = areas * cell_coverage(owned_edges(parts)[0] - corner, areas.shape)
        share = float(np.einsum("rc,rc", covered, around[1:-1, 1:-1]) / self._events[-1])
        return Contour(shapely.multipolygons(parts), threshold, float(covered.sum()), share)

    def _trimmed(self, contour: Contour) -> Contour:
        """Valid, and within the cells that have data."""
        from rasterio.features import shapes

        shape = polygons_of(contour.shape)
        left, top, right, bottom = (max(int(side), 0) for side in shape.bounds)
        known = ~np.isnan(self._values[top : bottom + 1, left : right + 1])
        patches = shapes(known.view(np.uint8), known, transform=Affine.translation(left, top))
        footprint = shapely.MultiPolygon([shapely.geometry.shape(patch) for patch, _ in patches])
        parts = shapely.get_parts(shape & polygons_of(footprint))
        return replace(contour, shape=shapely.multipolygons(parts[shapely.area(parts) > 0]))


def _span(wanted: np.ndarray) -> slice:
    """From the cell before the first to the one after the last."""
    first, last = np.flatnonzero(wanted)[[0, -1]].tolist()
    return slice(max(first - 1, 0), min(last + 2, len(wanted)))


def _extended(values: Floats) -> Floats:
    """With a rim, and NoData filled from its neighbours, so that contours run on to the edge."""
    rows, columns = values.shape
    padded = np.pad(values, 2, constant_values=np.nan)
    surface = padded[1:-1, 1:-1].copy()
    for offsets in (((0, 1), (2, 1), (1, 0), (1, 2)), ((0, 0), (0, 2), (2, 0), (2, 2))):
        beside = [padded[row : row + rows + 2, at : at + columns + 2] for row, at in offsets]
        highest = np.fmax(np.fmax(*beside[:2]), np.fmax(*beside[2:]))
        np.copyto(surface, highest, where=np.isnan(surface))
    return np.nan_to_num(surface, copy=False)
