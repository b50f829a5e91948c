"""Does one thing very often, and checks that the process is no larger for it."""

import ctypes
import gc
import os
import sys
import time
from pathlib import Path

from scene import Scene, fake, main, scratch

from cupola import io
from cupola.bindings import driver


class MallocInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in ["a", "b", "c", "d", "mapped", "e", "f", "used", "g", "h"]]


def measure(scene):
    gc.collect()
    scene.gpu.sync()
    if fake:
        fake.reset()
    # malloc keeps the pages of a peak, such as a backlog on a busy machine, though they are free.
    ctypes.CDLL(None).malloc_trim(0)
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    heap = mallinfo()
    _, free, total = driver.cuMemGetInfo()
    return {
        "heap": heap.used + heap.mapped,
        "resident": int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"),
        "python blocks": sys.getallocatedblocks(),
        "gpu": total - free,
        "pool": scene.gpu.memory_resource.attributes.used_mem_current,
        "descriptors": len(os.listdir("/proc/self/fd")),
    }


# What caches may add. In a million rounds, a leak of one byte each would pass these.
SLACK = {"heap": 512 << 10, "resident": 16 << 20, "python blocks": 100, "gpu": 0, "pool": 0, "descriptors": 0}


def growth_since(before, scene):
    """A graph lets go of its buffers on the driver's thread, a moment after the sync. A leak stays."""
    for _ in range(50):
        growth = {name: value - before[name] for name, value in measure(scene).items()}
        if all(growth[name] <= slack for name, slack in SLACK.items()):
            return growth
        time.sleep(0.1)
    raise AssertionError(growth)


def soak(kind, count):
    def launches():
        scene.add()
        scene.stream.record()

    def allocations():
        scene.buffer(4096).fill(1, stream=scene.stream)

    def graph_launches():
        graph.launch(scene.stream)

    def graph_cycles():
        with scene.core.graph.capture(capturing) as builder:
            scene.add(1, builder, scene.buffer())
        builder.complete().launch(scene.stream)

    def files():
        with io.File(path) as file:
            file.read_async().result()

    def repeat(rounds):
        for done in range(rounds):
            action()
            if done % 250 == 249:
                scene.stream.sync()

    scene = Scene()
    graph, capturing, path = scene.graph(), scene.gpu.create_stream(), scratch(4096)
    action = locals()[kind]
    # The emulated GPU remembers its last 16,384 frees, and a long run must not count those as growth.
    least = 9000 if fake and int(count) > 4000 else 500
    for _ in range(2):
        repeat(max(int(count) // 20, least))
        before = measure(scene)
    repeat(int(count))
    print(kind, count, growth_since(before, scene))


def backlog():
    """A busy machine leaves many graphs waiting at once, and a sync must give back what they held."""

    def cycles(milliseconds):
        scene.stall(milliseconds)
        for _ in range(250):
            with scene.core.graph.capture(capturing) as builder:
                scene.add(1, builder, scene.buffer())
            builder.complete().launch(scene.stream)
        scene.resume()
        return measure(scene)

    scene = Scene()
    capturing = scene.gpu.create_stream()
    before = [cycles(milliseconds) for milliseconds in (60_000, 60_000, 0, 0)][-1]
    cycles(60_000)
    growth_since(before, scene)


main(globals(), patience=3000)
