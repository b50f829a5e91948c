"""Sixteen threads on the same objects."""

import collections
import contextlib
import ctypes
import gc
import itertools
import os
import random
import sys
import threading
import weakref
from typing import ClassVar

from scene import ARCH, ON_GPU, SOURCE, Scene, fake, main, scratch, together
from workload import uses

import cupola
from cupola import io

THREADS = 16
ROUNDS = 60


def checked(body):
    """Nothing may be left over, and no stale handle may reach the driver."""

    def program():
        sys.setswitchinterval(1e-5)
        scene = Scene()
        before = fake and fake.ledger()
        body(scene)
        gc.collect()
        scene.gpu.sync()
        io.release_pinned_memory()
        if fake:
            assert fake.text("fake_misuse") == "", fake.text("fake_misuse")
            assert live(fake.ledger()) == live(before), fake.ledger()

    return program


def live(ledger):
    # A stream keeps two events to record again.
    return [entry for entry in ledger.split(", ") if not entry.startswith("event")]


@checked
def sharing(scene):
    def work(number):
        mine, pattern = scene.buffer(16), bytes([number]) * 16
        for _ in range(ROUNDS):
            if fake and number == 0:
                fake.library.fake_stall(2)
            scene.add()
            graph.launch(scene.stream)
            scene.stream.record(event)
            other.wait(event)
            mine.fill(number, stream=scene.stream)
            assert scene.read(mine) == pattern
            garbage.append(scene.buffer())
            garbage.pop(0)
            other.sync()

    calls, garbage = itertools.count(), []
    graph = scene.graph(callback=lambda: next(calls))
    other, event = scene.gpu.create_stream(), scene.gpu.create_event()
    together(*(lambda number=number: work(number) for number in range(THREADS)))
    scene.stream.sync()
    assert next(calls) == THREADS * ROUNDS
    if ON_GPU or os.environ["FAKE_CUDA_LIVE"] == "1":
        assert int.from_bytes(scene.read(scene.total), "little") == 2 * THREADS * ROUNDS


@checked
def dropping_exports_while_captures_begin(scene):
    def drop():
        for _ in range(10 * ROUNDS):
            scene.buffer().__dlpack__(stream=-1)

    def capture():
        for _ in range(10 * ROUNDS):
            scene.graph()

    together(drop, drop, drop, capture)
    scene.gpu.sync()


@checked
def closing_during_use(scene):
    core, path, cubin = scene.core, scratch(4096), bytes(scene.code.code)

    def zeros():
        made = scene.buffer()
        made.fill(0, stream=scene.stream)
        scene.stream.sync()
        return made

    def definition():
        made = core.graph.GraphDefinition()
        made.launch(scene.one, scene.kernels["add"], zeros(), 1).callback(int)
        return made

    def read():
        with one_reader:
            shared["file"].read_into(shared["target"], 0)

    one_reader = threading.Lock()
    makers = {
        "stream": scene.gpu.create_stream,
        "event": scene.gpu.create_event,
        # Freed in the one stream that work on it goes to, as a program must see to.
        "buffer": zeros,
        # File transfers run in no stream, so they have bytes that nothing else uses.
        "source": zeros,
        "target": scene.buffer,
        "pool": lambda: core.DeviceMemoryResource(0, {}),
        "kernel": lambda: core.ObjectCode.from_cubin(cubin).get_kernel("add"),
        "graph": lambda: scene.graph(callback=int, total=zeros()),
        "definition": definition,
        "file": lambda: io.File(path, "r+"),
    }
    shared = {name: make() for name, make in makers.items()}
    actions = [
        lambda: scene.add(1, shared["stream"]),
        lambda: scene.add(1, total=shared["buffer"]),
        lambda: shared["kernel"][1, 1](scene.total, 1, stream=shared["stream"]),
        lambda: shared["stream"].record(shared["event"]),
        lambda: shared["stream"].record().sync(),
        lambda: shared["stream"].wait(shared["event"]),
        lambda: scene.stream.wait(shared["stream"]),
        lambda: shared["stream"].sync(),
        lambda: shared["event"].sync(),
        lambda: shared["event"].is_done,
        lambda: shared["buffer"].fill(1, stream=scene.stream),
        lambda: shared["buffer"].copy_to(bytearray(4096), stream=scene.stream),
        lambda: shared["buffer"].copy_to(stream=scene.stream),
        lambda: shared["buffer"][:16].__dlpack__(stream=-1),
        lambda: shared["buffer"].set_deallocation_stream(scene.stream),
        lambda: shared["pool"].allocate(64, stream=shared["stream"]),
        lambda: shared["pool"].attributes.used_mem_current,
        lambda: shared["graph"].launch(shared["stream"]),
        lambda: shared["graph"].update_or_instantiate(shared["definition"]),
        lambda: shared["definition"].instantiate().launch(shared["stream"]),
        read,
        lambda: shared["file"].read_into(shared["buffer"], 0, stream=scene.stream),
        lambda: shared["file"].write_async(shared["source"], 0).result(),
    ]

    def use(chance):
        for _ in range(4 * ROUNDS):
            try:
                chance.choice(actions)()
            except (RuntimeError, ValueError) as error:
                if "closed" not in str(error):
                    raise

    def replace(chance):
        for _ in range(2 * ROUNDS):
            name = chance.choice(list(makers))
            getattr(shared[name], "close", int)()
            shared[name] = makers[name]()

    together(*(lambda n=n: (use if n % 4 else replace)(random.Random(n)) for n in range(THREADS)))
    scene.gpu.sync()


