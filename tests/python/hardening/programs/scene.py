"""What the programs share. They run on either driver."""

import ctypes
import faulthandler
import functools
import os
import signal
import sys
import threading
from pathlib import Path

from fake_driver import FakeDriver
from harness import FAKE_DRIVER, ON_GPU

SOURCE = """
extern "C" __global__ void add(int* total, int amount) { atomicAdd(total, amount); }
extern "C" __global__ void trap() { __trap(); }
extern "C" __global__ void stall(volatile int* go, int milliseconds) {
  for (const long long start = clock64(); !*go && clock64() - start < milliseconds * 1500000ll;) {}
}
"""
ARCH = {"arch": "sm_90"}
fake = None if ON_GPU else FakeDriver(FAKE_DRIVER)


def main(functions, patience=60):
    """Calls the function that the command line names, and returns its result. A hang prints every thread's stack."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(patience)
    return functions[sys.argv[1]](*sys.argv[2:])


def scratch(size=0):
    """A new file of zeros, which takes no room."""
    path = Path(os.environ["SCRATCH"], os.urandom(8).hex())
    with path.open("wb") as file:
        file.truncate(size)
    return path


def together(*actions):
    """Runs each on a thread of its own. What one raises goes to stderr, which fails the test."""
    threads = [threading.Thread(target=action) for action in actions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def keep_doing(*actions, until=None):
    """Has a daemon thread repeat each action, and returns the threads once all are under way."""

    def loop(action):
        started.release()
        while not (until and until.is_set()):
            action()

    started = threading.Semaphore(0)
    threads = [threading.Thread(target=loop, args=[action], daemon=True) for action in actions]
    for thread in threads:
        thread.start()
        started.acquire()
    return threads


class Scene:
    """A GPU, a stream, kernels and a counter."""

    def __init__(self):
        import cupola.core

        self.core = core = cupola.core
        self.gpu = core.Device(0)
        self.gpu.set_current()
        self.stream = self.gpu.create_stream()
        self.code = core.Program(SOURCE).compile()
        self.kernels = {name: self.code.get_kernel(name) for name in ["add", "trap", "stall"]}
        self.one = core.LaunchConfig(grid=1, block=1)
        self.go = self.pinned()
        self.total = self.buffer(4)
        self.total.fill(0, stream=self.stream)
        # A kernel is loaded at its first launch, which waits for the whole GPU.
        self.add(0)
        core.launch(self.stream, self.one, self.kernels["stall"], self.go, 0)
        self.stream.sync()

    def buffer(self, size=4096, stream=None):
        return self.gpu.allocate(size, stream=stream or self.stream)

    def pinned(self, size=4):
        return self.core.LegacyPinnedMemoryResource().allocate(size, stream=self.stream)

    def add(self, amount=1, stream=None, total=None):
        self.core.launch(stream or self.stream, self.one, self.kernels["add"], total or self.total, amount)

    def read(self, buffer):
        data = bytearray(buffer.size)
        buffer.copy_to(data, stream=self.stream)
        return bytes(data)

    def graph(self, callback=None, total=None):
        """Captures a launch, and then the callback."""
        with self.core.graph.capture(self.gpu.create_stream()) as builder:
            self.add(1, builder, total)
            if callback:
                builder.callback(callback)
        return builder.complete()

    def stall(self, milliseconds):
        """Keeps the stream busy for so long, or until `resume`."""
        if fake:
            return fake.library.fake_stall(milliseconds)
        ctypes.c_int.from_address(int(self.go.handle)).value = 0
        return self.core.launch(self.stream, self.one, self.kernels["stall"], self.go, milliseconds)

    def resume(self):
        ctypes.c_int.from_address(int(self.go.handle)).value = 1
        if fake:
            fake.library.fake_stall(0)

    @functools.cached_property
    def recipes(self):
        """Ways to make an object of each class, by name."""
        from core.specimens import SPECIMENS

        # These need OpenGL, another process, or a driver for CUDA 13.1.
        elsewhere = {"GraphicsResource", "Process", "WorkqueueResource"} if ON_GPU else {"Process"}
        return {name: functools.partial(make, self.core) for name, make in SPECIMENS.items() if name not in elsewhere}

    def specimens(self):
        return {name: make() for name, make in self.recipes.items()}


def python_resource(scene, on_free=lambda: None):
    """A memory resource written in Python."""

    class Resource(scene.core.MemoryResource):
        def __init__(self):
            self.live = {}

        def allocate(self, size, *, stream):
            inner = scene.buffer(size, stream)
            self.live[inner.handle] = inner
            return scene.core.Buffer.from_handle(inner.handle, size, self, stream=stream)

        def deallocate(self, ptr, size, *, stream):
            on_free()
            self.live.pop(ptr).close(stream)

    return Resource()
