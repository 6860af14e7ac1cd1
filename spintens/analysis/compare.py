"""Where two densities differ, and a reference density as a sample to compare with."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from spintens.analysis.derived import Derived, Sampler
from spintens.analysis.permutation import PermutationTest
from spintens.analysis.simulate import Poisson
from spintens.analysis.tiles import Tiles
from spintens.analysis.trend import Trend
from spintens.geometry.arrays import Floats, ranks, sum_by
from spintens.geometry.intensity import Field, Intensity
from spintens.geometry.pattern import Pattern
from spintens.geometry.window import Window
from spintens.kernel.kernels import GAUSSIAN
from spintens.kernel.sums import sum_at, sum_on

_MOST_COPIES, _AMPLE_REFERENCE, _BATCH = 10, 20_000, 5_000
_LATTICE, _MOST_MERGED = 1024, 4  # tiles along an axis, and those that act as one event
_PROBES = 500


@dataclass(frozen=True)
class Density(Derived):
    """A field over its total. `step` is how much one event adds to it: none where it is known."""

    field: Field
    total: float
    step: float = 0.0

    def combine(self, sample: Sampler) -> Floats:
        return np.fmax(sample(self.field), 0) / self.total


def estimated(intensity: Intensity, pattern: Pattern) -> Density:
    """An estimate's variance over its value is the height of one event's contribution."""
    xy = pattern.pooled.xy[:: -(-pattern.distinct // _PROBES)]
    heights = intensity.standard_error().at(xy) ** 2 / intensity.at(xy)
    return Density(intensity, intensity.total, float(np.median(heights)) / intensity.total)


@dataclass(frozen=True)
class LogRatio(Derived):
    """Where either density falls to nothing, both gain one event: so empty land is at zero."""

    first: Density
    second: Density

    def combine(self, sample: Sampler) -> Floats:
        first, second = sample(self.first), sample(self.second)
        step = max(self.first.step, self.second.step)
        cushion = step**2 / (step + np.minimum(first, second))
        return np.log((first + cushion) / (second + cushion))


@dataclass(frozen=True)
class Significance(Derived):
    """The share of permutations whose strongest evidence anywhere matches the evidence here."""

    test: PermutationTest

    def combine(self, sample: Sampler) -> Floats:
        test, contrast = self.test, self.test.contrast
        standing = np.array(-np.inf)
        # Scales wider than the strongest would smear a small hot spot over its surroundings.
        for k, rung in enumerate(contrast.rungs[: test.strongest + 1]):
            excess = test.excess[k][:, 0].astype(float)
            score = sample(_Bumps(rung.sites, np.maximum(excess, 0), rung.sigma))
            score -= sample(_Bumps(rung.sites, np.maximum(-excess, 0), rung.sigma))
            variance = sample(_Bumps(rung.sites, contrast.variances[k], rung.sigma / np.sqrt(2)))
            # The permutations were judged at the sites, so no place between may claim more.
            score = np.minimum(
                np.abs(score) / np.sqrt(variance + contrast.floor), test.distances[k]
            )
            standing = np.maximum(standing, (score - test.usual[k]) / test.spread[k])
        return test.p_values(standing)


class _Bumps(Field):
    """A sum of Gaussians with the given peaks."""

    def __init__(self, sites: Floats, peaks: Floats, sigma: float) -> None:
        self.sites, self.sigma, d = sites, sigma, sites.shape[1]
        self.weights = peaks * GAUSSIAN.volume(d) * sigma**d

    def at(self, xy: Floats) -> Floats:
        return sum_at(self.sites, self.weights, xy, GAUSSIAN, self.sigma)

    def on(self, xs: Floats, ys: Floats) -> Floats:
        return sum_on(self.sites, self.weights, (xs, ys), GAUSSIAN, self.sigma)


class Reference:
    """The density that a pattern is tested against: in proportion to `field`, or uniform."""

    def __init__(self, window: Window, field: Field | None) -> None:
        self.window, self.trend = window, Trend(window, _BATCH, field)
        self._draw_batch = Poisson().drawer(self.trend)

    def sample(self, pattern: Pattern, seed: int) -> Pattern:
        """The pattern's locations, with their weights, moved at random under the reference.

        More copies make the test more powerful. Replicates get one each: they may be clustered
        and their copies are not, which only a test between equal numbers withstands.
        """
        # A stream of its own: the pattern may well have been simulated with the same seed.
        rng = np.random.default_rng([seed, 1])
        if pattern.replicate is not None:
            model = pattern.merged
            return replace(model, xy=self._draw(pattern.distinct, rng)[model.location])
        copies = np.clip(_AMPLE_REFERENCE // pattern.distinct, 1, _MOST_COPIES)
        model = pattern.pooled.take(np.tile(np.arange(pattern.distinct), copies))
        return replace(model, xy=self._draw(len(model), rng))

    def _draw(self, count: int, rng: np.random.Generator) -> Floats:
        batches: list[Floats] = []
        while sum(map(len, batches)) < count:
            batches.append(self._draw_batch(rng))
        return rng.permutation(np.concatenate(batches))[:count]

    def density(self, fit: Callable[[Pattern], Intensity], events: Intensity) -> Density:
        """Smoothed as the events were, so that the smoothing's bias cancels in the ratio."""
        tiles = Tiles(self.window, _LATTICE)
        weights = (tiles.values(self.trend) * tiles.cover).ravel()
        if tiles.step.max() > events.scale or not weights.any():  # the lattice would show
            return Density(self.trend, self.trend.events)
        tile = np.flatnonzero(weights)
        weights, xy = weights[tile] * events.total / weights.sum(), tiles.centres()[tile]
        merged = int(np.clip(events.scale / 2 / tiles.step.max(), 1, _MOST_MERGED))
        block = ranks(tile // _LATTICE // merged * _LATTICE + tile % _LATTICE // merged)
        held = sum_by(block, weights)
        xy = np.column_stack([sum_by(block, weights * axis) / held for axis in xy.T])
        smoothed = fit(Pattern(xy, held, self.window))
        return Density(smoothed, smoothed.total)
