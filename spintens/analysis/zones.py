"""The expected and the observed events in polygons."""

import math
from collections.abc import Iterator

import numpy as np
import shapely
from affine import Affine
from numpy.typing import ArrayLike

from spintens.analysis.integrals import affordable_nodes, nodes_at_once, steps_of
from spintens.geometry.arrays import Floats, Ints, expand, sum_by
from spintens.geometry.coverage import owned_edges
from spintens.geometry.footprint import region_of, window_in
from spintens.geometry.frame import Frame
from spintens.geometry.grid import Grid
from spintens.geometry.intensity import Field, Intensity
from spintens.geometry.pattern import Pattern
from spintens.geometry.projection import WGS84, polygons_of
from spintens.geometry.quadrature import Quadrature
from spintens.geometry.sphere import SphereWindow, wrap
from spintens.progress import track

_ORDER = 8
_WIDTHS_IN_A_CELL, _MOST_WIDTHS_IN_A_CELL = 1.5, 3
_LEAST_CELLS = 128**2
_MOST_ROWS, _PAIRS_AT_ONCE = 2048, 1 << 20
_NUDGE = np.array([1e-9, math.pi * 1e-10])  # of the extent; along no border that people draw


def expected_events(intensity: Intensity, polygons: np.ndarray) -> Floats:
    """For each polygon, or (steps, polygons); NaN where one is missing.

    Polygons are in working coordinates, and in degrees on the sphere. They may overlap.
    """
    region, steps = region_of([intensity]), steps_of(intensity)
    frame = Frame(WGS84, WGS84) if isinstance(region, SphereWindow) else Frame()
    window = window_in(region, frame, frame.crs)
    zones = _valid(polygons, frame)
    grid = _grid_over(window, frame, intensity.scale, steps)
    wide, batches = intensity.split(grid.ground_cell / _MOST_WIDTHS_IN_A_CELL)

    # The window goes last, to measure what little the nodes miss.
    events = np.zeros((steps, len(zones) + 1))
    if wide is not None:
        events += _integrals(wide, grid, np.append(_clipped(zones, window), window), steps)
    for xy, masses in batches:
        masses = np.atleast_2d(masses)
        events[:, :-1] += _sums(frame.from_working(xy), masses, zones, window.bounds)
        events[:, -1] += masses.sum(axis=1)
    found = events[:, -1].sum()
    events = np.maximum(events[:, :-1], 0) * (intensity.total / found if found > 0 else 1)
    events[:, shapely.is_missing(zones)] = np.nan
    return events[0] if intensity.axis is None else events


def observed_events(pattern: Pattern, polygons: np.ndarray) -> Floats:
    """The weights in each polygon, per replicate, laid out as `expected_events` has them."""
    frame = Frame(WGS84, WGS84) if pattern.xy.shape[1] == 3 else Frame()
    zones, axis = _valid(polygons, frame), pattern.axis
    step: Ints = np.zeros(len(pattern), np.intp)
    steps = 1
    if axis is not None and pattern.z is not None:
        step, steps = axis.step_of(pattern.z), len(axis.labels)
    events = np.zeros(steps * len(zones))
    for zone, row in _members(frame.from_working(pattern.xy), zones, shapely.total_bounds(zones)):
        events += sum_by(step[row] * len(zones) + zone, pattern.weights[row], len(events))
    by_step = events.reshape(steps, -1) / pattern.replicates
    by_step[:, shapely.is_missing(zones)] = np.nan
    return by_step[0] if axis is None else by_step


def _valid(polygons: np.ndarray, frame: Frame) -> np.ndarray:
    zones = np.array(polygons, object)
    for broken in np.flatnonzero(~shapely.is_valid(zones) & ~shapely.is_missing(zones)):
        zones[broken] = polygons_of(zones[broken])
    if frame.spherical:
        for beyond in np.flatnonzero(np.abs(shapely.bounds(zones)[:, ::2]).max(axis=1) > 180):
            zones[beyond] = wrap(zones[beyond])
    return zones


def _clipped(zones: np.ndarray, window: shapely.Geometry) -> np.ndarray:
    shapely.prepare(window)
    touching = shapely.intersects(window, zones)
    clipped = zones.copy()
    clipped[~touching] = None
    crossing = touching & ~shapely.contains_properly(window, zones)
    clipped[crossing] = shapely.intersection(zones[crossing], window)
    return clipped


