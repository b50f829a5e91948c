"""Random programs over Buffers and other libraries' arrays, each checked against the same steps run serially in NumPy.

A program makes only the waits that docs/ordering.md leaves to its caller. Streams are stalled on purpose, kernels are
slow to read, and freed memory is overwritten, so that any other missing wait gives a wrong number.
"""

import random
from dataclasses import dataclass, field

import cupy
import jax.numpy as jnp
import numpy as np
import torch

import cupola
from cupola import io
from cupola.core import Device, LegacyPinnedMemoryResource, PinnedMemoryResource, Stream
from cupola.core.graph import capture
from cupola.core.utils import StridedMemoryView

SIZE = 256
BYTES = 4 * SIZE
# About 2 ms, in which the host gets many steps ahead.
STALL = 4_000_000
SOURCE = """
__device__ void pause(long long cycles) { for (auto start = clock64(); clock64() - start < cycles;) __threadfence(); }
extern "C" __global__ void stall(long long cycles) { pause(cycles); }
extern "C" __global__ void mix(int* a, const int* b, int* out, long long cycles) {
  pause(cycles);
  out[threadIdx.x] = 3u * a[threadIdx.x] + b[threadIdx.x] + threadIdx.x;
}"""
BUFFERS = ("buffer", "pinned buffer")
KINDS = (*BUFFERS, "buffer", "torch", "torch", "pinned torch", "cupy", "jax")


def mixed(a, b):
    return 3 * a + b + np.arange(SIZE, dtype="int32")


@dataclass(eq=False)
class Array:
    kind: str
    data: object
    expected: np.ndarray
    # The stream of its library, or the buffer's own.
    home: Stream | None
    # The streams that a launch which names another must be made to wait for.
    used_on: set = field(default_factory=set)
    # The streams that its home must be made to wait for.
    owed: set = field(default_factory=set)
    was_in_graph: bool = False


