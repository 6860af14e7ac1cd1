from pathlib import Path

import numpy as np
import pytest
import shapely
from matplotlib.figure import Figure

from spintens.analysis.raster import Band, Summary
from spintens.io.colours import colour_scales
from spintens.io.plot import canvas, maps

TOWN = "estimate sample_data/town.gpkg --bandwidth 300 --res 100"
SQUARE = shapely.box(500_000, 5_400_000, 510_000, 5_410_000)


@pytest.fixture
def figures(monkeypatch):
    """The figures that were saved, and quickly."""
    saved, save = [], Figure.savefig

    def record(figure, path, **options):
        saved.append(figure)
        save(figure, path, **options | {"dpi": 20, "bbox_inches": None})

    monkeypatch.setattr(maps, "_PIXELS", 500)
    monkeypatch.setattr(Figure, "savefig", record)
    return saved


def texts(figure):
    return {text.get_text() for text in figure.findobj(lambda part: hasattr(part, "get_text"))}


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")]
)
def test_formats_and_the_same_file_each_time(cli, figures, suffix, start):
    cli(f"{TOWN} --plot a.{suffix}")
    cli(f"{TOWN} --plot b.{suffix}")
    assert Path(f"a.{suffix}").read_bytes().startswith(start)
    assert Path(f"a.{suffix}").read_bytes() == Path(f"b.{suffix}").read_bytes()


@pytest.mark.parametrize("options", ["", "--dst-crs EPSG:3857", "--dst-crs EPSG:4326"])
def test_the_events_lie_on_their_peak_and_the_scale_bar_is_true(cli, save, figures, options):
    points = save([(502_000, 5_408_000)] * 3 + [(507_000, 5_408_000)], SQUARE)
    cli(f"estimate {points} --bandwidth 300 --plot a.png {options}")
    axes = figures[0].axes[0]
    image, dots = axes.images[0].get_array(), axes.collections[-1].get_offsets()
    row, column = np.unravel_index(image.argmax(), image.shape)
    assert np.abs(dots[0] - (column, row)).max() < 4 and row < len(image) / 3
    metres_per_cell = 5000 / np.hypot(*(dots[-1] - dots[0]))
    assert axes.lines[-1].get_xdata()[1] * metres_per_cell == pytest.approx(2000, rel=0.01)
    assert {"  2 km", "events per km²", "event"} <= texts(figures[0])


def test_panels_share_a_scale_and_names_stay_text(cli, save, figures, monkeypatch):
    monkeypatch.setattr(canvas, "MOST_PANELS", 3)
    names = ["$\\bad{$", "b", "c", "d", "漢字"]
    points = save([(505_000, 5_405_000)] * 5, SQUARE, kind=names, w=[1, 2, 3, 4, 5])
    report = cli(f"estimate {points} --bandwidth 900 --by kind --weight w --res 200 --plot a.png")
    *panels, _ = figures[0].axes
    assert [panel.get_title() for panel in panels] == names[::2]
    assert len({panel.images[0].norm.vmax for panel in panels}) == 1
    assert "3 of 5 panels" in report["notes"][-1]


def test_the_globe_is_drawn_once_and_with_true_areas(cli, save, figures):
    points = save([(170, 60), (10, 0)], shapely.box(-180, -90, 180, 90), crs=4326)
    cli(f"estimate {points} --bandwidth 500km --res 1deg --plot a.png")
    image = figures[0].axes[0].images[0].get_array()
    north, rest = image[: len(image) // 3].sum(), image[len(image) // 3 :].sum()
    assert image.mask[0, 0] and north == pytest.approx(rest, rel=0.02)
    assert {"60°N", "120°W"} <= texts(figures[0])


def test_a_polar_map_has_no_line_along_180(cli, save, figures):
    points = save([(170, 70)], shapely.box(-180, 50, 180, 90), crs=4326)
    cli(f"estimate {points} --bandwidth 500km --res 1deg --plot a.png")
    axes = figures[0].axes[0]
    outline = np.vstack(axes.collections[0].get_segments())
    radii = np.hypot(*(outline - np.mean(axes.get_xlim())).T)
    assert radii.min() > 0.97 * radii.max() and "70°N" in texts(figures[0])


@pytest.mark.parametrize(
    "command", ["estimate", "estimate --estimator adaptive", "fem-density --smoothing 100m"]
)
def test_all_events_show_however_narrow_the_peaks(cli, save, figures, command):
    rng = np.random.default_rng(0)
    lone = rng.uniform((500_000, 5_400_000), (510_000, 5_410_000), (40, 2))
    points = save(np.vstack([lone, rng.normal((505_000, 5_405_000), 3, (1500, 2))]), SQUARE)
    cli(f"{command} {points} --res 10 --plot a.png")
    axes = figures[0].axes[0]
    _, discs, *dots = axes.collections
    marks = np.vstack([drawn.get_offsets() for drawn in (discs, *dots)])
    cells = (lone - (500_000, 5_410_000)) / (10, -10)
    assert np.linalg.norm(cells[:, None] - marks, axis=2).min(axis=1).max() < 8
    highest = axes.images[0].to_rgba(axes.images[0].get_array().max())
    assert tuple(discs.get_facecolors()[-1]) == pytest.approx(highest)
    assert "peak too small to see, enlarged" in texts(figures[0])


def test_a_smooth_map_gets_no_marks(cli, figures):
    cli("estimate sample_data/town.gpkg --plot a.png")
    assert len(figures[0].axes[0].collections) == 1 and not figures[0].axes[0].get_legend()


def test_the_colours_follow_the_events_also_where_few_cells_hold_them():
    values = np.zeros(1_000_000)
    values[1:200:2], values[203] = 1, 100
    summary = Summary(len(values))
    summary.add(values)
    (scale,) = colour_scales([Band("", "", "estimate")], [summary])
    assert scale.place_of(np.array(1.0)) >= 0.149


def test_curves_mark_their_optima(cli, figures):
    report = cli("select sample_data/town.gpkg --selector cvl --selector scott --plot a.png")
    marked = [axes.lines[1].get_xdata()[0] for axes in figures[0].axes]
    assert marked == [found["bandwidth"] for found in report["selections"].values()]


def test_a_long_tail_leaves_the_body_of_the_map_in_colour():
    values = np.append(np.random.default_rng(0).gamma(4, size=10_000), 1000)
    summary = Summary(len(values))
    summary.add(values)
    (scale,) = colour_scales([Band("", "", "estimate")], [summary])
    low, high = scale.value_at(np.array([0.25, 0.5]))
    assert scale.high == 1000 and low < np.median(values) < high


def test_another_format_is_refused_before_the_work(cli):
    assert ".svg" in cli.fails(f"{TOWN} --plot a.gif", status=2)
