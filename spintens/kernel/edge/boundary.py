"""e(x) as an integral along the boundary: exact, and cheap where few edges are within reach."""

import math

import numpy as np

from spintens.geometry.arrays import Floats, gauss_legendre
from spintens.geometry.neighbours import Neighbours
from spintens.geometry.outline import edge_lengths, pieces_of
from spintens.geometry.sphere import RADIUS, SphereWindow, tangents
from spintens.geometry.window import PlaneWindow
from spintens.kernel.kernels import Kernel
from spintens.kernel.sums.gridded import Accuracy

MOST_PIECES = 200_000


def along_boundary(
    window: PlaneWindow | SphereWindow, xy: Floats, kernel: Kernel, h: float
) -> Floats:
    """Each piece of boundary hides, within the angle that it fills, the kernel's mass beyond it."""
    if not len(window.edges) or not len(xy):
        return np.ones(len(xy))
    lengths = edge_lengths(window.edges)
    longest = max(kernel.sigma(h), float(lengths.sum()) / MOST_PIECES)
    start, along = pieces_of(window.edges, longest)
    longest = min(longest, float(lengths.max()))
    count = 24 if longest > kernel.sigma(h) else 3 if longest > kernel.sigma(h) / 50 else 1
    on_sphere = isinstance(window, SphereWindow)
    whole = float(kernel.within(np.square(2 * RADIUS / h))) if on_sphere else 1.0
    # A point on the boundary must count as being on one side of it.
    nudge = math.sqrt(min(h, longest) * np.spacing(np.abs(start).max()))
    xy = xy + nudge * np.array([0.6342, 0.7732, 0.3571])[: xy.shape[1]]
    reach = kernel.reach(Accuracy.RASTER.sigmas) * h
    hidden = np.zeros(len(xy))
    for pieces, j, i, _ in Neighbours(xy, start + along / 2, reach + longest / 2):
        first, centres = start[pieces].take(j, axis=0), xy.take(i, axis=0)
        a, b = (
            _seen_from(centres, end) / h for end in (first, first + along[pieces].take(j, axis=0))
        )
        np.add.at(hidden, i, _beyond(a, b, kernel, whole, reach / h, count))
    mass = window.contains(xy) - hidden / whole
    # On the sphere, a point may lie between an edge and the chord that stands for it.
    return mass - (mass > 1.01) + (mass < -0.01)


def _seen_from(centres: Floats, points: Floats) -> Floats:
    """Points as complex numbers around their centres; on the sphere, by chord and azimuth."""
    offset = points - centres
    if offset.shape[1] == 2:
        return offset[:, 0] + 1j * offset[:, 1]
    east, north = tangents(centres)
    bearing = np.einsum("nk,nk->n", offset, east) + 1j * np.einsum("nk,nk->n", offset, north)
    return np.linalg.norm(offset, axis=1) * np.exp(1j * np.angle(bearing))


def _beyond(a: Floats, b: Floats, kernel: Kernel, whole: float, reach: float, count: int) -> Floats:
    """∫ (whole − within) dθ / 2π along the segments from a to b, in bandwidths."""
    length = np.maximum(np.abs(b - a), 1e-300)
    turned = a * np.conj(b - a) / length
    gap = -turned.imag  # positive where the point is on the window's side
    half = np.sqrt(np.maximum(reach**2 - gap**2, 0))
    first, last = np.clip(turned.real, -half, half), np.clip(turned.real + length, -half, half)
    angle = np.arctan2(gap * (last - first), gap**2 + first * last)
    covered = np.zeros(len(a))
    for place, weight in zip(*gauss_legendre(count), strict=True):
        q = np.maximum(gap**2 + (first + place * (last - first)) ** 2, 1e-300)
        covered += weight * kernel.within(q) / q
    return (whole * angle - gap * (last - first) * covered) / (2 * np.pi)
