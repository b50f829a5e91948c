"""The emulated GPU beside scalar C++, PoCL and numba's simulator. It needs no GPU, and PoCL only with pyopencl."""

import ctypes
import importlib.util
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

import cupola
from _table import Table, verdict
from _timing import in_new_processes, load_loops
from cupola.core import Device

SOURCE = Path(__file__).with_suffix(".cu")
OPENCL = """
#define KERNEL __kernel
#define GLOBAL __global
#define __shared__ __local
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)
#define threadIdx ((int2)(get_local_id(0), get_local_id(1)))
#define blockIdx ((int2)(get_group_id(0), get_group_id(1)))
#define blockDim ((int2)(get_local_size(0), get_local_size(1)))
"""


@dataclass(frozen=True)
class Work:
    name: str
    title: str
    size: int
    # The simulator gets a small size, and its time is scaled by this power of the sizes' ratio.
    small: int
    power: int
    target: float

    @property
    def block(self) -> tuple[int, ...]:
        return (256,) if self.power == 1 else (16, 16)

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple(self.size // extent for extent in self.block)

    def arrays(self) -> np.ndarray:
        """Two inputs and the output."""
        return np.random.default_rng(0).random((3, self.size ** len(self.block)), "f4")


WORKS = [
    Work("saxpy", "saxpy, 2²² elements", 1 << 22, 2048, 1, 15),
    Work("matmul", "Tiled matmul, 256²", 256, 32, 3, 5),
    Work("mandelbrot", "Mandelbrot, 512²", 512, 48, 2, 1.5),
]


def timed(run: Callable[[], object], seconds: float = 0.2) -> float:
    """The median of several runs. The first only warms up."""
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def scalar(work: Work, arrays: np.ndarray) -> float:
    function = getattr(load_loops("emulator"), work.name)
    return timed(partial(function, *(ctypes.c_void_p(array.ctypes.data) for array in arrays), work.size))


def emulated(work: Work, arrays: np.ndarray, checks: bool) -> float:
    cupola.emulate(checks=checks)
    stream = Device().create_stream()
    buffers = [Device().allocate(array.nbytes, stream=stream) for array in arrays]
    for buffer, array in zip(buffers, arrays, strict=True):
        buffer.copy_from(array, stream=stream)
    launch = cupola.kernel(SOURCE, work.name)[work.grid, work.block, stream]
    seconds = timed(lambda: (launch(*buffers, work.size), stream.sync()))
    buffers[2].copy_to(arrays[2], stream=stream)
    return seconds


def pocl(work: Work, arrays: np.ndarray) -> float:
    import pyopencl as cl

    (platform,) = (platform for platform in cl.get_platforms() if "Portable" in platform.name)
    context = cl.Context(platform.get_devices())
    queue, flags = cl.CommandQueue(context), cl.mem_flags.COPY_HOST_PTR
    kernel = cl.Kernel(cl.Program(context, OPENCL + SOURCE.read_text()).build(), work.name)
    buffers = [cl.Buffer(context, flags, hostbuf=array) for array in arrays]
    threads = (work.size,) * len(work.block)
    seconds = timed(lambda: kernel(queue, threads, work.block, *buffers, np.int32(work.size)).wait())
    cl.enqueue_copy(queue, arrays[2], buffers[2])
    return seconds


def simulated(work: Work, arrays: np.ndarray) -> float:
    import _simulated

    return timed(partial(getattr(_simulated, work.name)[work.grid, work.block], *arrays, work.size), seconds=0)


CONTENDERS = {
    "Scalar C++": scalar,
    "Checks off": partial(emulated, checks=False),
    "Checks on": partial(emulated, checks=True),
    "PoCL": pocl,
    "numba's simulator": simulated,
}


def measure(contender: str) -> None:
    times = {}
    for full in WORKS:
        work = replace(full, size=full.small) if CONTENDERS[contender] is simulated else full
        arrays, expected = work.arrays(), work.arrays()
        times[work.name] = CONTENDERS[contender](work, arrays) * (full.size / work.size) ** work.power
        pointers = (ctypes.c_void_p(array.ctypes.data) for array in expected)
        getattr(load_loops("emulator"), work.name)(*pointers, work.size)
        # At the edge of the Mandelbrot set, a fused product changes the count.
        assert np.isclose(arrays[2], expected[2], rtol=1e-4).mean() > 0.99, f"{contender} is wrong on {work.name}"
    print(json.dumps(times))


def on_cores(count: int, contender: str) -> dict[str, float]:
    cores = sorted(os.sched_getaffinity(0))
    # Neighbouring numbers are often two threads of one core.
    chosen = [cores[-1], cores[len(cores) // 4]][:count]
    command = ["taskset", "-c", ",".join(map(str, chosen)), sys.executable, __file__, contender]
    environment = os.environ | {"POCL_MAX_PTHREAD_COUNT": str(count)}
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def in_turns(entries: list[tuple[int, str]], rounds: int) -> dict[tuple[int, str], dict[str, float]]:
    """Checks and cores are chosen once for a process, so it is processes that take turns.

    A shared core runs at half speed for seconds at a time, so only the best round can be compared.
    """
    runs = [{entry: on_cores(*entry) for entry in entries} for _ in range(rounds)]
    return {entry: {work.name: min(run[entry][work.name] for run in runs) for work in WORKS} for entry in entries}


def main() -> None:
    needs = {"PoCL": "pyopencl", "numba's simulator": "numba"}
    names = [name for name in CONTENDERS if importlib.util.find_spec(needs.get(name, "cupola"))]
    quick = [(1, name) for name in names if CONTENDERS[name] is not simulated]
    best = in_turns([*quick, (2, "Checks off"), (2, "Checks on")], rounds=15)
    one = {name: best.get((1, name)) or on_cores(1, name) for name in names}
    with Table("One core") as table:
        for work in WORKS:
            row = {name: times[work.name] for name, times in one.items()}
            off = verdict("Off, of C++", row["Checks off"] / row["Scalar C++"], most=work.target)
            table.add(work.title, row, off, verdict("on, of off", row["Checks on"] / row["Checks off"], most=6))
    with Table("Cores") as table:
        for name in ["Checks off", "Checks on"]:
            for work in WORKS:
                row = {"One": one[name][work.name], "Two": best[2, name][work.name]}
                table.add(f"{work.title}, {name.lower()}", row, verdict("Gain", row["One"] / row["Two"], least=1.7))
    start = "import cupola; from cupola.core import Device; start_ = time.perf_counter()\n"
    start += "cupola.emulate(); Device().allocate(1 << 30, stream=Device().create_stream())"
    with Table("Start") as table:
        row = in_new_processes({"Time": start}, rounds=5)
        table.add("A context, a stream and 1 GiB", row, verdict("In ms", 1000 * row["Time"], most=50))


if __name__ == "__main__":
    measure(sys.argv[1]) if sys.argv[1:] else main()
