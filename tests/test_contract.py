"""What every estimator promises in every domain, through the API of docs/python.md alone.

A new estimator is a line in ESTIMATORS, and a new domain a line in DOMAINS. Each pair keeps every
clause, unless REFUSALS has the message that it gives instead.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import product
from pathlib import Path

import geopandas as gpd
import meshio
import numpy as np
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Transformer

import spintens
from spintens import DataError, UsageError

# The same events serve everywhere: a hot spot and a background in the unit square, which each
# domain lays out in its own coordinates. The third number is a time or a depth, mostly low.
rng = np.random.default_rng(0)
U, V, THIRD = np.vstack([rng.beta([4, 10, 2], [10, 5, 6], (80, 3)), rng.random((70, 3))]).T
EVENTS = len(U)
HOT_AND_COLD = np.array([0.27, 0.85]), np.array([0.68, 0.15])


def plane(u, v):
    return np.column_stack([500_000 + 10_000 * u, 5_400_000 + 10_000 * v])


def globe(u, v):
    from_equal_area = Transformer.from_crs(6933, 4326, always_xy=True)
    return np.column_stack(from_equal_area.transform(8e6 * u, 8e6 * v - 2e6))


def line(u, v):
    return 10 * u


def sheet(u, v):
    """Folded at a right angle."""
    return 10 * np.column_stack([np.minimum(u, 0.5), v, np.maximum(u - 0.5, 0)])


def bounds(place, west=0, east=1, south=0, north=1):
    return tuple(place(np.array([west, east]), np.array([south, north])).ravel())


@dataclass
class Domain:
    place: Callable  # from the unit square to coordinates, with equal areas for equal areas
    options: dict
    size: float = 100  # of that square, in one step: times a mean value, it gives events
    unit: str = "events/km2"
    smoothing: str | float = "1km"  # a tenth of the square's side
    res: str | None = "250m"
    steps: int = 1
    margin: int = 0  # how far the estimate may reach beyond the square, in sides
    file: str = "map.tif"

    def nodes(self):
        """Even nodes over the whole estimate: their u, their coordinates, and each one's area.

        On a Fibonacci lattice, no straight border runs along a row.
        """
        count, stride = (46_368, 28_657) if self.margin else (6_765, 4_181)
        side = 1 + 2 * self.margin
        u, v = side * (np.outer([1, stride], range(count)) % count + 0.5) / count - self.margin
        return u, self.place(u, v), self.size * side**2 / count


UTM = {"src_crs": 32632}
SQUARE = UTM | {"window": bounds(plane)}
GLOBE = {"src_crs": 4326, "window": bounds(globe)}
TIME = {"time": 8 * THIRD, "period": "0,8", "step": "2", "time_bandwidth": 2}
DEPTH = {"z_field": 8 * THIRD, "z_range": "0km,8km", "z_step": "2km", "z_bandwidth": "2km"}
PLAIN = {"smoothing": 1, "res": None}

DOMAINS = {
    "plane": Domain(plane, SQUARE),
    "no window": Domain(plane, UTM, margin=1),
    "sphere": Domain(globe, GLOBE, 64e6, smoothing="800km", res="2deg"),
    "line": Domain(line, {"window": (0, 10)}, 10, "events/unit", **PLAIN),
    "surface": Domain(sheet, {"mesh": "sheet.ply"}, 100, "events/unit2", file="map.vtu", **PLAIN),
    "time": Domain(plane, SQUARE | TIME, steps=4),
    "depth": Domain(plane, SQUARE | DEPTH | {"z_unit": "km"}, 200, "events/km3", steps=4),
}

# The function that fits, and its keywords that take the domain's smoothing length.
ESTIMATORS = {
    "fixed": (spintens.estimate, ["bandwidth"]),
    "adaptive": (partial(spintens.estimate, estimator="adaptive"), ["bandwidth", "pilot"]),
    "local": (partial(spintens.estimate, estimator="local"), ["pilot"]),
    "local-adaptive": (partial(spintens.estimate, estimator="local-adaptive"), ["pilot"]),
    "fem": (spintens.fem_density, ["smoothing"]),
}

ONLY_PLANE = UsageError, "works only in a plane, with one bandwidth and no time or depth"
NO_MESH = UsageError, "has no option 'mesh'"
NO_MAP = DataError, "Only an estimate in the plane or on the globe can be mapped"

# By estimator, domain and clause, with wildcards. The first row that matches holds.
REFUSALS = {
    ("fixed", "surface", "*"): NO_MESH,
    ("adaptive", "surface", "*"): NO_MESH,
    ("local*", "surface", "*"): NO_MESH,
    ("local*", "sphere", "*"): ONLY_PLANE,
    ("local*", "line", "*"): ONLY_PLANE,
    ("local*", "time", "*"): ONLY_PLANE,
    ("local*", "depth", "*"): ONLY_PLANE,
    ("fem", "line", "*"): (DataError, "Finite elements need events on an area"),
    ("fem", "depth", "*"): (UsageError, "has no option 'z_"),
    ("*", "line", "raster*"): NO_MAP,
    ("*", "line", "zones"): NO_MAP,
    ("*", "line", "writing"): NO_MAP,
    ("*", "surface", "raster*"): NO_MAP,
    ("*", "surface", "zones"): NO_MAP,
}


@cache
def fitted(estimator, domain, *, chosen=False, grouped=False):
    """Grouped, it has all the events as one group, and the eastern ones again as another."""
    (function, lengths), domain = ESTIMATORS[estimator], DOMAINS[domain]
    options = domain.options | dict.fromkeys(lengths, domain.smoothing)
    options["points"] = domain.place(U, V)
    if chosen:
        for name in [*lengths, "time_bandwidth", "z_bandwidth"]:
            options.pop(name, None)
    if grouped:
        rows = np.append(np.arange(EVENTS), np.flatnonzero(U > 0.5))
        options = {k: v[rows] if isinstance(v, np.ndarray) else v for k, v in options.items()}
        options["by"] = np.where(np.arange(len(rows)) < EVENTS, "all", "east")
    return function(options.pop("points"), **options)


def masses(fit, domain):
    """The events at each of the domain's nodes, from the values at points alone."""
    _, xy, size = domain.nodes()
    return np.nan_to_num(fit.at(xy)) * size


