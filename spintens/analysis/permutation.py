"""The permutation test of whether two samples come from one density.

At each scale, the distance between the two smoothed densities is their largest difference in
standard errors. The statistic is the distance that stands out most from its scale's permutations.
"""

import math

import numpy as np
from scipy.sparse import csc_array, csr_array

from spintens.analysis.ladder import ladder, one_rung
from spintens.errors import UsageError
from spintens.geometry.arrays import Floats, chunks, ranks, sum_by
from spintens.geometry.pattern import Pattern
from spintens.parallel import in_threads, map_parts

MOST_PERMUTATIONS = 1_000_000
_CHUNK = 125  # permutations that share a seed and the matrix products
_MOST_LABELS, _LABELS_IN_CACHE = 1 << 24, 1 << 17  # held at once, and drawn at once
_FLOOR = 3.0  # added to the variance, in events: a few events in empty land are no evidence
_LEAST_SPREAD = 0.05  # for a scale at which all permutations agree
_TIE = 1e-3  # statistics that are equal but for rounding


class PermutationTest:
    """At the one scale `sigma`, or else at a ladder of scales that the pooled locations set."""

    def __init__(
        self,
        first: Pattern,
        second: Pattern,
        permutations: int = 999,
        seed: int = 0,
        sigma: float | None = None,
    ) -> None:
        check_permutations(permutations)
        self.contrast = contrast = Contrast(first, second, sigma)
        self.excess = contrast.excess(contrast.is_first[:, None].astype(np.float32))
        scores = [np.abs(z) for z in contrast.scores(self.excess)]
        self.distances = np.array([z.max() for z in scores], float)

        sizes = [part.stop - part.start for part in chunks(permutations, _CHUNK)]
        parts = list(zip(np.random.SeedSequence(seed).spawn(len(sizes)), sizes, strict=True))
        permuted = map_parts(contrast.distances, parts, "Permuting", in_threads)
        # The observed labels count as one of the permutations, which keeps the test exact.
        table = np.vstack([self.distances, *permuted])
        self.usual, self.spread = table.mean(axis=0), np.maximum(table.std(axis=0), _LEAST_SPREAD)
        standing = (table - self.usual) / self.spread
        self._null = np.sort(standing.max(axis=1))

        self.strongest = int(standing[0].argmax())
        self.statistic = float(standing[0].max())
        self.p_value = float(self.p_values(np.array(self.statistic)))
        self.scales = [rung.sigma for rung in contrast.rungs]
        self.place = contrast.rungs[self.strongest].sites[scores[self.strongest].argmax()]

    def p_values(self, statistics: Floats) -> Floats:
        return (len(self._null) - np.searchsorted(self._null, statistics - _TIE)) / len(self._null)


def check_permutations(permutations: int) -> None:
    if not 1 <= permutations <= MOST_PERMUTATIONS:
        raise UsageError(
            f"--permutations is {permutations}; it must be from 1 to {MOST_PERMUTATIONS:,}."
        )


class Contrast:
    """All that the permutations share.

    A unit is what changes sides as a whole: a replicate, or else a sample's rows at a location.
    """

    def __init__(self, first: Pattern, second: Pattern, sigma: float | None) -> None:
        by_replicate = first.replicate is not None and second.replicate is not None
        samples = [sample.merged if by_replicate else sample.pooled for sample in (first, second)]
        units = [
            ranks(sample.replicate) if sample.replicate is not None else np.arange(len(sample))
            for sample in samples
        ]
        counts = [int(unit.max()) + 1 for unit in units]
        unit = np.concatenate([units[0], counts[0] + units[1]])
        self.is_first = np.arange(sum(counts)) < counts[0]
        self.least_p = _least_p(*counts)

        # The unit of a sample's weights must not matter, nor one address with a huge weight.
        weights = np.concatenate([s.weights / np.median(s.weights) for s in samples])
        pool = Pattern(np.concatenate([sample.xy for sample in samples]), weights).capped()
        weights = pool.weights
        for rows in (self.is_first[unit], ~self.is_first[unit]):
            weights[rows] /= weights[rows].mean()
        share = len(samples[0]) / len(pool)
        least = max(first.places.least_sigma, second.places.least_sigma)
        self.rungs = ladder(pool.xy, least) if sigma is None else one_rung(pool.xy, sigma)

        self.loads = csc_array((weights.astype(np.float32), (self.rungs[0].site, unit)))
        self.mass = self.loads.sum(axis=1)
        self.floor = _FLOOR * float(np.mean(weights**2))
        self.variances, self.smoothers = [], []
        variance = share * (1 - share) * weights**2
        for rung in self.rungs:
            variance, kernel = sum_by(rung.site, variance), rung.kernel()
            error = np.sqrt(kernel.power(2) @ variance + self.floor)
            self.variances.append(variance)
            self.smoothers.append(csr_array(kernel / error[:, None], dtype=np.float32))
        self.gathers = [rung.gather() for rung in self.rungs[1:]]

    def excess(self, labels: Floats) -> list[Floats]:
        """On each rung, what the first sample holds at each site beyond its overall share."""
        held = self.loads @ labels
        share = held.sum(axis=0, dtype=float) / self.mass.sum(dtype=float)
        excess = [held - np.outer(self.mass, share.astype(np.float32))]
        for gather in self.gathers:
            excess.append(gather @ excess[-1])
        return excess

    def scores(self, excess: list[Floats]) -> list[Floats]:
        return [smoother @ held for smoother, held in zip(self.smoothers, excess, strict=True)]

    def distances(self, part: tuple[np.random.SeedSequence, int]) -> Floats:
        """By permutation and rung."""
        rng, units, chosen = np.random.default_rng(part[0]), len(self.is_first), self.is_first.sum()
        blocks = []
        for block in chunks(part[1], max(_MOST_LABELS // units, 1)):
            labels = random_subsets(rng, units, int(chosen), block.stop - block.start)
            blocks.append([np.abs(z).max(axis=0) for z in self.scores(self.excess(labels))])
        return np.hstack(blocks).T


def random_subsets(rng: np.random.Generator, units: int, size: int, count: int) -> Floats:
    """`count` columns, each with ones at exactly `size` of `units` rows.

    Coin tosses come close to that size, and changing a few at random makes it exact. That is many
    times faster than shuffling.
    """
    subsets, sizes = np.empty((units, count), np.float32), np.zeros(count, int)
    for rows in chunks(units, _LABELS_IN_CACHE // count):
        tosses = subsets[rows]
        noise = rng.bit_generator.random_raw(-(-tosses.size // 8)).view(np.uint8)
        tosses[:] = noise[: tosses.size].reshape(tosses.shape) < (size << 8) // units
        sizes += np.einsum("uc->c", tosses).astype(int)
    for subset, found in zip(subsets.T, sizes.tolist(), strict=True):
        while surplus := found - size:
            label, holders = (1, found) if surplus > 0 else (0, units - found)
            ample = min(2 * (abs(surplus) + 4) * units // holders, units)
            tried = rng.choice(units, ample, replace=False)
            changed = tried[subset[tried] == label][: abs(surplus)]
            subset[changed] = 1 - label
            found += len(changed) * (1 - 2 * label)
    return subsets


def _least_p(first: int, second: int) -> float:
    ways = math.lgamma(first + second + 1) - math.lgamma(first + 1) - math.lgamma(second + 1)
    return math.exp(-ways) * (2 if first == second else 1)
