"""How often `compare` rejects at the 5% level: true nulls, and real differences.

python -m benchmarks.compare_level [NULLS]
"""

import sys
from functools import cache

import numpy as np

import spintens
from benchmarks.densities import SIDE, SQUARE, bumps
from spintens.analysis.compare import Reference
from spintens.analysis.permutation import PermutationTest
from spintens.analysis.simulate import Matern, simulate
from spintens.geometry.arrays import lattice_points
from spintens.geometry.intensity import Field
from spintens.geometry.pattern import Pattern
from spintens.geometry.window import PlaneWindow

WINDOW = PlaneWindow(SQUARE)
CENTRE, SPREAD = np.array([4500.0, 5000.0]), 1200.0


class Town(Field):
    """Half the events around a centre, half anywhere."""

    def at(self, xy):
        return bumps((0.5, *CENTRE / 1000, SPREAD / 1000), floor=0.5)(*xy.T / 1000)


def pattern(xy):
    xy = xy[WINDOW.contains(xy)]
    return Pattern(xy, np.ones(len(xy)), WINDOW)


def uniform(rng, n):
    return pattern(rng.uniform(0, SIDE, (n, 2)))


def town(rng, n, shift=0.0):
    central = rng.normal(CENTRE + np.array([shift, 0]), SPREAD, (n, 2))
    return pattern(np.where(rng.random((n, 1)) < 0.5, central, uniform(rng, n).xy))


def with_hot_spot(rng, events):
    """7% of the events move to within about 150 m of some place."""
    xy, count = events.xy.copy(), round(0.07 * len(events))
    xy[:count] = rng.normal(rng.uniform(2000, 8000, 2), 150, (count, 2))
    return pattern(xy)


def in_rows(rng, events):
    """Each incident takes two rows on average."""
    return events.take(np.repeat(np.arange(len(events)), rng.geometric(0.5, len(events))))


def at_addresses(rng, *sizes):
    addresses = town(rng, 2000)
    use = rng.gamma(1, size=len(addresses))
    return [addresses.take(rng.choice(len(use), n, p=use / use.sum())) for n in sizes]


def clustered(rng, replicates):
    return simulate(Matern(400), WINDOW, 100, replicates=replicates, seed=rng.integers(2**32))


@cache
def reference(name):
    return Reference(WINDOW, Town() if name == "town" else None)


def against(name, rng, events):
    return events, reference(name).sample(events, rng.integers(2**32))


def rounded(events, cell):
    """As it is read from a file that has it in cells."""
    return spintens.read((events.xy // cell + 0.5) * cell, SQUARE).pattern.for_tests


def orchard(rng):
    trees = lattice_points(*[np.arange(250.0, SIDE, 500)] * 2)
    return spintens.read(trees, SQUARE, weight=rng.gamma(4, size=len(trees))).pattern.for_tests


NULLS = {
    "two samples, 300 and 300": lambda r: (town(r, 300), town(r, 300)),
    "two samples, 50 and 1,000": lambda r: (town(r, 50), town(r, 1000)),
    "100 and 500 incidents of several rows": lambda r: [in_rows(r, town(r, n)) for n in (100, 500)],
    "300 and 600 events at 2,000 shared addresses": lambda r: at_addresses(r, 300, 600),
    "6 and 10 clustered replicates": lambda r: (clustered(r, 6), clustered(r, 10)),
    "100 against uniform": lambda r: against("uniform", r, uniform(r, 100)),
    "100 against a density": lambda r: against("town", r, town(r, 100)),
    "100 incidents of several rows against a density": lambda r: against(
        "town", r, in_rows(r, town(r, 100))
    ),
    "8 clustered replicates against uniform": lambda r: against("uniform", r, clustered(r, 8)),
    "500 and 1,000 in cells of 1 km": lambda r: [rounded(town(r, n), 1000) for n in (500, 1000)],
    "1,000 in cells of 800 m against uniform": lambda r: against(
        "uniform", r, rounded(uniform(r, 1000), 800)
    ),
    "an orchard's yields against uniform": lambda r: against("uniform", r, orchard(r)),
}
DIFFERENCES = {
    "600 and 600, the centre 500 m apart": lambda r: (town(r, 600, 500), town(r, 600)),
    "600 and 600, the centre 750 m apart": lambda r: (town(r, 600, 750), town(r, 600)),
    "600 and 600, 7% in a hot spot": lambda r: (with_hot_spot(r, town(r, 600)), town(r, 600)),
    "600 against a density, the centre 500 m apart": lambda r: against(
        "town", r, town(r, 600, 500)
    ),
    "600 against a density, 7% in a hot spot": lambda r: against(
        "town", r, with_hot_spot(r, town(r, 600))
    ),
}


def rejected(draw, runs, permutations=99):
    tests = (
        PermutationTest(*draw(np.random.default_rng([run, 7])), permutations, run)
        for run in range(runs)
    )
    return np.mean([test.p_value <= 0.05 for test in tests])


def main(nulls=1000):
    for title, cases, runs in (
        ("true null", NULLS, nulls),
        ("difference", DIFFERENCES, nulls // 10),
    ):
        print(f"\n| {title} | rejected, of {runs:,} |\n| --- | --: |")
        for name, draw in cases.items():
            print(f"| {name} | {rejected(draw, runs):.1%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
