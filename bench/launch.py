"""What a launch of three pointers and an int costs the host, beside a C loop; and what importing costs."""

import ctypes
import importlib.util

import numpy as np

import cupola
from _timing import Loop, in_new_processes, interleave, load_loops, python_loop, report
from cupola.core import Device, LaunchConfig, Stream, launch

SOURCE = """
extern "C" __global__ void add(const float* a, const float* b, float* c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}
"""
PLAIN = "launch(stream, config, kernel, a, b, c, 256)"
SHORT = "kernel[1, 256](a, b, c, 256)"


def native(stream: Stream) -> dict[str, Loop]:
    loops = load_loops("launch")
    loops.set_up.restype = ctypes.c_void_p
    scene = ctypes.c_void_p(loops.set_up(SOURCE.encode(), ctypes.c_void_p(stream.__cuda_stream__()[1])))
    assert loops.launch_in_c(scene, 0, 1) == loops.launch_in_c(scene, 1, 1) == 0
    return {
        "C, a CUfunction (the floor)": lambda count: loops.launch_in_c(scene, 1, count),
        "C, a CUkernel": lambda count: loops.launch_in_c(scene, 0, count),
        "Cupola, C++": lambda count: loops.launch_in_cpp(scene, count),
    }


def ours(stream: Stream, what: str, arrays: list[object]) -> dict[str, Loop]:
    names = dict(zip("abc", arrays, strict=True), kernel=cupola.kernel(SOURCE, "add"))
    config = LaunchConfig(grid=1, block=256)
    return {
        f"Cupola, `launch`, {what}": python_loop(PLAIN, launch=launch, stream=stream, config=config, **names),
        f"Cupola, `kernel[1, 256]`, {what}": python_loop(SHORT, **names),
    }


def cuda_core(ours: Stream) -> dict[str, Loop]:
    from cuda import core

    gpu = core.Device()
    gpu.set_current()
    stream = gpu.create_stream(ours)
    kernel = core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{gpu.arch}")).compile("cubin").get_kernel("add")
    buffers = {name: gpu.allocate(1024, stream=stream) for name in "abc"}
    names = {"launch": core.launch, "stream": stream, "config": core.LaunchConfig(grid=1, block=256), "kernel": kernel}
    return {"cuda.core, Buffers": python_loop(PLAIN.replace("256", "n"), n=np.int32(256), **names, **buffers)}


def with_torch(stream: Stream) -> dict[str, Loop]:
    import torch

    torch.cuda.set_stream(torch.cuda.ExternalStream(stream.__cuda_stream__()[1]))
    tensors = [torch.rand(256, device="cuda") for _ in range(3)]
    loops = ours(stream, "torch tensors", tensors)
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
        **ours(stream, "CuPy arrays", arrays),
        "CuPy's RawKernel": python_loop("kernel((1,), (256,), (a, b, c, n))", **names),
    }


def main() -> None:
    gpu = Device()
    gpu.set_current()
    stream = gpu.create_stream()
    contenders = native(stream) | ours(stream, "Buffers", [gpu.allocate(1024, stream=stream) for _ in range(3)])
    for package, make in [("cuda.core", cuda_core), ("torch", with_torch), ("cupy", with_cupy)]:
        if importlib.util.find_spec(package):
            contenders |= make(stream)
    # Few enough launches a turn that the queue never fills: then the GPU's pace would hide the host's cost.
    report(f"Launch on {gpu.name}", interleave(contenders, count=400, rounds=200, settle=gpu.sync))

    imports = {root: f"from {root} import Device, Program, launch" for root in ["cuda.core", "cupola.core"]}
    report("Import", in_new_processes(imports, rounds=9))


if __name__ == "__main__":
    main()