def mass(fit, domain, check_report):
    _, xy, _ = domain.nodes()
    values = fit().at(xy)
    assert values.shape == ((len(xy),) if domain.steps == 1 else (domain.steps, len(xy)))
    assert np.nanmin(values) >= 0
    assert domain.margin or np.isfinite(values).all()
    assert fit().report["total"] == pytest.approx(EVENTS)
    assert masses(fit(), domain).sum() == pytest.approx(EVENTS, rel=2e-3)
    assert_allclose(fit().at(xy, values="density"), values / EVENTS)


def mass_lies_with_the_events(fit, domain, check_report):
    """Also with the smoothing left to the data."""
    for one in fit(), fit(chosen=True):
        report = check_report(one.report)
        found = masses(one, domain).reshape(domain.steps, -1).sum(axis=1)
        hot, cold = one.at(domain.place(*HOT_AND_COLD)).reshape(-1, 2).sum(axis=0)
        assert hot > 2 * cold
        assert found.sum() == pytest.approx(EVENTS, rel=5e-3)
        if domain.steps > 1:
            observed, _ = np.histogram(THIRD, domain.steps, (0, 1))
            assert_array_equal([step["observed"] for step in report["step_totals"]], observed)
            assert_allclose([step["fitted"] for step in report["step_totals"]], found, rtol=5e-3)
            assert found[0] > 1.5 * found[-1]


def raster(fit, domain, check_report):
    made = fit().raster(res=domain.res)
    pixels = made.read()
    rows, columns = np.indices(made.grid.shape).reshape(2, -1)
    centres = np.column_stack(rasterio.transform.xy(made.grid.transform, rows, columns))
    assert pixels.shape == (len(made.bands), *made.grid.shape)
    assert made.grid.crs == domain.options["src_crs"]
    pixels = pixels[: domain.steps].reshape(domain.steps, -1)
    values = np.atleast_2d(fit().at(centres))
    assert_allclose(pixels, values, rtol=0, atol=1e-4 * np.nanmax(values))


def raster_of_counts(fit, domain, check_report):
    counts = fit().raster(res=domain.res, values="count").read()[: domain.steps]
    expected = masses(fit(), domain).reshape(domain.steps, -1).sum(axis=1)
    assert np.nansum(counts) == pytest.approx(EVENTS, rel=1e-4)
    assert_allclose(np.nansum(counts, axis=(1, 2)), expected, rtol=2e-3)


def raster_of_groups(fit, domain, check_report):
    alone = fit().raster(res=domain.res, values="count")
    both = fit(grouped=True).raster(res=domain.res, values="count")
    names = [band.name for band in both.bands]
    bands = len(alone.bands)
    assert [name.split(",")[0] for name in names] == ["all"] * bands + ["east"] * bands
    counts = both.read().reshape(2, bands, -1)[:, : domain.steps]
    assert_allclose(np.nansum(counts, axis=(1, 2)), [EVENTS, (U > 0.5).sum()], rtol=1e-4)


def groups(fit, domain, check_report):
    both, totals = fit(grouped=True), {"all": EVENTS, "east": (U > 0.5).sum()}
    report = check_report(both.report)
    assert {name: one["total"] for name, one in report["groups"].items()} == pytest.approx(totals)
    assert report["total"] == pytest.approx(sum(totals.values()))
    whole, east = masses(both, domain)
    alone, u = masses(fit(), domain), domain.nodes()[0]
    assert_allclose(whole, alone, rtol=0, atol=1e-3 * alone.max())
    assert east.sum() == pytest.approx(totals["east"], rel=2e-3)
    assert east[..., u > 0.5].sum() > 0.8 * totals["east"]


