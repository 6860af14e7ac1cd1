"""Telling locations apart by a 64-bit hash, which is far quicker than sorting coordinates."""

import numpy as np
from numpy.typing import NDArray

from spintens.geometry.arrays import Floats, chunks

Hashes = NDArray[np.uint64]


def location_hashes(xy: Floats) -> Hashes:
    """Evenly spread, by SplitMix64's mixing. Among 10⁸ places, two share a hash once in 4,000."""
    hashes = np.zeros(len(xy), np.uint64)
    for part in chunks(len(xy), 1 << 14):
        state = hashes[part]
        for column in xy[part].T:
            state += (column + 0.0).view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
            for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
                state ^= state >> np.uint64(shift)
                state *= np.uint64(factor)
            state ^= state >> np.uint64(31)
    return hashes


def count_distinct(xy: Floats) -> int:
    hashes = location_hashes(xy)
    hashes.sort()
    return int(np.count_nonzero(hashes[1:] != hashes[:-1])) + bool(len(xy))
