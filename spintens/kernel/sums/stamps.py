"""Exact sums on a lattice, where kernels are narrow: each is added to the nodes that it covers."""

import math
from functools import reduce

import numpy as np

from spintens.geometry.arrays import Floats, chunks
from spintens.kernel.kernels import Kernel
from spintens.kernel.sums.targets import Lattice

_TERMS_AT_ONCE = 1 << 15  # so that they stay in the processor's cache


def stamped_sum(
    sources: Floats,
    peaks: Floats,
    h: Floats | float,
    lattice: Lattice,
    kernel: Kernel,
    reach: float,
) -> Floats:
    sides = lattice.most_within(2 * reach * (1 + 1e-9))
    widths, sums = np.broadcast_to(h, len(sources)), np.zeros(lattice.size)
    for part in chunks(len(sources), 1 + _TERMS_AT_ONCE // math.prod(sides)):
        indices, squares, stride = [], [], 1
        for k, (axis, side) in enumerate(zip(lattice.axes, sides, strict=True)):
            at, shape = sources[part, k, None], (-1, *[1] * (len(sides) - k - 1), side, *[1] * k)
            first = np.minimum(np.searchsorted(axis, at - reach * (1 + 1e-9)), len(axis) - side)
            nodes = first + np.arange(side)
            indices.append((nodes * stride).reshape(shape))
            squares.append(np.square((axis[nodes] - at) / widths[part, None]).reshape(shape))
            stride *= len(axis)
        is_product = kernel.gamma is None
        factors = map(kernel.profile, squares if is_product else [reduce(np.add, squares)])
        terms = reduce(np.multiply, factors, peaks[part].reshape(-1, *[1] * len(sides)))
        np.add.at(sums, reduce(np.add, indices).ravel(), terms.ravel())
    return sums.reshape(lattice.shape)
