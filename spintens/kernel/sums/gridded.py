"""Convolution with a kernel on regular nodes, by FFT, and how fine the nodes must be."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from functools import reduce
from typing import NamedTuple

import numpy as np

from spintens.geometry.arrays import Floats
from spintens.kernel.kernels import Kernel
from spintens.kernel.sums.splines import Nodes, stencil

MOST_NODES = 4_000_000
ORDER_LIMIT = 8
NOISE = 1e-8  # below this share of its largest value, a convolution holds only ringing

# Seconds. Only their ratios matter: they decide between ways to the same result.
TERM_COST, NODE_COST = 4e-9, 3e-8

_FFT_SIZES = sorted(2**a * 3**b * 5**c for a in range(28) for b in range(4) for c in range(3))


def fft_size(least: float) -> int:
    return _FFT_SIZES[bisect_left(_FFT_SIZES, least)]


class Accuracy(Enum):
    """The error allowed against one kernel's peak, the reach in σ, and the nodes per σ by order."""

    CRITERION = 5e-4, 5.2, ((3, 5.0), (4, 2.6), (6, 1.6))  # errors average out over the events
    RASTER = 5e-5, 5.2, ((3, 7.5), (4, 3.8), (6, 2.1))
    POINTS = 1e-7, 7.0, ((8, 3.5),)  # small against the value also in the tail of a heavy neighbour

    def __init__(
        self, tolerance: float, sigmas: float, orders: tuple[tuple[int, float], ...]
    ) -> None:
        self.tolerance, self.sigmas, self.orders = tolerance, sigmas, orders

    def steps_per_bandwidth(self, kernel: Kernel, smoother_by: float = 0) -> float:
        """A Beta kernel ends in a kink, where splines err by about 0.06 (2 step / h)^γ."""
        smoothness = kernel.smoothness + smoother_by
        if self is Accuracy.CRITERION:
            smoothness = max(smoothness, 1.7)
        if kernel.gamma is None:
            return 0
        return 2 * (0.06 / self.tolerance) ** (1 / smoothness) if smoothness >= 1.5 else math.inf


class Plan(NamedTuple):
    cost: float
    nodes: Nodes
    order: int


def plan_nodes(
    box: tuple[Floats, Floats],
    kernel: Kernel,
    widths: tuple[float, float],
    accuracy: Accuracy,
    terms: Callable[[int], float],
    transforms: float = 1,
    smoother_by: float = 0,
) -> Plan | None:
    """The cheapest nodes for kernels between two widths, given the terms that an order takes."""
    (low, high), (narrowest, widest) = box, widths
    per_bandwidth = accuracy.steps_per_bandwidth(kernel, smoother_by)
    span = (high - low + kernel.reach(accuracy.sigmas) * widest).tolist()
    sigma = kernel.sigma(narrowest) / (1 if kernel.gamma is None else 1.3)

    def count(density: float) -> float:
        return math.prod(side * density + ORDER_LIMIT + 2 for side in span)

    options = []
    for order, per_sigma in accuracy.orders:
        density = max(per_sigma / sigma, per_bandwidth / narrowest)
        if count(density) <= MOST_NODES:
            costs = TERM_COST * terms(order) + 1e-4, NODE_COST * transforms * count(density)
            options.append((sum(costs), costs[0] / costs[1], density, order))
    if not options:
        return None
    cost, ratio, density, order = min(options)
    # Where nodes cost next to nothing, take more: a wide kernel's errors do not average out.
    density *= min(max((0.1 * ratio) ** (1 / len(span)), 1), 4)
    needed = (side * density + ORDER_LIMIT + 2 for side in span)
    shape = tuple(fft_size(n) for n in needed)
    return Plan(cost, Nodes(low - (ORDER_LIMIT + 1) / 2 / density, 1 / density, shape), order)


def convolve(
    nodes: Nodes,
    layers: Iterable[tuple[Floats, float]],
    kernel: Kernel,
    spreading_order: int,
    reading_order: int,
) -> Floats:
    """Spline coefficients of the sum of profiles over layers of (spread weights, bandwidth)."""
    axes = range(len(nodes.shape))
    frequencies = np.ix_(
        *(np.fft.fftfreq(n) for n in nodes.shape[:-1]), np.fft.rfftfreq(nodes.shape[-1])
    )
    blur = _response if kernel.gamma is None else _sampled_response
    sharpen = [1 / blur(f, spreading_order, reading_order) for f in frequencies]
    total = None
    for spread, h in layers:
        spectrum = np.fft.rfftn(spread)
        spectrum *= _transform(kernel, h / nodes.step, nodes.shape, frequencies, sharpen)
        total = spectrum if total is None else total + spectrum
    assert total is not None
    return np.fft.irfftn(total, nodes.shape, axes)


def _response(frequency: Floats, *orders: int) -> Floats:
    return np.sinc(frequency) ** sum(orders)


def _sampled_response(frequency: Floats, *orders: int) -> Floats:
    """Dividing by this interpolates the kernel, so that a kink rings only nearby."""
    response = np.ones_like(frequency)
    for order in orders:
        first, weights = stencil(np.zeros(1), order)
        waves = np.cos(2 * np.pi * frequency[..., None] * (first + np.arange(order)))
        response *= waves @ weights[:, 0]
    return response


def _transform(
    kernel: Kernel,
    h: float,
    shape: tuple[int, ...],
    frequencies: Sequence[Floats],
    sharpen: Sequence[Floats],
) -> Floats:
    """The profile's Fourier transform, with h in steps, times a factor for each axis."""
    mass = kernel.volume(len(shape)) * h ** len(shape)
    if kernel.gamma is None:
        falls = (np.exp(-2 * (np.pi * h * f) ** 2) for f in frequencies)
        return reduce(np.multiply, map(np.multiply, sharpen, falls), np.array(mass))
    # The profile is even and compact, so its transform is a cosine sum over one corner of it.
    offsets = np.arange(int(kernel.reach() * h) + 1.0)
    spectrum = kernel.profile(sum(np.ix_(*[(offsets / h) ** 2] * len(shape)), np.zeros(1)))
    for axis, size in reversed(list(enumerate(shape))):
        spectrum[(slice(None),) * axis + (0,)] /= 2
        transform = np.fft.rfft if axis == len(shape) - 1 else np.fft.fft
        spectrum = transform(spectrum, size, axis).real
    return reduce(np.multiply, sharpen, np.array(mass / spectrum.flat[0])) * spectrum
