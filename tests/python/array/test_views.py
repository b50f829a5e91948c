"""Strided views, DLPack and the array interfaces."""

import ctypes
import gc
import weakref

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import cupola
from cupola.core import Device, LegacyPinnedMemoryResource
from cupola.core.utils import StridedMemoryView


class CudaArray:
    def __init__(self, buffer, **fields):
        self.buffer = buffer
        usual = {"version": 3, "shape": (3, 4), "typestr": "<f4", "data": (buffer.handle, False)}
        self.__cuda_array_interface__ = usual | fields


class Pinned:
    """A NumPy array in pinned memory, as a GPU sees it."""

    def __init__(self, array):
        self.__cuda_array_interface__ = array.__array_interface__


class OldProducer:
    """Gives only the capsule from before DLPack 1.0."""

    def __init__(self, array):
        self.array = array
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


def summary(view):
    return view.shape, view.strides, view.dtype, view.size, view.device_id, view.is_device_accessible, view.readonly


def test_numpy_round_trips_without_a_copy(utils):
    array = np.arange(12, dtype="f4").reshape(3, 4).T[::-1]
    for source in (array, OldProducer(array)):
        view = utils.StridedMemoryView.from_any_interface(source, -1)
        assert summary(view) == ((4, 3), (-1, 4), np.float32, 12, -1, False, False)
        assert view.exporting_obj is source
        back = np.from_dlpack(view)
        assert back.ctypes.data == view.ptr == array.ctypes.data
        assert np.array_equal(back, array)


def test_a_view_keeps_its_array_alive_and_then_lets_go(utils):
    array = np.ones(3)
    watched, back = weakref.ref(array), np.from_dlpack(utils.StridedMemoryView.from_dlpack(array, -1))
    del array
    assert watched() is not None
    del back
    gc.collect()
    assert watched() is None


def test_the_array_interfaces(core, utils, queue):
    view, buffer = utils.StridedMemoryView, core.Device().allocate(48, stream=queue)
    turned = CudaArray(buffer, strides=(4, 12), data=(buffer.handle, True), stream=1)
    assert summary(view.from_any_interface(turned, queue.handle)) == ((3, 4), (1, 3), np.float32, 12, 0, True, True)
    assert view.from_cuda_array_interface(CudaArray(buffer), -1).strides is None
    assert summary(view.from_array_interface(np.zeros(3, ">i2"))) == ((3,), None, np.dtype(">i2"), 3, -1, False, False)


def test_a_views_layout_is_one_object(utils):
    view = utils.StridedMemoryView.from_array_interface(np.zeros(3))
    assert view._layout is view._layout


def test_views_of_buffers(core, utils, queue):
    view, buffer = utils.StridedMemoryView, core.Device().allocate(48, stream=queue)
    assert summary(view.from_dlpack(buffer, -1)) == ((48,), (1,), np.int8, 48, 0, True, False)
    assert summary(view.from_buffer(buffer, (3, 4), (1, 3), itemsize=4)) == ((3, 4), (1, 3), None, 12, 0, True, False)
    floats = view.from_buffer(buffer, (3, 4), dtype=np.dtype("f4"), is_readonly=True)
    part = floats.view(floats._layout[1:, ::-1], np.dtype("i4"))
    assert summary(part) == ((2, 4), (4, -1), np.int32, 8, 0, True, True)
    assert (part.ptr - buffer.handle, part.exporting_obj, part.__dlpack_device__()) == (28, buffer, (2, 0))
    assert "dltensor_versioned" in repr(buffer.__dlpack__(max_version=(1, 0)))
    assert '"dltensor"' in repr(view.from_dlpack(buffer, -1).__dlpack__())


