"""cupola.array and its kin, against NumPy."""

import copy
import pickle

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices

import cupola
from cupola.core import Device

HOST = np.arange(120, dtype="int32").reshape(2, 3, 4, 5)
NUMBERS = [np.dtype(code) for code in "?bBhHiIlLefdFD"] + [
    np.dtype(ml_dtypes.bfloat16),
    np.dtype("float8_e4m3fn"),
    np.dtype("float8_e4m3fnuz"),
]


def same(array, expected):
    assert isinstance(array, cupola.Array)
    assert (array.shape, array.dtype, array.ndim) == (expected.shape, expected.dtype, expected.ndim)
    np.testing.assert_array_equal(array.numpy(), expected, strict=True)


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_every_type_in_either_byte_order(dtype):
    host = np.array([0, 1, 3]).astype(dtype)
    same(cupola.array(host), host)
    same(cupola.zeros((2, 1), dtype), np.zeros((2, 1), dtype))
    same(cupola.full(5, 3, dtype.name), np.full(5, 3).astype(dtype))
    if dtype.kind != "V" and dtype.name != "bfloat16":
        same(cupola.array(host.astype(dtype.newbyteorder())), host)
        same(cupola.array([0, 1, 3], dtype.newbyteorder()), host)
        same(cupola.full(3, 1, dtype.newbyteorder()), np.ones(3, dtype))


def test_records_reach_a_kernel_in_its_byte_order():
    mixed = np.array([(1, 2.5), (3, 4.5)], [("id", ">i4"), ("mass", "<f4")])
    x = cupola.array(mixed)
    cupola.kernel("struct P { int id; float mass; }; __global__ void k(P* p) { p[1].mass += p[1].id; }", "k")[1, 1](x)
    assert x[1].item() == (3, 7.5)
    nested = cupola.array(np.array([([1, 2],)], [("a", ">i4", 2)]))
    assert nested.numpy().tobytes() == np.array([1, 2], "int32").tobytes()
    with pytest.raises(TypeError, match="float64"):
        cupola.kernel("__global__ void k(float*) {}", "k")[1, 1](cupola.zeros(1, [("x", "f8"), ("y", "f8")]))


@settings(max_examples=150)
@given(basic_indices(HOST.shape, allow_newaxis=True))
def test_slices_read_and_write_as_in_numpy(key):
    x, host = cupola.array(HOST), HOST.copy()
    same(x[key], np.asarray(host[key]))
    x[key] = host[key] = -np.asarray(host[key])
    same(x, host)


def test_reshape_shares_and_never_copies():
    x = cupola.array(HOST)
    x.reshape(-1, 5)[1] = 0
    assert x[0, 0, 1, 2].item() == 0
    same(cupola.array(HOST).T, HOST.T)
    assert x.reshape((6, 20)).shape == (6, 20) and len(x) == 2 and x.nbytes == 480
    with pytest.raises(ValueError):
        x.T.reshape(-1)


def test_sources():
    same(cupola.array(2.5), np.array(2.5))
    same(cupola.array([]), np.array([]))
    same(cupola.empty((0, 3), "int8"), np.empty((0, 3), "int8"))
    same(cupola.array(np.asfortranarray(HOST)), HOST)
    x = cupola.array(HOST)
    for clone in cupola.array(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x)):
        assert clone.ptr != x.ptr
        same(clone, HOST)
    same(cupola.array(x[:, 1], "float32"), HOST[:, 1].astype("float32"))


def test_repr_shows_values():
    assert repr(cupola.array([1, 2], "float32")) == "cupola.array([1., 2.], dtype=float32)"
    large = np.arange(3000).reshape(100, 30)
    assert repr(cupola.array(large)).split() == ("cupola." + repr(large)[:-1] + ", dtype=int64)").split()


def test_dlpack_both_ways():
    x = cupola.array(HOST)
    shared = cupola.from_dlpack(x[1].T)
    shared[0, 0, 0] = -1
    assert x[1, 0, 0, 0].item() == -1
    same(cupola.from_dlpack(HOST), HOST)


def test_reading_waits_for_a_kernel_on_any_stream():
    slow = "__global__ void k(int* x) { for (auto end = clock64() + 20000000; clock64() < end;) {} *x = 4; }"
    x = cupola.zeros(1, "int32")
    cupola.kernel(slow, "k")[1, 1, Device().create_stream()](x)
    assert int(x) == 4


def test_a_kernel_on_any_stream_finds_the_fill_done():
    x, stream = cupola.full(1 << 22, 3, "int32"), Device().create_stream()
    cupola.kernel("__global__ void k(int* x) { ++*x; }", "k")[1, 1, stream](x[-1:])
    assert x[-1].item() == 4


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (lambda x: x + 1, TypeError),
        (lambda x: x == 1, TypeError),
        (lambda x: np.asarray(x), TypeError),
        (lambda x: x[[0]], TypeError),
        (lambda x: x[True], TypeError),
        (lambda x: x[3], IndexError),
        (lambda x: x[0, 0], IndexError),
        (lambda x: x.item(), ValueError),
        (lambda x: x.__setitem__(..., [1, 2]), ValueError),
        (lambda _: cupola.array([object()]), TypeError),
        (lambda _: cupola.array(["text"]), TypeError),
        (lambda _: cupola.array([1], "longdouble"), TypeError),
        (lambda _: cupola.array(np.ma.array([1])), TypeError),
        (lambda _: cupola.array([300], "uint8"), OverflowError),
        (lambda _: cupola.zeros(-1), ValueError),
        (lambda _: cupola.zeros((2**40, 2**40)), OverflowError),
        (lambda _: cupola.full(2, [1, 2]), ValueError),
        (lambda _: cupola.Array(), TypeError),
    ],
)
def test_refusals(action, error):
    with pytest.raises(error):
        action(cupola.zeros(3))


@pytest.mark.gpu
def test_other_libraries():
    torch, cupy, jnp = map(pytest.importorskip, ["torch", "cupy", "jax.numpy"])
    x = cupola.array(HOST)
    assert torch.from_dlpack(x).sum() == cupy.from_dlpack(x).sum().item() == jnp.from_dlpack(x).sum().item() == 7140
    tensor = torch.zeros(2, 3, dtype=torch.bfloat16, device="cuda")
    cupola.from_dlpack(tensor.T)[2] = 5
    assert tensor[:, 2].tolist() == [5, 5]
    for source in tensor.T, tensor.cpu(), cupy.asarray(HOST)[::-1], jnp.asarray(HOST):
        assert cupola.array(source).numpy().tolist() == source.tolist()
    assert cupola.zeros(1, torch.float16).dtype == np.float16
