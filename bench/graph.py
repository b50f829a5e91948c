"""What capturing and launching a graph cost beside C, and how building, updating and dropping grow with its size."""

import ctypes
import functools
import importlib
import itertools
import statistics
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from _table import Table, level_with
from _timing import Loop, interleave, load_loops, python_loop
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


def beside_c(table: Table, stream: Stream, scenes: dict[str, dict[str, Any]]) -> None:
    loops = load_loops("graph")
    loops.set_up.restype = loops.instantiate_in_c.restype = ctypes.c_void_p
    native = ctypes.c_void_p(loops.set_up(SOURCE.encode(), ctypes.c_void_p(stream.__cuda_stream__()[1])))
    capturing: dict[str, Loop] = {
        "C": lambda count: loops.capture_and_drop_in_c(native, LAUNCHES, count),
        "Cupola, C++": lambda count: loops.capture_and_drop_in_cpp(native, LAUNCHES, count),
    }
    capturing |= {title: python_loop(CAPTURE, **names) for title, names in scenes.items()}
    medians = interleave(capturing, count=10, rounds=100, settle=stream.sync)
    table.add(f"Capture and drop {LAUNCHES} launches", medians, level_with(medians, "cuda.core"))

    for size, case in [(1, "1 kernel"), (LAUNCHES, f"{LAUNCHES} kernels")]:
        launching: dict[str, Loop] = {}
        for title, with_user_object in [("C", 0), ("C, a user object", 1)]:
            executable = ctypes.c_void_p(loops.instantiate_in_c(native, with_user_object, size))
            launching[title] = functools.partial(loops.launch_in_c, native, executable)
        for title, names in scenes.items():
            graph = captured(names, size).complete()
            launching[title] = python_loop("graph.launch(stream)", graph=graph, stream=names["stream"])
        medians = interleave(launching, count=50, rounds=100, settle=stream.sync)
        table.add(f"Launch a graph of {case}", medians, level_with(medians, "cuda.core"))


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
    with Table("For each node, from Python") as table:
        for stage, times in samples.items():
            table.add(stage, {f"Of {size:,}": statistics.median(times[size]) for size in sizes})


def main() -> None:
    stream = Device().create_stream()
    scenes = {"Cupola": scene("cupola", stream), "cuda.core": scene("cuda", stream)}
    with Table(Device().name) as table:
        beside_c(table, stream, scenes)
    scaling(scenes["Cupola"])


if __name__ == "__main__":
    main()
