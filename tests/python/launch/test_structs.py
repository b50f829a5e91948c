"""Structs by value are checked member by member, however Python holds them."""

import array
import ctypes
import functools
import pickle

import numpy as np
import pytest

from cupola.core import Device, Program

SOURCE = """
#include <cuda_fp16.h>
struct Pair { int a; float b; };
struct Padded { float a; float2 v; double d; };
struct Nested { Pair pairs[2]; float* data; __half h; char name[6]; };
struct One { float x; };
template <class T> __global__ void take(T) {}
"""
TYPES = ["Pair", "Padded", "Nested", "One", "float3", "float2", "uchar4"]


@functools.cache
def code():
    # The members must outlast a pickle.
    compiled = Program(SOURCE, "c++").compile("cubin", name_expressions=[f"take<{name}>" for name in TYPES])
    return pickle.loads(pickle.dumps(compiled))


def take(name, value):
    stream = Device(0).create_stream()
    code().get_kernel(f"take<{name}>")[1, 1, stream](value)
    stream.sync()


def structure(*types, base=ctypes.Structure, first=0):
    return type("Struct", (base,), {"_fields_": [(f"m{i}", each) for i, each in enumerate(types, first)]})


def record(*types):
    return np.zeros(1, np.dtype([(f"m{i}", each) for i, each in enumerate(types)], align=True))


INT, FLOAT, DOUBLE = ctypes.c_int, ctypes.c_float, ctypes.c_double
PAIR = structure(INT, FLOAT)
RIGHT = [
    ("Pair", PAIR()),
    ("Pair", structure(FLOAT, base=structure(ctypes.c_uint), first=1)()),
    ("Pair", structure(structure(INT, FLOAT, base=ctypes.Union), FLOAT)()),
    ("Pair", record("i4", "f4")[0]),
    ("Pair", np.zeros(8, "u1")),
    ("Padded", structure(FLOAT, INT, FLOAT * 2, DOUBLE)()),
    ("Padded", record("f4", "V4", "c8", "f8")),
    ("Nested", structure(PAIR * 2, ctypes.POINTER(FLOAT), ctypes.c_uint16, ctypes.c_char * 6)()),
    ("Nested", record((record("i4", "f4").dtype, 2), "i8", "f2", "S6")),
    ("One", np.float32(1)),
    ("One", np.uint32(1)),
    ("float3", (FLOAT * 3)()),
    ("float3", array.array("f", [1, 2, 3])),
    ("float2", np.zeros(1, "c8")),
    ("uchar4", np.zeros(1, "u4")),
]
WRONG = [
    ("Pair", structure(FLOAT, INT)(), "at byte 0 the kernel has int32 and the argument has float32"),
    ("Pair", record("i4", "i4")[0], "at byte 4 the kernel has float32"),
    ("Pair", record("i2", "f4"), "has int16"),
    ("Pair", np.zeros(1, "f8"), "has float64"),
    ("Pair", record("i4", ">f4"), "big-endian"),
    ("Pair", structure(INT, FLOAT, base=ctypes.BigEndianStructure)(), "big-endian"),
    ("Pair", structure(ctypes.py_object)(), "Python objects"),
    ("Pair", np.array([1], object), "Python objects"),
    ("Padded", structure(FLOAT, FLOAT * 2, DOUBLE)(), "at byte 12 .* padding"),
    ("Nested", record((record("i4", "f4").dtype, 2), "f8", "f2", "S6"), "at byte 16"),
    ("One", np.int32(1), "has int32"),
    ("float3", np.int32([3, 4, 5]), "has int32"),
    ("float3", np.zeros(3, ">f4"), "big-endian"),
    ("float3", (INT * 3)(), "has int32"),
    ("float3", array.array("i", [1, 2, 3]), "has int32"),
    ("float2", np.int32([3, 4]), "has int32"),
    ("uchar4", np.zeros(2, "u4"), "it must be 4 bytes"),
]


@pytest.mark.parametrize(("name", "value"), RIGHT)
def test_matching_members_arrive(name, value, fake):
    take(name, value)
    assert fake.last_launch().parameters == bytes(memoryview(value))


@pytest.mark.parametrize(("name", "value", "message"), WRONG)
def test_other_members_are_refused(name, value, message):
    for _ in range(2):  # The second time its type is remembered.
        with pytest.raises(TypeError, match=message):
            take(name, value)
