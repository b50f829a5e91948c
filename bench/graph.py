"""What capturing and launching a graph cost beside C, and how building, updating and dropping grow with its size."""

import ctypes
import functools
import importlib
import importlib.util
import itertools
import statistics
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from _timing import Loop, format_time, interleave, load_loops, python_loop, report
from cupola.core import Device, Stream
from cupola.core.graph import GraphDefinition, capture
from launch import SOURCE

LAUNCHES = 100
CAPTURE = f"""
  builder = stream.create_graph_builder().begin_building()
  for _ in repeat(None, {LAUNCHES}): launch(builder, config, kernel, a, b, c, n)
  builder.end_building().close()"""


def scene(root: str, ours: Stream) -> dict[str, Any]:
    core = importlib.import_module(f"{root}.core")
    gpu = core.Device()
    gpu.set_current()
    stream = ours if root == "cupola" else gpu.create_stream(ours)
    kernel = core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{gpu.arch}")).compile("cubin").get_kernel("add")
    names = {"launch": core.launch, "stream": stream, "config": core.LaunchConfig(grid=1, block=256), "kernel": kernel}
    n = 256 if root == "cupola" else np.int32(256)
    return names | {"n": n} | {name: gpu.allocate(1024, stream=stream) for name in "abc"}


def captured(names: dict[str, Any], launches: int) -> Any:
    builder = names["stream"].create_graph_builder().begin_building()
    for _ in range(launches):
        names["launch"](builder, *(names[name] for name in ["config", "kernel", "a", "b", "c", "n"]))
    return builder.end_building()


def beside_c(stream: Stream, scenes: dict[str, dict[str, Any]]) -> None:
    loops = load_loops("graph")
    loops.set_up.restype = loops.instantiate_in_c.restype = ctypes.c_void_p
    native = ctypes.c_void_p(loops.set_up(SOURCE.encode(), ctypes.c_void_p(stream.__cuda_stream__()[1])))
    capturing: dict[str, Loop] = {
        "C (the floor)": lambda count: loops.capture_and_drop_in_c(native, 1, LAUNCHES, count),
        "C, a CUkernel": lambda count: loops.capture_and_drop_in_c(native, 0, LAUNCHES, count),
        "Cupola, C++": lambda count: loops.capture_and_drop_in_cpp(native, LAUNCHES, count),
    }
    capturing |= {title: python_loop(CAPTURE, **names) for title, names in scenes.items()}
    report(f"Capture and drop {LAUNCHES} launches", interleave(capturing, count=10, rounds=100, settle=stream.sync))

    for size in [1, LAUNCHES]:
        launching: dict[str, Loop] = {}
        for title, with_user_object in [("C (the floor)", 0), ("C, with a user object", 1)]:
            executable = ctypes.c_void_p(loops.instantiate_in_c(native, with_user_object, size))
            launching[title] = functools.partial(loops.launch_in_c, native, executable)
        for title, names in scenes.items():
            graph = captured(names, size).complete()
            launching[title] = python_loop("graph.launch(stream)", graph=graph, stream=names["stream"])
        report(f"Launch a graph of {size}", interleave(launching, count=50, rounds=60, settle=stream.sync))


def life(names: dict[str, Any], size: int) -> Iterator[str]:
    """Takes a graph through its life, naming each stage once it is done."""
    config, kernel, stream, arguments = names["config"], names["kernel"], names["stream"], [names[n] for n in "abcn"]
    with capture(stream) as builder:
        for _ in range(size):
            kernel[1, 256](*arguments)
    yield "Capture"
    definition = GraphDefinition()
    nodes = [definition.launch(config, kernel, *arguments)]
    for _ in range(size - 1):
        nodes.append(nodes[-1].launch(config, kernel, *arguments))
    yield "Add nodes"
    graph = definition.instantiate()
    yield "Instantiate"
    graph.update(builder)
    yield "Update the whole graph"
    for node in nodes:
        node.update(args=arguments)
    yield "Update each node of the definition"
    for node in nodes:
        graph[node].update(config=config, kernel=kernel, args=arguments)
    yield "Update each node of the graph"
    clone = definition.clone()
    yield "Clone"
    for node in nodes:
        node.destroy()
    yield "Destroy each node"
    del builder, definition, nodes, node, graph, clone
    stream.sync()
    yield "Drop"


def scaling(names: dict[str, Any]) -> None:
    sizes = [1_000, 10_000]
    samples: dict[str, dict[int, list[float]]] = {}
    for _, size in itertools.product(range(3), sizes):
        start = time.perf_counter()
        for stage in life(names, size):
            samples.setdefault(stage, {}).setdefault(size, []).append((time.perf_counter() - start) / size)
            start = time.perf_counter()
    print("\n| For each node | Of 1,000 | Of 10,000 | Ratio |\n|---|---|---|---|")
    for stage, times in samples.items():
        small, large = (statistics.median(times[size]) for size in sizes)
        print(f"| {stage} | {format_time(small)} | {format_time(large)} | {large / small:.2f} |")


def main() -> None:
    stream = Device().create_stream()
    scenes = {"Cupola, Python": scene("cupola", stream)}
    if importlib.util.find_spec("cuda.core"):
        scenes["cuda.core"] = scene("cuda", stream)
    print(f"\nGraphs on {Device().name}")
    beside_c(stream, scenes)
    scaling(scenes["Cupola, Python"])


if __name__ == "__main__":
    main()
