"""Compile a CUB kernel, count the bytes of a file with it, and check the counts on the CPU."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
import time
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cupola._cli._progress import progress_bar

if TYPE_CHECKING:
    from cupola.core import Device, ObjectCode
    from cupola.io import File

_SOURCE = Path(__file__).with_name("histogram.cu")
_TILE = 4096
_CPU_BLOCK = 1 << 24
_BAR_WIDTH = 48


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", type=Path, help="by default, Cupola's own compiled module")


@contextlib.contextmanager
def _stage(name: str) -> Iterator[list[str]]:
    """Time a stage and print its line, with what the stage adds to the list."""
    details: list[str] = []
    start = time.perf_counter()
    yield details
    print(f"{name:<18}{(time.perf_counter() - start) * 1000:9.1f} ms  {', '.join(details)}".rstrip())


def _show(counts: Sequence[int]) -> None:
    rows = [sum(counts[first : first + 16]) for first in range(0, 256, 16)]
    block = "█" if (sys.stdout.encoding or "").lower().startswith("utf") else "#"
    print("\nBytes")
    for index, count in enumerate(rows):
        bar = block * -(-count * _BAR_WIDTH // max(*rows, 1))
        print(f"{index * 16:02x}-{index * 16 + 15:02x}  {bar:<{_BAR_WIDTH}} {count:>15,}")


def _count_on(gpu: Device, code: ObjectCode, file: File) -> list[int]:
    stream = gpu.create_stream()
    counts = array("Q", [0] * 256)
    with _stage("Load the kernel") as details:
        histogram = code.get_kernel("histogram")
        details.append(histogram.signature)
    with _stage("Read to the GPU") as details, progress_bar("Reading") as progress:
        data = file.read(device=gpu, progress=progress)
        details += filter(None, [file.backend, file.method])
    with _stage("Count on the GPU"):
        totals = gpu.allocate(256 * counts.itemsize, stream=stream)
        totals.fill(0, stream=stream)
        histogram[data.size // _TILE + 1, 256, stream](data, data.size, totals)
        totals.copy_to(counts, stream=stream)
    return list(counts)


def _count_on_cpu(path: Path, size: int) -> list[int]:
    """It reads the file again, in the ordinary way, so that the transfer is checked too."""
    from cupola import _core

    counts = [0] * 256
    with path.open("rb") as file:
        while block := file.read(min(size - file.tell(), _CPU_BLOCK)):
            counts = [old + new for old, new in zip(counts, _core._count_bytes(block), strict=True)]
    return counts


def _run_emulated(path: Path, obstacle: Exception) -> int:
    """A driver that found no GPU stays loaded, so the emulated one needs a new process."""
    import subprocess

    print(f"No GPU can be used: {str(obstacle).splitlines()[0].partition(' To fix it:')[0]}")
    print("So this runs on the emulated GPU, which checks the kernel too. Its times are not a GPU's.\n", flush=True)
    command = [sys.executable, "-m", "cupola", "demo", "--", str(path)]
    return subprocess.call(command, env={**os.environ, "CUPOLA_DRIVER": "emulated", "CUPOLA_EMULATOR_DEVICES": "1"})


def run(arguments: argparse.Namespace) -> int:
    from cupola import _core, pathfinder
    from cupola.core import CUDAError, Device, Program, ProgramOptions
    from cupola.io import File

    path = arguments.file or Path(_core.__file__)
    try:
        with _stage("Start the GPU") as details:
            gpu = Device(0)
            gpu.set_current()
            details.append(gpu.name)
    except (CUDAError, RuntimeError) as error:
        if os.environ.get("CUPOLA_DRIVER"):
            raise
        return _run_emulated(path, error)
    with _stage("Open the file") as details:
        file = File(path)
        details += [ascii(path.name)[1:-1], f"{file.size:,} bytes"]
    with _stage("Find the toolkit") as details:
        toolkit = pathfinder.toolkit()
        details.append(f"CUDA {'.'.join(map(str, toolkit.version))} in {toolkit.root}")
    with _stage("Compile") as details:
        program = Program(_SOURCE.read_text(), "c++", ProgramOptions(name=_SOURCE.name))
        code = program.compile("cubin", name_expressions=["histogram"])
        details.append(f"{len(code.code):,} bytes for sm_{gpu.arch}")

    counts = _count_on(gpu, code, file)
    with _stage("Count on the CPU") as details:
        wrong = [byte for byte, count in enumerate(_count_on_cpu(path, file.size)) if counts[byte] != count]
        details.append(f"{len(wrong)} of the 256 counts differ" if wrong else "all 256 counts agree")
    if wrong:
        raise RuntimeError(f"the GPU's counts are wrong, first that of byte {wrong[0]}")
    _show(counts)
    return 0
