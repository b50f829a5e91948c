"""Arrays from producers written here, one for each protocol, so that the order of streams can be seen."""

import ctypes
import functools
import struct
import sys
import types

import numpy as np
import pytest

import cupola
from cupola.core import Device

pytestmark = pytest.mark.fake

SOURCE = "template <class T> __global__ void take(T* a, T* b) {}"
CPU, CUDA, ROCM = 1, 2, 10
INT, FLOAT = 0, 2


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int * 2),
        ("ndim", ctypes.c_int),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


@functools.cache
def lasting(name):
    """A capsule does not copy its name."""
    return name


def capsule(structure, name):
    make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
    return make(("PyCapsule_New", ctypes.pythonapi))(ctypes.addressof(structure), lasting(name), None)


class Array:
    def __init__(self, address, shape=(4,), strides=None, code=FLOAT, device=(CUDA, 0), offset=0):
        self.extents = [(ctypes.c_int64 * len(shape))(*each) if each else None for each in (shape, strides)]
        self.tensor = Tensor(address, device, len(shape), code, 32, 1, *self.extents, offset)


@ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(Tensor))
def fill_tensor(array, tensor):
    tensor[0] = array.tensor
    return 0


@ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.POINTER(ctypes.c_size_t))
def current_stream(device_type, device, stream):
    stream[0] = Exchanged.stream
    return 0


TABLE = (ctypes.c_size_t * 7)(
    1, 0, 0, 0, 0, *(ctypes.cast(f, ctypes.c_void_p).value for f in (fill_tensor, current_stream))
)


class Exchanged(Array):
    __dlpack_c_exchange_api__ = capsule(TABLE, b"dlpack_exchange_api")
    stream = 0


class Packed(Array):
    """From before DLPack 1.0, with an interface that names no stream, as JAX's and torch's do not."""

    @property
    def __cuda_array_interface__(self):
        return {"version": 2}

    def __dlpack_device__(self):
        return tuple(self.tensor.device)

    def __dlpack__(self, stream=None):
        self.told = stream
        return capsule(self.tensor, b"dltensor")


def interface(address, **entries):
    entries = {"shape": (4,), "typestr": "<f4", "data": (address, False), "version": 3, **entries}
    return types.SimpleNamespace(__cuda_array_interface__=entries)


def address_of(stream):
    return stream.__cuda_stream__()[1]


def waits(fake):
    return [
        [int(word, 16) for word in call.split()[1::2]] for call in fake.calls() if call.startswith("cuStreamWaitEvent")
    ]


@pytest.fixture(scope="module")
def take():
    return cupola.kernel(SOURCE, "take<float>")


@pytest.fixture
def address(out):
    return int(out.handle)


def test_the_exchange_table_gives_the_address_and_the_stream(fake, take, address, monkeypatch):
    producer, other = Device().create_stream(), Device().create_stream()
    monkeypatch.setattr(Exchanged, "stream", address_of(producer))
    take[1, 1](Exchanged(address), Exchanged(address, offset=16))
    assert fake.last_launch().parameters == struct.pack("QQ", address, address + 16)
    assert (fake.last_launch().stream, waits(fake)) == (address_of(producer), [])

    take[1, 1, other](Exchanged(address), Exchanged(address))
    assert waits(fake) == [[address_of(other), address_of(producer)]]
    assert fake.calls().index("cuEventRecord") < len(fake.calls()) - 1 - fake.calls()[::-1].index("cuLaunchKernel")


def test_arrays_choose_the_gpu(fake, take):
    remote = Device(1).allocate(16, stream=Device(1).default_stream)
    take[1, 1](Exchanged(int(remote.handle), device=(CUDA, 1)), None)
    assert fake.last_launch().device == 1
    with pytest.raises(ValueError, match="argument 1 is on GPU 1, which the launch on GPU 0 cannot reach"):
        take[1, 1, Device(0).default_stream](interface(int(remote.handle)), None)


def test_the_interface_gives_its_stream_and_buffers_are_waited_for(fake, take, address, stream, out):
    producer = Device().create_stream()
    take[1, 1](out, interface(address, stream=address_of(producer)))
    assert fake.last_launch().stream == address_of(producer)
    assert waits(fake) == [[address_of(producer), address_of(stream)], [address_of(stream), address_of(producer)]]


