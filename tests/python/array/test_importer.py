"""What the importer takes and refuses on each path, with stand-ins for the GPU libraries."""

import ctypes
import struct
import types
import weakref

import ml_dtypes
import numpy as np
import pytest

import cupola
from cupola import io
from cupola.core import Device, LaunchConfig
from cupola.core.graph import GraphDefinition
from cupola.core.texture import OpaqueArrayOptions
from cupola.core.utils import StridedMemoryView
from harness import run_python

pytestmark = pytest.mark.fake

SOURCE = "__global__ void copy(float* from, float* to) { *to = *from; }"


@pytest.fixture
def stream():
    return Device(0).create_stream()


@pytest.fixture
def buffer(stream):
    return Device(0).allocate(16, stream=stream)


@pytest.fixture(scope="module")
def copy():
    return cupola.kernel(SOURCE, "copy")


class Interface:
    def __init__(self, buffer, read_only=False, **entries):
        self.buffer = buffer
        data = (int(buffer.handle), read_only)
        self.__cuda_array_interface__ = {"shape": (4,), "typestr": "<f4", "data": data, "version": 3, **entries}


@pytest.fixture
def uses(stream, buffer, copy, tmp_path):
    """Each way to read an array of four floats, and each way to write one."""
    texels = Device(0).create_opaque_array(OpaqueArrayOptions(shape=(4,), format="float32", num_channels=1))
    config = LaunchConfig(grid=1, block=1)
    with io.File(tmp_path / "any.bin", "w+") as file:
        file.write(bytes(16))
        yield types.SimpleNamespace(
            reads=[
                lambda x: copy[1, 1](x, buffer),
                lambda x: buffer.copy_from(x, stream=stream),
                lambda x: buffer.view("float32").copy_from(x, stream),
                lambda x: texels.copy_from(x, stream=stream),
                lambda x: StridedMemoryView.from_any_interface(x, -1).as_tensor_map((4,)),
                lambda x: GraphDefinition().launch(config, copy, x, buffer),
                lambda x: GraphDefinition().memcpy(buffer, x, 16),
                lambda x: file.write(x, 0),
            ],
            writes=[
                lambda x: copy[1, 1](buffer, x),
                lambda x: buffer.copy_to(x, stream=stream),
                lambda x: buffer.view("float32").copy_to(x, stream),
                lambda x: texels.copy_to(x, stream=stream),
                lambda x: GraphDefinition().launch(config, copy, buffer, x),
                lambda x: GraphDefinition().memset(x, 0, 16),
                lambda x: file.read_into(x, 0),
            ],
        )


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"typestr": ">f4"}, "big-endian"),
        ({"typestr": "|V4", "descr": [("a", [("b", ">f4")])]}, "big-endian"),
        ({"typestr": "|O", "shape": (2,)}, "Python objects"),
        ({"mask": 1}, "mask"),
        ({"data": (0, False)}, "no memory"),
    ],
)
def test_what_is_refused_is_refused_everywhere(uses, stream, entries, cause):
    memory = Device(0).allocate(16, stream=stream)
    for use in uses.reads + uses.writes:
        use(Interface(memory))
        with pytest.raises((TypeError, ValueError, BufferError), match=cause):
            use(Interface(memory, **entries))


