"""A boundary with as much detail as a given length calls for."""

import math

import numpy as np

from spintens.geometry.arrays import Floats, expand

_FEWEST_CHORDS = 12


def edge_lengths(edges: Floats) -> Floats:
    return np.sqrt(sum(np.square(edges[:, 1, k] - edges[:, 0, k]) for k in range(edges.shape[2])))


def pieces_of(edges: Floats, longest: float) -> tuple[Floats, Floats]:
    """The starts and vectors of equal pieces of the edges."""
    along = edges[:, 1] - edges[:, 0]
    counts = (edge_lengths(edges) / longest).astype(np.intp) + 1
    if counts.max() == 1:
        return edges[:, 0], along
    edge, piece = expand(counts)
    along = (along / counts[:, None]).take(edge, axis=0)
    return edges[:, 0].take(edge, axis=0) + piece[:, None] * along, along


class Outline:
    def __init__(self, edges: Floats) -> None:
        self.edges = edges
        self._lengths = edge_lengths(edges)
        self._walked = np.cumsum(self._lengths) - self._lengths / 2
        starts_ring = np.r_[True, (edges[1:, 0] != edges[:-1, 1]).any(axis=1)]
        ring = np.cumsum(starts_ring) - 1
        # However small an islet, it keeps its shape.
        arcs = np.floor(self._walked * _FEWEST_CHORDS / np.bincount(ring, self._lengths)[ring])
        self._corners = starts_ring | np.r_[True, np.diff(arcs) != 0]
        self._swept = self._areas(edges)
        self.length = float(self._lengths.sum())
        self._straightened: dict[float, tuple[Floats, Floats]] = {}

    def straightened(self, length: float) -> tuple[Floats, Floats]:
        """Chords for runs of short edges, up to about that long, and the area each cuts off."""
        rung = 2.0 ** math.floor(math.log2(length))  # so that a search meets the same ones again
        if rung not in self._straightened:
            self._straightened[rung] = self._chords(rung)
        return self._straightened[rung]

    def _chords(self, length: float) -> tuple[Floats, Floats]:
        is_long = self._lengths > length / 2
        starts_run = self._corners | is_long
        starts_run[1:] |= is_long[:-1] | (np.diff(np.floor(self._walked / length)) > 0)
        first = np.flatnonzero(starts_run)
        if len(first) == len(self.edges):
            return self.edges, np.zeros(len(first))
        last = np.r_[first[1:], len(starts_run)] - 1
        chords = np.stack([self.edges[first, 0], self.edges[last, 1]], axis=1)
        return chords, np.add.reduceat(self._swept, first) - self._areas(chords)

    def _areas(self, edges: Floats) -> Floats:
        """∫ x dy along each edge."""
        x = (edges[:, 0, 0] + edges[:, 1, 0]) / 2 - self.edges[0, 0, 0]
        return x * (edges[:, 1, 1] - edges[:, 0, 1])
