"""How often `cluster` finds the true number of modes.

python -m benchmarks.cluster_counts [RUNS] [ESTIMATOR ...]

A mixture has 300, 1,000 or 5,000 events in a 10 km square, in turn with and without a uniform
fifth. Its Gaussians have σ from 150 to 800 m, sizes up to 1:4, and centres 2.5 (σ₁ + σ₂) apart
or more. The other patterns are described where they are drawn.
"""

import sys
from functools import partial

import numpy as np
import shapely

from benchmarks.compare_level import pattern, uniform
from benchmarks.coverage import fitter
from benchmarks.densities import SIDE, SQUARE
from spintens.analysis.cluster import cluster
from spintens.geometry.pattern import Pattern
from spintens.geometry.window import PlaneWindow

EVENTS = (300, 1000, 5000)


def mixture(modes, run):
    rng = np.random.default_rng([modes, run, 1])
    n, background = EVENTS[run % 3], (0, 0.2)[run % 2] if modes else 1
    noise = uniform(rng, round(background * n))
    while modes:
        sigma = np.exp(rng.uniform(np.log(150), np.log(800), modes))
        centres = rng.uniform(1200, 8800, (modes, 2))
        gaps = np.linalg.norm(centres[:, None] - centres, axis=2) / (sigma[:, None] + sigma)
        if (gaps[np.triu_indices(modes, 1)] > 2.5).all():
            sizes = rng.uniform(1, 4, modes)
            mode = rng.choice(modes, n - len(noise), p=sizes / sizes.sum())
            return pattern(np.vstack([noise.xy, rng.normal(centres[mode], sigma[mode, None])]))
    return noise


def broad_beside_narrow(run):
    """A seventh of the events have σ = 900 m, beside two modes of 10 m; in turn on a background."""
    rng, n = np.random.default_rng([run, 2]), EVENTS[run % 3] + 400
    centres, sigma = np.array([[2000, 2000], [2500, 8000], [7000, 5000]]), np.array([10, 10, 900])
    mode = rng.choice(3, n, p=np.array([3, 3, 1]) / 7)
    noise = uniform(rng, n // 7 * (run % 2))
    return pattern(np.vstack([noise.xy, rng.normal(centres[mode], sigma[mode, None])]))


def islands(parts, rng):
    """The square, cut by straits into parts of uneven size."""
    seeds = shapely.multipoints(rng.random((parts, 2)) ** 2 * SIDE)
    cells = shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=SQUARE)) & SQUARE
    cells = cells if parts > 1 else np.array([SQUARE])
    return shapely.buffer(cells, -0.3 * shapely.area(cells) / shapely.length(cells))


def scattered(shape, n, rng):
    low, high = np.reshape(shape.bounds, (2, 2))
    xy = rng.uniform(low, high, (round(n * shape.envelope.area / shape.area), 2))
    return xy[shapely.contains_xy(shape, *xy.T)]


def on_islands(parts, run, extra=None):
    """Uniform noise. `extra` adds events to the part of the median size."""
    rng, n = np.random.default_rng([parts, run, 3]), EVENTS[run % 3]
    cells = islands(parts, rng)
    window = PlaneWindow(shapely.multipolygons(cells))
    xy = scattered(window.shape, n, rng)
    if extra is not None:
        island = cells[np.argsort(shapely.area(cells))[parts // 2]]
        xy = np.vstack([xy, extra(island, n * island.area / window.area, rng)])
    xy = xy[window.contains(xy)]
    return Pattern(xy, np.ones(len(xy)), window)


def hot_spot(island, held, rng):
    """Half as many events again, and 20, with a σ of a tenth of the island's width."""
    return rng.normal(island.centroid.coords[0], island.area**0.5 / 10, (round(held / 2) + 20, 2))


def denser(island, held, rng):
    """Three times as many events, and 20."""
    return scattered(island, 2 * held + 20, rng)


CASES = {
    **{f"{k} mode{'s' * (k > 1)}": (partial(mixture, k), k) for k in range(1, 6)},
    "a broad mode beside 2 narrow ones": (broad_beside_narrow, 3),
    **{
        f"uniform, in {k} part{'s' * (k > 1)}": (partial(on_islands, k), 0)
        for k in (1, 2, 5, 20, 100, 400)
    },
    "a hot spot on 1 of 20 parts": (partial(on_islands, 20, extra=hot_spot), 1),
    "1 of 20 parts is denser": (partial(on_islands, 20, extra=denser), 1),
}


def found(estimator, events):
    return len(cluster(fitter(estimator, events)(events), events).peak)


def main(runs=30, estimators=("fem", "fixed")):
    print("| pattern |", " | ".join(estimators), "|\n| --- |" + " --: |" * len(estimators))
    for case, (draw, modes) in CASES.items():
        counts = [[found(name, draw(run)) for run in range(runs)] for name in estimators]
        cells = (f"{row.count(modes)} of {runs}" for row in counts)
        print(f"| {case} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *[sys.argv[2:]] * (len(sys.argv) > 2))
