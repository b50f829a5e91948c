"""Programs that end at an awkward moment. What a function returns stays in a global."""

import atexit
import builtins
import os
import random
import threading
import time

from scene import ARCH, ON_GPU, SOURCE, Scene, keep_doing, main, python_resource, scratch


class Linger:
    """Draws the interpreter's shutdown out, so that other threads wake in the middle of it."""

    def __del__(self, sleep=time.sleep):
        sleep(0.03)


def nap():
    time.sleep(0.002)


def objects_in_globals():
    scene = Scene()
    objects = scene.specimens()
    local = threading.local()
    local.buffer = builtins.buffer = scene.buffer()
    return scene, objects, local, scene.buffer().__dlpack__(), memoryview(scene.pinned()), scene.kernels["add"][1, 1]


def objects_in_cycles():
    class Tidy:
        def __init__(self, scene):
            self.me, self.stream, self.buffer = self, scene.gpu.create_stream(), scene.buffer()
            self.graph = scene.graph(callback=lambda: self.graph)
            self.owned = scene.core.Buffer.from_handle(self.buffer.handle, 16, owner=self)

        def __del__(self):
            self.stream.sync()
            self.buffer.close()

    scene = Scene()
    resource = python_resource(scene)
    resource.mine = resource.allocate(64, stream=scene.stream)
    loop = [scene.gpu.create_stream(), scene.buffer(), scene.graph(), scene.stream.record(), scene]
    loop.append(loop)
    Tidy(scene).graph.launch(scene.stream)
    late = Tidy(scene)
    del late.graph, late.owned
    return late


def work_in_flight():
    from cupola import io

    scene = Scene()
    graph, dropped = scene.graph(callback=nap), scene.graph(total=scene.buffer())
    file, target = io.File(scratch(1 << 22), "r+"), scene.buffer(1 << 22)
    future = file.read_batch_async([(bytearray(1 << 22), 0)] * 50)
    scene.stall(random.randrange(1, 80))
    for _ in range(20):
        graph.launch(scene.stream)
        scene.add()
    dropped.launch(scene.stream)
    file.read_into(target, 0, stream=scene.stream)
    file.write(target, 0, stream=scene.stream)
    builder = scene.gpu.create_graph_builder().begin_building()
    scene.add(1, builder)
    return scene, graph, file, future, builder


def callbacks_running():
    from cupola import io

    def callback(*_):
        inside.release()
        for _ in range(25):
            nap()
        os.write(1, b"finished ")

    inside = threading.Semaphore(0)
    scene = Scene()
    graph = scene.graph(callback=callback)
    future = io.File(scratch(1 << 20)).read_batch_async([(bytearray(1 << 20), 0)] * 100_000)
    future._transfer.on_done(callback)
    scene.stall(1)
    graph.launch(scene.stream)
    future.cancel()
    inside.acquire()
    inside.acquire()
    return scene, graph


def a_callback_that_never_ends():
    def callback():
        inside.set()
        while True:
            nap()

    inside = threading.Event()
    scene = Scene()
    graph = scene.graph(callback=callback)
    scene.stall(20)
    graph.launch(scene.stream)
    inside.wait()
    return scene, graph


def a_handler_registered_before_the_import():
    @atexit.register
    def finish():
        from cupola import io

        scene.stall(1)
        scene.graph(callback=lambda: print("called")).launch(scene.stream)
        scene.stream.sync()
        print(io.File(scratch(7)).read_async().result(10).size)
        python_resource(scene, on_free=lambda: print("freed")).allocate(64, stream=scene.stream)

    scene = Scene()


def daemons_waiting():
    from cupola.bindings import driver

    scene = Scene()
    pinned = [scene.pinned() for _ in range(3)]
    scene.stall(random.randrange(20, 150))
    event = scene.stream.record()
    keep_doing(
        scene.stream.sync,
        event.sync,
        scene.gpu.sync,
        lambda: scene.read(scene.total),
        lambda: pinned.pop().close() if pinned else nap(),
        lambda: driver.cuStreamSynchronize(scene.stream.handle),
        lambda: driver.cuEventSynchronize(event.handle),
    )


