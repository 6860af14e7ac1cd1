import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from spintens.errors import UsageError
from spintens.fem.mesh import Mesh
from spintens.fem.meshing.mesher import Mesher
from spintens.fem.nearest import closest_weights
from spintens.geometry.arrays import lattice_points
from spintens.geometry.sphere import RADIUS, SphereWindow, to_cartesian
from spintens.geometry.window import PlaneWindow

NO_EVENTS = np.empty((0, 2))
SQUARE = shapely.box(0, 0, 1000, 1000)


def meshed(shape, size, events=NO_EVENTS):
    return Mesher(PlaneWindow(shape), events).even(size)


def scribble(rng):
    return shapely.make_valid(shapely.Polygon(rng.random((30, 2))), method="structure")


def pixels(rng):
    cells = np.argwhere(rng.random((12, 12)) < 0.55).T
    return shapely.union_all(shapely.box(*cells, *cells + 1))


def cracked(rng):
    crack = shapely.LineString(rng.normal(size=(60, 2)).cumsum(axis=0))
    return shapely.box(-8, -8, 8, 8) - crack.buffer(10 ** rng.uniform(-9, -1))


def winding(rng):
    return shapely.LineString(rng.normal(size=(40, 2)).cumsum(axis=0)).buffer(0.02)


def spiky(rng):
    z = np.exp(2j * np.pi * np.arange(600) / 600) * rng.uniform(1, 2, 600)
    return shapely.Polygon(np.c_[z.real, z.imag])


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.sampled_from([scribble, pixels, cracked, winding, spiky]), st.integers(0, 1000))
def test_awkward_outlines_are_covered(draw, seed):
    shape = shapely.transform(draw(np.random.default_rng(seed)), lambda xy: 100 * xy + 5e6)
    shape = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    mesher = Mesher(PlaneWindow(shape), NO_EVENTS)
    for mesh in (mesher.first(), mesher.even(mesher.side(500))):
        assert mesh.area == pytest.approx(shape.area, rel=0.03)
        assert mesh.areas.min() > 0 and np.bincount(mesh.edge_of.ravel()).max() <= 2


def test_an_even_mesh_has_the_size_asked_for():
    mesh = meshed(SQUARE, 40)
    assert np.median(mesh.side_lengths) == pytest.approx(40)
    assert mesh.side_lengths.max() < 80 and mesh.area == pytest.approx(1e6)


def test_a_graded_mesh_is_fine_only_where_asked():
    place = np.array([[300.0, 600.0]])
    mesh = Mesher(PlaneWindow(SQUARE), NO_EVENTS).graded(place, np.array([0.1]), 100, 10_000)
    assert mesh.basis(place) @ mesh.spacing == pytest.approx(0.1, rel=0.4)
    assert len(mesh) < 1000


def test_a_graded_mesh_keeps_its_budget_around_many_lone_places():
    places = np.random.default_rng(0).uniform(0, 1000, (5000, 2))
    mesh = Mesher(PlaneWindow(SQUARE), NO_EVENTS).graded(places, np.full(5000, 0.01), 100, 2000)
    inner = len(mesh) - mesh.is_rim.sum()
    assert 2000 / 3 < inner <= 2000 and mesh.area == pytest.approx(1e6)


def test_a_spike_far_narrower_than_the_edges_does_not_coarsen_the_rest():
    mesh, mesher = meshed(SQUARE, 40), Mesher(PlaneWindow(SQUARE), NO_EVENTS)
    widths, spike = np.full(len(mesh), 20.0), np.linalg.norm(mesh.nodes - 500, axis=1).argmin()
    without, _, _ = mesher.wanted(mesh, widths, 50_000)
    widths[spike] = 1e-4
    lengths, _, is_limited = mesher.wanted(mesh, widths, 50_000)
    assert not is_limited and lengths[spike] < without[spike] / 2
    assert np.array_equal(np.delete(lengths, spike), np.delete(without, spike))


def test_parts_that_touch_at_a_corner_stay_apart():
    mesh = meshed(SQUARE | shapely.box(1000, 1000, 1500, 1500), 100)
    assert np.bincount(mesh.part, mesh.masses) == pytest.approx([1e6, 0.25e6])