def test_the_decorator_and_the_old_constructor(utils):
    @utils.args_viewable_as_strided_memory((1,))
    def shape_of(first, second):
        return first, second.view(-1).shape

    assert shape_of("kept", np.zeros((2, 5))) == ("kept", (2, 5))
    with pytest.raises(BufferError):
        shape_of(0, 0)
    with pytest.deprecated_call():
        assert utils.StridedMemoryView(np.zeros(3), -1).shape == (3,)


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("View.from_any_interface(3, -1)", BufferError),
        ("View.from_dlpack(buffer)", BufferError),
        ("View.from_any_interface(CudaArray(buffer))", BufferError),
        ("View.from_any_interface(CudaArray(buffer, version=2), -1)", BufferError),
        ("View.from_any_interface(CudaArray(buffer, mask=1), -1)", BufferError),
        ("View.from_any_interface(CudaArray(buffer, strides=(5, 4)), -1).strides", ValueError),
        ("View.from_buffer(buffer, (3, 5), itemsize=4)", ValueError),
        ("View.from_buffer(buffer, (3, -4), itemsize=4)", ValueError),
        ("View.from_buffer(buffer, (3, 4), (1, -3), itemsize=4)", ValueError),
        ("View.from_buffer(buffer, (3, 4))", ValueError),
        ("View.from_buffer(buffer, (3, 4), itemsize=2, dtype=np.dtype('f4'))", ValueError),
        ("View.from_buffer(buffer, (3, 4), itemsize=4).view(dtype=np.dtype('f8'))", ValueError),
        ("View.from_buffer(buffer, (3, 4), itemsize=4).__dlpack__()", BufferError),
        ("View.from_array_interface(np.zeros(1, '>f4')).__dlpack__()", BufferError),
        ("buffer.__dlpack__(copy=True)", BufferError),
        ("buffer.__dlpack__(dl_device=(1, 0))", BufferError),
        ("buffer.__dlpack__(max_version=())", BufferError),
    ],
)
def test_mistakes_raise_the_same_type(core, utils, queue, statement, error):
    with pytest.raises(error):
        eval(
            statement, globals() | {"View": utils.StridedMemoryView, "buffer": core.Device().allocate(48, stream=queue)}
        )


