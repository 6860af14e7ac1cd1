"""A window's boundary, with no more vertices than a mesh of a given size needs."""

from collections.abc import Callable

import numpy as np
import shapely

from spintens.geometry.arrays import Bools, Floats, Ints, expand, sum_by

# Shares of the local edge length.
_TOLERANCE = 0.12
_SPECK = 0.15  # the side of an island or a lake that is too small to mesh
_HAIRLINE = 1e-3  # the width of a channel that may close
_LONGEST = 1.3
# Tolerances that keep the area of narrow parts, and that of small islands with events.
_OF_WIDTH, _OF_SIDE = 0.1, 0.008  # shares of the mean width, and of the area's root

SizeAt = Callable[[Floats], Floats]


class Outline:
    """Douglas and Peucker's simplification, with a tolerance that varies from place to place.

    No shortcut crosses another, or leaves land nearer to the opposite shore than to its own. So
    channels stay open, and events stay on their side.
    """

    def __init__(self, shape: shapely.Geometry, events: Floats) -> None:
        parts = shapely.get_parts(shapely.orient_polygons(shapely.remove_repeated_points(shape)))
        parts = parts[shapely.area(parts) > 0]
        rings, self.part = shapely.get_rings(parts, return_index=True)
        self.xy, self.ring = shapely.get_coordinates(rings, return_index=True)
        self.z = self.xy.view(complex)[:, 0]
        self.first = np.flatnonzero(np.diff(self.ring, prepend=-1))
        self.last = np.append(self.first[1:], len(self.xy)) - 1
        self.ring_side = np.sqrt(shapely.area(shapely.polygons(rings)))
        self.ring_length = shapely.length(rings)
        self.width = 2 * shapely.area(parts) / shapely.length(parts)
        self.is_shell = np.diff(self.part, prepend=-1) > 0
        self._parts, self._events = parts, events[np.argsort(events[:, 0])]
        self._has_events: dict[int, bool] = {int(np.argmax(shapely.area(parts))): True}

    def simplified(self, size_at: SizeAt, rough: bool) -> shapely.Geometry:
        """A valid polygon whose edges are no longer than the mesh's. `rough` may join shores."""
        wanted, tolerances = self._wanted_rings(size_at)
        keep = np.zeros(len(self.xy), bool)
        keep[self.first[wanted]] = keep[self.last[wanted]] = True
        self._add_far_vertices(keep, wanted, tolerances * (3 if rough else 1), size_at)
        if not rough:
            self._part_shores(keep, wanted, size_at)
        xy, ring = _subdivided(self.xy[keep], self.ring[keep], size_at)
        is_whole = np.bincount(ring, minlength=len(wanted)) >= 4
        is_whole &= is_whole[self.is_shell][self.part]
        xy, ring = xy[is_whole[ring]], ring[is_whole[ring]]
        rings = shapely.linearrings(xy, indices=np.unique(ring, return_inverse=True)[1])
        part = np.unique(self.part[is_whole], return_inverse=True)[1]
        shape = shapely.multipolygons(shapely.polygons(rings, indices=part))
        if not shape.is_valid:
            shape = shapely.make_valid(shape, method="structure", keep_collapsed=False)
        # Snapping leaves no vertex a rounding error away from an edge, which would make a sliver.
        finest = min(_HAIRLINE * size_at(xy).min(), self.width[self.part[is_whole]].max() / 100)
        return shapely.set_precision(shape, 2.0 ** np.floor(np.log2(finest / 4)))

    def _wanted_rings(self, size_at: SizeAt) -> tuple[Bools, Floats]:
        """All but small lakes and small islands without events; and the tolerance for each."""
        size = size_at(self.xy[self.first])
        wanted = (self.ring_side > _SPECK * size) | (self.ring_length > 2 * size)
        tolerances = _OF_WIDTH * self.width[self.part]
        for ring in np.flatnonzero(self.is_shell & (self.ring_side < 3 * size)):
            if self._holds_events(int(self.part[ring])):
                wanted[ring] = True
                tolerances[ring] = min(tolerances[ring], _OF_SIDE * self.ring_side[ring])
        return wanted & wanted[self.is_shell][self.part], tolerances

    def _holds_events(self, part: int) -> bool:
        if part not in self._has_events:
            west, south, east, north = self._parts[part].bounds
            x, y = self._events.T
            near = slice(x.searchsorted(west), x.searchsorted(east, "right"))
            x, y = self._events[near][(y[near] >= south) & (y[near] <= north)].T
            self._has_events[part] = bool(shapely.intersects_xy(self._parts[part], x, y).any())
        return self._has_events[part]

    def _farthest(self, start: Ints, end: Ints) -> tuple[Ints, Floats]:
        """The vertex between each start and end that lies farthest from the shortcut; how far."""
        counts = end - start - 1
        span, step = expand(counts)
        vertex = start[span] + 1 + step
        distance = _distance(self.z[vertex], self.z[start][span], self.z[end][span])
        worst = np.maximum.reduceat(distance, np.cumsum(counts) - counts)
        ties = np.flatnonzero(distance == worst[span])
        # The middle one of equals, or a comb's teeth would be split off one at a time.
        tied = np.bincount(span[ties])
        return vertex[ties[np.cumsum(tied) - (tied + 1) // 2]], worst

    def _add_far_vertices(
        self, keep: Bools, wanted: Bools, tolerances: Floats, size_at: SizeAt
    ) -> None:
        start, end, depth = self.first[wanted], self.last[wanted], 0
        while (is_open := end - start > 1).any():
            start, end, depth = start[is_open], end[is_open], depth + 1
            vertex, distance = self._farthest(start, end)
            size = size_at(self.xy[vertex])
            split = distance > np.minimum(_TOLERANCE * size, tolerances[self.ring[vertex]])
            # Long shortcuts may pass where the mesh is finer, and a ring needs three vertices.
            is_long = np.hypot(*(self.xy[end] - self.xy[start]).T) > 2 * size
            split |= (distance > _HAIRLINE * size) & (is_long | (depth <= 2))
            if depth > 30 and depth % 2:  # spirals and zigzags would take quadratic time
                vertex = (start + end) // 2
            keep[vertex[split]] = True
            start, end = np.r_[start[split], vertex[split]], np.r_[vertex[split], end[split]]

    def _part_shores(self, keep: Bools, wanted: Bools, size_at: SizeAt) -> None:
        """Put vertices back until no shortcut trespasses on another shore."""
        changed = keep.copy()
        for _ in range(30):
            kept = np.flatnonzero(keep)
            is_edge = self.ring[kept[1:]] == self.ring[kept[:-1]]
            start, end = kept[:-1][is_edge], kept[1:][is_edge]
            is_new, short = changed[start] | changed[end], np.flatnonzero(end - start > 1)
            if not len(short) or not is_new.any():
                return
            vertex, depth = start.copy(), np.zeros(len(start))
            vertex[short], depth[short] = self._farthest(start[short], end[short])
            ends, margin = self.xy[[start, end]], 2 * depth[:, None]
            boxes = shapely.box(*(ends.min(axis=0) - margin).T, *(ends.max(axis=0) + margin).T)
            one, other = shapely.STRtree(boxes).query(boxes[is_new])
            one = np.flatnonzero(is_new)[one]
            one, other = np.r_[one, other], np.r_[other, one]
            guilty = np.zeros(len(start), bool)
            pairs = (start[one], end[one], start[other], end[other])
            deeper = np.where(depth[one] > depth[other], one, other)
            guilty[deeper[self._cross(*pairs) | self._cuts_off_towards(*pairs)]] = True
            if len(new := short[is_new[short]]):
                guilty[new] |= self._swallows_ring(start[new], end[new], wanted)
            vertex, depth = vertex[guilty], depth[guilty]
            changed[:] = False
            changed[vertex[depth > _HAIRLINE * size_at(self.xy[vertex])]] = True
            keep |= changed

    def _cross(self, a: Ints, b: Ints, c: Ints, d: Ints) -> Bools:
        """Whether the segments ab and cd pass through each other."""
        p, q, r, s = self.z[[a, b, c, d]]
        apart = (p != r) & (p != s) & (q != r) & (q != s)
        return apart & (_side(r, p, q) * _side(s, p, q) < 0) & (_side(p, r, s) * _side(q, r, s) < 0)

    def _cuts_off_towards(self, a: Ints, b: Ints, c: Ints, d: Ints) -> Bools:
        """Whether land that the shortcut ab cuts off lies nearer to the facing shore cd."""
        p, q, r, s = self.z[[a, b, c, d]]
        pair, step = expand((b - a - 1) * (((q - p) * (s - r).conj()).real < 0))
        z, p, q, r, s = self.z[a[pair] + 1 + step], p[pair], q[pair], r[pair], s[pair]
        is_lost = (_side(z, p, q) < 0) & (_distance(z, r, s) < 1.2 * _distance(z, p, q))
        return sum_by(pair, is_lost.astype(float), len(a)) > 0

    def _swallows_ring(self, start: Ints, end: Ints, wanted: Bools) -> Bools:
        """Whether an island or a lake lies between each shortcut and the boundary it replaces."""
        rings = np.flatnonzero(wanted)
        span, step = expand(end - start + 1)
        bays = shapely.polygons(shapely.linearrings(self.xy[start[span] + step], indices=span))
        marks = self.xy[self.first[rings]]
        bay, mark = shapely.STRtree(shapely.points(marks)).query(bays)
        inside = shapely.contains_xy(bays[bay], *marks[mark].T)
        return sum_by(bay, inside & (rings[mark] != self.ring[start[bay]]), len(start)) > 0


def _side(z: np.ndarray, start: np.ndarray, end: np.ndarray) -> Floats:
    """Positive on the left of a segment, where the land is. Points are complex numbers."""
    return ((z - start) * (end - start).conj()).imag


def _distance(z: np.ndarray, start: np.ndarray, end: np.ndarray) -> Floats:
    offset, chord = z - start, end - start
    share = (offset * chord.conj()).real / np.maximum(chord.real**2 + chord.imag**2, 1e-300)
    return np.abs(offset - np.clip(share, 0, 1) * chord)


def _subdivided(xy: Floats, ring: Ints, size_at: SizeAt) -> tuple[Floats, Ints]:
    """Cut long edges in two or three until all are short enough."""
    unsure = np.append(ring[1:] == ring[:-1], False)
    while unsure.any():
        along = np.diff(xy, axis=0, append=xy[-1:])
        excess = np.zeros(len(xy))
        excess[unsure] = np.hypot(*along[unsure].T) / size_at(xy[unsure] + along[unsure] / 2)
        pieces = np.where(excess > _LONGEST, np.where((excess > 2.4) & (excess < 3.5), 3, 2), 1)
        edge, step = expand(pieces)
        xy = xy[edge] + along[edge] * (step / pieces[edge])[:, None]
        ring, unsure = ring[edge], pieces[edge] > 1
    return xy, ring