def daemons_working():
    from cupola.bindings import driver

    def through_bindings():
        scene.gpu.set_current()
        driver.cuMemFree(driver.cuMemAlloc(64)[1])

    scene = Scene()
    graph, cubin = scene.graph(callback=int), bytes(scene.code.code)
    keep_doing(
        scene.add,
        scene.buffer,
        scene.pinned,
        scene.stream.record,
        scene.gpu.create_stream,
        lambda: (graph.launch(scene.stream), scene.stream.sync()),
        lambda: scene.graph(total=scene.buffer()).launch(scene.stream),
        lambda: scene.core.ObjectCode.from_cubin(cubin).get_kernel("add"),
        through_bindings,
    )


def daemons_in_python_that_cupola_called():
    from cupola import io
    from cupola.bindings import driver

    class Slow:
        @property
        def __cuda_array_interface__(self):
            nap()
            return scene.total.view("int32", (1,)).__cuda_array_interface__

        def __index__(self):
            nap()
            return 0

        def __del__(self):
            nap()

    scene = Scene()
    resource, file = python_resource(scene, on_free=nap), io.File(scratch(16))
    keep_doing(
        lambda: scene.add(total=Slow()),
        lambda: scene.buffer(Slow()),
        lambda: driver.cuDeviceGet(Slow()),
        lambda: resource.allocate(64, stream=scene.stream),
        lambda: scene.core.Buffer.from_handle(scene.total.handle, 4, owner=Slow()),
        lambda: file.read_into(bytearray(16), 0, progress=lambda *_: nap()),
    )


def daemons_compiling():
    from cupola import pathfinder
    from cupola.bindings import nvrtc
    from cupola.core import Linker, Program

    def through_bindings():
        program = nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"a", 0, [], [])[1]
        nvrtc.nvrtcCompileProgram(program, 1, [b"-no-cache"])
        nvrtc.nvrtcDestroyProgram(program)

    program = Program(SOURCE, "c++", {**ARCH, "no_cache": True})
    ptx = Program(SOURCE, "c++", ARCH).compile("ptx")
    keep_doing(
        program.compile,
        Program(SOURCE, "c++", ARCH).compile,
        lambda: program.compile_fatbin(["sm_90", "compute_80"]),
        lambda: Linker(ptx, options={**ARCH, "no_cache": True}).link(),
        lambda: pathfinder.find_nvidia_header_directory("cccl"),
        through_bindings,
    )
    time.sleep(random.random() / 10)


def a_daemon_compiling_through_the_bindings():
    import ctypes

    from cupola.bindings import nvrtc

    def compile_():
        program = nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"a", 0, [], [])[1]
        nvrtc.nvrtcCompileProgram(program, 1, [b"-no-cache"])

    # A slow exit handler, as the driver's is, runs after NVRTC's own have freed what a compile uses.
    libc = ctypes.CDLL(None)
    getattr(libc, "__cxa_atexit")(libc.usleep, ctypes.c_void_p(100_000), None)
    compile_()
    keep_doing(compile_)
    time.sleep(random.random() / 50)


def daemons_moving_files():
    from cupola import io

    def in_stream():
        other.read_into(target, 0, stream=scene.stream)
        other.sync()

    scene = Scene()
    file, other, target = io.File(scratch(1 << 22), "r+"), io.File(scratch(1 << 22)), scene.buffer(1 << 22)
    keep_doing(
        lambda: file.read_batch([(target, 0)] * 100),
        lambda: file.read_into(bytearray(1 << 22), 0),
        lambda: file.read_async().result(),
        lambda: file.write(target, 0),
        lambda: file.write_async(target, 0).result(),
        in_stream,
    )


def daemons_starting_cuda():
    import cupola.core

    keep_doing(lambda: cupola.core.Device(0).create_stream(), Scene)
    time.sleep(random.random() * (1 if ON_GPU else 0.01))


linger = Linger()
kept = main(globals())
time.sleep(random.random() / 50)
