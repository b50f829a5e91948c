"""Enums, handles and structs: their protocols, and what keeps what alive."""

import copy
import ctypes
import gc
import pickle
import weakref

import numpy as np
import pytest

from bindings.stand_in import peek, stand_in
from cupola.bindings import SizeError, _native, driver, runtime


def test_an_enum_is_a_named_int():
    member = driver.CUresult.CUDA_ERROR_INVALID_VALUE
    assert (member, member.name, type(member.value), repr(member)) == (
        1,
        "CUDA_ERROR_INVALID_VALUE",
        int,
        "<CUresult.CUDA_ERROR_INVALID_VALUE: 1>",
    )
    assert driver.CUresult(1) is driver.CUresult[member.name] is pickle.loads(pickle.dumps(member)) is copy.copy(member)
    assert 1 in driver.CUresult and 12345 not in driver.CUresult
    assert len(driver.CUresult) == len([*driver.CUresult])
    with pytest.raises(ValueError, match="12345 is not a valid CUresult"):
        driver.CUresult(12345)


def test_unknown_enum_values_pass_through():
    location = driver.CUmemLocation(type=1234)
    assert isinstance(location.type, driver.CUmemLocationType)
    assert (location.type, location.type.name) == (1234, "UNKNOWN_1234")
    assert repr(pickle.loads(pickle.dumps(location.type))) == "<CUmemLocationType.UNKNOWN_1234: 1234>"
    with stand_in(driver.cuDeviceGetAttribute, lambda out, attribute, device: 4321) as calls:
        status, value = driver.cuDeviceGetAttribute(9999, 0)
    assert (type(status), status, value, calls[0][1]) == (driver.CUresult, 4321, None, 9999)


def test_handles_are_equal_by_kind_and_value():
    assert driver.CUstream(5) == runtime.cudaStream_t(5) != driver.CUstream(6)
    assert driver.CUstream(5) != driver.CUevent(5) and driver.CUstream(5) != 5
    assert len({driver.CUstream(5), runtime.cudaStream_t(5), driver.CUdeviceptr(2**64 - 1)}) == 2
    assert (hex(driver.CUdeviceptr(255)), int(driver.CUdevice(-1))) == ("0xff", -1)
    assert int(driver.CUfunction(driver.CUstream(3))) == 3


def test_classes_can_be_subclassed():
    class Stream(driver.CUstream):
        label = "mine"

    class Location(driver.CUmemLocation):
        pass

    stream, access = Stream(7), driver.CUmemAccessDesc(location=Location(id=3))
    stream.extra = 1
    assert (stream == driver.CUstream(7), stream.label, access.location.id) == (True, "mine", 3)


@pytest.mark.parametrize("base", [_native.Handle, _native.Struct, _native.Storage])
def test_the_bases_cannot_be_made(base):
    with pytest.raises(TypeError):
        base()


def test_a_view_keeps_its_parent_alive_and_writes_to_it():
    class Attribute(driver.CUlaunchAttribute):
        pass

    parent = Attribute()
    alive, view, event = weakref.ref(parent), parent.value.clusterDim, parent.value.programmaticEvent.event
    del parent
    view.x = 9
    assert (alive().value.clusterDim.x, int(event)) == (9, 9)
    del view
    assert alive() is not None
    del event
    assert alive() is None


def test_a_struct_keeps_what_its_pointers_were_set_from():
    data = np.arange(4, dtype=np.int32)
    alive, params = weakref.ref(data), driver.CUDA_MEMCPY3D(srcHost=data)
    node = driver.CUgraphNodeParams()
    node.memcpy.copyParams = params
    del data, params
    assert peek(ctypes.c_int, node.memcpy.copyParams.srcHost, 4) == [0, 1, 2, 3] == alive().tolist()
    node.memcpy.copyParams.srcHost = None
    assert alive() is None


