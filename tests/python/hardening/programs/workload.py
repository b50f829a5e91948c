"""A broad sample of what programs do, to try in each kind of trouble."""

from scene import SOURCE, scratch

from cupola import io
from cupola.core import utils


def uses(scene):
    """Actions by name. The objects that they need are made here, beforehand."""
    core, gpu, stream = scene.core, scene.gpu, scene.stream
    other, source, target, host = gpu.create_stream(), scene.buffer(), scene.buffer(), scene.pinned(4096)
    timed = [stream.record(options={"timing_enabled": True}) for _ in range(2)]
    definition = core.graph.GraphDefinition()
    node = definition.launch(scene.one, scene.kernels["add"], scene.total, 1)
    graph = definition.instantiate()
    add = scene.kernels["add"]
    image, load = bytes(scene.code.code), getattr(core.ObjectCode, f"from_{scene.code.code_type}")
    file = io.File(scratch(4096), "r+")
    stream.sync()

    def in_stream(move):
        move(target, 0, stream=stream)
        file.sync()

    def capture_with_allocation():
        with core.graph.capture(other) as builder:
            core.GraphMemoryResource(gpu).allocate(64, stream=builder).close()
        builder.complete().launch(stream)

    return {
        "stream sync": stream.sync,
        "device sync": gpu.sync,
        "event sync": timed[0].sync,
        "event query": lambda: timed[0].is_done,
        "event timing": lambda: timed[1] - timed[0],
        "record": stream.record,
        "wait for an event": lambda: other.wait(timed[0]),
        "wait for a stream": lambda: other.wait(stream),
        "stream queries": lambda: (stream.is_done, stream.priority, stream.is_nonblocking),
        "borrowed stream": lambda: core.Stream.from_handle(int(other.handle)).record(),
        "pool attributes": lambda: gpu.memory_resource.attributes.used_mem_current,
        "set current": gpu.set_current,
        "properties": lambda: [getattr(gpu.properties, name) for name in dir(gpu.properties) if name[0] != "_"],
        "launch": scene.add,
        "short launch": lambda: add[1, 1](scene.total, 1, stream=stream),
        "large shared memory": lambda: add[1, 1](scene.total, 1, stream=stream, shmem_size=64 << 10),
        "cooperative launch": lambda: core.launch(
            stream, core.LaunchConfig(grid=1, block=1, is_cooperative=True), add, scene.total, 1
        ),
        "cluster launch": lambda: core.launch(
            stream, core.LaunchConfig(grid=1, cluster=2, block=1), add, scene.total, 1
        ),
        "first launch": lambda: load(image).get_kernel("add")[1, 1](scene.total, 1),
        "compile and launch": lambda: core.Program(SOURCE).compile().get_kernel("add")[1, 1](scene.total, 1),
        "borrowed kernel": lambda: core.Kernel.from_handle(int(add.handle))[1, 1](scene.total, 1),
        "kernel attributes": lambda: add.attributes.num_regs,
        "occupancy": lambda: add.occupancy.max_active_blocks_per_multiprocessor(32, 0),
        "allocate": scene.buffer,
        "allocate pinned": scene.pinned,
        "allocate from a pinned pool": lambda: core.PinnedMemoryResource().allocate(64, stream=stream),
        "allocate on a NUMA node": lambda: core.PinnedMemoryResource({"numa_id": 0}).allocate(64, stream=stream),
        "allocate virtual on the host": lambda: core.VirtualMemoryResource(
            gpu, {"location_type": "host", "handle_type": None}
        ).allocate(64),
        "allocate virtual": lambda: core.VirtualMemoryResource(gpu, {"gpu_direct_rdma": False}).allocate(64),
        "prefetch": lambda: core.ManagedMemoryResource().allocate(64, stream=stream).prefetch(gpu, stream=stream),
        "share a pool": lambda: core.DeviceMemoryResource(gpu, {"ipc_enabled": True}).allocate(64, stream=stream),
        "fill": lambda: target.fill(1, stream=stream),
        "copy": lambda: target.copy_from(source, stream=stream),
        "copy to pinned": lambda: host.copy_from(source, stream=stream),
        "copy to the host": lambda: scene.read(source),
        "copy a batch": lambda: utils.copy_batch(stream, [source], [target]),
        "borrow memory": lambda: core.Buffer.from_handle(source.handle, 16).device_id,
        "export": lambda: source.__dlpack__(stream=int(other.handle)),
        "capture": lambda: scene.graph(callback=int).launch(stream),
        "capture an allocation": capture_with_allocation,
        "instantiate": definition.instantiate,
        "launch a graph": lambda: graph.launch(stream),
        "update a graph": lambda: graph.update_or_instantiate(definition),
        "update a node": lambda: node.update(args=(scene.total, 2)),
        "draw a graph": graph.to_dot,
        "read": lambda: file.read_into(target, 0),
        "read in the background": lambda: file.read_async().result(),
        "read in a stream": lambda: in_stream(file.read_into),
        "write": lambda: file.write(source, 0),
        "write in a stream": lambda: in_stream(file.write),
        "release pinned memory": io.release_pinned_memory,
    }


def attempt(actions):
    """Gives what each action that fails says."""
    failures = {}
    for name, action in actions.items():
        try:
            action()
        except Exception as error:
            failures[name] = f"{type(error).__name__}: {error}"
    return failures


def succeed(actions):
    failures = attempt(actions)
    assert not failures, failures


def closing(objects):
    return {f"close {name}": thing.close for name, thing in objects.items() if hasattr(thing, "close")}