def zones(fit, domain, check_report):
    """Two that tile the domain, with the border through the hot spot."""
    low, high = -domain.margin, 1 + domain.margin
    place = domain.place if "src_crs" in domain.options else plane  # any polygons, to be refused
    halves = [shapely.box(*bounds(place, *ends, low, high)) for ends in [(low, 0.3), (0.3, high)]]
    layer = gpd.GeoDataFrame({"name": ["w", "e"]}, geometry=halves)
    added = fit().add_to(layer.set_crs(domain.options.get("src_crs", 32632)))
    expected, observed = (added.filter(like=name).to_numpy() for name in ("expected", "observed"))
    at_nodes, u = np.atleast_2d(masses(fit(), domain)), domain.nodes()[0]
    assert list(added["name"]) == ["w", "e"]
    assert_allclose(expected, np.array([u < 0.3, u > 0.3]) @ at_nodes.T, rtol=2e-3)
    assert expected.sum() == pytest.approx(EVENTS, rel=2e-4)
    assert observed.shape == expected.shape
    assert_array_equal(observed.sum(axis=1), [(U < 0.3).sum(), (U > 0.3).sum()])


def uncertainty(fit, domain, check_report):
    places = domain.place(*HOT_AND_COLD).reshape(2, -1)
    report = check_report(fit().write(at=places, uncertainty=True))
    assert report["uncertainty"] == "poisson"
    value, error, lower, upper = (
        np.array([place[key] for place in report["at"]]).reshape(2, domain.steps)
        for key in ("value", "standard_error", "lower", "upper")
    )
    if "bias" not in report["at"][0]:  # else each place has its own optimum: see docs/kernels.md
        assert_allclose(value.T, np.atleast_2d(fit().at(places)))
    assert ((lower >= 0) & (lower < value) & (value < upper)).all()
    assert (upper - lower > 2 * 1.96 * error).all()
    # The hot spot's value rests on tens of events, and the cold one's on a few.
    hot, cold = (error / value)[:, 0]
    assert 1 / np.sqrt(EVENTS) / 2 < hot < 0.4
    assert hot < cold


def raster_of_uncertainty(fit, domain, check_report):
    plain, made = fit().raster(res=domain.res), fit().raster(res=domain.res, uncertainty=True)
    pixels, names = made.read(), [band.name for band in made.bands]
    error, lower, upper = (
        pixels[[kind in name for name in names]]
        for kind in ("standard error", "lower 95%", "upper 95%")
    )
    value = plain.read()[: domain.steps]
    assert_allclose(pixels[: domain.steps], value)
    for band in error, lower, upper:
        assert_array_equal(band >= 0, value >= 0)
    assert ((lower <= value) & (value < upper))[value >= 0].all()


def report(fit, domain, check_report):
    found = check_report(fit().report)
    assert found["points"]["read"] == found["points"]["used"] == EVENTS
    assert (found["estimator"], found["unit"]) == (fit.args[0], domain.unit)
    assert len(found.get("steps", ["one"])) == domain.steps
    assert (found["window"]["area"] is None) == (domain.margin > 0)


def writing(fit, domain, check_report):
    write = partial(fit().write, domain.file, res=domain.res)
    returned = check_report(write())
    assert json.loads(Path("map.report.json").read_text()) == returned
    assert returned.items() >= check_report(fit().report).items()
    if domain.file.endswith(".tif"):
        made = fit().raster(res=domain.res)
        with rasterio.open(domain.file) as file:
            assert (file.transform, file.crs) == (made.grid.transform, made.grid.crs)
            assert file.descriptions == tuple(band.name for band in made.bands)
            assert file.units[0] == domain.unit
            assert_array_equal(file.read(), made.read())
    else:
        mesh = meshio.read(domain.file)
        assert_allclose(mesh.point_data["intensity"], fit().at(mesh.points), rtol=1e-6)
    with pytest.raises(spintens.SpintensError, match="exists"):
        write()
    assert check_report(write(overwrite=True)) == returned


CLAUSES = [
    mass,
    mass_lies_with_the_events,
    raster,
    raster_of_counts,
    raster_of_groups,
    groups,
    zones,
    uncertainty,
    raster_of_uncertainty,
    report,
    writing,
]


@pytest.fixture(autouse=True)
def sheet_file(folder):
    corner = np.arange(21**2, dtype=np.int32).reshape(21, 21)[:-1, :-1].ravel()
    quads = np.column_stack([corner, corner + 1, corner + 22, corner + 21])
    nodes = sheet(*np.indices((21, 21)).reshape(2, -1) / 20)
    meshio.write_points_cells("sheet.ply", nodes, [("quad", quads)])


@pytest.mark.parametrize("clause", CLAUSES)
@pytest.mark.parametrize(("estimator", "domain"), list(product(ESTIMATORS, DOMAINS)))
def test_contract(estimator, domain, clause, check_report):
    check = partial(clause, partial(fitted, estimator, domain), DOMAINS[domain], check_report)
    for patterns, (error, message) in REFUSALS.items():
        if all(map(fnmatchcase, (estimator, domain, clause.__name__), patterns)):
            with pytest.raises(error, match=message):
                check()
            return
    check()
