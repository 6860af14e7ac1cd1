"""Mixtures that differ by a length, and the value at any length in between."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spintens.geometry.arrays import Floats, Ints, lagrange_basis
from spintens.kernel.estimators.mixture import Mixture


@dataclass(frozen=True, eq=False)
class Family:
    lengths: Floats
    members: list[Mixture]  # the narrowest first

    @classmethod
    def over(
        cls, low: float, high: float, per_octave: int, member: Callable[[float], Mixture]
    ) -> "Family":
        """At Chebyshev's extrema. They include both ends, so a length at its limit is exact."""
        count = math.ceil(per_octave * math.log2(high / low) - 1e-9) + 1
        lengths = low * (high / low) ** ((1 - np.cos(np.linspace(0, np.pi, count))) / 2)
        return cls(lengths, [member(length) for length in lengths])

    def take(self, rows: Ints) -> "Family":
        return Family(self.lengths, [member.take(rows) for member in self.members])

    def blend(self, lengths: Floats, value: Callable[[Mixture], Floats]) -> Floats:
        """Interpolate among the members' values, in the log of the length."""
        total = np.zeros(lengths.shape)
        shares = lagrange_basis(np.log(self.lengths), np.log(lengths))
        for member, share in zip(self.members, shares, strict=True):
            total += share * value(member)
        return np.maximum(total, 0)
