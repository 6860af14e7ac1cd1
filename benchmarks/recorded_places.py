"""The error on rounded places and on noisy addresses, over that on the same data without.

python -m benchmarks.recorded_places [RUNS]

Each density has 1,000 events, rounded to cells of half the best fixed bandwidth, or 3,000 events
at 1,000 addresses.
"""

import sys
from functools import partial

import numpy as np

import spintens
from benchmarks.densities import KNOWN
from benchmarks.peers import row, table
from spintens.kernel.estimators import fit
from spintens.kernel.method import Method, Smoothing

ESTIMATORS = {
    "fixed": spintens.estimate,
    "adaptive": partial(spintens.estimate, estimator="adaptive"),
    "fem": spintens.fem_density,
}
CASES = ("rounded", "the same, 3% exact", "1 m of noise", "3 m", "10 m")


def variants(known, seed):
    """For each case, the places as recorded and as they were."""
    pattern, rng = known.sample(1000, seed), np.random.default_rng(seed)
    ladder = 60 * 2 ** np.arange(0, 4.5, 0.25)
    cell = min(ladder, key=lambda h: known.error(fit(pattern, Method(), Smoothing(h)))) / 2
    rounded = (pattern.xy // cell + 0.5) * cell
    mixed = np.vstack([pattern.xy[:30], rounded[30:]])
    addresses = pattern.xy[rng.integers(1000, size=3000)]
    noisy = [addresses + rng.normal(0, noise, addresses.shape) for noise in (1, 3, 10)]
    return [rounded, mixed, *noisy], [pattern.xy, addresses]


def errors(known, estimator, samples):
    return [known.error(estimator(xy, known.shape).intensity) for xy in samples]


def main(runs=4):
    samples = {
        name: [variants(known, 900 + run) for run in range(runs)] for name, known in KNOWN.items()
    }
    for title, estimator in ESTIMATORS.items():
        table(f"`{title}`", *CASES)
        for name, known in KNOWN.items():
            recorded, true = (
                np.mean([errors(known, estimator, sample[k]) for sample in samples[name]], axis=0)
                for k in (0, 1)
            )
            row(name, *(f"{ratio:.2f}" for ratio in recorded / true[[0, 0, 1, 1, 1]]))
        print()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
