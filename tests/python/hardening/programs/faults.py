"""Programs whose kernel faults."""

import ctypes
import gc

from scene import Scene, fake, main, scratch
from workload import attempt, closing, succeed, uses

from cupola import io

CODES = {"address": 700, "trap": 719, "ecc": 214, "tensor memory": 721}


def explains(text):
    return "The context is lost, so restart the process" in text


def fault(kind):
    scene = Scene()
    actions, objects, dropped = uses(scene), scene.specimens(), scene.specimens()
    succeed(actions)
    graph = scene.graph(callback=lambda: print("called"), total=scene.buffer())
    builder = scene.gpu.create_graph_builder().begin_building()
    scene.add(1, builder)
    file, target = io.File(scratch(4096)), scene.buffer()

    # The graph and the read are queued behind the fault.
    scene.stall(30_000)
    if kind == "address":
        scene.add(total=ctypes.c_void_p(8))
    elif not fake:
        scene.kernels["trap"][1, 1](stream=scene.stream)
    graph.launch(scene.stream)
    future = file.read_into_async(target, 0, stream=scene.stream)
    if fake:
        fake.library.fake_fault(CODES[kind])
    scene.resume()

    first = {"sync": scene.stream.sync, "future": lambda: future.result(5), "end a capture": builder.end_building}
    failures = attempt({**first, **actions, **scene.recipes})
    assert {"sync", "future", "launch", "allocate", "fill", "launch a graph", "read", "event timing"} <= set(failures)
    unclear = {name: text for name, text in failures.items() if not explains(text)}
    assert not unclear, unclear
    succeed(closing(objects))
    del graph, dropped, builder, first, actions
    gc.collect()
    return scene, objects


kept = main(globals())
