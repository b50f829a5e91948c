"""What the other everyday calls of cuda.core cost the host, on NVIDIA's package and on Cupola."""

import importlib
from typing import Any

import numpy as np

from _table import Table, level_with
from _timing import interleave, python_loop
from launch import SOURCE

STATEMENTS = [
    "gpu.set_current()",
    "gpu.compute_capability",
    "gpu.properties.warp_size",
    "gpu.default_stream",
    "gpu.create_stream().close()",
    "gpu.create_event().close()",
    "gpu.sync()",
    "stream.sync()",
    "stream.wait(event)",
    "stream.wait(other)",
    "stream.record(options=timed)",
    "stream.handle",
    "stream.device",
    "event.is_done",
    "event.sync()",
    "event - event",
    "LaunchConfig(grid=(2, 2), block=256)",
    "resource.allocate(1024, stream=stream).close()",
    "a.copy_from(b, stream=stream)",
    "a.copy_to(pinned, stream=stream)",
    "a.fill(0, stream=stream)",
    "a.handle",
    "a.size",
    "a.__dlpack__(max_version=(1, 0))",
    "Buffer.from_handle(address, 1024)",
    "View.from_dlpack(array, stream_ptr=-1).shape",
    "code.get_kernel('add')",
    "kernel.attributes.num_regs",
    "kernel.occupancy.max_potential_block_size(0, 0)",
]


def scene(root: str) -> dict[str, Any]:
    core = importlib.import_module(f"{root}.core")
    gpu = core.Device()
    gpu.set_current()
    stream, timed = gpu.create_stream(), core.EventOptions(timing_enabled=True)
    code = core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{gpu.arch}")).compile("cubin")
    a, b = gpu.allocate(1024, stream=stream), gpu.allocate(1024, stream=stream)
    return {
        "gpu": gpu,
        "stream": stream,
        "other": gpu.create_stream(),
        "timed": timed,
        "event": stream.record(options=timed),
        "resource": gpu.memory_resource,
        "a": a,
        "b": b,
        "address": int(a.handle),
        "pinned": core.LegacyPinnedMemoryResource().allocate(1024),
        "array": np.zeros(256),
        "code": code,
        "kernel": code.get_kernel("add"),
        "LaunchConfig": core.LaunchConfig,
        "Buffer": core.Buffer,
        "View": importlib.import_module(f"{root}.core.utils").StridedMemoryView,
    }


def main() -> None:
    scenes = {"cuda.core": scene("cuda"), "Cupola": scene("cupola")}
    gpu = scenes["Cupola"]["gpu"]
    with Table(gpu.name) as table:
        for statement in STATEMENTS:
            contenders = {title: python_loop(statement, **names) for title, names in scenes.items()}
            medians = interleave(contenders, count=200, rounds=60, settle=gpu.sync)
            table.add(f"`{statement}`", medians, level_with(medians, "cuda.core"))


if __name__ == "__main__":
    main()
