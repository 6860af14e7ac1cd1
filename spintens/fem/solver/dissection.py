"""An order of elimination for a mesh's matrices, by nested dissection. It is found once."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy import sparse

from spintens.geometry.arrays import Floats, Ints, lattice_points

_LEAF = 80  # nodes that are eliminated together, as one dense block
_SHARES = np.linspace(0.3, 0.7, 7)  # of the nodes that a cut may leave on one side

Patch = tuple[slice, slice]


@dataclass(eq=False)
class Front:
    """A block of nodes to eliminate, with the later nodes that they are by then coupled to."""

    own: slice
    size: int
    children: list["Front"]
    nodes: Ints  # own, then border; numbered in the order of elimination
    panel: slice  # where a factor stores its `nodes` by `own` block
    in_parent: Ints = field(init=False)  # the border's places among the parent's nodes
    # Its update's lower triangle, as rectangles: whether each falls on the parent's border and
    # not in its panel, where it falls, and where it lies in the update.
    patches: list[tuple[bool, Patch, Patch]] = field(default_factory=list)

    @property
    def border(self) -> Ints:
        return self.nodes[self.size :]

    def join(self, parent: "Front") -> None:
        """The border lies among the parent's nodes in a few unbroken runs."""
        self.in_parent = place = parent.nodes.searchsorted(self.border)
        is_break = (place[1:] - place[:-1] > 1) | (place[1:] == parent.size)
        breaks = [0, *(is_break.nonzero()[0] + 1).tolist(), len(place)]
        runs = [(slice(a, b), place.item(a), place.item(a) + b - a) for a, b in pairwise(breaks)]
        for k, (columns, left, right) in enumerate(runs):
            skip = parent.size * (is_rest := left >= parent.size)
            across = slice(left - skip, right - skip)
            self.patches += [
                (is_rest, (slice(top - skip, bottom - skip), across), (rows, columns))
                for rows, top, bottom in runs[k:]
            ]


class Dissection:
    """Cuts the nodes in two along a line or plane, puts those on the cut last, and repeats."""

    def __init__(self, coupling: sparse.csr_array, nodes: Floats) -> None:
        self._xy = nodes - nodes[0]
        self._heights = _directions(nodes.shape[1]) @ self._xy.T
        self._reach = np.array(
            [np.maximum.reduceat(h[coupling.indices], coupling.indptr[:-1]) for h in self._heights]
        )
        blocks: list[tuple[Ints, list[int]]] = []
        self._cut(np.arange(len(nodes)), blocks)
        self.order = np.concatenate([members for members, _ in blocks])
        self._rank = np.argsort(self.order)
        self._upper = upper = sparse.triu(coupling[self.order][:, self.order], format="csr")
        upper.sort_indices()
        upper.data = np.arange(upper.nnz)  # each entry's place in a packed matrix
        self.fronts: list[Front] = []  # children before their parents
        self.places = np.empty(upper.nnz, np.intp)  # of the packed entries in a factor's store
        for members, children in blocks:
            self._add_front(len(members), [self.fronts[child] for child in children])
        self.pivots = self.places[upper.indptr[:-1]]

    def _cut(self, members: Ints, blocks: list[tuple[Ints, list[int]]]) -> list[int]:
        children = []
        if len(members) > _LEAF:
            heights, reach = self._heights.take(members, axis=1), self._reach.take(members, axis=1)
            ranks = (_SHARES * len(members)).astype(np.intp)
            levels = np.sort(heights)[:, ranks, None]
            below = heights[:, None] < levels
            on_cut = below & (reach[:, None] >= levels)
            size, lower = np.count_nonzero(on_cut, axis=2), np.count_nonzero(below, axis=2)
            # The shortest cut for the pairs of nodes that it parts.
            cost = (size + 1) / ((lower - size + 1) * (len(members) - lower))
            best = np.unravel_index(np.where(lower, cost, np.inf).argmin(), cost.shape)
            if lower[best]:
                for side in (below[best] & ~on_cut[best], ~below[best]):
                    children += self._cut(members[side], blocks)
                members = members[on_cut[best]]
                members = members[_along(self._xy[members])] if len(members) else members
        if not len(members):
            return children
        blocks.append((members, children))
        return [len(blocks) - 1]

    def _add_front(self, size: int, children: list[Front]) -> None:
        first = stored = 0
        if self.fronts:
            first, stored = self.fronts[-1].own.stop, self.fronts[-1].panel.stop
        children = [child for child in children if len(child.border)]
        starts = self._upper.indptr[first : first + size + 1]
        columns = self._upper.indices[starts[0] : starts[-1]]
        nodes = np.sort(np.concatenate([columns, *(child.border for child in children)]))
        nodes = nodes[np.append(True, nodes[1:] != nodes[:-1])].astype(np.intp)
        rows = np.arange(stored, stored + size).repeat(starts[1:] - starts[:-1])
        self.places[starts[0] : starts[-1]] = nodes.searchsorted(columns) * size + rows
        panel = slice(stored, stored + len(nodes) * size)
        self.fronts.append(Front(slice(first, first + size), size, children, nodes, panel))
        for child in children:
            child.join(self.fronts[-1])

    def packing(
        self, rows: Ints, columns: Ints, sources: Ints, factors: Floats
    ) -> sparse.coo_array:
        """The map from a vector x to a symmetric matrix, packed as a factorisation reads it.

        Each item adds factor · x[source] to the entry at its row and column, and its mirror image.
        """
        rows, columns = self._rank[rows], self._rank[columns]
        slots = self._upper[np.minimum(rows, columns), np.maximum(rows, columns)]
        shape = (self._upper.nnz, int(sources.max()) + 1)
        return sparse.coo_array((factors, (slots, sources)), shape=shape)


def _along(cut: Floats) -> Ints:
    """An order of a cut's nodes in which each child borders few stretches of it."""
    straight = np.argsort(cut[:, np.argmax(np.ptp(cut, axis=0))])
    if cut.shape[1] == 2:
        return straight
    centred = cut - cut.mean(axis=0)  # through a surface, it may be a ring
    around = np.argsort(np.arctan2(*(centred @ np.linalg.eigh(centred.T @ centred)[1][:, 1:]).T))
    return min(straight, around, key=lambda order: np.abs(np.diff(cut[order], axis=0)).sum())


def _directions(dimension: int) -> Floats:
    if dimension == 2:
        angles = np.arange(6) * np.pi / 6
        return np.column_stack([np.cos(angles), np.sin(angles)])
    return lattice_points(*[np.array([-1.0, 0.0, 1.0])] * 3)[:13]