def test_a_pitched_pointer_keeps_its_array():
    data, params = np.zeros(8, np.uint8), runtime.cudaMemcpy3DParms()
    alive, params.srcPtr = weakref.ref(data), runtime.make_cudaPitchedPtr(data, 8, 8, 1)
    del data
    assert params.srcPtr.ptr == alive().ctypes.data
    del params
    assert alive() is None


def test_a_name_may_fill_its_field_but_no_more():
    properties = runtime.cudaDeviceProp(name=b"a" * 256)
    with pytest.raises(SizeError, match="has 257 bytes"):
        properties.name = b"b" * 257
    assert (properties.name, properties.uuid.bytes) == (b"a" * 256, bytes(16))


def test_a_buffer_cannot_be_resized_while_a_struct_points_to_it():
    data = bytearray(8)
    params = driver.CUDA_HOST_NODE_PARAMS(userData=data)
    with pytest.raises(BufferError):
        data.extend(bytes(1 << 20))
    del params
    data.append(1)
    assert len(data) == 9


def test_a_cycle_through_a_pointer_is_collected():
    class Params(driver.CUDA_HOST_NODE_PARAMS):
        pass

    params = Params()
    params.userData = params
    alive = weakref.ref(params)
    del params
    gc.collect()
    assert alive() is None


def test_a_list_field_holds_copies_that_outlive_the_struct():
    attribute = driver.CUlaunchAttribute(id=driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PRIORITY)
    config = driver.CUlaunchConfig(attrs=[attribute, attribute], numAttrs=2)
    first, second = config.attrs
    second.value.priority = 4
    assert config.attrs[1].value.priority == 0
    config.attrs = []
    del config
    assert (attribute.value.priority, first.value.priority, second.value.priority, second.id) == (0, 0, 4, attribute.id)


def test_a_count_above_its_list_is_refused_before_the_call():
    config = driver.CUlaunchConfig(attrs=[driver.CUlaunchAttribute()], numAttrs=3)
    with pytest.raises(SizeError, match="'config' has numAttrs = 3, but its attrs holds only 1"):
        driver.cuLaunchKernelEx(config, 0, None, 0)


def test_a_list_that_the_library_fills_is_read_by_its_count():
    params = driver.CUgraphNodeParams()
    params.conditional.size = 2
    assert params.conditional.phGraph_out == [driver.CUgraph(), driver.CUgraph()]
    graphs = (ctypes.c_void_p * 2)(0x10, 0x20)
    ctypes.c_void_p.from_address(params.conditional.getPtr() + 16).value = ctypes.addressof(graphs)
    assert params.conditional.phGraph_out == [driver.CUgraph(0x10), driver.CUgraph(0x20)]


def test_repr_does_not_follow_a_pointer_that_is_another_member_of_a_union():
    params = driver.CUgraphNodeParams()
    ctypes.memset(params.getPtr(), 1, driver.sizeof(driver.CUgraphNodeParams))
    assert "phGraph_out : 0x101010101010101" in repr(params)


def test_byte_arrays_take_either_sign_and_the_exact_length():
    handle = driver.CUipcMemHandle(reserved=[-1, 255] * 32)
    assert handle.reserved == b"\xff" * 64
    with pytest.raises(SizeError, match=r"CUipcMemHandle\.reserved must have 64 elements, not 1"):
        handle.reserved = b"a"
    with pytest.raises(OverflowError, match="at index 63 is 256"):
        handle.reserved = [0] * 63 + [256]
    assert handle.reserved == b"\xff" * 64


@pytest.mark.parametrize(
    ("field", "value", "error"),
    [("gridDimX", "1", TypeError), ("gridDimX", -1, OverflowError), ("hStream", driver.CUevent(1), TypeError)],
)
def test_a_bad_field_value_names_the_field(field, value, error):
    with pytest.raises(error, match=rf"CUlaunchConfig\.{field} "):
        setattr(driver.CUlaunchConfig(), field, value)


def test_structs_are_aligned_as_c_requires():
    assert {driver.CUtensorMap().getPtr() % 128 for _ in range(20)} == {0}
