"""The cost of a cache hit, a miss, an edit and several compiles at once, beside bare NVRTC. It needs no GPU."""

import compileall
import itertools
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

from cuda.bindings import nvrtc

import cupola
from _table import Table, ratio, verdict
from _timing import in_new_processes, interleave
from cupola.core import Program

ROUNDS = int(os.environ.get("CUPOLA_BENCH_ROUNDS", "5"))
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
REDUCE = """
#include <cub/block/block_reduce.cuh>
extern "C" __global__ void k(const float* x, float* sums) {
  float sum = cub::BlockReduce<float, 256>().Sum(x[blockIdx.x * 256 + threadIdx.x]);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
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


def edit(source: str) -> None:
    Program(f"{source} // {next(serial)}", "c++", {"arch": "sm_90"}).compile()


def miss(source: str) -> None:
    """With a first line of its own, so that no precompiled header serves."""
    edit(f"// {next(serial)}\n{source}")


def misses(table: Table, case: str, source: str, rounds: int) -> None:
    medians = interleave({"NVRTC": lambda _: bare(source), "A miss": lambda _: miss(source)}, count=1, rounds=rounds)
    table.add(case, medians, verdict("Ratio", ratio(medians, "A miss"), most=1.05))


def edits(table: Table) -> None:
    for case, source in [("CUB's BlockReduce", REDUCE), ("CUB's BlockHistogram", CUB)]:
        edit(source)
        contenders = {"NVRTC": lambda _, text=source: bare(text), "Cupola": lambda _, text=source: edit(text)}
        medians = interleave(contenders, count=1, rounds=ROUNDS)
        table.add(case, medians, verdict("Ratio", ratio(medians, "Cupola"), most=0.25))


def threads(table: Table) -> None:
    sources = [CUB.replace("4", str(items)) for items in range(1, 13)]
    with ThreadPoolExecutor(len(sources)) as pool:
        contenders = {"One": lambda _: miss(CUB), "Twelve": lambda _: list(pool.map(miss, sources))}
        medians = interleave(contenders, count=1, rounds=min(ROUNDS, 3))
    table.add(f"On {len(os.sched_getaffinity(0))} cores", medians, verdict("Ratio", ratio(medians, "Twelve"), most=2))


def first_compiles(table: Table) -> None:
    """NVRTC's own precompiled headers, though this source has none, keep a compile in its process."""
    start = "from cupola.core import Program; start_ = time.perf_counter()"
    statements = {
        name: f"{start}; Program({PLAIN!r}, 'c++', dict(arch='sm_90', no_cache=True, {more})).compile()"
        for name, more in [("In the process", "pch=True"), ("In a worker", "")]
    }
    medians = in_new_processes(statements, rounds=3 * ROUNDS)
    more = 1e3 * (medians["In a worker"] - medians["In the process"])
    table.add("No header", medians, verdict("More ms", more, most=30))


def hits(table: Table) -> None:
    """The import is left out: it is the same whether or not code is cached."""
    start = "from cupola.core import Program; start_ = time.perf_counter()"
    statements = {
        name: f"{start}; Program({CUB!r}, 'c++', dict(arch='sm_90', no_cache={no_cache})).compile()"
        for name, no_cache in [("Cached", False), ("Compiled", True)]
    }
    medians = in_new_processes(statements, rounds=3)
    table.add("A CUB kernel's cubin", medians, verdict("Ratio", ratio(medians, "Compiled"), least=200))


def main() -> None:
    compileall.compile_dir(cupola.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CUPOLA_CACHE"] = folder
        with Table("In a new process") as table:
            hits(table)
        with Table("Compile") as table:
            misses(table, "No header", PLAIN, 15 * ROUNDS)
            misses(table, "`cuda_fp16.h`", f"#include <cuda_fp16.h>\n{PLAIN}", 7 * ROUNDS)
            misses(table, "CUB", CUB, ROUNDS)
        with Table("A process's first compile") as table:
            first_compiles(table)
        with Table("After an edit") as table:
            edits(table)
        with Table("CUB kernels at once") as table:
            threads(table)


if __name__ == "__main__":
    main()
