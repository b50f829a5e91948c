"""Tile kernels, from C++ source and from bytecode."""

import pickle

import numpy as np
import pytest

import cupola
from cupola.core import CUDAError, Device, LaunchConfig, Linker, ObjectCode, Program, launch
from harness import ROOT, run_python

SOURCE = """
#include <cuda_tile.h>
namespace ct = cuda::tiles;

extern "C" __tile_global__ void add(const float* a, const float* b, float* c, int n) {
  auto i = int(ct::bid().x) * 64 + ct::iota<ct::tile<int, ct::shape<64>>>();
  auto inside = i < n;
  ct::store_masked(c + i, ct::load_masked(a + i, inside) + ct::load_masked(b + i, inside), inside);
}
template <class T> __tile_global__ void twice(T* a) { *a = *a * 2; }
"""
# What NVRTC 13.5 makes of SOURCE, with its signatures, for machines whose toolkit is older.
SAVED = ROOT / "tests" / "python" / "stored" / "tiles_1.tilebc"


@pytest.fixture(params=["compiled", "saved"])
def code(request):
    if request.param == "saved":
        return ObjectCode.from_tileir(SAVED)
    program = Program(SOURCE, "c++", {"arch": "sm_90"})
    if cupola.pathfinder.toolkit().version < (13, 3):
        with pytest.raises(RuntimeError, match=r"needs NVRTC 13\.3"):
            program.compile("tileir")
        pytest.skip("needs NVRTC 13.3")
    return pickle.loads(pickle.dumps(program.compile("tileir", name_expressions=["twice<float>"])))


@pytest.mark.fake
def test_for_an_older_driver_it_is_assembled_and_its_launches_are_checked(code, tmp_path):
    code.save(tmp_path / "tiles")
    program = """
        import cupola, pytest
        code = cupola.core.ObjectCode.from_tileir("tiles")
        x = cupola.zeros(100, "float32")
        code.get_kernel("add")[2, 1](x, x, x, 100)
        code.get_kernel("twice<float>")[1, 1](x)
        for name, arguments in ("add", (x, x, x, 0.5)), ("twice<float>", (cupola.zeros(1, "int32"),)):
            with pytest.raises(TypeError, match="argument"):
                code.get_kernel(name)[1, 1](*arguments)
        print(code.get_kernel("add").num_arguments)
    """
    assert run_python(code=program, cwd=tmp_path, env={"FAKE_CUDA_VERSION": 13000}).stdout == "4\n"


def test_for_a_new_driver_it_is_passed_on(fake):
    with pytest.raises(CUDAError, match="the driver cannot load the tileir"):
        ObjectCode.from_tileir(SAVED).get_kernel("add")


@pytest.mark.gpu
def test_the_kernels_give_right_results(code):
    a, c, stream = cupola.array(np.arange(100), "float32"), cupola.zeros(101, "float32"), Device().create_stream()
    try:
        add = code.get_kernel("add")
    except CUDAError as error:
        assert "pip install nvidia-cuda-tileiras" in str(error)
        pytest.skip("needs a newer driver, or tileiras")
    launch(stream, LaunchConfig(grid=2, block=1), add, a, a, c, 100)
    code.get_kernel("twice<float>")[1, 1, stream](c[5:])
    stream.sync()
    assert c.numpy().tolist() == [20 if i == 5 else 2 * i for i in range(100)] + [0]


def test_an_unmarked_function_may_be_tile_code():
    if cupola.pathfinder.toolkit().version < (13, 3):
        pytest.skip("needs NVRTC 13.3")
    source = "int one() { return 1; } __tile_global__ void k(int* x) { *x = one(); }"
    assert Program(source, "c++", {"arch": "sm_90", "default_tile": True}).compile("tileir").code[1:7] == b"TileIR"


def test_bytecode_that_is_cut_off_is_refused():
    whole = SAVED.read_bytes()
    for size in range(8, whole.index(b"CL-"), 37):
        with pytest.raises(CUDAError, match="cannot be used"):
            ObjectCode.from_tileir(whole[:size]).get_kernel("add")


def test_it_is_neither_linked_nor_put_in_a_module():
    with pytest.raises(ValueError, match="cannot be linked"):
        Linker(ObjectCode.from_tileir(SAVED), options={"arch": "sm_90"})
    with pytest.raises(ValueError, match="load it as an ObjectCode"):
        cupola.module(SAVED).add[1, 1]()