@checked
def callbacks_that_drop_things(scene):
    def callback():
        doomed.clear()
        gc.collect()

    gc.disable()
    cycle = [scene.buffer(), scene.gpu.create_stream(), scene.gpu.create_event(), scene.pinned()]
    cycle.append(cycle)
    doomed = [scene.buffer(), scene.buffer().__dlpack__(), scene.buffer().view("int8", (-1,)), scene.graph()]
    doomed.append(scene.core.DeviceMemoryResource(0, {}).allocate(64, stream=scene.stream))
    doomed.append(scene.core.ObjectCode.from_cubin(bytes(scene.code.code)).get_kernel("add"))
    watched = weakref.ref(doomed[0])
    del cycle
    scene.graph(callback=callback).launch(scene.stream)
    scene.stream.sync()
    assert not doomed and watched() is None


@checked
def churning_the_bindings_caches(scene):
    """Without a GIL, only the bindings' own lock keeps these apart."""
    from cupola.bindings import driver

    definition = scene.core.graph.GraphDefinition()
    for _ in range(8):
        definition.empty()
    params = driver.CUlaunchConfig()
    ops = cupola.module("struct One { int n; }; __global__ void add(int* total, One one) { atomicAdd(total, one.n); }")
    total = cupola.zeros(1, "int32")

    def work():
        for _ in range(ROUNDS):
            nodes = definition.nodes()
            assert len(nodes) == 8 and {*map(id, nodes)} == {*map(id, definition.nodes())}
            del nodes
            one = type("One", (ctypes.Structure,), {"_fields_": [("n", ctypes.c_int)]})(1)
            ops.add[1, 1](total, one)
            params.attrs = [driver.CUlaunchAttribute(), driver.CUlaunchAttribute()]
            assert driver.cuDeviceGetCount()[1] > 0

    together(*[work] * THREADS)
    assert total.item() == THREADS * ROUNDS


def changing_arguments_during_calls():
    from cupola.bindings import driver

    class Exporter:
        __cuda_array_interface__: ClassVar = {"shape": (1,), "typestr": "<i4", "data": (0, False), "version": 3}

    scene = Scene()
    address, interface = int(scene.total.handle), Exporter.__cuda_array_interface__
    interface["data"] = address, False
    kernel, pair = int(scene.kernels["add"].handle), [[address, 0], (ctypes.c_void_p, ctypes.c_int)]

    def change():
        for _ in range(500 * ROUNDS):
            pair[0], interface["data"] = [address + 0, 0], (address + 0, False)

    def call():
        scene.gpu.set_current()
        for _ in range(5 * ROUNDS):
            driver.checked.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, scene.stream.handle, pair, 0)
            assert cupola.core.utils.StridedMemoryView.from_any_interface(Exporter(), -1).ptr == address

    together(change, call)
    scene.stream.sync()


def linking_after_a_refusal():
    from cupola.bindings.nvjitlink import nvJitLinkError
    from cupola.core import Linker, Program

    options = {**ARCH, "no_cache": True}
    older, fitting = (
        Program(SOURCE, "c++", {"arch": arch, "relocatable_device_code": True}) for arch in ["sm_80", "sm_90"]
    )
    with contextlib.suppress(nvJitLinkError):
        Linker(older.compile(), options=options)
        raise AssertionError("a cubin for another GPU was taken")
    together(lambda: Linker(fitting.compile(), options=options).link())


# These read the thread's own state or facts of the GPU and the code, or only compute.
NEVER_WAIT = (
    *("cuCtxGet", "cuCtxPush", "cuCtxPop", "cuCtxSetCurrent", "cuThreadExchange"),
    *("cuDeviceGet", "cuDevicePrimaryCtxGetState", "cuKernelGetName"),
    *("cuDevSmResourceSplit", "cuDevResourceGenerateDesc", "cuTensorMapEncode"),
)


def calls_that_hold_the_gil():
    """A call may queue behind another thread's that waits for a callback, and the callback needs the GIL."""
    scene = Scene()
    actions = {**uses(scene), **scene.recipes}
    scene.graph(callback=int)
    holders = collections.defaultdict(set)
    for name, action in actions.items():
        fake.reset()
        fake.library.fake_flag_calls(ctypes.pythonapi.PyGILState_Check)
        getattr(action(), "close", int)()
        for call in map(str.split, fake.calls()):
            if "flagged" in call and not call[0].startswith(NEVER_WAIT):
                holders[call[0]].add(name)
    fake.reset()
    assert not holders, holders


main(globals())
