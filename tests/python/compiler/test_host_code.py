"""Files as people keep them for nvcc, and kernels that launch kernels."""

import os
from pathlib import Path

import pytest

import cupola
from cupola.core import Device, Linker, NVRTCError, Program
from harness import run_python

PROGRAM = r"""
#include <cuda.h>
#include <sys/ioctl.h>
#include <iostream>
#include <vector>
#include "scale.h"

struct Range { float low; int steps; };
__constant__ float offset;
extern "C" __global__ void twice(float* x, float by, Range range) { (x[threadIdx.x] *= by) += range.steps; }
template <class T> static __global__ void shift(T* x) { x[threadIdx.x] += offset * SCALE; }

int main() {
  std::vector<float> host(32);
  float* x;
  cudaMalloc(&x, sizeof host[0] * host.size());
  twice<<<1, 32>>>(x, 2, {});
  shift<<<1, 32>>>(x);
  std::cout << cudaGetErrorString(cudaDeviceSynchronize()) << std::endl;
}
"""
NESTED = """
__global__ void child(int* x) { x[threadIdx.x] = 7; }
template <class T> __global__ void parent(T* x) { child<<<1, 4>>>((int*)x); }
__device__ int unused;
"""
MAIN = "\nint main() {}"


@pytest.fixture
def path(tmp_path):
    folder = tmp_path / 'it\'s a "$(folder)", `too`'
    folder.mkdir()
    (folder / "scale.h").write_text("\ufeff#define SCALE 10\r\n")
    (folder / "app.cu").write_text(PROGRAM)
    return folder / "app.cu"


@pytest.mark.parametrize("options", [{}, {"debug": True}])
def test_a_programs_kernels_run_with_every_check(path, options):
    ops, x = cupola.module(path, **options), cupola.array([1, 2], "float32")
    ops.offset = 1
    ops.twice[1, 2](x, 2, cupola.array([(0, 1)], "f4,i4").numpy())
    ops.shift[1, 2](x)
    assert x.numpy().tolist() == [13, 15]
    assert ops.twice.signature == "twice(float*, float, Range)"
    with pytest.raises(TypeError, match="at byte 4 the kernel has int32"):
        ops.twice[1, 2](x, 2, cupola.zeros(1, "f4,f4").numpy())


def test_it_is_cached_until_a_header_changes(path):
    def compile():
        before = cupola.cache.info().misses
        code = Program.from_file(path, {"arch": "sm_90"}).compile("ptx", ["shift<int>"]).code
        assert b"cupola" not in code.replace(b"__cupola_cu", b"").replace(os.fsencode(path.parent), b"")
        return cupola.cache.info().misses - before, b"0f41200000" in code

    assert [compile(), compile()] == [(1, True), (0, True)]
    (path.parent / "scale.h").write_text("#define SCALE 11")
    assert compile() == (1, False)


def test_options_stay_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = f"$(touch {tmp_path}/a) `touch {tmp_path}/b`, 'c' \\\\"
    source = "__global__ void k(int* n) { *n = sizeof(TEXT); }" + MAIN
    x = cupola.empty(1, "int32")
    cupola.module(source, define_macro={"TEXT": f'"{text}"'}, include_path=[text], name=text).k[1, 1](x)
    assert x.item() == len(text) and os.listdir() == []


