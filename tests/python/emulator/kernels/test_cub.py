import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from emulator.kernels.source import output


@pytest.mark.parametrize("n", [128, 77])
def test_block_reduce(source, random, n):
    x = random.integers(-99, 99, n, "i4")
    assert source.run("block_reduce", 1, 128, x, n, output(3)).tolist() == [x.sum()] * 3


@pytest.mark.parametrize("name", ["raking_scan", "scan_by_warps"])
def test_block_scan(source, random, name):
    x = random.integers(-99, 99, 1301, "i4")
    assert_array_equal(source.run(name, 1, 128, x, x.size, output(x.size)), x.cumsum())


@pytest.mark.parametrize("name", ["radix_sort", "merge_sort"])
def test_block_sort(source, random, name):
    keys = random.integers(-300, 300, 512, "i4")
    assert_array_equal(source.run(name, 1, 128, keys.copy(), np.arange(512, dtype="i4")), keys.argsort(kind="stable"))


def test_block_histogram(source, random):
    x = random.integers(0, 64, 512, "i4")
    assert_array_equal(source.run("block_histogram", 1, 128, x.copy(), output(64)), np.bincount(x, minlength=64))


def test_block_discontinuity(source, random):
    x = random.integers(0, 9, 512, "i4")
    assert_array_equal(source.run("flag_rises", 1, 128, x, output(512)), np.r_[1, np.diff(x) > 0])


def test_warp_sort(source, random):
    keys = random.integers(-99, 99, (8, 64), "i4")
    assert_array_equal(source.run("warp_sort", 1, 128, keys.copy()), np.sort(keys))


def test_warp_scan(source, random):
    x = random.random((4, 32))
    assert_allclose(source.run("warp_scan", 1, 128, x, output(x.shape, "f8")), x.cumsum(1), rtol=1e-14)


def test_warp_reduce(source, random):
    x = random.integers(-99, 99, (4, 32), "i4")
    assert_array_equal(source.run("odd_warp_sum", 1, 128, x, output(4)), x[:, :7].sum(1))
