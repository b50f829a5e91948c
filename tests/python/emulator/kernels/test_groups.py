import numpy as np
import pytest
from numpy.testing import assert_array_equal

from emulator.kernels.source import output
from harness import ON_GPU


def test_tile_scans(source, random):
    x = random.integers(-99, 99, (12, 8), "i4")
    assert_array_equal(source.run("tile_scans", 1, 96, x, output(x.shape)), x.cumsum(1))


def test_wide_tile_maxima(source, random):
    x = random.integers(-999, 999, (4, 64), "i4")
    assert_array_equal(source.run("wide_tile_maxima", 1, 256, x, output(4)), x.max(1))


def test_sums_by_label(source, random):
    labels, x = random.integers(-1, 5, 128, "i4"), random.integers(0, 99, 128).astype("f4")
    sums = source.run("sums_by_label", 1, 128, labels, x, np.zeros(5, "f4"))
    assert_array_equal(sums, np.bincount(labels + 1, x)[1:])


def test_grid_sync(source, random, request):
    if ON_GPU and request.node.callspec.id == "debug":
        request.applymarker(pytest.mark.xfail(reason="a GPU gets CUDA 13.0's debug code wrong, also from nvcc -G"))
    x = random.integers(0, 99, 6 * 64, "i4")
    result = source.run("diffuse", 6, 64, x.copy(), 7, is_cooperative=True)
    for _ in range(7):
        x = np.roll(x, 1) + np.roll(x, -1)
    assert_array_equal(result, x)


@pytest.mark.parametrize("name", ["staged_sums", "pipelined_sums"])
def test_asynchronous_copies(source, random, name):
    x = random.integers(0, 99, (7, 128), "i4")
    assert_array_equal(source.run(name, 1, 128, x, 7, output(128)), x.sum(0)[::-1])
