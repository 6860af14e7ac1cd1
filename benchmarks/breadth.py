"""Every kind of job on every kind of input, over the plain Gaussian job on the same input.

    python -m benchmarks.breadth [--api] [--points N ...] [--inputs NAME ...] [--jobs NAME ...]

The plain job is `estimate` with defaults. The table has each job's worst input, and its greatest
growth between the last two sizes; every single timing goes to standard error. With --api the jobs
run in this process, without start-up. File formats are timed on the first input alone.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from itertools import product
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyogrio
import shapely
from shapely.affinity import translate

import spintens
from benchmarks.commands import CORNER, MEASURE
from benchmarks.densities import SIDE, SQUARE
from benchmarks.peers import coast, row, table
from spintens.geometry.window import PlaneWindow

INPUTS = [
    f"{spread}-{shape}"
    for spread in ("uniform", "tight", "repeated")
    for shape in ("square", "coast")
]
WIDTHS = {"narrow": "20m", "wide": "1500m"}
FORMATS = ("shp", "fgb", "geojson", "geojsonl", "kml", "csv", "xlsx", "parquet")

# By name: the command, the suffix of its input, and its options.
JOBS = {
    "plain": ("estimate", "gpkg", {}),
    **{
        f"{kernel}-{name}": ("estimate", "gpkg", {"kernel": kernel, "bandwidth": width})
        for kernel in ("gaussian", "box", "epanechnikov", "quartic", "beta:6")
        for name, width in WIDTHS.items()
    },
    **{k: ("estimate", "gpkg", {"kernel": k}) for k in ("box", "quartic")},
    **{s: ("estimate", "gpkg", {"selector": s}) for s in ("cvl", "likelihood", "diggle", "scott")},
    **{e: ("estimate", "gpkg", {"estimator": e}) for e in ("adaptive", "local", "local-adaptive")},
    "global": ("estimate", "gpkg", {"edge": "global"}),
    "per-axis": ("estimate", "gpkg", {"per_axis": True}),
    "time": ("estimate", "gpkg", {"time": "day", "step": "30"}),
    "by": ("estimate", "gpkg", {"by": "part"}),
    "replicate": ("estimate", "gpkg", {"replicate": "part"}),
    **{suffix: ("estimate", suffix, {}) for suffix in FORMATS},
    **{
        command: (command, "gpkg", {})
        for command in ("select", "fem-density", "cluster", "validate")
    },
    "compare": ("compare", "gpkg", {"group": "half"}),
    "contour": ("contour", "tif", {}),
    "simulate": ("simulate", None, {}),
}
SUFFIXES = {"select": "json", "validate": "json"} | dict.fromkeys(
    ("cluster", "contour", "simulate"), "gpkg"
)


def draw(spread, window, n):
    rng = np.random.default_rng(2027)

    def uniform(count):
        xy = rng.uniform(0, SIDE, (2 * count + 100, 2))
        return xy[window.contains(xy)][:count]

    if spread == "uniform":
        return uniform(n)
    if spread == "repeated":  # a fiftieth as many addresses, some far busier than others
        busy = rng.lognormal(0, 1.5, n // 50)
        return rng.choice(uniform(n // 50), n, p=busy / busy.sum())
    widths = np.geomspace(2, 60, 30)
    nest = rng.integers(0, 30, n - n // 20)
    return np.vstack([rng.normal(uniform(30)[nest], widths[nest, None]), uniform(n // 20)])


def window_of(shape):
    return coast(100_000) if shape == "coast" else PlaneWindow(SQUARE)


def window_file(shape):
    path = Path(f"{shape}.gpkg")
    if not path.exists():
        gpd.GeoSeries([translate(window_of(shape).shape, *CORNER)], crs=32632).to_file(path)
    return path


def events(name, n, suffix):
    """The input's path. It is written when first needed."""
    spread, shape = name.split("-")
    path = Path(f"{name}-{n}.{suffix}")
    if path.exists():
        return path
    if suffix == "tif":
        spintens.estimate(events(name, n, "gpkg"), window_file(shape)).write(path)
        return path
    rows, xy = np.arange(n), draw(spread, window_of(shape), n) + CORNER
    fields = {"part": rows % 10, "half": rows % 2, "day": rows * 7919 % 360}
    points = gpd.GeoDataFrame(fields, geometry=shapely.points(xy), crs=32632)
    if suffix == "parquet":
        points.to_parquet(path)
    elif suffix in ("csv", "xlsx"):
        degrees = points.to_crs(4326).get_coordinates().set_axis(["lon", "lat"], axis=1)
        pyogrio.write_dataframe(degrees.reset_index(drop=True), path)
    else:
        options = {"SPATIAL_INDEX": "NO"} if suffix == "gpkg" else {}
        points.to_file(path, driver={"kml": "KML"}.get(suffix), use_arrow=True, **options)
    return path


