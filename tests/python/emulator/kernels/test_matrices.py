import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal

from emulator.kernels.source import output


@pytest.mark.parametrize(
    ("name", "n", "grid", "block"),
    [("tiled", 50, (4, 4), (16, 16)), ("double_buffered", 64, (4, 4), (16, 16)), ("register_tiles", 48, 1, (12, 12))],
)
def test_product(source, random, name, n, grid, block):
    a, b = random.random((2, n, n), "f4")
    assert_allclose(source.run(name, grid, block, a, b, output((n, n), "f4"), n), a.astype("f8") @ b, rtol=2e-6)


@pytest.mark.parametrize(
    ("name", "element", "sum"),
    [
        ("wmma_half", "f2", "f4"),
        ("wmma_bfloat16", bfloat16, "f4"),
        ("wmma_tf32", "f4", "f4"),
        ("wmma_int8", "i1", "i4"),
    ],
)
def test_wmma(source, random, name, element, sum):
    a, b = random.integers(-50, 50, (2, 48, 48))
    product = source.run(name, (3, 3), 32, a.astype(element), b.astype(element), output((48, 48), sum), 48)
    assert_array_equal(product, 2 * a @ b)


def test_mma(source, random):
    a, b = random.random((2, 48, 48)).astype("f2")
    assert_allclose(source.run("mma_half", (6, 3), 32, a, b, output((48, 48), "f4"), 48), a.astype("f8") @ b, rtol=2e-6)


def test_transpose(source, random):
    a = random.random((70, 70), "f4")
    assert_array_equal(source.run("transpose", (3, 3), (32, 8), a, output(a.shape, "f4"), 70), a.T)


def test_sparse_product(source, random):
    a = random.integers(1, 9, (64, 90)).astype("f4") * (random.random((64, 90)) < random.random((64, 1)))
    x = random.integers(-9, 9, 90).astype("f4")
    starts, columns = np.r_[0, (a != 0).sum(1).cumsum()].astype("i4"), a.nonzero()[1].astype("i4")
    assert_array_equal(source.run("sparse_product", 4, 128, starts, columns, a[a != 0], x, output(64, "f4")), a @ x)


def test_cholesky(source, random):
    a = random.random((12, 12))
    a = a @ a.T + np.eye(12)
    assert_allclose(source.run("cholesky", 1, (12, 12), a.copy()), np.linalg.cholesky(a), atol=1e-13)
