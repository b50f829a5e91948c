"""Many small launches on three tensors that change with every call, beside C, torch's graphs and Triton."""

import ctypes
import importlib.util
import itertools
from collections.abc import Callable

import torch

import cupola
from _table import Table, ratio, verdict
from _timing import Loop, interleave, load_loops, python_loop
from launch import SOURCE

KERNEL = cupola.module(SOURCE).add
TARGETS = {("The host's time", 100): 0.12, ("Until it is done", 100): 0.25, ("The host's time", 10): 0.4}


def in_c(launches: int, stream: int) -> dict[str, Loop]:
    loops = load_loops("replay")
    loops.set_up.restype = ctypes.c_void_p
    scene = ctypes.c_void_p(loops.set_up(SOURCE.encode(), ctypes.c_void_p(stream), launches))
    return {
        "C, a loop": lambda count: loops.launch_each(scene, count),
        "C, a graph": lambda count: loops.update_and_launch(scene, count),
    }


def with_copies(plain: Callable[..., None]) -> Callable[..., None]:
    """torch.cuda.graph replays on the same memory, so the inputs are copied in and the output out."""
    x, y, z = (torch.zeros(256, device="cuda") for _ in range(3))
    plain(x, y, z)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        plain(x, y, z)

    def call(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
        x.copy_(a)
        y.copy_(b)
        graph.replay()
        c.copy_(z)

    return call


def in_python(launches: int) -> dict[str, Loop]:
    def plain(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
        for _ in range(launches):
            KERNEL[1, 256](a, b, c, 256)

    functions = {
        "`cupola.graphed`": cupola.graphed(plain),
        "`torch.cuda.graph`": with_copies(plain),
        "Cupola, a loop": plain,
    }
    if importlib.util.find_spec("triton"):
        from _triton_add import add

        functions["Triton"] = lambda a, b, c: [add[(1,)](a, b, c, 256) for _ in range(launches)] and None
    sets = [[torch.rand(256, device="cuda") for _ in range(3)] for _ in range(2)]
    for function, (a, b, c) in itertools.product(functions.values(), sets):
        function(a, b, c.zero_())
        assert torch.equal(c, a + b)
    return {name: python_loop("f(*next(sets))", f=f, sets=itertools.cycle(sets)) for name, f in functions.items()}


def main() -> None:
    stream = torch.cuda.Stream()
    torch.cuda.set_stream(stream)
    with Table(torch.cuda.get_device_name()) as table:
        for launches in 100, 10:
            queued = in_c(launches, stream.cuda_stream) | in_python(launches)
            done = {name: lambda count, f=f: (f(count), stream.synchronize()) for name, f in queued.items()}
            # Few enough calls a turn that the queue never fills: then the GPU's pace would hide the host's cost.
            for case, loops, count in [("The host's time", queued, 400 // launches), ("Until it is done", done, 1)]:
                # So short a turn would otherwise time the cache misses that the other contenders leave.
                medians = interleave(loops, count=count, rounds=200, settle=stream.synchronize, warm_up=2)
                most = TARGETS.get((case, launches))
                goals = [verdict("Of the C loop", ratio(medians, "`cupola.graphed`"), most=most)] if most else []
                table.add(f"{case}, {launches} launches", medians, *goals)


if __name__ == "__main__":
    main()