def arguments(name, n, job):
    """The command, its input if it has one, its options and its output."""
    command, suffix, options = job
    if command != "contour":
        options = options | {"window": window_file(name.split("-")[1])}
    output = f"out.{SUFFIXES.get(command, 'tif')}"
    if command == "simulate":
        return command, [], options | {"events": n}, output
    return command, [events(name, n, suffix)], options, output


def through_api(command, source, options, output):
    """Seconds, and no memory; None if the job is refused."""
    start = time.perf_counter()
    try:
        result = getattr(spintens, command.replace("-", "_"))(*source, **options)
        result.write(output, overwrite=True)
    except spintens.SpintensError as error:
        return print(error, file=sys.stderr)
    return time.perf_counter() - start, math.nan


def through_command(command, source, options, output):
    """Seconds and MiB; None if the job is refused."""
    flags = [
        f"--{k.replace('_', '-')}" + ("" if v is True else f"={v}") for k, v in options.items()
    ]
    line = [sys.executable, "-m", "spintens", command, *source, *flags, "-o", output, "--overwrite"]
    run = subprocess.run([sys.executable, "-c", MEASURE, *line], capture_output=True, text=True)
    if run.returncode:
        if not run.stderr.splitlines()[-1].startswith("Error: "):
            sys.exit(f"{line}\n{run.stderr}")
        return print(run.stderr, file=sys.stderr)
    seconds, _, memory = map(float, run.stdout.split())
    return seconds, memory


def timings(job, inputs, sizes, run):
    """Seconds and MiB by input and size. A short job gets a second try."""
    found = {}
    run(*arguments(inputs[0], 1_000, JOBS[job]))  # loads and compiles what the job needs
    for name, n in product(inputs[:1] if job in FORMATS else inputs, sizes):
        given = arguments(name, n, JOBS[job])
        if measured := run(*given):
            is_repeated = job == "plain" or measured[0] < 0.3
            seconds, memory = found[name, n] = (
                min(measured, run(*given)) if is_repeated else measured
            )
            print(f"{job} {name} {n}: {seconds:.2f} s, {memory:.0f} MiB", file=sys.stderr)
    return found


def worst(found, plain, n):
    ratios = [(found[key][0] / plain[key][0], key[0]) for key in found if key[1] == n]
    ratio, name = max(ratios, default=(math.nan, ""))
    return f"**{ratio:.0f}** {name}" if ratio >= 10 else f"{ratio:.1f}"


def growth(found, sizes):
    """Of the time and of the memory."""
    pairs = [(found[name, n], found.get((name, sizes[-1]))) for name, n in found if n == sizes[0]]
    ratios = np.array([np.divide(large, small) for small, large in pairs if large]).reshape(-1, 2)
    return [f"{ratio:.1f}" if ratio else "" for ratio in np.nan_to_num(ratios.max(0, initial=0))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=INPUTS)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--api", action="store_true")
    parser.add_argument("--folder", help="keeps the inputs for another run")
    given = parser.parse_args()
    sizes, run = given.points, through_api if given.api else through_command
    with tempfile.TemporaryDirectory() as folder, chdir(given.folder or folder):
        plain = timings("plain", given.inputs, sizes, run)
        table("job", *(f"{n:,}" for n in sizes), "growth of time", "of memory")
        spans = ([plain[name, n][0] for name in given.inputs] for n in sizes)
        row(
            "plain", *(f"{min(s):.2f} to {max(s):.2f} s" for s in spans), *growth(plain, sizes[-2:])
        )
        for job in (job for job in given.jobs if job != "plain"):
            found = timings(job, given.inputs, sizes, run)
            row(f"`{job}`", *(worst(found, plain, n) for n in sizes), *growth(found, sizes[-2:]))


if __name__ == "__main__":
    main()