def test_a_read_only_array_is_read_and_never_written(uses, stream):
    memory = Device(0).allocate(16, stream=stream)
    for array in Interface(memory, True), StridedMemoryView.from_buffer(memory, (4,), dtype="f4", is_readonly=True):
        for use in uses.reads:
            use(array)
        for use in uses.writes:
            with pytest.raises((TypeError, ValueError), match="read-only"):
                use(array)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones(4, ">f4"), "big-endian"),
        (memoryview(np.ones(4, ">f4")), "big-endian"),
        ((ctypes.c_float.__ctype_be__ * 4)(), "big-endian"),
        (np.ma.array(np.ones(4, "f4"), mask=[0, 1, 0, 0]), "mask"),
    ],
)
def test_host_arrays_go_through_it_too(buffer, stream, array, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        buffer.copy_from(array, stream=stream)


def test_unchecked_skips_the_type_and_the_layout(fake, copy, buffer, stream):
    for entries in {"typestr": "<i8"}, {"typestr": ">f4"}, {"shape": (2,), "strides": (8,)}:
        with pytest.raises((TypeError, ValueError), match=r"cupola\.unchecked"):
            copy[1, 1](Interface(buffer, **entries), None)
        copy[1, 1](cupola.unchecked(Interface(buffer, **entries)), None)
        assert fake.last_launch().parameters == struct.pack("QQ", int(buffer.handle), 0)
    buffer.copy_from(cupola.unchecked(np.ones(4, ">f4")), stream=stream)
    assert buffer.copy_to(bytearray(16), stream=stream) == struct.pack(">4f", 1, 1, 1, 1)
    buffer.view("f4").copy_from(cupola.unchecked(np.arange(4, dtype="i4")), stream)
    assert buffer.copy_to(bytearray(16), stream=stream) == struct.pack("4i", 0, 1, 2, 3)
    buffer.fill(cupola.unchecked(np.array(1, ">f4")), stream=stream)
    assert buffer.copy_to(bytearray(16), stream=stream) == struct.pack(">4f", 1, 1, 1, 1)
    with pytest.raises(ValueError, match="read-only"):
        copy[1, 1](None, cupola.unchecked(Interface(buffer, True)))


def test_unchecked_keeps_the_order_and_the_lifetime(fake, copy, buffer, stream):
    theirs = Device().create_stream()
    array = Interface(buffer, typestr="<i8", stream=int(theirs.handle))
    watch = weakref.ref(array)
    fake.library.fake_set_busy(1)
    copy[1, 1, stream](cupola.unchecked(array), None)
    del array
    assert f"cuStreamWaitEvent {int(stream.handle):#x} after {int(theirs.handle):#x}" in fake.calls()
    assert watch() is not None
    stream.sync()
    assert watch() is None


def test_element_types_are_checked_against_texels_and_for_ml_dtypes(copy, stream):
    texels = Device(0).create_opaque_array(OpaqueArrayOptions(shape=(4,), format="float32", num_channels=1))
    for wrong in np.ones(4, "i4"), np.ones(4, "f8"):
        with pytest.raises(TypeError, match=f"32-bit floats, and the array is of {wrong.dtype}"):
            texels.copy_from(wrong, stream=stream)
    texels.copy_from(np.float32([1, 2, 3, 4]).view("u1"), stream=stream)
    assert texels.copy_to(np.empty(4, "f4"), stream=stream).tolist() == [1, 2, 3, 4]
    pinned = np.frombuffer(cupola.core.LegacyPinnedMemoryResource().allocate(16), ml_dtypes.bfloat16)
    with pytest.raises(TypeError, match="not an array of bfloat16"):
        copy[1, 1](pinned, None)


def test_an_array_that_names_no_stream_belongs_to_the_legacy_one(fake, copy, buffer, stream):
    pinned = cupola.core.LegacyPinnedMemoryResource().allocate(16)
    for array in Interface(Device(0).allocate(16, stream=stream), stream=None), np.frombuffer(pinned, "f4"):
        fake.reset()
        copy[1, 1](array, buffer)
        waits = [call.split()[1::2] for call in fake.calls() if call.startswith("cuStreamWaitEvent")]
        assert waits == [[f"{int(stream.handle):#x}", "0x1"], ["0x1", f"{int(stream.handle):#x}"]]


def test_a_buffer_that_is_closed_during_a_launch_is_freed_after_it(fake, copy, stream):
    class Closing:
        def __index__(self):
            buffer.close()
            return 0

    buffer = Device(0).allocate(16, stream=stream)
    copy[1, 1](buffer, Closing())
    names = [call.split()[0] for call in fake.calls()]
    assert names.index("cuLaunchKernel") < names.index("cuMemFreeAsync")


def test_a_pointer_sees_the_numbers_inside_dates_and_records(copy):
    pinned = cupola.core.LegacyPinnedMemoryResource().allocate(32)
    copy[1, 1](np.frombuffer(pinned, "f4,f4"), None)
    for dtype in "M8[s]", "m8[s]", "longdouble", "f8,f8":
        with pytest.raises(TypeError, match=r"must be float\*, not an array of"):
            copy[1, 1](np.frombuffer(pinned, dtype), None)
    table = cupola.kernel("__global__ void table(float** rows) {}", "table")
    table[1, 1](np.frombuffer(pinned, "i8"))
    with pytest.raises(TypeError, match="not an array of float32"):
        table[1, 1](np.frombuffer(pinned, "f4"))


def test_an_index_from_a_difference_of_pointers_writes_nothing(fake, buffer):
    source = """__global__ void walk(float* in, float* out, int n) {
      for (float* p = in + threadIdx.x; p < in + n; p += 32) out[p - in] = *p;
    }"""
    walk = cupola.kernel(source, "walk")[1, 1]
    walk(Interface(buffer, True), buffer, 4)
    assert fake.last_launch().count == 1
    with pytest.raises(ValueError, match="writes argument 2, and the array is read-only"):
        walk(buffer, Interface(buffer, True), 4)


def test_the_exchange_table_orders_the_stream_that_it_names(fake, buffer, stream):
    get = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    table = get(("PyCapsule_GetPointer", ctypes.pythonapi))(
        StridedMemoryView.__dlpack_c_exchange_api__, b"dlpack_exchange_api"
    )
    tensor = ctypes.create_string_buffer(64)
    assert ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(table[5])(buffer.view("f4"), tensor) == 0
    assert f"cuStreamWaitEvent 0x0 after {int(stream.handle):#x}" in fake.calls()


def test_a_consumer_of_the_interface_keeps_a_closed_buffer(fake, stream):
    buffer = Device(0).allocate(16, stream=stream)
    assert buffer.__cuda_array_interface__["stream"] == int(stream.handle)
    buffer.close()
    assert not any(call.startswith("cuMemFreeAsync") for call in fake.calls())
    del buffer
    assert any(call.startswith("cuMemFreeAsync") for call in fake.calls())


def test_another_gpus_default_stream_is_not_this_ones(fake, copy, buffer):
    theirs = types.SimpleNamespace(__cuda_stream__=lambda: (0, 0), device_index=1)
    copy[1, 1, theirs](None, None)
    assert fake.last_launch().device == 1
    assert Device(0).default_stream != Device(1).default_stream
    StridedMemoryView.from_any_interface(Interface(buffer, stream=1), Device(1).default_stream)
    assert "cuStreamWaitEvent 0x1 after 0x1" in fake.calls()


def test_pytorchs_rules_on_a_stand_in():
    """A PyTorch from before the exchange table, whose tensors are a view of Cupola's."""
    code = f"""
        import sys, types, cupola, pytest
        from cupola.core import Device

        own, theirs, grad = Device().create_stream(), Device().create_stream(), [True]
        memory = Device().allocate(16, stream=own)

        def increment_version(tensor):
            tensor.version += 1

        class Tensor(type("torch._C.TensorBase", (), dict(is_neg=lambda t: t.negated, is_conj=lambda t: False))):
            is_cuda, negated, requires_grad, version = True, False, False, 0
            detach = lambda self: memory.view("float32")
            untyped_storage = lambda self: types.SimpleNamespace(data_ptr=lambda: 1)

        space = types.SimpleNamespace
        cuda = space(is_initialized=lambda: True, current_stream=lambda device: space(cuda_stream=int(theirs.handle)))
        autograd = space(graph=space(increment_version=increment_version))
        sys.modules["torch"] = space(Tensor=Tensor, cuda=cuda, autograd=autograd, is_grad_enabled=lambda: grad[0])

        copy, x, y = cupola.kernel({SOURCE!r}, "copy")[1, 1], Tensor(), Tensor()
        x.requires_grad = True
        copy(x, y)
        with pytest.raises(ValueError, match="writes argument 2, and the tensor requires grad"):
            copy(y, x)
        assert (x.version, y.version) == (0, 1)
        grad[0] = False
        copy(y, x)
        assert (x.version, y.version) == (1, 1)
        x.negated = True
        with pytest.raises(ValueError, match="argument 1 is a lazily negated view"):
            copy(x, y)

        builder = theirs.create_graph_builder().begin_building()
        copy(memory, memory)
        print(len(builder.end_building().graph_definition.nodes()))
    """
    assert run_python(code=code).stdout == "1\n"
