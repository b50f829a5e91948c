"""Does one thing very often, and checks that the process is no larger for it."""

import ctypes
import gc
import os
import sys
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
    growth = {name: value - before[name] for name, value in measure(scene).items()}
    print(kind, count, growth)
    assert all(growth[name] <= slack for name, slack in SLACK.items()), growth


def backlog():
    """A busy machine leaves many graphs waiting at once, and a sync must give back what they held."""

    def cycles(milliseconds):
        scene.stall(milliseconds)
        for _ in range(250):
            with scene.core.graph.capture(capturing) as builder:
                scene.add(1, builder)
            builder.complete().launch(scene.stream)
        scene.resume()
        return measure(scene)["heap"]

    scene = Scene()
    capturing = scene.gpu.create_stream()
    heaps = [cycles(milliseconds) for milliseconds in (60_000, 60_000, 0, 0, 60_000)]
    assert heaps[-1] - heaps[-2] <= SLACK["heap"], heaps


main(globals(), patience=3000)
