"""How often the 95% intervals of `--uncertainty` hold the true intensity.

python -m benchmarks.coverage [RUNS]
"""

import sys
from functools import partial

import numpy as np

from benchmarks.densities import SQUARE, bumps
from spintens.analysis.simulate import Matern, Poisson, simulate
from spintens.analysis.uncertainty import uncertainty
from spintens.fem import estimator as fem
from spintens.geometry.arrays import lattice_points
from spintens.geometry.intensity import Field
from spintens.geometry.window import PlaneWindow
from spintens.kernel import estimators, selection
from spintens.kernel.method import Method

WINDOW, EVENTS = PlaneWindow(SQUARE), 2000
PEAKS = np.array([[3500.0, 4000], [7000, 7000]])
PLACES = np.vstack([PEAKS, lattice_points(*[np.arange(250.0, 10_000, 500)] * 2)])
PATTERNS = {
    "Poisson": (Poisson(), 1),
    "Poisson, 10 replicates": (Poisson(), 10),
    "clustered": (Matern(200, 5), 1),
    "clustered, 10 replicates": (Matern(200, 5), 10),
}


class Truth(Field):
    def at(self, xy):
        height = bumps((0.45, 3.5, 4, 1.1), (0.2, 7, 7, 0.6), floor=0.35)
        return EVENTS * 1e-6 * height(*xy.T / 1000)


def fitter(estimator, pattern):
    if estimator == "fem":
        return fem.choose([pattern]).fit
    method = Method(estimator=estimator)
    smoothing = selection.select([pattern], method).smoothing
    return partial(estimators.fit, method=method, smoothing=smoothing)


def coverage(estimator, name, runs):
    """Over the whole map, and at the two peaks."""
    process, replicates = PATTERNS[name]
    truth, held = Truth().at(PLACES) / replicates, []
    for run in range(runs):
        pattern = simulate(
            process, WINDOW, EVENTS / replicates, Truth(), replicates=replicates, seed=run
        )
        fit = fitter(estimator, pattern)
        _, lower, upper = uncertainty(fit(pattern), pattern, fit).at(PLACES)
        held.append((lower <= truth) & (truth <= upper))
    return np.mean(held, axis=0)[2:].mean(), np.mean(held, axis=0)[:2].mean()


def main(runs=20):
    names = ("fixed", "adaptive", "fem")
    print(f"Coverage over the map (and at the peaks), in {runs} runs of {EVENTS:,} events\n")
    print("| pattern |", " | ".join(names), "|\n| --- |" + " --: |" * len(names))
    for name in PATTERNS:
        cells = ("{:.0%} ({:.0%})".format(*coverage(one, name, runs)) for one in names)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
