"""The error of counts and zones, and the cost of large rasters.

    python -m benchmarks.rasters [--sides N ...]

A side of 30,000 cells takes a minute or two, and 2 GB of temporary disk space.
"""

import argparse
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from scipy.special import ndtr

import spintens
from benchmarks.commands import Bench
from benchmarks.peers import coast, row, table
from spintens.analysis.zones import expected_events

SIDE, CELL = 10_000, 100
EDGES = np.arange(0, SIDE + 1, CELL)


def squares():
    x, y = np.meshgrid(EDGES, EDGES)
    return shapely.box(x[:-1, :-1], y[:-1, :-1], x[1:, 1:], y[1:, 1:]).ravel()


def exact(xy, kernel, h):
    """The events in each square, from the south-west."""
    if kernel == "gaussian":
        across, up = (np.diff(ndtr((EDGES[:, None] - c) / h), axis=0) for c in xy.T)
        return (up @ across.T).ravel()
    discs, cells = shapely.buffer(shapely.points(xy), h, quad_segs=64), squares()
    disc, cell = shapely.STRtree(cells).query(discs)
    return np.bincount(cell, shapely.area(discs[disc] & cells[cell]) / discs[0].area, len(cells))


def errors(kernel, h, events):
    """The largest in counts and in zones, as shares of the fullest square."""
    xy = np.random.default_rng(0).uniform(0, SIDE, (events, 2))
    fit = spintens.estimate(xy, (0, 0, SIDE, SIDE), bandwidth=h, kernel=kernel, edge="none")
    counts = fit.raster(values="count", res=CELL).read()[0, ::-1].ravel()
    truth = exact(xy, kernel, h)
    found = (counts, expected_events(fit.intensity, squares()))
    return [np.abs(each - truth).max() / truth.max() for each in found]


def accuracy():
    table("kernel", "bandwidth", "events", "`count`", "zones")
    cases = [("gaussian", h, n) for h in (1000, 100, 10, 1) for n in (100, 100_000)]
    for kernel, h, events in cases + [("box", h, n) for h in (300, 30) for n in (100, 10_000)]:
        shares = (f"{share:.0e}" for share in errors(kernel, h, events))
        row(kernel, f"{h:,} m", f"{events:,}", *shares)


def costs(sides):
    table("cells", "seconds", "MiB")
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "events.gpkg")
        xy = np.random.default_rng(0).uniform(0, SIDE, (10_000, 2))
        window = coast(100_000).shape
        gpd.GeoSeries(shapely.points(xy), crs=32632).to_file(path, layer="points")
        gpd.GeoSeries([window], crs=32632).to_file(path, layer="window")
        for side in sides:
            line = (
                f"estimate events.gpkg --bandwidth 100m --res {np.ptp(window.bounds[::2]) / side}m"
            )
            seconds, memory = Bench(Path(name), None, 1).measure(line)
            row(f"about {side:,}²", f"{seconds:.1f}", f"{memory:,.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", nargs="+", type=int, default=[1024, 8000])
    sides = parser.parse_args().sides
    accuracy()
    print()
    costs(sides)
