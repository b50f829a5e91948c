"""The bytes that a kernel receives for each kind of value."""

import ctypes
import enum
import functools
import struct

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupola
from cupola.core import Device, LaunchConfig, ObjectCode, Program, launch

TYPES = [
    *["bool", "char", "signed char", "short", "int", "long", "unsigned", "size_t", "__half", "__nv_bfloat16"],
    *["float", "double", "cuda::std::complex<float>", "double2", "float4", "Pair", "Mode", "float*"],
    *["float2", "__nv_fp8_e4m3"],
]
SOURCE = """
#include <cuda/std/complex>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
struct Pair { int a; float b; };
enum Mode { off, on };
template <class T> __global__ void echo(T value, char* out) { memcpy(out, &value, sizeof value); }
"""


@functools.cache
def code():
    return Program(SOURCE, "c++").compile("cubin", name_expressions=[f"echo<{name}>" for name in TYPES])


def received(type_name, value, size):
    stream = Device(0).create_stream()
    out = Device(0).allocate(size, stream=stream)
    launch(stream, LaunchConfig(grid=1, block=1), code().get_kernel(f"echo<{type_name}>"), value, out)
    result = bytearray(size)
    out.copy_to(result, stream=stream)
    return bytes(result)


class Pair(ctypes.Structure):
    _fields_ = (("a", ctypes.c_int), ("b", ctypes.c_float))


class Mode(enum.IntEnum):
    ON = 1


class Handle:
    def __int__(self):
        return 0x1234


RECORD = np.array([(3, 0.5)], dtype=[("a", "i4"), ("b", "f4")])
GOOD = [
    ("float", 2.5, "f", 2.5),
    ("float", 2, "f", 2.0),
    ("float", True, "f", 1.0),
    ("float", np.float64(0.1), "f", 0.1),
    ("float", np.float16(0.5), "f", 0.5),
    ("float", ctypes.c_double(0.25), "f", 0.25),
    ("float", float("inf"), "f", float("inf")),
    ("double", np.float32(1.5), "d", 1.5),
    ("double", 2**100, "d", 2.0**100),
    ("double", ml_dtypes.bfloat16(3), "d", 3.0),
    ("__half", 1 / 3, "e", 1 / 3),
    ("__half", np.float16(-2), "e", -2.0),
    ("__nv_bfloat16", 1.5, "H", 0x3FC0),
    ("__nv_bfloat16", ml_dtypes.bfloat16(-1.5), "H", 0xBFC0),
    ("cuda::std::complex<float>", 1 - 2j, "ff", 1, -2),
    ("cuda::std::complex<float>", 3, "ff", 3, 0),
    ("double2", np.complex64(1 + 2j), "dd", 1, 2),
    ("int", -(2**31), "i", -(2**31)),
    ("int", np.int64(7), "i", 7),
    ("int", np.uint8(200), "i", 200),
    ("int", ctypes.c_short(-3), "i", -3),
    ("int", True, "i", 1),
    ("size_t", 2**64 - 1, "Q", 2**64 - 1),
    ("size_t", np.uint64(2**63), "Q", 2**63),
    ("size_t", Handle(), "Q", 0x1234),
    ("char", 255, "B", 255),
    ("char", ctypes.c_char(b"x"), "c", b"x"),
    ("bool", np.True_, "?", True),
    ("bool", ctypes.c_bool(False), "?", False),
    ("Mode", Mode.ON, "i", 1),
    ("Pair", Pair(3, 0.5), "if", 3, 0.5),
    ("Pair", RECORD, "if", 3, 0.5),
    ("Pair", RECORD[0], "if", 3, 0.5),
    ("Pair", struct.pack("if", 3, 0.5), "if", 3, 0.5),
    ("float4", np.arange(4, dtype="f4"), "4f", 0, 1, 2, 3),
    ("float*", None, "Q", 0),
    ("float*", 0x7F00, "Q", 0x7F00),
    ("float*", np.uint64(0x7F00), "Q", 0x7F00),
    ("float*", ctypes.c_void_p(0x7F00), "Q", 0x7F00),
    ("float*", ctypes.cast(0x7F00, ctypes.POINTER(ctypes.c_float)), "Q", 0x7F00),
    ("float*", Handle(), "Q", 0x1234),
]
BAD = [
    ("int", 2.5, TypeError, r"echo<int>\(int, char\*\): argument 1 must be int, not the float 2.5"),
    ("int", 2.0, TypeError, "not the float 2"),
    ("int", np.float32(2), TypeError, "not the float32 2"),
    ("int", None, TypeError, "not a null pointer"),
    ("int", "2", TypeError, "must be int, not str"),
    ("int", b"1234", TypeError, "not a struct of 4 bytes"),
    ("int", np.ones(1, "i4"), TypeError, "not an array of int32"),
    ("int", 2**32 + 1, OverflowError, "the int 4294967297, does not fit int, whose range is -2147483648 to 2147483647"),
    ("long", 2**63, OverflowError, "9223372036854775808"),
    ("long", -(10**30), OverflowError, f"-{10**30}"),
    ("long", 2**200, OverflowError, "128 bits"),
    ("unsigned", -1, OverflowError, "range is 0 to"),
    ("signed char", np.uint8(200), OverflowError, "the uint8 200"),
    ("bool", 2, OverflowError, "0 to 1"),
    ("float", 1e39, OverflowError, "does not fit float"),
    ("float", 1j, TypeError, "not the complex"),
    ("__half", 1e5, OverflowError, "does not fit __half"),
    ("Mode", 1.0, TypeError, "must be Mode"),
    ("Pair", 3, TypeError, "pass a struct"),
    ("Pair", np.float64(3), TypeError, "it has several members"),
    ("Pair", np.zeros(2, RECORD.dtype), TypeError, "not a struct of 16 bytes; it must be 8 bytes"),
    ("float4", Pair(), TypeError, "it must be 16 bytes"),
    ("float*", 1.0, TypeError, r"must be float\*"),
    ("float*", True, TypeError, "not a bool"),
    ("float*", np.int32(4), TypeError, "not the int32 4"),
    ("float*", -1, OverflowError, "does not fit"),
    ("float*", [1.0], TypeError, "not list"),
    ("float*", bytes(8), TypeError, "not a struct of 8 bytes"),
]


