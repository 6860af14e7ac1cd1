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
from spintens.kernel.method import ESTIMATORS, Method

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
    """Over the whole map, and at the two peaks; and the mean width over that of ± t errors."""
    process, replicates = PATTERNS[name]
    truth, held, widths = Truth().at(PLACES) / replicates, [], []
    for run in range(runs):
        pattern = simulate(
            process, WINDOW, EVENTS / replicates, Truth(), replicates=replicates, seed=100 + run
        )
        fit = fitter(estimator, pattern)
        spread = uncertainty(fit(pattern), pattern, fit)
        error, lower, upper = spread.at(PLACES)
        held.append((lower <= truth) & (truth <= upper))
        widths.append((upper - lower).mean() / (2 * spread.quantile * error.mean()))
    shares = np.mean(held, axis=0)
    return shares[2:].mean(), shares[:2].mean(), np.mean(widths)


def main(runs=40):
    print(f"Coverage over the map, at the peaks, and width: {runs} runs of {EVENTS:,} events\n")
    print("| estimator |", " | ".join(PATTERNS), "|\n| --- |" + " --: |" * len(PATTERNS))
    for name in *ESTIMATORS, "fem":
        cells = ("{:.0%}, {:.0%}, {:.2f}".format(*coverage(name, one, runs)) for one in PATTERNS)
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
