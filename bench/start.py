"""From starting Python to a CUB kernel's result on the host, with warm caches; and what importing alone costs."""

import compileall
import importlib.util
import os
import tempfile
from pathlib import Path

import cupola
from _table import Table, ratio, verdict
from _timing import in_new_processes
from compile import CUB, INCLUDES
from cupola.core import Device, Program

# Each counts 1,024 sevens, and checks the count.
DRIVER = """
from ctypes import CDLL, byref, c_uint, c_void_p, pointer, cast
cuda, context, module, kernel, data, counts = CDLL("libcuda.so.1"), *(c_void_p() for _ in range(5))
cuda.cuInit(0); cuda.cuDevicePrimaryCtxRetain(byref(context), 0); cuda.cuCtxSetCurrent(context)
cuda.cuModuleLoad(byref(module), {cubin!r}); cuda.cuModuleGetFunction(byref(kernel), module, b"k")
for buffer, value in [(data, 7), (counts, 0)]:
    cuda.cuMemAlloc_v2(byref(buffer), 1024); cuda.cuMemsetD8_v2(buffer, value, 1024)
arguments = (c_void_p * 2)(*(cast(pointer(buffer), c_void_p) for buffer in (data, counts)))
cuda.cuLaunchKernel(kernel, 1, 1, 1, 256, 1, 1, 0, None, arguments, None)
result = (c_uint * 256)(); cuda.cuMemcpyDtoH_v2(result, counts, 1024)
assert result[7] == 1024
"""
CUPOLA = """
import cupola
from cupola.core import Device
gpu = Device(); stream = gpu.default_stream
data, counts = (gpu.allocate(1024, stream=stream) for _ in range(2))
data.fill(7, stream=stream); counts.fill(0, stream=stream)
cupola.kernel({source!r}, "k")[1, 256](data, counts)
result = bytearray(1024); counts.copy_to(result, stream=stream)
assert memoryview(result).cast("I")[7] == 1024
"""
CUDA_CORE = """
from ctypes import c_uint
from cuda.core import Device, LaunchConfig, LegacyPinnedMemoryResource, ObjectCode, Program, launch
gpu = Device(); gpu.set_current(); stream = gpu.default_stream
data, counts = (gpu.allocate(1024, stream=stream) for _ in range(2))
data.fill(7, stream=stream); counts.fill(0, stream=stream)
launch(stream, LaunchConfig(grid=1, block=256), {code}.get_kernel("k"), data, counts)
result = counts.copy_to(LegacyPinnedMemoryResource().allocate(1024), stream=stream); stream.sync()
assert (c_uint * 256).from_address(int(result.handle))[7] == 1024
"""
CUPY = """
import cupy
data, counts = cupy.empty(1024, "uint8"), cupy.zeros(256, "uint32")
data.data.memset(7, 1024)
cupy.RawKernel({source!r}, "k", options=("--std=c++17",))((1,), (256,), (data, counts))
assert counts.get()[7] == 1024
"""


def first_result(table: Table, cubin: Path) -> None:
    cubin.write_bytes(Program(CUB, "c++").compile("cubin").code)
    options = {"arch": f"sm_{Device().arch}", "include_path": INCLUDES}
    programs = {
        "The driver alone": DRIVER.format(cubin=bytes(cubin)),
        "Cupola": CUPOLA.format(source=CUB),
        # Its cache refuses include paths, so it either compiles or is given a file.
        "cuda.core": CUDA_CORE.format(code=f"Program({CUB!r}, 'c++', {options!r}).compile('cubin')"),
        "cuda.core, a cubin": CUDA_CORE.format(code=f"ObjectCode.from_cubin({str(cubin)!r})"),
    }
    if importlib.util.find_spec("cupy"):
        programs["CuPy"] = CUPY.format(source=CUB)
    medians = in_new_processes(programs, rounds=5, with_start_up=True)
    best = min(seconds for name, seconds in medians.items() if name not in ("The driver alone", "Cupola"))
    table.add("First CUB result", medians, verdict("Of the best peer", medians["Cupola"] / best, most=1))


def main() -> None:
    # pip has compiled the other packages to bytecode; in a build tree nothing has compiled ours.
    compileall.compile_dir(cupola.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as folder, Table("From starting Python") as table:
        os.environ |= {"CUPOLA_CACHE": folder, "CUPY_CACHE_DIR": f"{folder}/cupy"}
        first_result(table, Path(folder) / "k.cubin")
    with Table("Import") as table:
        for statement, target in [("core import Device, Program, launch", 0.066), ("bindings import driver", 0.33)]:
            imports = {"CUDA Python": f"from cuda.{statement}", "Cupola": f"from cupola.{statement}"}
            medians = in_new_processes(imports, rounds=7)
            table.add(f"`from ….{statement}`", medians, verdict("Ratio", ratio(medians, "Cupola"), most=target))


if __name__ == "__main__":
    main()
