"""Point processes with a given intensity, in any window.

Poisson events follow the intensity directly. The other processes are drawn at its highest value
and thinned, which keeps their pair correlation.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from spintens.analysis.tiles import Scatter, Tiles, check_trials
from spintens.analysis.trend import Trend
from spintens.errors import UsageError
from spintens.geometry.arrays import Floats
from spintens.geometry.intensity import Field
from spintens.geometry.pattern import Pattern
from spintens.geometry.sphere import RADIUS
from spintens.geometry.window import PlaneWindow, Window
from spintens.progress import track

MOST_EVENTS = 20_000_000
MOST_REPLICATES = 100_000
_MOST_HELD = 50_000_000  # trial points that interact, and so are all in memory at once
_MOST_TILES = 4096

Drawer = Callable[[np.random.Generator], Floats]


@dataclass(frozen=True)
class Poisson:
    """Independent events."""

    def drawer(self, trend: Trend) -> Drawer:
        scatter = Scatter(trend.tiles, trend.ceiling)
        return lambda rng: scatter.draw(rng, lambda xy, drawn_at: trend.thin(xy, drawn_at, rng))


@dataclass(frozen=True)
class Matern:
    """Clusters of on average `size` events, uniform within `radius` of Poisson centres."""

    radius: float
    size: float = 10.0

    def drawer(self, trend: Trend) -> Drawer:
        tiles = Tiles(trend.window, 256, margin=self.radius)
        centres = Scatter(tiles, tiles.near * trend.peak / self.size)
        check_trials(centres.cumulative[-1] * max(self.size, 1), _MOST_HELD)

        def draw(rng: np.random.Generator) -> Floats:
            parents = centres.draw(rng)
            parents = np.repeat(parents, rng.poisson(self.size, len(parents)), axis=0)
            return trend.thin(_within(self.radius, parents, rng), trend.peak, rng)

        return draw


@dataclass(frozen=True)
class LogGaussianCox:
    """Poisson events under a random log intensity with covariance variance · exp(−r² / scale²)."""

    scale: float
    variance: float = 1.0

    def drawer(self, trend: Trend) -> Drawer:
        window = trend.window
        if not isinstance(window, PlaneWindow):
            raise UsageError(
                "The log-Gaussian Cox process is not supported on the sphere. "
                "Use another process, or a window that reaches at most 30° from its centre."
            )
        least = 4 * float((window.high - window.low).max()) / _MOST_TILES
        if self.scale < least:
            raise UsageError(
                f"A scale of {self.scale:g} m is too fine for this window: "
                f"it must be at least {np.ceil(least):g} m."
            )
        side = int(np.clip(2 * _MOST_TILES * least / self.scale, 64, _MOST_TILES))
        tiles = Tiles(window, side)
        across, down = (self._smoother(axis) for axis in tiles.axes)

        def draw(rng: np.random.Generator) -> Floats:
            field = down @ rng.standard_normal((down.shape[1], across.shape[1])) @ across.T
            relative = np.exp(np.sqrt(self.variance) * field - self.variance / 2)
            scatter = Scatter(tiles, trend.peak * tiles.near * relative)
            return scatter.draw(rng, lambda xy, _: trend.thin(xy, trend.peak, rng))

        return draw

    def _smoother(self, axis: Floats) -> Floats:
        """From white noise to a Gaussian process of variance 1 along one axis."""
        along = (axis - axis[0]) / self.scale
        weights = np.exp(-2 * (along[:, None] - np.arange(-2, along[-1] + 2.4, 0.4)) ** 2)
        weights[weights < 1e-12] = 0  # denormal numbers are slow to multiply
        return weights / np.linalg.norm(weights, axis=1, keepdims=True)


@dataclass(frozen=True)
class Regular:
    """No two events within `radius`: Matérn's second hard-core process."""

    radius: float

    def drawer(self, trend: Trend) -> Drawer:
        from scipy.spatial import KDTree

        disc = np.pi * self.radius**2
        if trend.peak * disc > 0.99:
            raise UsageError(
                f"So many events cannot be kept {self.radius:g} m apart. Ask for fewer, "
                f"or for a radius below {np.sqrt(0.98 / (np.pi * trend.peak)):.3g} m."
            )
        tiles = Tiles(trend.window, 256, margin=self.radius)
        rivals = Scatter(tiles, tiles.near * -np.log1p(-trend.peak * disc) / disc)
        check_trials(rivals.cumulative[-1], _MOST_HELD)

        def draw(rng: np.random.Generator) -> Floats:
            xy = rivals.draw(rng)
            first, second = KDTree(xy).query_pairs(self.radius, output_type="ndarray").T
            age = rng.random(len(xy))
            younger = np.where(age[first] < age[second], first, second)
            return trend.thin(np.delete(xy, younger, axis=0), trend.peak, rng)

        return draw


Process = Poisson | Matern | LogGaussianCox | Regular


def simulate(
    process: Process,
    window: Window,
    events: float | None = None,
    intensity: Field | None = None,
    *,
    replicates: int = 1,
    seed: int = 0,
) -> Pattern:
    """Draw `events` expected events per replicate, in proportion to `intensity` or uniformly.

    Without `events`, the intensity is taken as it is, in events per square metre.
    """
    if events is None and intensity is None:
        raise UsageError("Say how many events to expect with --events, or give --intensity.")
    given = {field.name: getattr(process, field.name) for field in fields(process)}
    for name, value in {"events": events, **given}.items():
        if value is not None and not 0 < value < np.inf:
            raise UsageError(f"--{name} is {value:g}, and it must be a positive number.")
    if window.dimension != 2:
        raise UsageError("Patterns are simulated in an area, not on a line. Give a polygon.")
    if not 1 <= replicates <= MOST_REPLICATES:
        raise UsageError(f"--replicates is {replicates}; it must be from 1 to {MOST_REPLICATES:,}.")
    trend = Trend(window, events, intensity)
    if trend.events * replicates > MOST_EVENTS:
        raise UsageError(
            f"That makes about {trend.events * replicates:.3g} events, and the limit is "
            f"{MOST_EVENTS:,}. Ask for fewer with --events."
        )
    draw, rng = process.drawer(trend), np.random.default_rng(seed)
    drawn = [rng.permutation(draw(rng)) for _ in track(range(replicates), "Simulating")]
    xy = np.concatenate(drawn)
    replicate = np.repeat(np.arange(replicates), [len(part) for part in drawn])
    return Pattern(xy, np.ones(len(xy)), window, replicate if replicates > 1 else None, replicates)


def _within(radius: float, centres: Floats, rng: np.random.Generator) -> Floats:
    """A uniform point of the disc, or the spherical cap, around each centre."""
    heading = rng.standard_normal(centres.shape)
    share = np.sqrt(rng.random((len(centres), 1)))
    if centres.shape[1] == 2:
        return centres + radius * share * heading / np.linalg.norm(heading, axis=1, keepdims=True)
    heading = np.cross(centres, heading)
    heading *= RADIUS / np.linalg.norm(heading, axis=1, keepdims=True)
    angle = 2 * np.arcsin(share * np.sin(min(radius / RADIUS, np.pi) / 2))
    return np.cos(angle) * centres + np.sin(angle) * heading
