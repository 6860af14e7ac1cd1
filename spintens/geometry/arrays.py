"""Array types, and the few array idioms that NumPy lacks."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

_FOLD = 256


def expand(counts: Ints) -> tuple[Ints, Ints]:
    """For runs of the given lengths, each element's run and its place in that run."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - np.repeat(np.cumsum(counts) - counts, counts)


def sum_by(group: Ints, values: Floats, groups: int = 0) -> Floats:
    return np.bincount(group, values, groups).astype(float, copy=False)


def chunks(length: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def extent(points: Floats) -> tuple[Floats, Floats]:
    """The corners of the box around (n, d) points. `min(axis=0)` is ten times slower."""
    count, d = points.shape
    if count > _FOLD**2 and points.flags.c_contiguous:
        folded = points[count % _FOLD :].reshape(-1, _FOLD * d)  # long rows run on vectors
        points = np.vstack(
            [points[:_FOLD], *np.reshape([folded.min(0), folded.max(0)], (2, -1, d))]
        )
    return np.array([c.min() for c in points.T]), np.array([c.max() for c in points.T])


def ranks(*columns: NDArray[Any]) -> Ints:
    """Number the distinct rows from 0 in lexical order, whatever order they came in."""
    rank = np.unique(columns[0], return_inverse=True)[1]
    for column in columns[1:]:
        if rank.max(initial=-1) + 1 == len(rank):
            break
        minor = np.unique(column, return_inverse=True)[1]
        rank = np.unique(rank * (minor.max() + 1) + minor, return_inverse=True)[1]
    return rank


def lattice_points(*axes: Floats) -> Floats:
    """Every point of a lattice given as x, y, …, with x varying fastest."""
    return np.column_stack([c.ravel() for c in np.meshgrid(*axes[::-1], indexing="ij")[::-1]])


def lagrange_basis(knots: Floats, x: Floats | float) -> Iterator[Floats | float]:
    """At x, the polynomials that are 1 at one knot and 0 at the others."""
    if len(knots) == 1:
        yield 1.0
        return
    # The tiny term vanishes in every gap but 0, which could not be divided out again.
    product = math.prod(x - knot + 1e-100 for knot in knots)
    for k, knot in enumerate(knots):
        yield product / ((x - knot + 1e-100) * np.prod(knot - np.delete(knots, k)))


def chebyshev(count: int) -> Floats:
    """Knots in [0, 1] through which a polynomial does not swing."""
    return (1 - np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 2


@cache
def gauss_legendre(count: int) -> tuple[Floats, Floats]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2
