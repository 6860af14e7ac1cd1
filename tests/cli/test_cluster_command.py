from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely

import spintens
from spintens.api.cluster import LAYERS
from tests.square import CENTRE, box, clustered

HOT_SPOTS = [(5700, 4500), (3300, 6700), (6000, 1750), (1750, 3200), (10_000, 2600)]


@pytest.mark.parametrize("options", ["", "--estimator fixed --replicate season"])
def test_the_town_has_five_hot_spots_whose_basins_tile_it(cli, options):
    report = cli(f"cluster sample_data/town.gpkg -o c.gpkg {options}")
    modes, basins, points = (
        gpd.read_file("c.gpkg", layer=n) for n in ("modes", "basins", "points")
    )
    offsets = modes.get_coordinates().to_numpy()[:, None] - [500_000, 5_400_000] - HOT_SPOTS
    assert len(modes) == 5 and np.linalg.norm(offsets, axis=2).min(axis=0).max() < 400
    assert modes.peak.is_monotonic_decreasing and (modes.persistence <= modes.peak).all()
    assert list(modes.peak) == [one["peak"] for one in report["clusters"]]
    assert modes.events.sum() * report["replicates"] == len(points) == report["points"]["used"]

    assert basins.is_valid.all() and basins.contains(modes, align=False).all()
    assert basins.area.sum() == pytest.approx(report["window"]["area"], rel=1e-9)
    assert basins.union_all().area == pytest.approx(report["window"]["area"], rel=1e-9)
    own = basins.set_index("id").geometry[points.cluster]
    assert own.intersects(points, align=False).all()
    assert {"date", "season", "kind"} < set(points) and points.probability.between(0, 1).all()


def test_the_number_can_be_given_and_a_field_is_not_lost(cli, save):
    save(clustered(), box(), Cluster=np.arange(400))
    assert len(cli("cluster in.gpkg --bandwidth 300m")["clusters"]) == 2
    report = cli("cluster in.gpkg --bandwidth 300m --clusters 3 -o c.gpkg --plot c.png")
    points = gpd.read_file("c.gpkg", layer="points")
    assert len(report["clusters"]) == 3 and list(points.input_Cluster) == list(range(400))


@pytest.mark.parametrize(("centre", "size", "crs"), [(CENTRE, 1000, 32632), ([9, 48], 0.01, 4326)])
def test_uniform_noise_has_no_cluster_and_still_has_its_files(cli, save, centre, size, crs):
    save(centre + np.random.default_rng(0).uniform(-size, size, (300, 2)), crs=crs)
    report = cli("cluster in.gpkg -o c.gpkg --plot c.png")
    assert report["clusters"] == [] and "No mode stands out" in report["notes"][-1]
    modes, basins, points = (gpd.read_file("c.gpkg", layer=n) for n in LAYERS)
    assert len(modes) == 0 and "busiest_share" in modes and list(basins.events) == [300]
    assert set(points.cluster) == set(basins.id) == {0} and Path("c.png").exists()


def test_a_mode_that_is_one_address_is_named():
    rng = np.random.default_rng(0)
    west, east = rng.normal(-2000, 300, (300, 2)), rng.normal(2000, 300, (100, 2))
    xy = CENTRE + np.vstack([west, east, [[2000, 2000]] * 100])
    found = spintens.cluster(xy, src_crs=32632, bandwidth=150, clusters=2)
    assert list(found.modes.busiest_share) == pytest.approx([1 / 2, 1 / 300])
    assert found.report["clusters"][0]["busiest_share"] == 0.5
    assert "The mode of cluster 1 is a single address" in found.report["notes"][-1]


@pytest.mark.parametrize("estimator", ["fem", "fixed"])
def test_a_cluster_on_the_globe_straddles_the_date_line(estimator):
    rng = np.random.default_rng(0)
    lonlat = np.vstack([rng.normal([180, 10], 6, (200, 2)), rng.normal([20, -40], 6, (100, 2))])
    found = spintens.cluster(lonlat, src_crs=4326, estimator=estimator)
    assert list(found.points.cluster) == [1] * 200 + [2] * 100
    assert found.basins["area"].sum() == pytest.approx(5.1007e14, rel=1e-4)
    assert shapely.contains_xy(found.basins.geometry[0], [179, -179], 10).all()


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--estimator fem --bandwidth 1km", 2, "--bandwidth has no effect"),
        ("--estimator fixed --smoothing 1km", 2, "--smoothing has no effect"),
        ("--estimator best", 2, "fem, fixed"),
        ("--bandwidth 5km --clusters 9", 1, "only 1 mode"),
        ("--bandwidth 0.001m", 1, "each event on its own"),
        ("-o c.shp", 2, "gpkg"),
        ("-o in.gpkg --overwrite", 1, "is an input"),
    ],
)
def test_refusals(cli, save, options, status, words):
    assert words in cli.fails(f"cluster {save(clustered(), box())} {options}", status=status)


def test_a_third_axis_is_refused():
    events = spintens.read(clustered(), time=np.arange(400) % 10, step=1)
    for analysis in (spintens.cluster, spintens.compare, spintens.validate):
        with pytest.raises(spintens.UsageError, match="time or depth"):
            analysis(events)


AWKWARD = {
    "one": [CENTRE],
    "two": [CENTRE, CENTRE + 500],
    "coincident": [CENTRE] * 30,
    "collinear": CENTRE + np.outer(np.arange(30), [50, 0]),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize(
    "line",
    [
        "cluster in.gpkg -o c.gpkg",
        "cluster in.gpkg --bandwidth 100m --kernel box",
        "compare in.gpkg in.gpkg --permutations 19 -o r.tif",
        "compare in.gpkg --against uniform --permutations 19 --bandwidth 50m",
        "validate in.gpkg --estimator fixed",
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_awkward_input_gives_a_result_or_one_message(cli, save, name, line):
    save(AWKWARD[name], box() if name != "collinear" else None)
    status, output, errors = cli.run(line)
    if status:
        assert status == 1 and errors.count("\n") == 1
    else:
        assert "null" not in output[output.find('"clusters"') :]
