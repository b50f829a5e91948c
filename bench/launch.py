"""What a launch of three pointers and an int costs the host, beside a C loop."""

import ctypes
import importlib.util

import numpy as np

import cupola
from _table import Table, level_with, ratio, verdict
from _timing import Loop, interleave, load_loops, python_loop
from cupola.core import Device, LaunchConfig, Stream, launch

SOURCE = """
extern "C" __global__ void add(const float* a, const float* b, float* c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}
"""
PLAIN = "launch(stream, config, kernel, a, b, c, 256)"
SHORT = "kernel[1, 256](a, b, c, 256)"
WAIT = "; stream.sync()"
TARGETS = {"buffers": {"Cupola, C++": 1.03, "Cupola": 1.12}, "torch tensors": {"Cupola": 1.25}}


def native(stream: Stream) -> dict[str, Loop]:
    loops = load_loops("launch")
    loops.set_up.restype = ctypes.c_void_p
    scene = ctypes.c_void_p(loops.set_up(SOURCE.encode(), ctypes.c_void_p(stream.__cuda_stream__()[1])))
    assert loops.launch_in_c(scene, 1, 0) == 0
    return {
        "C": lambda count: loops.launch_in_c(scene, count, 0),
        "Cupola, C++": lambda count: loops.launch_in_cpp(scene, count),
        "C, waiting": lambda count: loops.launch_in_c(scene, count, 1),
    }


def ours(stream: Stream, arrays: list[object], then: str = "") -> dict[str, Loop]:
    names = dict(zip("abc", arrays, strict=True), kernel=cupola.kernel(SOURCE, "add"))
    config = LaunchConfig(grid=1, block=256)
    return {
        "Cupola": python_loop(PLAIN + then, launch=launch, stream=stream, config=config, **names),
        "Cupola, `k[1, 256]`": python_loop(SHORT, **names),
    }


def cuda_core(ours: Stream, then: str = "") -> dict[str, Loop]:
    from cuda import core

    gpu = core.Device()
    gpu.set_current()
    stream = gpu.create_stream(ours)
    kernel = core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{gpu.arch}")).compile("cubin").get_kernel("add")
    buffers = {name: gpu.allocate(1024, stream=stream) for name in "abc"}
    names = {"launch": core.launch, "stream": stream, "config": core.LaunchConfig(grid=1, block=256), "kernel": kernel}
    return {"cuda.core": python_loop(PLAIN.replace("256", "n") + then, n=np.int32(256), **names, **buffers)}


def with_torch(stream: Stream) -> dict[str, Loop]:
    import torch

    torch.cuda.set_stream(torch.cuda.ExternalStream(stream.__cuda_stream__()[1]))
    tensors = [torch.rand(256, device="cuda") for _ in range(3)]
    loops = ours(stream, tensors)
    if importlib.util.find_spec("triton"):
        from _triton_add import add

        loops["Triton"] = python_loop("add[(1,)](a, b, c, 256)", add=add, **dict(zip("abc", tensors, strict=True)))
    return loops


def with_cupy(stream: Stream) -> dict[str, Loop]:
    import cupy

    cupy.cuda.Stream.from_external(stream).use()
    arrays = [cupy.ones(256, dtype="float32") for _ in range(3)]
    names = dict(zip("abc", arrays, strict=True), kernel=cupy.RawKernel(SOURCE, "add"), n=np.int32(256))
    return {
        **ours(stream, arrays),
        "CuPy": python_loop("kernel((1,), (256,), (a, b, c, n))", **names),
    }


def main() -> None:
    gpu = Device()
    gpu.set_current()
    stream = gpu.create_stream()
    in_c, buffers = native(stream), [gpu.allocate(1024, stream=stream) for _ in range(3)]
    waiting = {"C": in_c.pop("C, waiting"), "Cupola": ours(stream, buffers, WAIT)["Cupola"], **cuda_core(stream, WAIT)}
    cases = {"buffers": in_c | ours(stream, buffers) | cuda_core(stream)}
    for package, case, make in [("torch", "torch tensors", with_torch), ("cupy", "CuPy arrays", with_cupy)]:
        if importlib.util.find_spec(package):
            cases[case] = {"C": in_c["C"]} | make(stream)
    with Table(gpu.name) as table:
        for case, contenders in cases.items():
            # Few enough launches a turn that the queue never fills: then the GPU's pace would hide the host's cost.
            medians = interleave(contenders, count=400, rounds=200, settle=gpu.sync)
            goals = [verdict(name, ratio(medians, name), most=most) for name, most in TARGETS.get(case, {}).items()]
            table.add(f"Launch, {case}", medians, *goals)
        medians = interleave(waiting, count=100, rounds=50)
        table.add("Launch and `sync()`", medians, level_with(medians, "cuda.core"))


if __name__ == "__main__":
    main()
