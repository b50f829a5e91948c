"""What deduction, views and shared variables cost, and how long three jobs are to write. It needs torch and CuPy."""

import subprocess
import sys
from pathlib import Path

import torch

import cupola
from _table import Table, ratio, verdict
from _timing import interleave, python_loop
from cupola.core import Device

ROOT = Path(__file__).parent.parent
SOURCE = """
#include <cupola/kernel.cuh>
template <class T> __global__ void add(const T* a, const T* b, T* c, int n) {
  if (threadIdx.x < n) c[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
}
template <class T> __global__ void add_views(cupola::view<const T> a, cupola::view<const T> b, cupola::view<T> c) {
  if (threadIdx.x < c.size()) c(threadIdx.x) = a(threadIdx.x) + b(threadIdx.x);
}
"""
FILTER = """
__constant__ float weights[TAPS];
template <class T> __global__ void filter(const T* x, T* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  T sum = 0;
  for (int tap = 0; tap < TAPS; ++tap) sum += weights[tap] * x[i + tap];
  y[i] = sum;
}
"""


def launches() -> None:
    ops, named = cupola.module(SOURCE), cupola.kernel(SOURCE, "add<float>")
    cases = {
        "Cupola's arrays": [cupola.zeros(256, "float32") for _ in range(3)],
        "torch tensors": [torch.rand(256, device="cuda") for _ in range(3)],
    }
    statements = {
        '`kernel(…, "add<float>")`': "named[1, 256](a, b, c, 256)",
        "Deduced": "add[1, 256](a, b, c, 256)",
        "Deduced, `ops.add`": "ops.add[1, 256](a, b, c, 256)",
        "`add.over(256)`": "add.over(256)(a, b, c, 256)",
        "Views": "views[1, 256](a, b, c)",
    }
    with Table("A launch") as table:
        for case, (a, b, c) in cases.items():
            names = {"ops": ops, "named": named, "add": ops.add, "views": ops.add_views, "a": a, "b": b, "c": c}
            loops = {label: python_loop(statement, **names) for label, statement in statements.items()}
            medians = interleave(loops, count=400, rounds=200, settle=Device().sync)
            table.add(case, medians, verdict("Deduced", ratio(medians, "Deduced"), most=1.05))


def shared_constants() -> None:
    size = 1 << 26
    x, y = cupola.zeros(size + 256, "float32"), cupola.empty(size, "float32")

    def filtering(taps: int, instances: list[str]):
        ops = cupola.module(FILTER, instances=instances, define_macro={"TAPS": taps})
        ops.weights = 1
        return python_loop("ops.filter.over(size)(x, y); gpu.sync()", ops=ops, size=size, x=x, y=y, gpu=Device())

    with Table("A filter over 64M floats") as table:
        for taps in 3, 33:
            loops = {"In `instances`": filtering(taps, ["filter<float>"]), "Compiled later": filtering(taps, [])}
            table.add(f"{taps} weights", interleave(loops, count=5, rounds=20))


def lines(path: Path) -> int:
    """Without the docstring and empty lines. The program must pass its own check."""
    subprocess.run([sys.executable, path], check=True)
    return sum(bool(line.strip()) for line in path.read_text().splitlines()[1:])


def main() -> None:
    launches()
    shared_constants()
    with Table("Lines", str) as table:
        for job, peer in [("softmax", "Triton"), ("stencil", "CuPy"), ("existing_program", "CuPy")]:
            counts = {peer: lines(ROOT / "bench" / "peers" / f"{job}_{peer.lower()}.py")}
            counts["Cupola"] = lines(ROOT / "examples" / f"{job}.py")
            table.add(f"`{job}.py`", counts, verdict("Ratio", ratio(counts, "Cupola"), most=1))


if __name__ == "__main__":
    main()
