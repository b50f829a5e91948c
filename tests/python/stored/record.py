"""Prints a release's pickles, one a line: an expression, a tab, and the pickle of its value in base64.

Run it with that release first on PYTHONPATH, and the test driver and NVML on LD_LIBRARY_PATH. Keep what it prints in
`pickles_<release>.tsv`, and never change that file: it stands for what users have stored.
"""

import base64
import dataclasses
import enum
import pickle

import cupola
import cupola.cache
from cupola import bindings, core, pathfinder
from cupola.bindings import cufile, driver, nvfatbin, nvjitlink, nvml, nvrtc, nvvm, runtime
from cupola.core import checkpoint, graph, system, texture, typing, utils
from cupola.core.system import typing as system_typing

SOURCE = "template <class T> __global__ void twice(T* x) { *x *= 2; }"


def raised(action, *arguments):
    try:
        action(*arguments)
    except Exception as error:
        return error
    raise AssertionError("nothing was raised")


def compiled(source=SOURCE):
    program = core.Program(source, "c++", core.ProgramOptions(arch="sm_80", name="stored.cu"))
    return program.compile("ptx", name_expressions=["twice<int>"])


def kernel():
    return core.Program(SOURCE, "c++").compile("cubin", name_expressions=["twice<int>"]).get_kernel("twice<int>")


def failed_update():
    first, second = graph.GraphDefinition(), graph.GraphDefinition()
    first.empty()
    second.empty().join()
    return raised(first.instantiate().update, second)


def with_field_ids(*ids):
    fields = nvml.FieldValue(len(ids))
    fields.field_id = ids
    return fields


def stream():
    return core.Device(0).create_stream()


def shared(kind, *where):
    return kind(*where, {"ipc_enabled": True})


def shared_event():
    return stream().record(options={"ipc_enabled": True, "blocking_sync": True})


# The expressions use these, which a linter cannot see.
MODULES = [cupola, bindings, cufile, driver, nvfatbin, nvjitlink, nvml, nvrtc, nvvm, runtime, checkpoint]
MODULES += [core, graph, pathfinder, system, system_typing, texture, typing, utils]

VALUES = """
core.Device(0)
core.Device(0).properties
core.Device(0).compute_capability
core.Host()
core.Host(1)
core.Host.numa_current()
core.LaunchConfig(grid=(2, 3), block=64, shmem_size=128, is_cooperative=True)
core.LaunchConfig(grid=4, cluster=2, block=(8, 8), programmatic_stream_serialization=True)
core.ObjectCode.from_ptx(b"text", name="mine", symbol_mapping={"a": b"b"})
core.ObjectCode.from_cubin("kernels.cubin")
core.LegacyPinnedMemoryResource()
core.VirtualMemoryResource(0, {"handle_type": None, "granularity": "minimum"})
core.ContextOptions(resources=[])
core.ProgramOptions(arch="sm_80", std="c++20", define_macro=[("N", "4")], include_path="headers")
core.LinkerOptions(arch="sm_80", link_time_optimization=True)
core.TensorMapDescriptorOptions(box_dim=(4, 4), swizzle=core.TensorMapSwizzle(1))
utils.CopyOptions("any", core.Device(0), core.Host(), "prefer_overlap_with_compute")
texture.OpaqueArrayOptions(shape=(4,), format="uint8", num_channels=1)
texture.MipmappedArrayOptions(shape=(4,), format="uint8", num_channels=1, num_levels=2)
kernel().arguments_info[0]
kernel().occupancy.max_potential_block_size(0, 0)
cupola.cache.CacheInfo("folder", None, 1, 2, 3, 4, 5)
checkpoint.Process(1234)
system.Device(index=0)
system_typing.FieldId(1)
pathfinder.LoadedDL("/lib/a.so", False, 1, "conda")
pathfinder.LocatedHeaderDir("/include", "conda")
pathfinder.LocatedStaticLib("cudadevrt", "/lib/a.a", "a.a", "conda")
pathfinder.LocatedBitcodeLib("device", "/lib/a.bc", "a.bc", "conda")
pathfinder.Toolkit("/cuda", "/cuda/lib/libnvrtc.so", (13, 0), ("/cuda/include",), "conda")
driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY
driver.CUmemLocationType._unknown(1234)
driver.cuInit
driver.checked.cuInit
runtime.cudaError_t.cudaErrorInvalidValue
runtime.cudaMalloc
nvrtc.nvrtcResult.NVRTC_ERROR_COMPILATION
nvjitlink.InputType.PTX
nvvm.Result.SUCCESS
nvfatbin.Result.SUCCESS
cufile.OpError.SUCCESS
cufile.Descr(2)
nvml.Return.ERROR_NOT_SUPPORTED
nvml.device_get_name
with_field_ids(3, 4)
nvjitlink.nvJitLinkError(1)
nvvm.nvvmError(1)
nvfatbin.nvFatbinError(1)
cufile.cuFileError(2)
nvml.NvmlError(3)
bindings.FunctionNotFoundError("text")
bindings.SizeError("text")
raised(driver.checked.cuDeviceGet, 99)
raised(core.Device, -1)
raised(pickle.dumps, stream().record())
raised(lambda: core.Device(0).allocate(1 << 40, stream=stream()))
failed_update()
"""

# These cannot be made again as they were, so each has a test of its own.
SINGULAR = """
compiled()
raised(compiled, "not C++")
shared(core.DeviceMemoryResource, 0)
shared(core.PinnedMemoryResource)
shared(core.DeviceMemoryResource, 0).allocate(0, stream=stream())
shared(core.DeviceMemoryResource, 0).allocate(64, stream=stream())[8:32].ipc_descriptor
shared_event()
shared_event().ipc_descriptor
"""


def one_of_each_class():
    """An expression for each public enum, each exception, and each dataclass that needs no arguments."""
    for name in ["core", "typing", "utils", "graph", "texture", "system", "system_typing", "pathfinder"]:
        module = eval(name)
        for attribute in module.__all__:
            kind, path = getattr(module, attribute), f"{name}.{attribute}"
            if not isinstance(kind, type):
                continue
            if issubclass(kind, enum.Enum):
                yield f"{path}.{list(kind)[-1].name}"
            elif issubclass(kind, Exception):
                yield f"{path}(3)" if module is system else f"{path}('text')"
            elif dataclasses.is_dataclass(kind) and f"{path}(" not in VALUES:
                yield f"{path}()"


if __name__ == "__main__":
    for expression in filter(None, [*VALUES.splitlines(), *SINGULAR.splitlines(), *one_of_each_class()]):
        print(expression, base64.b64encode(pickle.dumps(eval(expression))).decode(), sep="\t")