def test_a_winding_channel_far_narrower_than_the_edges_keeps_its_shores_apart():
    x = np.linspace(-10, 1010, 500)
    line = shapely.LineString(np.c_[x, 500 + 8 * np.sin(x / 15)])
    mesh = meshed(SQUARE - line.buffer(1), 150)
    shores = [shapely.get_coordinates(line.offset_curve(d) & SQUARE) for d in (1.01, -1.01)]
    north, south = (set(mesh.part[mesh.triangles[mesh.locate(xy)[0], 0]]) for xy in shores)
    assert len(north) == len(south) == 1 and north != south


def test_a_speck_of_an_island_is_meshed_only_if_it_holds_events():
    shape = SQUARE | shapely.Point(1200, 500).buffer(2)
    assert meshed(shape, 100).part.max() == 0
    mesh = meshed(shape, 100, np.array([[1200.0, 500.0]]))
    assert min(np.bincount(mesh.part, mesh.masses)) == pytest.approx(4 * np.pi, rel=0.01)


def test_too_fine_a_mesh_is_refused_at_once():
    with pytest.raises(UsageError, match="400,000"):
        meshed(SQUARE, 0.001)


def nearest_distances(mesh, points):
    repeated = (np.broadcast_to(point, mesh.centroids.shape) for point in points)
    return [closest_weights(each, mesh.corners)[1].min() for each in repeated]


def test_points_are_located_and_those_just_off_the_mesh_take_its_nearest_place():
    shape = shapely.Point(0, 0).buffer(500) - shapely.box(-100, -20, 600, 20)
    mesh = Mesher(PlaneWindow(shape), NO_EVENTS).graded(np.zeros((1, 2)), np.ones(1), 80, 10_000)
    points = lattice_points(*[np.linspace(-510, 510, 90)] * 2)
    cover = shapely.union_all(shapely.polygons(mesh.corners))
    distance = shapely.distance(cover, shapely.points(points))
    moved = np.hypot(*(mesh.basis(points) @ mesh.nodes - points).T)
    assert moved[distance < 4] == pytest.approx(distance[distance < 4], abs=1e-6)
    assert (moved < distance + 100).all()


def test_points_in_space_take_the_nearest_place_on_an_uneven_surface():
    flat = Mesher(PlaneWindow(SQUARE), NO_EVENTS).graded(np.full((1, 2), 500), np.ones(1), 300, 999)
    mesh = Mesh(np.c_[flat.nodes, 200 * np.sin(flat.nodes[:, 0] / 100)], flat.triangles)
    points = np.random.default_rng(0).normal([500, 500, -100], 200, (200, 3))
    moved = np.linalg.norm(mesh.basis(points) @ mesh.nodes - points, axis=1)
    assert moved == pytest.approx(nearest_distances(mesh, points))


GLOBE = shapely.box(-180, -90, 180, 90)


@pytest.mark.parametrize(
    "shape",
    [
        GLOBE,
        shapely.box(-180, 20, 180, 90),
        shapely.box(-180, -30, 180, 30),
        shapely.box(120, -60, 290, 60),
        shapely.box(0, -90, 100, 90),
        GLOBE - shapely.box(0, 0, 8, 8),
        GLOBE - shapely.box(170, -10, 180, 10) - shapely.box(-60, -50, 20, 60),
    ],
    ids=["globe", "cap", "belt", "Pacific", "lune", "small hole", "two holes"],
)
def test_windows_on_the_sphere(shape):
    window = SphereWindow(shape)
    points = to_cartesian(lattice_points(np.arange(-179.5, 180, 3), np.arange(-89.5, 90, 3)))
    points = points[window.contains(points)]
    mesh = Mesher(window, points).even(500e3)
    assert mesh.area == pytest.approx(window.area, rel=0.005)
    assert mesh.part.max() == 0 and mesh.is_rim.any() == (len(window.edges) > 0)
    assert np.linalg.norm(mesh.nodes, axis=1) == pytest.approx(RADIUS)
    assert mesh.side_lengths.max() < 1200e3
    assert np.linalg.norm(mesh.basis(points) @ mesh.nodes - points, axis=1).max() < 70e3
