import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from emulator.kernels.source import output


@pytest.mark.parametrize("name", ["tree_sum", "shuffle_sum", "syncwarp_sum", "redux_sum", "last_block_sum"])
def test_sum(source, random, name):
    x = random.integers(-1000, 1000, 5003, "i4")
    assert source.run(name, 20, 256, x, x.size, np.zeros(1, "i4"), shmem_size=1024) == x.sum()


def test_dot(source, random):
    x, y = random.random((2, 3001))
    assert_allclose(source.run("dot", 4, 96, x, y, x.size, np.zeros(1)), x @ y, rtol=1e-13)


def test_float_maximum(source, random):
    x = random.normal(size=700).astype("f4")
    assert source.run("float_maximum", 6, 128, x, x.size, np.full(1, -np.inf, "f4")) == x.max()


def test_histogram(source, random):
    x = random.integers(0, 256, 10007, "u1")
    assert_array_equal(source.run("histogram", 5, 96, x, x.size, np.zeros(256, "u4")), np.bincount(x))


@pytest.mark.parametrize("least", [-5, 0])
def test_any_negative(source, random, least):
    x = random.integers(least, 50, 1000, "i4")
    assert source.run("any_negative", 8, 128, x, x.size, np.zeros(1, "i4")) == (least < 0)


def test_count_positive(source, random):
    x = random.integers(-9, 9, (6, 100), "i4")
    assert_array_equal(source.run("count_positive", 6, 100, x, x.size, output(6)), (x > 0).sum(1))
