"""Weighted sums of kernels, at points and on lattices: several ways, and the choice among them."""

from spintens.kernel.sums.cheapest import sum_at, sum_on, sum_profiles

__all__ = ["sum_at", "sum_on", "sum_profiles"]
