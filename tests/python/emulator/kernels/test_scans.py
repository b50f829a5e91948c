import numpy as np
import pytest
from numpy.testing import assert_array_equal

from emulator.kernels.source import output


@pytest.mark.parametrize("name", ["hillis_steele", "blelloch", "shuffle_scan"])
def test_scan_in_a_block(source, random, name):
    x = random.integers(-99, 99, 128, "i4")
    assert_array_equal(source.run(name, 1, 128, x, output(128)), x.cumsum())


@pytest.mark.parametrize(("name", "tables"), [("look_back_with_fences", 2), ("look_back_by_warp", 1)])
def test_decoupled_look_back(source, random, name, tables):
    x, sums = random.integers(-99, 99, 128 * 150, "i4"), output(128 * 150)
    source.run(name, 150, 128, x, sums, np.zeros(1, "i4"), *np.zeros((tables, 150), "i8"))
    assert_array_equal(sums, x.cumsum())


def test_keep_positive(source, random):
    x, kept = random.integers(-99, 99, 1001, "i4"), np.zeros(1001, "i4")
    (count,) = source.run("keep_positive", 8, 128, x, x.size, kept, np.zeros(1, "i4"))
    assert sorted(kept[:count]) == sorted(x[x > 0])
