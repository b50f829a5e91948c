"""One object of every class of `core`, from either package. Each call makes a new one where the class allows."""

import functools

import numpy as np

SOURCE = 'extern "C" __global__ void idle() {}'


def gpu(core):
    return core.Device(0)


def stream(core):
    return gpu(core).default_stream


def buffer(core):
    return gpu(core).allocate(4096, stream=stream(core))


def program(core):
    return core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{gpu(core).arch}"))


@functools.cache
def cubin(core):
    return bytes(program(core).compile("cubin").code)


def kernel(core):
    return core.ObjectCode.from_cubin(cubin(core)).get_kernel("idle")


def view(core):
    return core.utils.StridedMemoryView.from_buffer(buffer(core), shape=(32, 32), dtype=np.dtype("f"))


def array(core):
    return gpu(core).create_opaque_array(core.texture.OpaqueArrayOptions((4, 4), "float32", 1, True))


def resource(core):
    return core.texture.ResourceDescriptor.from_opaque_array(array(core))


def green_context(core):
    groups, _ = gpu(core).resources.sm.split(core.SMResourceOptions(count=16))
    return gpu(core).create_context(core.ContextOptions(groups))


def node(add):
    return lambda core: add(core, core.graph.GraphDefinition())


def graph(core):
    definition = core.graph.GraphDefinition()
    definition.empty()
    return definition.instantiate()


SPECIMENS = {
    "Device": gpu,
    "DeviceProperties": lambda core: gpu(core).properties,
    "Host": lambda core: core.Host(),
    "Context": green_context,
    "DeviceResources": lambda core: gpu(core).resources,
    "SMResource": lambda core: gpu(core).resources.sm,
    "WorkqueueResource": lambda core: gpu(core).resources.workqueue,
    "Stream": lambda core: gpu(core).create_stream(),
    "Event": lambda core: gpu(core).create_event(),
    "Buffer": buffer,
    "ManagedBuffer": lambda core: core.ManagedMemoryResource().allocate(4096, stream=stream(core)),
    "DeviceMemoryResource": lambda core: core.DeviceMemoryResource(0, core.DeviceMemoryResourceOptions()),
    "PinnedMemoryResource": lambda core: core.PinnedMemoryResource(core.PinnedMemoryResourceOptions()),
    "ManagedMemoryResource": lambda core: core.ManagedMemoryResource(core.ManagedMemoryResourceOptions()),
    "LegacyPinnedMemoryResource": lambda core: core.LegacyPinnedMemoryResource(),
    "GraphMemoryResource": lambda core: core.GraphMemoryResource(0),
    "VirtualMemoryResource": lambda core: core.VirtualMemoryResource(
        0, core.VirtualMemoryResourceOptions(gpu_direct_rdma=False)
    ),
    "StridedMemoryView": view,
    "TensorMapDescriptor": lambda core: view(core).as_tensor_map((4, 4)),
    "OpaqueArray": array,
    "MipmappedArray": lambda core: gpu(core).create_mipmapped_array(
        core.texture.MipmappedArrayOptions((4, 4), "float32", 1, 2)
    ),
    "ResourceDescriptor": resource,
    "TextureObject": lambda core: gpu(core).create_texture_object(resource=resource(core)),
    "SurfaceObject": lambda core: gpu(core).create_surface_object(resource=resource(core)),
    "GraphicsResource": lambda core: core.GraphicsResource.from_gl_buffer(1),
    "Program": program,
    "Linker": lambda core: core.Linker(
        core.ObjectCode.from_cubin(cubin(core)), options=core.LinkerOptions(arch=f"sm_{gpu(core).arch}")
    ),
    "ObjectCode": lambda core: core.ObjectCode.from_cubin(cubin(core)),
    "Kernel": kernel,
    "KernelAttributes": lambda core: kernel(core).attributes,
    "KernelOccupancy": lambda core: kernel(core).occupancy,
    "LaunchConfig": lambda core: core.LaunchConfig(grid=1, block=32),
    "GraphBuilder": lambda core: gpu(core).create_graph_builder(),
    "GraphDefinition": lambda core: core.graph.GraphDefinition(),
    "Graph": graph,
    "GraphCondition": node(lambda core, graph: graph.create_condition()),
    "EmptyNode": node(lambda core, graph: graph.empty()),
    "KernelNode": node(lambda core, graph: graph.launch(core.LaunchConfig(grid=1, block=1), kernel(core))),
    "MemsetNode": node(lambda core, graph: graph.memset(buffer(core), 0, 16)),
    "MemcpyNode": node(lambda core, graph: graph.memcpy(buffer(core), buffer(core), 16)),
    "AllocNode": node(lambda core, graph: graph.allocate(64)),
    "FreeNode": node(lambda core, graph: (allocation := graph.allocate(64)).deallocate(allocation.dptr)),
    "EventRecordNode": node(lambda core, graph: graph.record(gpu(core).create_event())),
    "EventWaitNode": node(lambda core, graph: graph.wait(gpu(core).create_event())),
    "HostCallbackNode": node(lambda core, graph: graph.callback(print)),
    "ChildGraphNode": node(lambda core, graph: graph.embed(core.graph.GraphDefinition())),
    "IfNode": node(lambda core, graph: graph.if_then(graph.create_condition())),
    "IfElseNode": node(lambda core, graph: graph.if_else(graph.create_condition())),
    "WhileNode": node(lambda core, graph: graph.while_loop(graph.create_condition())),
    "SwitchNode": node(lambda core, graph: graph.switch(graph.create_condition(), 2)),
    "Process": lambda core: core.checkpoint.Process(4242),
}


def executable(make):
    def look_up(core):
        original = make(core)
        return original.graph.instantiate()[original]

    return look_up


for kind in ("Kernel", "Memset", "Memcpy", "EventRecord", "EventWait", "HostCallback", "ChildGraph"):
    SPECIMENS[f"Executable{kind}Node"] = executable(SPECIMENS[f"{kind}Node"])
