import numpy as np
import pytest
from numpy.testing import assert_array_equal


@pytest.mark.parametrize("name", ["bitonic", "odd_even", "merge", "radix"])
def test_sort(source, random, name):
    keys = random.choice(random.integers(-(2**31), 2**31, 200, "i4"), 256)
    assert_array_equal(source.run(name, 1, 256, keys.copy()), np.sort(keys))


def test_sort_rows(source, random):
    keys = random.integers(0, 20, (64, 8), "i4")
    assert_array_equal(source.run("sort_rows", 1, 64, keys.copy()), np.sort(keys))
