import numpy as np
import pytest
import shapely
from scipy.special import ndtr

from spintens.geometry.window import PlaneWindow
from spintens.kernel.edge import mass_inside
from spintens.kernel.edge.blurred import blurred_nearby, crowded_tiles
from spintens.kernel.edge.boundary import along_boundary
from spintens.kernel.kernels import GAUSSIAN, Kernel
from spintens.kernel.sums.gridded import Accuracy
from tests.kernel import naive
from tests.kernel.patterns import KERNELS, NOTCHED, SQUARE, clustered, named

ON_AND_NEAR_THE_BOUNDARY = np.array([[0, 0], [5, 0], [6, 5], [5, 0.01], [2.3, 4], [8, 8.5]])


def few_and_many(window, xy, kernel, h):
    """Few points go along the boundary; among many, they are read from nodes."""
    many = np.vstack([xy, clustered(20_000).xy])
    return mass_inside(window, xy, kernel, h), mass_inside(window, many, kernel, h)[: len(xy)]


@pytest.mark.parametrize("h", [1e-6, 0.01, 0.4, 3, 1e6])
def test_a_gaussian_in_a_square_is_a_product_of_error_functions(h):
    xy = ON_AND_NEAR_THE_BOUNDARY
    exact = (ndtr((10 - xy) / h) - ndtr(-xy / h)).prod(axis=1)
    for found in few_and_many(SQUARE, xy, GAUSSIAN, h):
        assert found == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("kernel", KERNELS, ids=named)
@pytest.mark.parametrize("sigma", [0.01, 0.4, 2])
def test_any_kernel_in_a_polygon_with_a_hole(kernel, sigma):
    xy, h = ON_AND_NEAR_THE_BOUNDARY, kernel.bandwidth(sigma)
    exact = naive.mass_inside(NOTCHED.shape, xy, kernel, h, rings=80)
    for found in few_and_many(NOTCHED, xy, kernel, h):
        assert found == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize("kernel", KERNELS, ids=named)
def test_each_point_may_have_its_own_bandwidth(kernel):
    xy = clustered(40).xy
    h = kernel.bandwidth(1) * np.geomspace(0.1, 3, 40)
    exact = [mass_inside(NOTCHED, xy[[k]], kernel, h[k])[0] for k in range(40)]
    assert mass_inside(NOTCHED, xy, kernel, h) == pytest.approx(exact, rel=5e-4)


def test_detail_finer_than_the_kernel_keeps_its_area():
    islets = shapely.buffer(shapely.points(clustered(300, SQUARE).xy), 0.03)
    window = PlaneWindow(shapely.union_all([shapely.Point(5, 5).buffer(3, 2000), *islets]))
    few, many = few_and_many(window, ON_AND_NEAR_THE_BOUNDARY, GAUSSIAN, 1.0)
    assert many == pytest.approx(few, abs=1e-4)


@pytest.mark.parametrize("kernel", [GAUSSIAN, Kernel(2), Kernel(0)], ids=named)
def test_tiles_of_an_intricate_boundary_agree_with_the_integral_along_it(kernel):
    angle = np.linspace(0, 2 * np.pi, 20_000, endpoint=False)
    rim = (4 + 0.3 * np.sin(7 * angle) + 0.01 * np.sin(900 * angle)) * np.exp(1j * angle)
    rim = np.column_stack([rim.real, rim.imag])
    window, h = PlaneWindow(shapely.Polygon(rim)), kernel.bandwidth(0.01)
    xy = rim[:600:3] + np.random.default_rng(0).normal(0, 0.02, (200, 2))
    xy = xy[shapely.dwithin(window.shape, shapely.points(xy), 0.009)]  # in or by the window
    tiles, _ = crowded_tiles(window, xy, kernel, h, Accuracy.RASTER, per_point=1.0)
    assert len(tiles) > 1
    assert sorted(np.concatenate(tiles)) == list(range(len(xy)))
    for rows in tiles:
        found = blurred_nearby(window, xy[rows], kernel, h, Accuracy.RASTER)
        assert found == pytest.approx(along_boundary(window, xy[rows], kernel, h), abs=1e-4)
    # With a crowd in one tile, the others go along the boundary.
    crowd = np.vstack([xy, np.repeat(xy[:1], 20_000, axis=0)])
    found = mass_inside(window, crowd, kernel, h)[: len(xy) + 1]
    exact = along_boundary(window, crowd[: len(xy) + 1], kernel, h)
    assert found == pytest.approx(exact, abs=1e-4)