@pytest.mark.parametrize("dtype", ["bfloat16", ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, "bool", np.complex64])
def test_types_survive_dlpack(gpu, stream, dtype):
    view = gpu.allocate(48, stream=stream).view(dtype, (2, -1))
    back = StridedMemoryView.from_dlpack(OldProducer(view), -1)
    assert (back.dtype, back.shape, back.ptr) == (np.dtype(dtype), (2, 24 // np.dtype(dtype).itemsize), view.ptr)


def test_bfloat16_reaches_nvidias_view(gpu, stream):
    from cuda.core.utils import StridedMemoryView as Theirs

    view = gpu.allocate(8, stream=stream).view("bfloat16")
    assert summary(Theirs.from_dlpack(view, -1)) == ((4,), (1,), ml_dtypes.bfloat16, 4, 0, True, False)


def test_a_view_of_pinned_memory_is_a_numpy_array():
    pinned = LegacyPinnedMemoryResource().allocate(32)
    np.from_dlpack(pinned[8:].view("i4", (2, 3)))[:] = [[1, 2, 3], [4, 5, 6]]
    assert np.frombuffer(pinned, "i4")[2:].tolist() == [1, 2, 3, 4, 5, 6]


def test_the_cuda_array_interface_names_the_stream_and_the_fields(gpu, stream):
    record = np.dtype([("a", "i4"), ("b", "f4")])
    view = gpu.allocate(16, stream=stream).view(record)
    expected = {"version": 3, "shape": (2,), "strides": None, "typestr": "|V8", "descr": record.descr}
    assert view.__cuda_array_interface__ == expected | {"data": (view.ptr, False), "stream": int(stream.handle)}
    assert not hasattr(StridedMemoryView.from_dlpack(np.ones(1), -1), "__cuda_array_interface__")


def test_the_consumer_waits_for_the_producer(fake, gpu, stream):
    buffer, other = gpu.allocate(48, stream=stream), gpu.create_stream()
    wait = f"cuStreamWaitEvent {int(other.handle):#x} after {int(stream.handle):#x}"
    StridedMemoryView.from_dlpack(buffer, -1)
    assert wait not in fake.calls()
    buffer.__dlpack__(stream=int(other.handle))
    StridedMemoryView.from_dlpack(buffer, other)
    StridedMemoryView.from_any_interface(CudaArray(buffer, stream=int(stream.handle)), other.handle)
    assert fake.calls().count(wait) == 3


def test_the_exchange_table_gives_and_takes_tensors(gpu, stream):
    get = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    table = get(("PyCapsule_GetPointer", ctypes.pythonapi))(
        StridedMemoryView.__dlpack_c_exchange_api__, b"dlpack_exchange_api"
    )
    give = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(table[3])
    take = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(table[4])
    view, tensor, back = gpu.allocate(24, stream=stream).view("f2", (3, 4)), ctypes.c_void_p(), ctypes.py_object()
    assert give(view, ctypes.byref(tensor)) == take(tensor, ctypes.byref(back)) == 0
    assert (summary(back.value), back.value.ptr) == (summary(view), view.ptr)


def test_a_launch_checks_a_views_type(gpu, stream):
    kernel = cupola.kernel('extern "C" __global__ void one(float* x) { *x = 1; }', "one")
    buffer = gpu.allocate(16, stream=stream)
    kernel[1, 1](buffer.view("float32"))
    with pytest.raises(TypeError, match="int32"):
        kernel[1, 1](buffer.view("int32"))


@st.composite
def strided_arrays(draw):
    base = np.arange(120, dtype="i4").reshape(4, 5, 6)
    index = draw(npst.basic_indices(base.shape, min_dims=1, allow_ellipsis=False))
    return base, index, draw(st.permutations(range(base[index].ndim)))


@given(strided_arrays(), st.data())
def test_layouts_agree_with_numpy(drawn, data):
    base, index, order = drawn
    whole, expected = StridedMemoryView.from_dlpack(base, -1), base[index].transpose(order)
    layout = whole._layout[index].permuted(tuple(order))
    assert (layout.is_contiguous_c, layout.is_contiguous_f) == (
        expected.flags.c_contiguous,
        expected.flags.f_contiguous,
    )
    assert np.array_equal(np.from_dlpack(whole.view(layout)), expected)
    assert np.array_equal(np.from_dlpack(whole.view(layout.flattened())).ravel(), expected.ravel())
    if expected.size:
        shape = (data.draw(st.sampled_from([n for n in range(1, 7) if expected.size % n == 0])), 1, -1)
        if np.shares_memory(reshaped := expected.reshape(shape), base):
            assert np.array_equal(np.from_dlpack(whole.view(layout.reshaped(shape))), reshaped)
        else:
            with pytest.raises(ValueError, match="without a copy"):
                layout.reshaped(shape)


@given(strided_arrays())
def test_copies_follow_any_strides(drawn):
    base, index, order = drawn
    stream, source = Device(0).default_stream, base[index].transpose(order)
    view = Device(0).allocate(source.nbytes, stream=stream).view("i4", source.shape)
    view.copy_from(source, stream)
    assert np.array_equal(view.exporting_obj.copy_to(np.empty(source.shape, "i4"), stream=stream), source)
    target, expected = np.zeros_like(base), np.zeros_like(base)
    expected[index] = base[index]
    view.copy_to(target[index].transpose(order))
    assert np.array_equal(target, expected)


@pytest.mark.parametrize(
    ("target", "source", "overlaps"),
    [
        (np.s_[:], np.s_[::-1], True),
        (np.s_[1:], np.s_[:-1], True),
        (np.s_[:, :, 0:3], np.s_[:, :, 2:5], True),
        (np.s_[0], np.s_[:, 0], True),
        (np.s_[:], np.s_[:], False),
        (np.s_[:3], np.s_[:2:-1], False),
        (np.s_[..., ::2], np.s_[..., 1::2], False),
        (np.s_[:, :, 3:], np.s_[::-1, :, :3], False),
        (np.s_[:, :3, ::2], np.s_[:, 3:, ::2], False),
    ],
)
def test_a_copy_within_one_array_is_right_or_refused(stream, target, source, overlaps):
    buffer = LegacyPinnedMemoryResource().allocate(6**3 * 4)
    cube = np.frombuffer(buffer, "i4").reshape(6, 6, 6)
    cube.flat = range(6**3)
    expected = cube.copy()
    to, origin = (StridedMemoryView.from_cuda_array_interface(Pinned(cube[part]), -1) for part in (target, source))
    if overlaps:
        with pytest.raises(ValueError, match="may overlap"):
            to.copy_from(origin, stream)
    else:
        expected[target] = cube[source]
        to.copy_from(origin, stream)
    np.testing.assert_array_equal(cube, expected)


def test_numpy_takes_a_view_of_host_memory_and_refuses_any_other():
    source = np.arange(12).astype(ml_dtypes.bfloat16).reshape(3, 4)
    pinned = cupola.core.LegacyPinnedMemoryResource().allocate(source.nbytes)
    whole = pinned.view(source.dtype, (3, 4))
    np.asarray(whole)[:] = source
    assert bytes(pinned) == source.tobytes()
    part = np.asarray(whole.view(whole._layout[::-1, 1::2]))
    del whole
    pinned.close()
    assert part.dtype == source.dtype and (part == source[::-1, 1::2]).all()

    frozen = np.arange(3)
    frozen.flags.writeable = False
    view = cupola.core.utils.StridedMemoryView.from_dlpack(frozen, -1)
    assert not np.asarray(view).flags.writeable and np.array(view).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        view.__dlpack__()
    assert np.asarray(view, dtype=float).tolist() == [0.0, 1.0, 2.0]
    device = cupola.core.Device(0)
    with pytest.raises(TypeError, match="NumPy cannot reach this view, which is on GPU 0"):
        np.asarray(device.allocate(4, stream=device.default_stream).view("int32"))
