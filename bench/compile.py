"""The cost of a cache hit and of a miss, beside bare NVRTC, cuda.core and CuPy. Only the last table needs a GPU."""

import compileall
import importlib.util
import itertools
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from cuda.bindings import nvrtc

import cupola
from _timing import in_new_processes, interleave, report
from cupola.core import CUDAError, Device, Program

ROUNDS = int(os.environ.get("CUPOLA_BENCH_ROUNDS", "7"))
PLAIN = 'extern "C" __global__ void k(float* x, int n) { if (threadIdx.x < n) x[threadIdx.x] *= 2; }'
CUB = """
#include <cub/block/block_histogram.cuh>
extern "C" __global__ void k(const unsigned char* data, unsigned* counts) {
  using Histogram = cub::BlockHistogram<unsigned char, 256, 4, 256>;
  __shared__ Histogram::TempStorage storage;
  __shared__ unsigned local[256];
  unsigned char items[4];
  for (int i = 0; i < 4; ++i) items[i] = data[(blockIdx.x * 256 + threadIdx.x) * 4 + i];
  Histogram(storage).Histogram(items, local);
  __syncthreads();
  atomicAdd(counts + threadIdx.x, local[threadIdx.x]);
}
"""
INCLUDES = [str(folder) for folder in cupola.pathfinder.toolkit().include_dirs]
serial = itertools.count()


def bare(source: str) -> None:
    flags = [b"-arch=sm_90", b"--no-cache", *(f"-I{folder}".encode() for folder in INCLUDES)]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"default_program", 0, [], [])
    assert nvrtc.nvrtcCompileProgram(program, len(flags), flags) == (0,)
    nvrtc.nvrtcGetCUBIN(program, bytearray(nvrtc.nvrtcGetCUBINSize(program)[1]))
    nvrtc.nvrtcDestroyProgram(program)


def miss(source: str) -> None:
    Program(f"{source} // {next(serial)}", "c++", {"arch": "sm_90"}).compile()


def misses(title: str, source: str, rounds: int) -> None:
    contenders = {"bare NVRTC": lambda _: bare(source), "Cupola, a miss": lambda _: miss(source)}
    report(f"Compile {title}", interleave(contenders, count=1, rounds=rounds))


def threads() -> None:
    count = min(len(os.sched_getaffinity(0)), 8)
    with ThreadPoolExecutor(count) as pool:
        contenders = {
            "one thread": lambda _: list(map(miss, [PLAIN] * 8)),
            f"{count} threads": lambda _: list(pool.map(miss, [PLAIN] * 8)),
        }
        report("Eight compiles", interleave(contenders, count=1, rounds=ROUNDS))


def new_processes(gpu: bool) -> None:
    """Imports and the driver's start are left out: they are the same whether or not code is cached."""
    arch = f"sm_{Device().arch}" if gpu else "sm_90"
    start = f"{'Device().set_current()' if gpu else ''}\nstart_ = time.perf_counter()\n"
    load = '.get_kernel("k").num_arguments' if gpu else ""
    ours = f"from cupola.core import Device, Program\n{start}Program({CUB!r}, 'c++', dict(arch={arch!r}, no_cache=%s))"
    statements = {
        "Cupola, cached": f"{ours % False}.compile(){load}",
        "Cupola, compiled": f"{ours % True}.compile(){load}",
        "cuda.core, compiled": f"from cuda.core import Device, Program\n{start}"
        f"Program({CUB!r}, 'c++', dict(arch={arch!r}, include_path={INCLUDES!r}, no_cache=True))"
        f".compile('cubin'){load}",
    }
    if gpu and importlib.util.find_spec("cupy"):
        statements["CuPy, cached"] = (
            "import cupy; cupy.cuda.runtime.free(0); start_ = time.perf_counter()\n"
            f"cupy.RawKernel({CUB!r}, 'k', options=('--std=c++17',)).compile()"
        )
    title = "A CUB kernel, loaded" if gpu else "A CUB kernel's cubin"
    report(f"{title}, in a new process", in_new_processes(statements, rounds=ROUNDS))


def has_gpu() -> bool:
    try:
        return bool(Device())
    except (CUDAError, RuntimeError):
        return False


compileall.compile_dir(cupola.__path__[0], quiet=1)
with tempfile.TemporaryDirectory() as folder:
    os.environ |= {"CUPOLA_CACHE": folder, "CUPY_CACHE_DIR": f"{folder}/cupy"}
    parts = {
        "plain": lambda: misses("a kernel with no header", PLAIN, 15 * ROUNDS),
        "half": lambda: misses("a kernel with cuda_fp16.h", f"#include <cuda_fp16.h>\n{PLAIN}", 5 * ROUNDS),
        "cub": lambda: misses("a CUB kernel", CUB, ROUNDS),
        "threads": threads,
        "cubin": lambda: new_processes(gpu=False),
        "loaded": lambda: new_processes(gpu=True) if has_gpu() else print("\nNo GPU: loading is not timed."),
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
