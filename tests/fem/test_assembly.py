import numpy as np
import pytest
import shapely
import skfem
from skfem.helpers import dot, grad

from spintens.fem import assembly
from spintens.fem.mesh import Mesh
from spintens.fem.meshing.plane import PlaneMesher
from spintens.fem.meshing.sizes import Sizes
from spintens.geometry.window import PlaneWindow

RING = PlaneWindow(shapely.Point(0, 0).buffer(5) - shapely.box(0, 0, 2, 1))
MESH = PlaneMesher(RING, np.empty((0, 2))).mesh(Sizes(0.9))
RNG = np.random.default_rng(0)


def oracle(form, order=4):
    mesh = skfem.MeshTri(MESH.nodes.T.copy(), MESH.triangles.T.copy())
    basis = skfem.Basis(mesh, skfem.ElementTriP1(), intorder=order)
    return skfem.BilinearForm(form).assemble(basis).toarray()


def test_stiffness_and_lumped_mass_are_scikit_fems():
    laplace = oracle(lambda u, v, _: dot(grad(u), grad(v)))
    assert assembly.stiffness(MESH).toarray() == pytest.approx(laplace, abs=1e-12)
    assert MESH.masses == pytest.approx(oracle(lambda u, v, _: u * v).sum(axis=1))


def test_coefficients_that_vary_by_triangle_are_scikit_fems():
    roots = RNG.normal(size=(len(MESH.triangles), 2, 2))
    k, b = roots @ roots.mT, roots[:, 0]
    diffusion = oracle(lambda u, v, _: np.einsum("tij,itq,jtq->tq", k, grad(u), grad(v)))
    transport = oracle(lambda u, v, _: np.einsum("ti,itq->tq", b, grad(u)) * v)
    scalar = oracle(lambda u, v, _: b[:, :1] * dot(grad(u), grad(v)))
    assert assembly.stiffness(MESH, k).toarray() == pytest.approx(diffusion, abs=1e-11)
    assert assembly.stiffness(MESH, b[:, 0]).toarray() == pytest.approx(scalar, abs=1e-11)
    assert assembly.transport(MESH, b).toarray() == pytest.approx(transport, abs=1e-11)


def test_weighted_mass_is_scikit_fems():
    mass = assembly.WeightedMass(MESH)
    found = mass.matrices(mass.entries(MESH.nodes @ [0.1, -0.2], MESH.areas)[None]).toarray()
    expected = oracle(lambda u, v, w: u * v * np.exp(0.1 * w.x[0] - 0.2 * w.x[1]), order=10)
    assert found == pytest.approx(expected, rel=1e-4)


def test_a_plane_tilted_into_space_has_the_same_matrices():
    turn = np.linalg.qr(RNG.normal(size=(3, 3)))[0]
    tilted = Mesh(MESH.nodes @ turn[:2], MESH.triangles)
    assert tilted.masses == pytest.approx(MESH.masses)
    assert abs(assembly.stiffness(tilted) - assembly.stiffness(MESH)).max() < 1e-12


@pytest.mark.parametrize(
    ("corners", "mean"),
    [
        ([0, 0, 0], 1),
        ([0, 1e-7, 0], 1 + 1e-7 / 3),
        ([0, 1, 0], 2 * (np.e - 2)),
        ([2, 0, 1], (np.e - 1) ** 2),
        ([-1e4, 0, -1e4], 2e-8),
    ],
)
def test_mean_of_exp(corners, mean):
    assert assembly.mean_of_exp(np.array(corners, float)) == pytest.approx(mean, rel=1e-10)
