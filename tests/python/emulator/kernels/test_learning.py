import math

import numpy as np
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal

from emulator.kernels.source import output


def softmax(x):
    weights = np.exp(x - x.max(1, keepdims=True), dtype="f8")
    return weights / weights.sum(1, keepdims=True)


def test_softmax(source, random):
    x = random.normal(0, 3, (12, 100)).astype("f4")
    assert_allclose(source.run("softmax", 3, (32, 4), x, output(x.shape, "f4"), 100), softmax(x), rtol=1e-5)


def test_layer_norm(source, random):
    x = random.normal(1, 2, (8, 64)).astype("f2")
    expected = (x - x.mean(1, "f8", keepdims=True)) / x.std(1, "f8", keepdims=True)
    assert_allclose(source.run("layer_norm", 8, 32, x, output(x.shape, "f2")), expected, rtol=2e-3, atol=1e-3)


def test_gelu(source, random):
    x = random.normal(size=512).astype(bfloat16)
    expected = [value * math.erfc(-value / math.sqrt(2)) / 2 for value in x.astype("f8")]
    assert_allclose(source.run("gelu", 2, 128, x, output(512, bfloat16)).astype("f8"), expected, rtol=2**-7)


def test_attention(source, random):
    q, k, v = random.normal(size=(3, 96, 16)).astype("f4")
    expected = softmax(np.where(np.tri(96), q @ k.T / 4, -np.inf)) @ v
    assert_allclose(source.run("attention", 3, 32, q, k, v, output(q.shape, "f4")), expected, atol=1e-5)


def test_scatter_add(source, random):
    rows, x = random.integers(0, 10, 256, "i4"), random.integers(-3, 4, 256).astype("f2")
    sums = np.zeros(10, "f2")
    coarse = source.run("scatter_add", 4, 64, rows, x, sums, np.zeros(10, bfloat16))
    assert sums.tolist() == coarse.astype("f4").tolist() == np.bincount(rows, x).tolist()


def test_quantized_product(source, random):
    weights, x = random.integers(-128, 128, (50, 64), "i1"), random.integers(-128, 128, 64, "i1")
    expected = np.rint(weights.astype("i4") @ x / 256).clip(-128, 127)
    assert_array_equal(source.run("quantized_product", 1, 50, weights, x, 16, output(50, "i1")), expected)
