"""The exact share of each cell of a grid that a polygon covers.

Coordinates are in cells: cell (row, column) is [column, column + 1] × [row, row + 1].
"""

import numpy as np
import shapely

from spintens.geometry.arrays import Floats, Ints, expand


def boundary_edges(shape: shapely.Geometry) -> Floats:
    """The (m, 2, 2) starts and ends of a polygon's edges, with the inside on their left."""
    return owned_edges(np.array([shape]))[0]


def owned_edges(shapes: np.ndarray) -> tuple[Floats, Ints]:
    """The edges of many polygons, and the number of the polygon that each belongs to."""
    parts, shape = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    vertices, ring = shapely.get_coordinates(rings, return_index=True)
    is_edge = (ring[1:] == ring[:-1]) & (vertices[1:] != vertices[:-1]).any(axis=1)
    edges = np.stack([vertices[:-1][is_edge], vertices[1:][is_edge]], axis=1)
    return edges, shape[part[ring[1:][is_edge]]]


def cut_at_gridlines(edges: Floats, shape: tuple[int, int]) -> Floats:
    """Pieces of edges that each lie in one cell. What lies beyond the grid moves to its rim."""
    for axis, cells in enumerate(shape[::-1]):
        start, end = edges[:, 0, axis], edges[:, 1, axis]
        first = np.clip(np.floor(np.minimum(start, end)) + 1, 0, cells + 1)
        last = np.clip(np.ceil(np.maximum(start, end)) - 1, -1, cells)
        is_cut = last >= first
        pieces = _cut(edges[is_cut], axis, first[is_cut], last[is_cut])
        edges = np.concatenate([edges.compress(~is_cut, axis=0), pieces])
        edges[..., axis] = np.clip(edges[..., axis], 0, cells)
    return edges


def _cut(edges: Floats, axis: int, first: Floats, last: Floats) -> Floats:
    """Cut each edge at the lines from its first to its last."""
    cuts = (last - first + 1).astype(np.intp)
    edge, piece = expand(cuts + 1)
    origin, finish = edges[edge, 0], edges[edge, 1]
    line = np.where(finish[:, axis] > origin[:, axis], first[edge] + piece, last[edge] - piece)
    is_cut = piece < cuts[edge]
    along = finish[is_cut] - origin[is_cut]
    share = (line[is_cut] - origin[is_cut, axis]) / along[:, axis]
    finish[is_cut] = origin[is_cut] + share[:, None] * along
    finish[is_cut, axis] = line[is_cut]
    origin[1:][is_cut[:-1]] = finish[is_cut]
    return np.stack([origin, finish], axis=1)


def cell_of(pieces: Floats, shape: tuple[int, int]) -> tuple[Ints, Ints]:
    """The row and column of each piece; the far rim counts as the last cell."""
    middle = ((pieces[:, 0] + pieces[:, 1]) / 2).astype(np.intp)
    return np.minimum(middle[:, 1], shape[0] - 1), np.minimum(middle[:, 0], shape[1] - 1)


def cell_coverage(edges: Floats, shape: tuple[int, int]) -> Floats:
    """Each edge adds the signed area to its right; a running sum carries that along the row."""
    rows, columns = shape
    pieces = cut_at_gridlines(edges, shape)
    row, column = cell_of(pieces, shape)
    drop = pieces[:, 0, 1] - pieces[:, 1, 1]
    left = (pieces[:, 0, 0] + pieces[:, 1, 0]) / 2 - column
    steps = np.zeros((rows, columns + 1))
    np.add.at(steps, (row, column), drop * (1 - left))
    np.add.at(steps, (row, column + 1), drop * left)
    # Going down the rows instead of up mirrors the polygon, and only changes the sign.
    return np.minimum(np.abs(np.cumsum(steps[:, :-1], axis=1)), 1)