class Program:
    def __init__(self, seed, folder):
        self.random, self.log, self.arrays, self.graphs, self.files = random.Random(seed), [], [], [], []
        self.folder, self.gpu = folder, Device(0)
        self.stall_kernel, self.mix = cupola.kernel(SOURCE, "stall"), cupola.kernel(SOURCE, "mix")
        self.torch_stream = self.random.choice([torch.cuda.default_stream(), torch.cuda.Stream()])
        self.cupy_stream = self.random.choice([cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)])
        self.homes = {
            "torch": Stream.from_handle(self.torch_stream.cuda_stream),
            "cupy": Stream.from_handle(self.cupy_stream.ptr),
        }
        self.streams = [self.gpu.create_stream() for _ in range(3)]
        self.pinned = self.random.choice([PinnedMemoryResource, LegacyPinnedMemoryResource])()

    def run(self, steps):
        choices = [self.create, self.stall, self.launch, self.launch, self.launch_on_stream, self.launch_on_stream]
        choices += [self.fill, self.copy, self.increment, self.export, self.transfer, self.drop, self.drop]
        choices += [self.capture, self.capture_in_torch, self.replay, self.check_one]
        with torch.cuda.stream(self.torch_stream), self.cupy_stream:
            try:
                for _ in range(steps):
                    step = self.random.choice(choices)
                    self.log.append(f"{step.__name__}:")
                    step()
                for array in self.arrays:
                    self.check(array)
                for path, future, expected in self.files:
                    future.result()
                    self.compare(np.fromfile(path, "int32"), expected, "a file")
            finally:
                self.gpu.sync()

    def compare(self, got, expected, what):
        assert got.tolist() == expected.tolist(), f"{what} has {got[0]}, not {expected[0]}, after {' '.join(self.log)}"

    def new(self, kind, value):
        home = self.homes.get(kind.removeprefix("pinned "))
        if kind in BUFFERS:
            home = self.random.choice(self.streams)
            data = (self.gpu if kind == "buffer" else self.pinned).allocate(BYTES, stream=home)
            # Any stream may be the first to use an allocation.
            first = self.random.choice(self.streams)
            data.fill(np.int32(value), stream=first)
            return Array(kind, data, np.full(SIZE, value, "int32"), home, {first})
        if kind == "pinned torch":
            data = torch.full((SIZE,), value, dtype=torch.int32, pin_memory=True)
        elif kind == "torch":
            data = torch.full((SIZE,), value, dtype=torch.int32, device="cuda")
        else:
            data = (cupy if kind == "cupy" else jnp).full(SIZE, value, dtype="int32")
        return Array(kind, data, np.full(SIZE, value, "int32"), home)

    def pick(self, *kinds, writable=False):
        kinds = [kind for kind in kinds or KINDS if not (writable and kind == "jax")]
        suitable = [array for array in self.arrays if array.kind in kinds]
        if not suitable or self.random.random() < 0.2:
            suitable = [self.new(self.random.choice(kinds), self.random.randrange(1, 1000))]
            self.arrays += suitable
        array = self.random.choice(suitable)
        self.log.append(array.kind)
        while array.owed:
            array.home.wait(array.owed.pop())
        return array

    def name(self, stream, *arrays):
        """What the caller does on naming a stream: it orders a buffer's uses, and the other libraries' later work."""
        for array in arrays:
            if array.kind in BUFFERS:
                for earlier in array.used_on - {stream}:
                    stream.wait(earlier)
                array.used_on = {stream}
            elif array.home:
                array.owed.add(stream)
        return stream

    def name_none(self, *arrays):
        for array in arrays:
            if array.kind in BUFFERS:
                array.used_on.add(array.home)

    def delay(self):
        return self.random.choice([0, STALL])

    def create(self):
        self.arrays.append(self.new(self.random.choice(KINDS), self.random.randrange(1, 1000)))

    def stall(self):
        self.stall_kernel[1, 1, self.random.choice([*self.streams, *self.homes.values()])](STALL)

    def launch(self):
        a, b, out = self.pick(), self.pick(), self.pick(writable=True)
        self.name_none(a, b, out)
        self.mix[1, SIZE](a.data, b.data, out.data, self.delay())
        out.expected = mixed(a.expected, b.expected)

    def launch_on_stream(self):
        a, b, out = self.pick(), self.pick(), self.pick(writable=True)
        stream = self.name(self.random.choice(self.streams), a, b, out)
        self.mix[1, SIZE, stream](a.data, b.data, out.data, self.delay())
        out.expected = mixed(a.expected, b.expected)
        if self.random.random() < 0.5 and a is not out:
            self.forget(a)

    def fill(self):
        out, value = self.pick(*BUFFERS), self.random.randrange(1000)
        out.data.fill(np.int32(value), stream=self.name(self.random.choice(self.streams), out))
        out.expected = np.full(SIZE, value, "int32")

    @staticmethod
    def view(array):
        return array.data.view("int32") if array.kind in BUFFERS else array.data

    def copy(self):
        source, out = self.pick(), self.pick(writable=True)
        if source is out:
            return
        stream = self.random.choice([None, *self.streams])
        if stream:
            self.name(stream, source, out)
        else:
            self.name_none(source, out)
        if stream and out.kind in BUFFERS and self.random.random() < 0.5:
            out.data.copy_from(source.data, stream=stream)
        else:
            target = self.view(out) if out.kind in BUFFERS else StridedMemoryView.from_any_interface(out.data, -1)
            target.copy_from(self.view(source), stream, blocking=False)
        out.expected = source.expected

    def increment(self):
        array = self.pick("torch", "cupy")
        array.data += 1
        array.expected = array.expected + 1

    def export(self):
        source, kind = self.pick("buffer"), self.random.choice(["torch", "cupy"])
        take = torch.from_dlpack if kind == "torch" else self.random.choice([cupy.from_dlpack, cupy.asarray])
        shared = take(self.view(source))
        self.stall_kernel[1, 1, self.homes[kind]](self.delay())
        self.arrays.append(Array(kind, shared + 7, source.expected + 7, self.homes[kind]))
        del shared
        if self.random.random() < 0.5:
            self.forget(source)

    def transfer(self):
        source, out = self.pick(), self.pick(writable=True)
        path, stream = self.folder / f"{len(self.log)}.bin", self.random.choice([None, self.streams[0]])
        file = io.File(path, "w+")
        if self.random.random() < 0.3:
            self.files.append((path, file.write_async(source.data, 0), source.expected))
            return self.forget(source)
        if stream:
            self.name(stream, source, out)
        file.write(source.data, 0, stream=stream)
        file.read_into(out.data, 0, stream=stream)
        out.expected = source.expected

    def capture(self):
        a, b, out = self.pick(), self.pick(), self.pick(writable=True)
        with capture() as builder:
            self.mix[1, SIZE](a.data, b.data, out.data, self.delay())
        self.graphs.append((builder.complete(), a, b, out))

    def capture_in_torch(self):
        a, b, out = self.pick(), self.pick(), self.pick(writable=True)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(torch.cuda.Stream()):
            # JAX's own threads would break a capture in global mode.
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                self.mix[1, SIZE](a.data, b.data, out.data, self.delay())
                if self.random.random() < 0.5:
                    self.arrays.remove(self.random.choice(self.arrays))
            finally:
                graph.capture_end()
        self.graphs.append((graph, a, b, out))

    def replay(self):
        if not self.graphs:
            return
        graph, *arrays = entry = self.random.choice(self.graphs)
        is_torch = isinstance(graph, torch.cuda.CUDAGraph)
        stream = self.homes["torch"] if is_torch else self.random.choice(self.streams)
        for array in arrays:
            for earlier in array.owed | ({array.home} if is_torch and array.home else set()):
                stream.wait(earlier)
            self.name(stream, array)
            if is_torch and array.kind in BUFFERS:
                stream.wait(self.homes["cupy"])
            if array.home:
                array.owed.add(stream)
            array.was_in_graph = True
        graph.replay() if is_torch else graph.launch(stream)
        arrays[2].expected = mixed(arrays[0].expected, arrays[1].expected)
        if self.random.random() < 0.3:
            self.graphs.remove(entry)

    def drop(self):
        self.forget(self.pick())

    def forget(self, array):
        """Drops an array, and has its allocator hand the memory to others, who overwrite it."""
        self.log.append(f"-{array.kind}")
        self.arrays.remove(array)
        # A file's write would read what a graph later stores.
        self.graphs = [entry for entry in self.graphs if not (self.files and entry[3] is array)]
        data, array.data = array.data, None
        if array.kind in BUFFERS and self.random.random() < 0.5:
            data.close()
        del data
        if array.kind in BUFFERS:
            source = self.gpu if array.kind == "buffer" else self.pinned
            for other in [source.allocate(BYTES, stream=array.home) for _ in range(3)]:
                other.fill(0xEE, stream=array.home)
        else:
            for _ in [self.new(array.kind, -1) for _ in range(4)]:
                pass

    def check_one(self):
        self.check(self.pick())

    def check(self, array):
        """Reads an array as a user of its library would."""
        while array.owed:
            array.home.wait(array.owed.pop())
        if array.kind == "pinned torch" or (array.kind == "pinned buffer" and array.was_in_graph):
            array.home.sync()
        if array.kind == "buffer":
            got = array.data.copy_to(np.empty(SIZE, "int32"), stream=self.name(array.home, array))
        elif array.kind == "pinned buffer":
            got = np.frombuffer(array.data, "int32")
        else:
            got = np.array(array.data.tolist())
        self.compare(got, array.expected, f"a {array.kind} array")


def warm_up(folder):
    """Loading code waits for the GPU, which would hide a missing wait. So each kind of step runs once beforehand."""
    for seed in range(4):
        Program(f"warm {seed}", folder).run(60)