def test_dlpack_is_told_the_stream(fake, take, address, stream):
    array = Packed(address)
    take[1, 1, stream](array, None)
    assert (array.told, fake.last_launch().parameters) == (address_of(stream), struct.pack("QQ", address, 0))
    take[1, 1](array, Exchanged(address))
    assert array.told == 1


@pytest.mark.parametrize("kind", [Exchanged, Packed])
def test_arrays_that_would_give_wrong_numbers_are_refused(fake, take, address, kind):
    with pytest.raises(TypeError, match=r"argument 2 must be float\*, not an array of int32; .* cupola.unchecked"):
        take[1, 1](None, kind(address, code=INT))
    with pytest.raises(ValueError, match=r"not contiguous: its shape is \(2, 3\) and its strides are \(1, 2\)"):
        take[1, 1](kind(address, (2, 3), (1, 2)), None)
    with pytest.raises(ValueError, match="DLPack device type is 10"):
        take[1, 1](kind(address, device=(ROCM, 0)), None)
    with pytest.raises(ValueError, match="ordinary host memory"):
        take[1, 1](kind(id(kind), device=(CPU, 0)), None)
    assert fake.last_launch().count == 0
    take[1, 1](kind(address, (1, 4, 1), (99, 1, 7)), kind(0, (0, 3), (1, 5)))
    assert fake.last_launch().count == 1


@pytest.mark.parametrize(
    ("entries", "error", "message"),
    [
        ({"strides": (8,)}, ValueError, "not contiguous"),
        ({"strides": (6,)}, ValueError, "no multiple"),
        ({"strides": (4, 4)}, ValueError, "differ in length"),
        ({"typestr": "<f8"}, TypeError, "array of float64"),
        ({"typestr": ">f4"}, TypeError, "not one that a GPU reads"),
        ({"mask": 1}, ValueError, "mask"),
        ({"shape": None}, TypeError, "shape"),
        ({"shape": (-1,)}, ValueError, "dimension"),
        ({"data": ("x", False)}, TypeError, "address"),
    ],
)
def test_a_bad_interface(take, address, entries, error, message):
    with pytest.raises(error, match=message):
        take[1, 1](interface(address, **entries), None)


@pytest.mark.parametrize(
    ("pointee", "typestr"), [("void", "<f8"), ("char", "<f4"), ("unsigned", "<i4"), ("bool", "|u1"), ("float4", "<f4")]
)
def test_element_types_that_do_not_contradict(fake, address, pointee, typestr):
    cupola.kernel(SOURCE, f"take<{pointee}>")[1, 1](interface(address, typestr=typestr), None)
    assert fake.last_launch().count == 1


def test_numpy_arrays_must_be_pinned(fake, take):
    with pytest.raises(ValueError, match="ordinary host memory, which GPU 0 cannot reach"):
        take[1, 1](np.ones(4, "f4"), None)
    pinned = cupola.core.LegacyPinnedMemoryResource().allocate(16)
    take[1, 1](np.ctypeslib.as_array((ctypes.c_float * 4).from_address(int(pinned.handle))), None)
    assert fake.last_launch().parameters == struct.pack("QQ", int(pinned.handle), 0)


def test_cupy_arrays_are_read_by_their_attributes(fake, take, address, stream, monkeypatch):
    asked = []

    def get_current_stream(device):
        asked.append(device)
        return types.SimpleNamespace(ptr=address_of(stream))

    monkeypatch.setitem(sys.modules, "cupy", types.ModuleType("cupy"))
    monkeypatch.setitem(sys.modules, "cupy.cuda", types.SimpleNamespace(get_current_stream=get_current_stream))

    class Cupy(type("cupy._core.core._ndarray_base", (Packed,), {})):
        def __init__(self, address, dtype="f4", **layout):
            super().__init__(address, **layout)
            self._c_contiguous, self.dtype, self.size = not layout, np.dtype(dtype), 4
            self.data = types.SimpleNamespace(ptr=address, device_id=0)

    plain = Cupy(address)
    take[1, 1](plain, Cupy(address + 16))
    assert fake.last_launch().parameters == struct.pack("QQ", address, address + 16)
    # Once for the arrays, and once to look for a capture.
    assert (fake.last_launch().stream, asked, hasattr(plain, "told")) == (address_of(stream), [0, 0], False)
    with pytest.raises(TypeError, match="argument 2 must be float\\*, not an array of float64"):
        take[1, 1](plain, Cupy(address, "f8"))
    with pytest.raises(ValueError, match="argument 1 is not contiguous"):
        take[1, 1](Cupy(address, strides=(2,)), plain)
