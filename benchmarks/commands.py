"""Whole commands, from start-up to the last file written, each beside its yardstick.

    python -m benchmarks.commands [DATA] [--only SECTION ...] [--runs N] [--cpu]

DATA is an optional folder with nyc_vehicle_thefts.gpkg, fiji_quakes.gpkg and global_quakes.gpkg.
Times are the least of the runs, by the wall clock or, for a busy machine, the processor's.
Memory is the process's peak.
"""

import argparse
import compileall
import functools
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyogrio
import shapely

import spintens
from benchmarks.densities import KNOWN, SIDE

CORNER = np.array([500_000, 5_400_000])
IMPORTS = "python -c 'import geopandas, rasterio, scipy.fft'"
MILLION = 1_000_000

# What an analyst would write without spintens.
PEER_SCRIPT = f"""
import sys
import geopandas, numpy as np, rasterio
from KDEpy import FFTKDE
from rasterio.transform import from_origin

points = geopandas.read_file(sys.argv[1], layer="points")
xy = np.column_stack([points.geometry.x, points.geometry.y])
west, south, cell = {CORNER[0]} - 120, {CORNER[1]} - 120, 10
axis = cell * (np.arange(1024) + 0.5)
grid = np.stack(np.meshgrid(west + axis, south + axis, indexing="ij"), -1).reshape(-1, 2)
values = FFTKDE(bw=100).fit(xy).evaluate(grid).reshape(1024, 1024).T[::-1] * len(xy) * 1e6
with rasterio.open(
    "peer.tif", "w", "GTiff", 1024, 1024, 1, points.crs,
    from_origin(west, south + 1024 * cell, cell, cell), "float32", tiled=True, compress="deflate",
) as raster:
    raster.write(values.astype("float32"), 1)
"""

# A child's peak memory starts at its parent's, so a small process stands between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(status)
"""


class Bench:
    def __init__(self, folder, data, runs, cpu=False):
        self.folder, self.data, self.runs, self.cpu = folder, data, runs, cpu
        self.measure = functools.cache(self._measure)

    def events(self, n, suffix="gpkg"):
        """A file of n events in a 10 km square, in 100 groups, 2 samples and 48 months."""
        path = self.folder / f"{n}.{suffix}"
        if path.exists():
            return path.name
        xy = KNOWN["multi-scale"].sample(n, seed=0).xy + CORNER
        rows = np.arange(n)
        fields = {"part": rows % 100, "half": rows % 2, "month": rows % 48}
        if n == MILLION:
            fields = {}
        table = gpd.GeoDataFrame(fields, geometry=shapely.points(xy), crs=32632)
        if suffix == "csv":
            table.get_coordinates().to_csv(path, index=False, float_format="%.2f")
            return path.name
        table.to_file(path, layer="points", use_arrow=True, SPATIAL_INDEX="NO")
        window = gpd.GeoSeries([shapely.box(*CORNER, *(CORNER + SIDE))], crs=32632)
        window.to_file(path, layer="window")
        return path.name

    def real(self, name):
        path = self.data / f"{name}.gpkg"
        return shlex.quote(str(path)), pyogrio.read_info(path, layer="points")["features"]

    def _measure(self, line):
        """Seconds and MiB."""
        program, *arguments = shlex.split(line)
        if program != "python":
            arguments = ["-m", "spintens", program, *arguments, "-o", "out.tif", "--overwrite"]
        found = []
        while len(found) < self.runs and sum(seconds for seconds, _ in found) < 4:
            command = [sys.executable, "-c", MEASURE, sys.executable, *arguments]
            run = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
            if run.returncode:
                sys.exit(f"{line}\n{run.stderr}")
            wall, cpu, memory = map(float, run.stdout.split())
            found.append((cpu if self.cpu else wall, memory))
        return min(found)


def start_up(bench):
    yield "2,000 points", f"estimate {bench.events(2_000)}", "the imports", IMPORTS, 1.4
    if bench.data:
        thefts, _ = bench.real("nyc_vehicle_thefts")
        yield "nyc_vehicle_thefts", f"estimate {thefts}", "the imports", IMPORTS, None
        yield "the same, `fem-density`", f"fem-density {thefts}", "the imports", IMPORTS, 10


def million(bench):
    file, given = bench.events(MILLION), "--bandwidth 100m --res 9.765625m"
    (bench.folder / "peer.py").write_text(PEER_SCRIPT)
    ours, peer = f"estimate {file} {given}", f"python peer.py {file}"
    yield "a million points on 1024²", ours, "GeoPandas, KDEpy, rasterio", peer, 0.5
    table = f"estimate {bench.events(MILLION, 'csv')} -w {file} --src-crs EPSG:32632 {given}"
    yield "the same from CSV", table, "from GeoPackage", ours, 1


def estimators(bench):
    for n in (10_000, MILLION):
        fixed = f"estimate {bench.events(n)}"
        for name in ("adaptive", "local", "local-adaptive"):
            yield f"`{name}`, {n:,} points", f"{fixed} --estimator {name}", "`fixed`", fixed, 5


def groups(bench):
    file = bench.events(100_000)
    for command in ("estimate", "fem-density"):
        job, one = f"`{command}`, 100 groups of 1,000 points", f"{command} {bench.events(1_000)}"
        yield job, f"{command} {file} --by part", "one group", one, 10
    test = f"compare {file} --group half"
    yield "999 permutations, 100,000 points", test, "`estimate`", f"estimate {file}", 10


def beyond_the_plane(bench):
    jobs = {
        "global_quakes": "",
        "fiji_quakes": "--z-field depth_km",
        "nyc_vehicle_thefts": "--time date --step month",
    }
    for name, options in jobs.items() if bench.data else ():
        file, n = bench.real(name)
        planar = f"estimate {bench.events(n)}"
        yield f"{name} {options}", f"estimate {file} {options}", "as many, planar", planar, 10
    file = bench.events(35_000)
    months = f"fem-density {file} --time month --step 1 --mesh-size 180m"
    yield "`fem-density`, 48 months", months, "`estimate`, planar", f"estimate {file}", 60


SECTIONS = {job.__name__: job for job in (start_up, million, estimators, groups, beyond_the_plane)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cpu", action="store_true")
    given = parser.parse_args()
    compileall.compile_dir(Path(spintens.__file__).parent, quiet=1)  # as installing does
    print("| job | seconds | MiB | beside | seconds | ratio | at most |")
    print("| --- | ---: | ---: | --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), given.data, given.runs, given.cpu)
        for section in given.only:
            for job, line, beside, other, target in SECTIONS[section](bench):
                (ours, memory), (theirs, _) = bench.measure(line), bench.measure(other)
                cells = (
                    f"{ours:.2f} | {memory:,.0f} | {beside} | {theirs:.2f} | {ours / theirs:.2f}"
                )
                print(f"| {job} | {cells} | {target or ''} |", flush=True)


if __name__ == "__main__":
    main()