def _grid_over(window: shapely.Geometry, frame: Frame, scale: float, steps: int) -> Grid:
    west, south, east, north = window.bounds
    width, height = east - west, north - south

    def grid(cell: float) -> Grid:
        columns, rows = math.ceil(width / cell), math.ceil(height / cell)
        transform = Affine(width / columns, 0, west, 0, -height / rows, north)
        return Grid(transform, columns, rows, frame.crs, frame)

    most_cells = affordable_nodes(grid(width), steps) / _ORDER**2
    finest = max(math.sqrt(width * height / most_cells), max(width, height) / most_cells)
    coarsest = math.sqrt(width * height * steps / _LEAST_CELLS)
    return grid(max(min(_WIDTHS_IN_A_CELL * scale / frame.metres_per_unit, coarsest), finest))


def _integrals(values: Field, grid: Grid, zones: np.ndarray, steps: int) -> Floats:
    quadrature = Quadrature(_ORDER)
    zones = grid.shapes_to_cells(zones)
    edges, owner = owned_edges(zones)
    left, top, right, bottom = shapely.bounds(zones).T
    side = max(math.isqrt(nodes_at_once(steps)) // _ORDER, 1)
    integrals = np.zeros((steps, len(zones)))
    for part in track(list(grid.parts(side, side)), "Adding up the zones"):
        rows, columns = part.place_in(grid)
        overlaps = (left < columns.stop) & (right > columns.start)
        near = (overlaps & (top < rows.stop) & (bottom > rows.start))[owner]
        samples = part.per_cell(values, quadrature.nodes(part.width), quadrature.nodes(part.height))
        local = edges[near] - (part.column, part.row)
        integrals += quadrature.over_polygons(samples, local, owner[near], len(zones))
    return integrals


def _sums(xy: Floats, masses: Floats, zones: np.ndarray, bounds: ArrayLike) -> Floats:
    sums = np.zeros((len(masses), len(zones)))
    steps = np.flatnonzero(masses.any(axis=1))
    for zone, point in _members(xy, zones, bounds):
        for step in steps:
            sums[step] += sum_by(zone, masses[step, point], len(zones))
    return sums


def _members(xy: Floats, zones: np.ndarray, bounds: ArrayLike) -> Iterator[tuple[Ints, Ints]]:
    """Batches of pairs of a zone and a point in it. A point on a border goes to one side."""
    nudge = _NUDGE * np.ptp(np.reshape(bounds, (2, 2)), axis=0)
    x, y = (xy + nudge).T
    shapely.prepare(zones)
    boxes, is_placed = shapely.bounds(zones), np.zeros(len(xy), bool)
    for zone, point in _near_boxes(x, y, boxes):
        inside = shapely.intersects_xy(zones[zone], x[point], y[point])
        is_placed[point[inside]] = True
        yield zone[inside], point[inside]
    # Where no zone lies beyond a border, the nudge took its points out.
    rest, reach = np.flatnonzero(~is_placed), nudge.max()
    x, y = xy[rest].T
    for zone, near in _near_boxes(x, y, boxes + reach * np.array([-1, -1, 1, 1])):
        point = rest[near]
        touches = shapely.dwithin(zones[zone], shapely.points(xy[point]), reach) & ~is_placed[point]
        point, first = np.unique(point[touches], return_index=True)
        is_placed[point] = True
        yield zone[touches][first], point


def _near_boxes(x: Floats, y: Floats, boxes: Floats) -> Iterator[tuple[Ints, Ints]]:
    """Batches of pairs of a box and a point: all that lie in it, and few others.

    With the points sorted into rows of cells, a box takes one run from each row that it spans.
    """
    if not len(x):
        return
    low, high = np.array([x.min(), y.min()]), np.array([x.max(), y.max()])
    met = np.flatnonzero(((boxes[:, :2] <= high) & (boxes[:, 2:] >= low)).all(axis=1))
    side = min(math.isqrt(64 * len(met)), _MOST_ROWS) + 1

    def cells(at: Floats, axis: int) -> Ints:
        share = (at - low[axis]) / (high[axis] - low[axis] or 1)
        return np.clip(share * side, 0, side - 1).astype(np.intp)

    cell = cells(y, 1) * side + cells(x, 0)
    order = np.argsort(cell)
    west, south, east, north = (cells(boxes[met, k], k % 2) for k in range(4))
    box, up = expand(north - south + 1)
    row = (south[box] + up) * side
    start, stop = np.searchsorted(cell[order], [row + west[box], row + east[box] + 1])
    batch = np.cumsum(stop - start) // _PAIRS_AT_ONCE
    for runs in np.split(np.arange(len(box)), np.flatnonzero(np.diff(batch)) + 1):
        run, offset = expand(stop[runs] - start[runs])
        yield met[box[runs[run]]], order[start[runs[run]] + offset]
