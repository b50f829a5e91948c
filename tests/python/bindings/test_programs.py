"""Whole programs on a real GPU, each through cuda-bindings and through Cupola."""

import ctypes
import importlib
import os
import re
import types

import numpy as np
import pytest

from harness import ON_GPU, run_python

COUNT = 1000
SOURCE = b"""
extern "C" __global__ void add(const float* a, const float* b, float* c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}
"""
A, B = np.arange(COUNT, dtype=np.float32), np.full(COUNT, 0.5, np.float32)
TYPES = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)


def ok(result):
    status, *outputs = result
    assert status == 0, status
    return outputs[0] if len(outputs) == 1 else outputs


@pytest.fixture(params=["cuda", "cupola"])
def gpu(request):
    """One package's modules, with the primary context current, a stream, and the kernel's PTX."""
    names = ("driver", "runtime", "nvrtc", "nvml")
    gpu = types.SimpleNamespace(**{n: importlib.import_module(f"{request.param}.bindings.{n}") for n in names})
    driver, nvrtc = gpu.driver, gpu.nvrtc
    ok(driver.cuInit(0))
    gpu.root, gpu.device = request.param, ok(driver.cuDeviceGet(0))
    gpu.context = ok(driver.cuDevicePrimaryCtxRetain(gpu.device))
    ok(driver.cuCtxPushCurrent(gpu.context))
    gpu.stream = ok(driver.cuStreamCreate(1))
    program = ok(nvrtc.nvrtcCreateProgram(SOURCE, b"add.cu", 0, [], []))
    ok(nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=compute_75"]))
    gpu.ptx = b" " * ok(nvrtc.nvrtcGetPTXSize(program))
    ok(nvrtc.nvrtcGetPTX(program, gpu.ptx))
    ok(nvrtc.nvrtcDestroyProgram(program))
    yield gpu
    ok(driver.cuStreamDestroy(gpu.stream))
    ok(driver.cuCtxPopCurrent())
    ok(driver.cuDevicePrimaryCtxRelease(gpu.device))


@pytest.fixture
def add(gpu):
    """The kernel, its inputs and its output, by the driver API."""
    driver = gpu.driver
    module = ok(driver.cuModuleLoadData(gpu.ptx))
    arrays = [ok(driver.cuMemAlloc(A.nbytes)) for _ in range(3)]
    for device, host in zip(arrays, (A, B, 0 * A), strict=True):
        ok(driver.cuMemcpyHtoD(device, host, host.nbytes))
    ok(driver.cuCtxSynchronize())
    yield ok(driver.cuModuleGetFunction(module, b"add")), arrays
    for array in arrays:
        ok(driver.cuMemFree(array))
    ok(driver.cuModuleUnload(module))


def fetch(gpu, address):
    host = np.empty_like(A)
    ok(gpu.driver.cuStreamSynchronize(gpu.stream))
    ok(gpu.driver.cuMemcpyDtoH(host, address, host.nbytes))
    return host


@pytest.mark.parametrize("form", ["typed", "handles", "addresses", "extended"])
def test_vector_add_by_the_driver(gpu, add, form):
    driver, (kernel, arrays) = gpu.driver, add
    values = [np.array([int(array)], np.uint64) for array in arrays] + [np.array([COUNT], np.int32)]
    params = {
        "handles": ((*arrays, COUNT), (None, None, None, ctypes.c_int)),
        "addresses": np.array([value.ctypes.data for value in values], np.uint64),
    }.get(form, ((*map(int, arrays), COUNT), TYPES))
    if form == "extended":
        config, priority = driver.CUlaunchConfig(), driver.CUlaunchAttribute()
        priority.id, priority.value.priority = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PRIORITY, 0
        config.gridDimX, config.gridDimY, config.gridDimZ = 4, 1, 1
        config.blockDimX, config.blockDimY, config.blockDimZ = 256, 1, 1
        config.hStream, config.attrs, config.numAttrs = gpu.stream, [priority], 1
        ok(driver.cuLaunchKernelEx(config, kernel, params, 0))
    else:
        ok(driver.cuLaunchKernel(kernel, (COUNT + 255) / 256, 1, 1, 256, 1, 1, 0, gpu.stream, params, 0))
    assert np.array_equal(fetch(gpu, arrays[2]), A + B)


@pytest.mark.gpu
def test_vector_add_by_the_runtime(gpu):
    runtime, kind = gpu.runtime, gpu.runtime.cudaMemcpyKind
    assert ok(runtime.cudaGetDeviceProperties(0)).name == ok(gpu.driver.cuDeviceGetName(99, 0)).partition(b"\0")[0]
    library = ok(runtime.cudaLibraryLoadData(gpu.ptx, [], [], 0, [], [], 0))
    stream, arrays = ok(runtime.cudaStreamCreate()), [ok(runtime.cudaMalloc(A.nbytes)) for _ in range(3)]
    for device, host in zip(arrays, (A, B), strict=False):
        ok(runtime.cudaMemcpyAsync(device, host, host.nbytes, kind.cudaMemcpyHostToDevice, stream))
    # The runtime API has no launch call here, so the kernel runs as a graph's node.
    node = runtime.cudaKernelNodeParams()
    node.func = int(ok(runtime.cudaLibraryGetKernel(library, b"add")))
    node.gridDim.x, node.gridDim.y, node.gridDim.z, node.blockDim.x, node.blockDim.y, node.blockDim.z = (
        4,
        1,
        1,
        256,
        1,
        1,
    )
    node.kernelParams = ((*arrays, COUNT), TYPES)
    graph = ok(runtime.cudaGraphCreate(0))
    ok(runtime.cudaGraphAddKernelNode(graph, None, 0, node))
    executable, result = ok(runtime.cudaGraphInstantiate(graph, 0)), np.empty_like(A)
    ok(runtime.cudaGraphLaunch(executable, stream))
    ok(runtime.cudaMemcpyAsync(result, arrays[2], result.nbytes, kind.cudaMemcpyDeviceToHost, stream))
    ok(runtime.cudaStreamSynchronize(stream))
    assert np.array_equal(result, A + B)
    for release, handle in [(runtime.cudaGraphExecDestroy, executable), (runtime.cudaGraphDestroy, graph)]:
        ok(release(handle))
    for array in arrays:
        ok(runtime.cudaFree(array))
    ok(runtime.cudaStreamDestroy(stream))
    ok(runtime.cudaLibraryUnload(library))


@pytest.mark.gpu
def test_runtime_structs_by_value(gpu):
    runtime = gpu.runtime
    extent = runtime.make_cudaExtent(16, 4, 2)
    pitched, host = ok(runtime.cudaMalloc3D(extent)), np.zeros((8, 16), np.uint8)
    ok(runtime.cudaMemset3D(pitched, 7, extent))
    ok(runtime.cudaMemcpy2D(host, 16, pitched.ptr, pitched.pitch, 16, 8, runtime.cudaMemcpyKind.cudaMemcpyDefault))
    ok(runtime.cudaFree(pitched.ptr))
    assert (host == 7).all()


def test_virtual_memory_shared_by_descriptor(gpu):
    driver = gpu.driver
    posix = driver.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
    prop, access = driver.CUmemAllocationProp(), driver.CUmemAccessDesc()
    prop.type, prop.requestedHandleTypes = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED, posix
    prop.location.type, prop.location.id = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE, 0
    access.location, access.flags = prop.location, driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    size = ok(driver.cuMemGetAllocationGranularity(prop, driver.CUmemAllocationGranularity_flags(0)))
    memory = ok(driver.cuMemCreate(size, prop, 0))
    descriptor = ok(driver.cuMemExportToShareableHandle(memory, posix, 0))
    again = ok(driver.cuMemImportFromShareableHandle(descriptor, posix))
    os.close(descriptor)
    start = int(ok(driver.cuMemAddressReserve(2 * size, 0, 0, 0)))
    for index, handle in enumerate((memory, again)):
        ok(driver.cuMemMap(start + index * size, size, 0, handle, 0))
        ok(driver.cuMemRelease(handle))
    ok(driver.cuMemSetAccess(start, 2 * size, [access], 1))
    ok(driver.cuMemcpyHtoD(start, A, A.nbytes))
    assert np.array_equal(fetch(gpu, start + size), A)
    ok(driver.cuMemUnmap(start, 2 * size))
    ok(driver.cuMemAddressFree(start, 2 * size))


def test_a_graph(gpu, add):
    driver, (kernel, (a, b, c)) = gpu.driver, add
    graph, nodes = ok(driver.cuGraphCreate(0)), []
    for inputs in [(a, b, c), (c, b, c)]:
        params = driver.CUgraphNodeParams()
        params.type, params.kernel.func = driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_KERNEL, kernel
        params.kernel.gridDimX, params.kernel.gridDimY, params.kernel.gridDimZ = 4, 1, 1
        params.kernel.blockDimX, params.kernel.blockDimY, params.kernel.blockDimZ = 256, 1, 1
        params.kernel.kernelParams = ((*map(int, inputs), COUNT), TYPES)
        nodes.append(ok(driver.cuGraphAddNode(graph, nodes, None, len(nodes), params)))
    assert ok(driver.cuGraphGetNodes(graph)) == [[], 2]
    sources, targets, edges, _ = ok(driver.cuGraphGetEdges(graph, 1))
    assert (sources + targets, edges[0].type) == (nodes, 0)
    assert ok(driver.cuGraphKernelNodeGetParams(nodes[1])).blockDimX == 256
    executable = ok(driver.cuGraphInstantiate(graph, 0))
    ok(driver.cuGraphLaunch(executable, gpu.stream))
    assert np.array_equal(fetch(gpu, c), A + 1)
    ok(driver.cuGraphExecDestroy(executable))
    ok(driver.cuGraphDestroy(graph))


def test_a_host_callback(gpu):
    driver, seen = gpu.driver, []
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(seen.append)
    ok(driver.cuLaunchHostFunc(gpu.stream, driver.CUhostFn(_ptr=ctypes.addressof(callback)), 42))
    ok(driver.cuStreamSynchronize(gpu.stream))
    assert seen == [42]


def test_the_linker_writes_its_log(gpu):
    driver, option, log = gpu.driver, gpu.driver.CUjit_option, bytearray(4096)
    options = [option.CU_JIT_INFO_LOG_BUFFER, option.CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, option.CU_JIT_LOG_VERBOSE]
    linker = ok(driver.cuLinkCreate(3, options, [log, len(log), 1]))
    ok(driver.cuLinkAddData(linker, driver.CUjitInputType.CU_JIT_INPUT_PTX, gpu.ptx, len(gpu.ptx), b"add", 0, [], []))
    cubin = ctypes.string_at(*ok(driver.cuLinkComplete(linker)))
    ok(driver.cuLinkDestroy(linker))
    assert cubin.startswith(b"\x7fELF") and (b"registers" if ON_GPU else b"linked") in log


def test_attributes_and_a_tensor_map(gpu, add):
    driver, (_, (a, _, _)) = gpu.driver, add
    names = [f"CU_POINTER_ATTRIBUTE_{name}" for name in ("CONTEXT", "RANGE_SIZE", "IS_MANAGED")]
    attributes = [getattr(driver.CUpointer_attribute, name) for name in names]
    assert ok(driver.cuPointerGetAttributes(3, attributes, a)) == [gpu.context, A.nbytes, False]
    if ok(driver.cuDeviceComputeCapability(gpu.device))[0] < 9 or gpu.root == "cuda":
        return  # Tensor maps need Hopper, and 64-byte alignment, which cuda-bindings has only by luck.
    kind = driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT32
    tiled = ok(driver.cuTensorMapEncodeTiled(kind, 2, a, [32, 16], [128], [8, 8], [1, 1], 0, 0, 0, 0))
    assert int(a) in map(int, tiled.opaque)


def test_an_ipc_handle_opens_in_another_process(gpu, add):
    handle = ok(gpu.driver.cuIpcGetMemHandle(add[1][0]))
    code = f"""
        import ctypes
        from {gpu.root}.bindings import driver
        driver.cuInit(0)
        driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
        handle, values = driver.CUipcMemHandle(), (ctypes.c_float * 3)()
        ctypes.memmove(handle.getPtr(), {ctypes.string_at(handle.getPtr(), 64)!r}, 64)
        status, address = driver.cuIpcOpenMemHandle(handle, 1)
        print(status.name, driver.cuMemcpyDtoH(values, address, 12)[0].name, *values)
    """
    assert run_python(code=code).stdout == "CUDA_SUCCESS CUDA_SUCCESS 0.0 1.0 2.0\n"


def nvml_facts(root):
    nvml = importlib.import_module(f"{root}.bindings.nvml")
    nvml.init_v2()
    try:
        device = nvml.device_get_handle_by_index_v2(0)
        with pytest.raises(nvml.InvalidArgumentError):
            nvml.device_get_handle_by_index_v2(999)
        fields = nvml.device_get_field_values(device, [nvml.FieldId.DEV_ECC_CURRENT, (nvml.FieldId.DEV_ECC_PENDING, 0)])
        assert 0 < nvml.device_get_temperature_v(device, nvml.TemperatureSensors.TEMPERATURE_GPU) < 120
        return [
            nvml.system_get_driver_version(),
            nvml.device_get_name(device),
            nvml.device_get_uuid(device),
            nvml.device_get_memory_info_v2(device).total,
            nvml.device_get_cuda_compute_capability(device),
            list(nvml.device_get_supported_memory_clocks(device)),
            type(nvml.device_get_compute_running_processes_v3(device)).__name__,
            fields.field_id.tolist(),
            fields.nvml_return.tolist(),
        ]
    finally:
        nvml.shutdown()


@pytest.mark.gpu
def test_nvml_queries():
    facts = nvml_facts("cupola")
    assert facts == nvml_facts("cuda") and facts[2].startswith("GPU-") and facts[3] > 2**30


@pytest.mark.gpu
def test_every_function_that_the_driver_exports_is_found():
    from cupola.bindings import _native, driver

    library = ctypes.CDLL("libcuda.so.1")
    functions = [function for name, function in vars(driver.checked).items() if name.startswith("cu")]
    exported = [f for f in functions if hasattr(library, re.search(r"(\w+)\(", f.__doc__)[1])]
    assert len(exported) > 400 and [function for function in exported if not _native.address(function)] == []