def case_name(case):
    return f"{case[0]}-{type(case[1]).__name__}"


@pytest.mark.parametrize("case", GOOD, ids=case_name)
def test_values_convert(case):
    type_name, value, layout, *expected = case
    assert received(type_name, value, struct.calcsize(layout)) == struct.pack(layout, *expected)


@pytest.mark.parametrize("case", BAD, ids=case_name)
def test_values_are_refused(case):
    type_name, value, error, message = case
    with pytest.raises(error, match=message):
        received(type_name, value, 16)


@given(st.floats(-65504, 65504))
def test_halves_round_as_numpy_rounds(value):
    assert received("__half", value, 2) == np.float16(value).tobytes()


@given(st.integers(-(2**17), 2**17))
def test_an_integer_arrives_whole_or_not_at_all(value):
    if -(2**15) <= value < 2**15:
        assert received("short", value, 2) == struct.pack("h", value)
    else:
        with pytest.raises(OverflowError):
            received("short", value, 2)


FILL = 'extern "C" __global__ void fill(float* out, float value, int n) { out[n] = value; }'


def test_each_kind_of_code_is_checked_as_far_as_it_tells(stream, out):
    program = Program(FILL, "c++")
    whole = program.compile("cubin").get_kernel("fill")
    from_ptx = ObjectCode.from_ptx(program.compile("ptx").code).get_kernel("fill")
    from_cubin = ObjectCode.from_cubin(program.compile("cubin").code).get_kernel("fill")
    assert whole.signature == cupola.kernel(FILL, "fill").signature == "fill(float*, float, int)"
    assert from_ptx.signature.endswith("<float32>, <32-bit integer>)")
    assert from_cubin.signature == "fill(<8 bytes>, <4 bytes>, <4 bytes>)"

    for kernel in [whole, from_ptx, from_cubin]:
        kernel[1, 1](out, 2.5, 0)
        with pytest.raises(TypeError, match="takes 3 arguments, got 4"):
            kernel[1, 1](out, 2.5, 0, 0)
        with pytest.raises(OverflowError):
            kernel[1, 1](out, 2.5, 2**32 + 1)
    with pytest.raises(TypeError, match="must be <32-bit integer>"):
        from_ptx[1, 1](out, 2.5, 2.5)
    with pytest.raises(TypeError, match="it must be 4 bytes"):
        from_cubin[1, 1](out, np.float64(2.5), 0)


def test_a_class_that_changes_is_read_again():
    class Shifty:
        def __index__(self):
            return 1

    assert received("float", Shifty(), 4) == struct.pack("f", 1)
    del Shifty.__index__
    Shifty.__float__ = lambda self: 0.5
    assert received("float", Shifty(), 4) == struct.pack("f", 0.5)


def test_a_known_struct_refuses_other_values_of_its_size():
    assert received("float2", np.complex64(1 + 2j), 8) == struct.pack("2f", 1, 2)
    for one in [ml_dtypes.float8_e4m3fn(1), np.uint8(0x38)]:
        assert received("__nv_fp8_e4m3", one, 1) == b"\x38"
    for value in [np.float64(2.5), np.int64(2), None]:
        with pytest.raises(TypeError, match="argument 1 must be float2"):
            received("float2", value, 8)
    for value in [ml_dtypes.float8_e5m2(1), np.int8(1)]:
        with pytest.raises(TypeError, match="argument 1 must be __nv_fp8_e4m3"):
            received("__nv_fp8_e4m3", value, 1)
