"""Version 1 of a module's pickle, and of the signatures at the end of a saved image, still opens."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import cupola
from cupola.core import ObjectCode, Program

HERE = Path(__file__).parent
SOURCE = """
struct R { float low; int n; };
extern "C" __global__ void plain(float* x, float v, R r) { *x = v + r.n; }
template <class T> __global__ void get(T* x) { *x = 6; }
"""


def test_a_pickled_kernel_has_its_source_options_and_variables():
    get, x = pickle.loads((HERE / "module_1.pickle").read_bytes()), cupola.empty(1, "int32")
    get[1, 1](x)
    assert x.item() == 6


def test_saved_signatures_give_names_and_checks():
    image = Program(SOURCE).compile("cubin", ["get<int>"]).code
    code = ObjectCode.from_cubin(image + b"\n" + (HERE / "signatures_1.txt").read_bytes())
    plain, x = code.get_kernel("plain"), cupola.empty(1, "float32")
    plain[1, 1](x, 2, np.array([(0, 3)], "f4,i4"))
    assert (x.item(), code.get_kernel("get<int>").signature) == (5, "get<int>(int*)")
    with pytest.raises(TypeError, match="at byte 4"):
        plain[1, 1](x, 2, np.zeros(1, "f4,f4"))