def test_an_include_above_the_file_is_not_taken_from_the_temporary_folder(tmp_path, monkeypatch):
    for name, text in {
        "tmp/v.h": "#define V 666",
        "own/v.h": "#define V 1",
        "own/src/k.cu": '#include "../v.h"',
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + ("\n__device__ int v = V;" + MAIN) * name.endswith("cu"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    assert cupola.module(tmp_path / "own/src/k.cu").v.item() == 1
    assert os.listdir(tmp_path / "tmp") == ["v.h"]


def test_ltoir_links():
    part = Program("template <class T> __global__ void k(T* x) { *x = 1; }" + MAIN, options={"arch": "sm_90"})
    code = Linker(part.compile("ltoir", ["k<int>"]), options={"arch": "sm_90"}).link()
    assert code.symbol_mapping["k<int>"] in code.code


def test_thrust_on_both_sides():
    source = """
        #include <thrust/complex.h>
        #include <thrust/device_vector.h>
        template <class T> __global__ void turn(T* z) { *z *= T(0, 1); }
        int main() { thrust::device_vector<int> v(3); }
    """
    z = cupola.array([2 + 1j], "complex64")
    cupola.module(source).turn[1, 1](z)
    assert z.item() == -1 + 2j


def test_errors_are_the_files_own(path):
    path.write_text(PROGRAM.replace("offset * SCALE", "ofset"))
    with pytest.raises(NVRTCError, match=r'app\.cu\(11\): error: identifier "ofset"') as caught:
        Program.from_file(path, {"arch": "sm_90"}).compile()
    assert "JIT mode" not in str(caught.value)
    with pytest.raises(NVRTCError, match=r"has these kernels: k"):
        cupola.kernel("__global__ void k() {}" + MAIN, "j<int>")


def test_a_missing_host_compiler_is_named(monkeypatch):
    monkeypatch.setenv("NVCC_CCBIN", "/nowhere/g++")
    with pytest.raises(NVRTCError, match=r"install g\+\+"):
        Program(MAIN, options={"arch": "sm_90"}).compile()


def test_a_missing_nvcc_is_named(tmp_path):
    root = Path(cupola.pathfinder.toolkit().root)
    for part in "lib", "lib64", "include":
        if (root / part).exists():
            (tmp_path / part).symlink_to(root / part)
    code = f"from cupola.core import Program; Program({MAIN!r}, options=dict(arch='sm_90')).compile()"
    result = run_python(code=code, env={"CUPOLA_CUDA_ROOT": tmp_path}, check=False)
    assert "there is no nvcc" in result.stderr and "install" in result.stderr


@pytest.mark.parametrize("host", ["", MAIN])
def test_nested_launches_are_linked(host):
    code = Program(NESTED + host, options={"arch": "sm_90"}).compile("cubin", ["parent<int>"])
    assert code.code[16] == 2, "an executable, and no longer relocatable"


@pytest.mark.parametrize("host", ["", MAIN])
def test_nested_launches_run_or_are_refused_by_the_emulator(host):
    ops = cupola.module(NESTED + host)
    if cupola.is_emulated():
        with pytest.raises(cupola.core.CUDAError, match="does not support kernels that launch kernels"):
            ops.parent[1, 1](cupola.zeros(4, "int32"))
        return
    for dtype in "int32", "uint32":
        x = cupola.zeros(4, dtype)
        ops.parent[1, 1](x)
        assert x.numpy().tolist() == [7] * 4


@pytest.mark.gpu
def test_cublas_in_the_host_code():
    source = "#include <cublas_v2.h>\n__global__ void k(int* x) { *x = 1; }\nint main() { cublasCreate(nullptr); }"
    x = cupola.zeros(1, "int32")
    cupola.module(source).k[1, 1](x)
    assert x.item() == 1


HOPPER = '__global__ void fence() { asm volatile("wgmma.fence.sync.aligned;"); }'


@pytest.mark.parametrize(("arch", "host"), [("sm_90", ""), ("sm_80", ""), ("sm_90", MAIN)])
def test_hopper_code_gets_a_hint(arch, host):
    with pytest.raises(NVRTCError, match="sm_90a"):
        Program(HOPPER + host, options={"arch": arch}).compile()


@pytest.mark.gpu
def test_hopper_code_runs_on_hopper():
    if Device().compute_capability != (9, 0):
        pytest.skip("needs a Hopper GPU")
    assert "sm_90a" in cupola.module(HOPPER).fence.ptx
    cupola.kernel(HOPPER, "fence")[1, 128]()
    Device().sync()
