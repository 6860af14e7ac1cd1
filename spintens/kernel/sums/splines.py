"""Spreading points on regular nodes with B-splines, and reading values back.

Arrays on the nodes are indexed [x, y, …]: patterns are sorted by x, which keeps writes local.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from spintens.geometry.arrays import Floats, Ints, chunks
from spintens.parallel import in_threads

_SPREAD_AT_ONCE = 1 << 14  # points whose stencils fit in the processor's cache
_READ_AT_ONCE = 1 << 15  # with fewer, threads wait for the interpreter
_BAND = 32  # lattice lines read by one matrix product; more where lines are short


@cache
def _polynomials(order: int) -> Floats:
    """Row k holds the coefficients of the weight on a point's k-th node."""
    degree = order - 1
    rows = [
        [
            math.comb(degree, power)
            * sum(
                (-1) ** m * math.comb(order, m) * (piece - m) ** (degree - power)
                for m in range(piece + 1)
            )
            for power in range(order)
        ]
        for piece in reversed(range(order))
    ]
    return np.array(rows) / math.factorial(degree)


def stencil(place: Floats, order: int) -> tuple[Floats, Floats]:
    """For places counted in nodes: the first node of each, and its (order, n) weights."""
    place = place + (1 - order / 2)
    first = np.floor(place)
    powers = np.empty((order, len(place)))
    powers[0] = 1
    np.subtract(place, first, out=powers[1])
    for power in range(2, order):
        np.multiply(powers[power - 1], powers[1], out=powers[power])
    return first, _polynomials(order) @ powers


@dataclass(frozen=True, eq=False)
class Nodes:
    origin: Floats
    step: float
    shape: tuple[int, ...]

    def spread(self, points: Floats, weights: Floats, order: int | tuple[int, ...]) -> Floats:
        flat = np.zeros(math.prod(self.shape))
        for part in chunks(len(points), _SPREAD_AT_ONCE):
            corner, factors = self._stencils(points[part], order)
            for offset, weight in self._lines(factors[:-1], weights[part]):
                for k, share in enumerate(factors[-1] * weight):
                    np.add.at(flat[offset + k :], corner, share)
        return flat.reshape(self.shape)

    def read(self, coefficients: Floats, points: Floats, order: int) -> Floats:
        flat = coefficients.ravel()

        def some(part: slice) -> Floats:
            corner, factors = self._stencils(points[part], order)
            line, values = np.empty_like(factors[-1]), np.zeros(len(corner))
            for offset, weight in self._lines(factors[:-1], 1.0):
                for k in range(order):
                    flat[offset + k :].take(corner, out=line[k], mode="clip")
                values += weight * np.einsum("kn,kn->n", line, factors[-1])
            return values

        return np.concatenate([[], *in_threads(some, list(chunks(len(points), _READ_AT_ONCE)))])

    def read_lattice(self, coefficients: Floats, axes: Sequence[Floats], order: int) -> Floats:
        """Values on a lattice of rising coordinates, indexed […, y, x] as rasters are."""
        values = coefficients
        for k, axis in enumerate(axes):
            first, weights = stencil((axis - self.origin[k]) / self.step, order)
            values = _combine(np.moveaxis(values, k, 0), first.astype(np.intp), weights)
        return values

    def _stencils(self, points: Floats, order: int | tuple[int, ...]) -> tuple[Ints, list[Floats]]:
        """Each point's first node in the flat array, and its weights along each axis."""
        orders = order if isinstance(order, tuple) else (order,) * len(self.shape)
        firsts, factors = zip(
            *(
                stencil((column - origin) * (1 / self.step), each)
                for column, origin, each in zip(points.T, self.origin, orders, strict=True)
            ),
            strict=True,
        )
        corner = firsts[0]
        for first, size in zip(firsts[1:], self.shape[1:], strict=True):
            corner = corner * size + first
        return corner.astype(np.intp), list(factors)

    def _lines(
        self, factors: list[Floats], weight: Floats | float, axis: int = 0
    ) -> Iterator[tuple[int, Floats | float]]:
        """The offset and weight of each of a stencil's lines along the last axis."""
        if axis == len(factors):
            yield 0, weight
            return
        stride = math.prod(self.shape[axis + 1 :])
        for k, factor in enumerate(factors[axis]):
            for offset, product in self._lines(factors, weight * factor, axis + 1):
                yield k * stride + offset, product


def _combine(values: Floats, first: Ints, weights: Floats) -> Floats:
    """Multiply the leading axis by a banded matrix, a dense block at a time."""
    rows = np.ascontiguousarray(values).reshape(len(values), -1)
    combined = np.empty((len(first), rows.shape[1]))
    for part in chunks(len(first), max(_BAND, 16_000 // rows.shape[1])):
        start, stop = first[part.start], first[part.stop - 1] + len(weights)
        block = np.zeros((part.stop - part.start, stop - start))
        columns = first[part] - start + np.arange(len(weights))[:, None]
        block[np.arange(len(block)), columns] = weights[:, part]
        np.matmul(block, rows[start:stop], out=combined[part])
    return combined.reshape(len(first), *values.shape[1:])
