import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import KDTree

from spintens.fem.solver.cholesky import Cholesky
from spintens.fem.solver.dissection import Dissection


def factored(nodes, shifts):
    """Graph Laplacians of near neighbours, each with another diagonal."""
    a, b = KDTree(nodes).query_pairs(0.1, output_type="ndarray").T
    links = sparse.csr_array((np.ones(len(a)), (a, b)), shape=(len(nodes),) * 2)
    links = links + links.T
    stack = [(sparse.diags_array(links.sum(axis=1) + s) - links).tocsr() for s in shifts]
    dissection = Dissection(stack[0].astype(bool), nodes)
    rows, columns = sparse.triu(stack[0]).coords
    pack = dissection.packing(rows, columns, np.arange(len(rows)), np.ones(len(rows)))
    packed = np.array([pack @ sparse.triu(matrix).data for matrix in stack])
    return Cholesky(dissection, packed), np.array([matrix.toarray() for matrix in stack])


RNG = np.random.default_rng(0)
LAYOUTS = {
    "square": RNG.random((600, 2)),
    "two islands": RNG.random((600, 2)) / 2 + RNG.integers(2, size=(600, 1)),
    "cube": RNG.random((600, 3)) / 2,
    "one place": np.zeros((120, 2)),
    "small": RNG.random((5, 2)),
}


@pytest.mark.parametrize("shifts", [[0.1], [0.1, 3.0]])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_agrees_with_dense_algebra(layout, shifts):
    factor, dense = factored(LAYOUTS[layout], shifts)
    loads, inverse = np.random.default_rng(1).normal(size=dense.shape[:2]), np.linalg.inv(dense)
    assert factor.solve(loads) == pytest.approx(np.einsum("kij,kj->ki", inverse, loads))
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1].sum())
    assert factor.inverse_diagonal() == pytest.approx(inverse.diagonal(axis1=1, axis2=2))


def test_an_indefinite_matrix_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        factored(LAYOUTS["square"], [-0.5])
