"""Van Lieshout's expansions of bias and variance, against simulation at an intensity's peak."""

import numpy as np
import shapely
from scipy.signal import fftconvolve

from benchmarks.peers import row, table
from spintens.analysis.simulate import Matern, Poisson, simulate
from spintens.analysis.trend import Trend
from spintens.geometry.arrays import lattice_points
from spintens.geometry.intensity import Field
from spintens.geometry.window import PlaneWindow
from spintens.kernel.estimators.asymptotics import Expansion
from spintens.kernel.kernels import Kernel
from spintens.kernel.sums import sum_at

KERNEL, WINDOW, PLACE = Kernel(6), PlaneWindow(shapely.box(-3, -3, 3, 3)), np.zeros((1, 2))
LINE = np.linspace(-3, 3, 601)
NODES, CELL = lattice_points(LINE, LINE), 0.01**2


class Hill(Field):
    """`peak` at the place, and a third of that at the foot."""

    def __init__(self, peak):
        self.peak = peak

    def at(self, xy):
        return self.peak * (2 + np.cos(1.5 * xy[:, 0]) * np.cos(xy[:, 1])) / 3


def terms(xy, h, hill, power):
    """Each event's term of the estimate at the place; Abramson's uses the true intensity."""
    widths = h * (np.sqrt(hill.peak / hill.at(xy)) if power == 4 else np.ones(len(xy)))
    return KERNEL.profile((xy**2).sum(axis=1) / widths**2) / (KERNEL.volume(2) * widths**2)


def estimates(process, hill, ladder, power, runs):
    """A row for each bandwidth, a column for each run."""
    drawn = simulate(process, WINDOW, None, hill, replicates=runs)
    found = np.array(
        [np.bincount(drawn.replicate, terms(drawn.xy, h, hill, power), runs) for h in ladder]
    )
    first = drawn.xy[drawn.replicate == 0]
    widths = ladder[0] * np.sqrt(hill.peak / hill.at(first)) if power == 4 else ladder[0]
    np.testing.assert_allclose(
        sum_at(first, np.ones(len(first)), PLACE, KERNEL, widths), found[0, 0], 1e-3
    )
    return found


def expansions(power, peak, runs):
    hill, expansion = Hill(peak), Expansion(KERNEL, power, 1.0)
    b = expansion.b_at(hill, PLACE, 0.02, 0)[0]
    best = float(expansion.optimum(np.array(peak), b**2))
    ladder = best * 2.0 ** np.array([-1, -0.5, -0.25, 0, 0.25])
    found = estimates(Poisson(), hill, ladder, power, runs)
    exact = np.array([terms(NODES, h, hill, power) @ hill.at(NODES) * CELL - peak for h in ladder])
    table(
        "h / h*",
        "bias, simulated",
        "exact",
        "expansion",
        "variance, simulated",
        "expansion",
        "mean squared error",
    )
    for h, values, bias in zip(ladder, found, exact, strict=True):
        simulated = f"{values.mean() - peak:.2f} ± {values.std() / np.sqrt(runs):.2f}"
        variances = f"{values.var():.0f}", f"{peak * expansion.v / h**2:.0f}"
        row(
            f"{h / best:.2f}",
            simulated,
            f"{bias:.2f}",
            f"{peak * b * h**power:.2f}",
            *variances,
            f"{np.mean((values - peak) ** 2):.0f}",
        )
    slope = np.log(exact[1] / exact[0]) / np.log(ladder[1] / ladder[0])
    print(f"\nh* = {best:.2f}. At the narrow end, the exact bias goes as h^{slope:.2f}.\n")


def clustered(process, peak, runs):
    """A Matérn process has g − 1 = the overlap of two of its discs, over the centres' intensity."""
    hill, ladder = Hill(peak), np.array([0.4, 0.8, 1.6])
    centres = Trend(WINDOW, None, hill).peak / process.size
    disc = (np.hypot(*NODES.T) <= process.radius).reshape(len(LINE), -1)
    table("h", "mean squared error, simulated", "exact", "without the pair correlation")
    for h, values in zip(ladder, estimates(process, hill, ladder, 2, runs), strict=True):
        term = terms(NODES, h, hill, 2)
        weighted = term * hill.at(NODES)
        poisson = (weighted.sum() * CELL - peak) ** 2 + weighted @ term * CELL
        blurred = fftconvolve(weighted.reshape(disc.shape), disc / disc.sum())
        pairs = (blurred**2).sum() * CELL / centres
        squares = (values - peak) ** 2
        row(
            h,
            f"{squares.mean():.0f} ± {squares.std() / np.sqrt(runs):.0f}",
            f"{poisson + pairs:.0f}",
            f"{poisson:.0f}",
        )


if __name__ == "__main__":
    print("Fixed\n")
    expansions(2, 300, 2000)
    print("Abramson\n")
    expansions(4, 1000, 700)
    print("Fixed, on a Matérn cluster process\n")
    clustered(Matern(0.3, 5), 300, 2000)
