import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from emulator.kernels.source import output

X = np.arange(64, dtype="i4")


def test_a_warp_stores_and_returns_before_a_barrier(source):
    assert source.run("early_return", 1, 64, X.copy(), output(64)).tolist() == [*range(31, -1, -1), *[0] * 32]


def test_a_warp_returns_from_a_loop_with_a_barrier(source):
    assert source.run("return_from_a_loop", 1, 64, X.copy(), output(64)).tolist() == [7] * 32 + [3] * 32


def test_a_clock_behind_a_call_ends_a_wait(source):
    assert source.run("timed_wait", 1, 1, output(1)).tolist() == [7]


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("padded_members", {"formats": ["i1", "i2"], "offsets": [0, 16], "itemsize": 24}),
        ("padded_to_alignment", {"formats": ["i4", "i4"], "offsets": [0, 4], "itemsize": 32}),
    ],
)
def test_padding_reaches_the_host(source, name, layout):
    result = source.run(name, 1, 64, output(64, np.dtype({"names": ["first", "last"], **layout})))
    assert_array_equal(result["first"], X[::-1])
    assert_array_equal(result["last"], 2)


def test_the_unused_element_of_a_vector_may_lie_past_the_end(source):
    assert source.run("widened_load", 1, 1, np.array([1, 2, 4], "i4"), output(1)).tolist() == [7]


def test_the_spare_bits_of_a_bit_field_reach_the_host(source):
    assert_array_equal(source.run("bit_fields", 1, 64, X.copy(), output(64)) & 0xFF, X)


def test_a_lane_is_masked_off_after_functions_that_branch(source):
    result = source.run("masked_after_the_maths", 1, 64, X.copy(), output(64, "f4"))
    assert_allclose(result, [0, *np.sin(X[:-1]) + X[:-1] ** 2.5], rtol=1e-5)
