"""What a call through the low-level bindings costs, beside a C loop and cuda-bindings."""

import ctypes
from types import ModuleType

from cuda.bindings import driver as reference

import cupola.core
from _table import Table, level_with
from _timing import Loop, interleave, load_loops, python_loop
from cupola.bindings import driver, nvrtc

SOURCE = b"""
extern "C" __global__ void add(const float* a, const float* b, float* c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}
"""
PACKAGES: dict[str, ModuleType] = {"Cupola": driver, "cuda-bindings": reference}
TYPES = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)
LAUNCH = "driver.cuLaunchKernel(kernel, 1, 1, 1, 256, 1, 1, 0, stream, {}, 0)"

loops = load_loops("bindings")
cu = driver.checked


def load_kernel() -> int:
    program = nvrtc.checked.nvrtcCreateProgram(SOURCE, b"add.cu", 0, [], [])
    parts = [driver.CUdevice_attribute[f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}"] for part in ("MAJOR", "MINOR")]
    architecture = "".join(str(cu.cuDeviceGetAttribute(part, 0)) for part in parts)
    nvrtc.checked.nvrtcCompileProgram(program, 1, [f"-arch=sm_{architecture}"])
    cubin = bytearray(nvrtc.checked.nvrtcGetCUBINSize(program))
    nvrtc.checked.nvrtcGetCUBIN(program, cubin)
    return int(cu.cuKernelGetFunction(cu.cuLibraryGetKernel(cu.cuLibraryLoadData(cubin, [], [], 0, [], [], 0), b"add")))


def queries(table: Table) -> None:
    contexts: dict[str, Loop] = {"C": loops.get_context}
    attributes: dict[str, Loop] = {"C": loops.get_attribute}
    for name, module in PACKAGES.items():
        major = module.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
        contexts[name] = python_loop("driver.cuCtxGetCurrent()", driver=module)
        attributes[name] = python_loop(
            "driver.cuDeviceGetAttribute(major, device)", driver=module, major=major, device=module.CUdevice(0)
        )
    for case, contenders in {"`cuCtxGetCurrent`": contexts, "`cuDeviceGetAttribute`": attributes}.items():
        medians = interleave(contenders, count=20_000, rounds=41)
        table.add(case, medians, level_with(medians, "cuda-bindings"))


def launches(table: Table) -> None:
    kernel, stream = load_kernel(), int(cu.cuStreamCreate(1))
    arrays = {name: int(cu.cuMemAlloc(1024)) for name in "abc"}
    values = [ctype(value) for ctype, value in zip(TYPES, [*arrays.values(), 256], strict=True)]
    packed = (ctypes.c_void_p * 4)(*map(ctypes.addressof, values))
    handles = ctypes.c_void_p(kernel), ctypes.c_void_p(stream)
    for case, arguments in {"values and types": "((a, b, c, 256), types)", "packed addresses": "packed"}.items():
        contenders: dict[str, Loop] = {"C": lambda count: loops.launch_kernel(*handles, packed, count)}
        for name, module in PACKAGES.items():
            names = {"driver": module, "kernel": module.CUfunction(kernel), "stream": module.CUstream(stream), **arrays}
            contenders[name] = python_loop(
                LAUNCH.format(arguments), types=TYPES, packed=ctypes.addressof(packed), **names
            )
        medians = interleave(contenders, count=200, rounds=301, settle=lambda: cu.cuStreamSynchronize(stream))
        table.add(f"`cuLaunchKernel`, {case}", medians, level_with(medians, "cuda-bindings"))


cu.cuInit(0)
cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
with Table(cupola.core.Device().name) as results:
    queries(results)
    launches(results)
