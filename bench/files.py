"""Moving 2 GiB between a file and the GPU. It needs torch and safetensors, and takes KvikIO if that is installed.

The file is made in TMPDIR, and a copy for cuFile in /dev/shm, the one place where cuFile needs no udev.
Run directly, it takes `sweep` to try other chunk sizes and numbers of threads.
"""

import contextlib
import mmap
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from _table import Table, format_time, ratio, verdict
from _timing import in_new_processes, interleave
from cupola import io
from cupola.core import CUDAError, Device

SIZE = 2 << 30
THREADS = min(len(os.sched_getaffinity(0)), 16)

Contenders = Mapping[str, Callable[[], object]]


def compare(
    title: str,
    contenders: Contenders,
    rounds: int,
    least: float | None = None,
    settle: Callable[[], object] = lambda: None,
) -> None:
    """A table of speeds against the first contender's. Cupola's, whose names are code, should reach `least`."""

    def waited(action: Callable[[], object]) -> Callable[[int], object]:
        return lambda _: (action(), torch.cuda.synchronize())

    medians = interleave(
        {name: waited(action) for name, action in contenders.items()}, count=1, rounds=rounds, settle=settle
    )
    floor, *others = medians
    with Table(title, lambda speed: f"{speed / 1e9:.1f} GB/s") as table:
        for name in others:
            speeds = {floor: SIZE / medians[floor], "Speed": SIZE / medians[name]}
            goals = [verdict("Ratio", ratio(speeds, "Speed"), least=least)] if least and name.startswith("`") else []
            table.add(name, speeds, *goals)


def reader(path: Path, target: torch.Tensor, **options: object) -> Callable[[], object]:
    file = io.File(path, **options)
    return lambda: file.read_into(target, 0)


def rivals(path: Path, target: torch.Tensor, stack: contextlib.ExitStack) -> Contenders:
    found = {}
    copy = Path(shutil.copy(path, stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))))
    try:
        found["cuFile, compatibility mode, on tmpfs"] = reader(copy, target, backend="cufile")
        found["The ring, on tmpfs"] = reader(copy, target)
    except CUDAError as error:
        print(f"cuFile is left out: {error}", file=sys.stderr)
    os.environ.update(KVIKIO_COMPAT_MODE="ON", KVIKIO_NTHREADS=str(THREADS), KVIKIO_AUTO_DIRECT_IO_READ="OFF")
    try:
        import kvikio

        file = stack.enter_context(kvikio.CuFile(path))
        found[f"KvikIO, {THREADS} threads"] = lambda: file.read(target)
    except ImportError as error:
        print(f"KvikIO is left out: {error}", file=sys.stderr)
    return found


def cached(path: Path, target: torch.Tensor, pinned: torch.Tensor) -> None:
    stream, file = Device(0).create_stream(), io.File(path)
    with contextlib.ExitStack() as stack:
        contenders = {
            "A copy from pinned memory": lambda: target.copy_(pinned, non_blocking=True),
            "`read_into`": reader(path, target),
            "`read_into`, in a stream's order": lambda: file.read_into(target, 0, stream=stream),
        }
        compare("From the page cache", contenders | dict(rivals(path, target, stack)), 7, least=0.65)
    loaders = {
        "`safetensors.torch.load_file`": lambda: load_file(path, device="cuda"),
        "`load_safetensors`, then `torch.from_dlpack`": lambda: [
            *map(torch.from_dlpack, io.load_safetensors(path).values())
        ],
    }
    compare("256 tensors", loaders, 3, least=5)


def sweep(path: Path, target: torch.Tensor, pinned: torch.Tensor) -> None:
    contenders = {"A copy from pinned memory": lambda: target.copy_(pinned, non_blocking=True)}
    for threads in (8, 12, 16):
        for kib in (512, 1024, 2048):
            contenders[f"{threads} threads, {kib} KiB"] = reader(path, target, threads=threads, chunk_size=kib << 10)
    compare("Tuning", contenders, 5)


def cold(path: Path, target: torch.Tensor) -> None:
    descriptor, direct = os.open(path, os.O_RDONLY), os.open(path, os.O_RDONLY | os.O_DIRECT)
    os.fsync(descriptor)
    chunk = 1 << 20
    slots = [mmap.mmap(-1, chunk) for _ in range(THREADS)]

    def read_share(index: int) -> None:
        for offset in range(index * chunk, SIZE, THREADS * chunk):
            os.preadv(direct, [slots[index]], offset)

    file = io.File(path)
    with ThreadPoolExecutor(THREADS) as pool:
        contenders = {
            "Parallel `O_DIRECT` reads to the host": lambda: list(pool.map(read_share, range(THREADS))),
            "`read_into`": lambda: file.read_into(target, 0),
        }
        compare("Cold", contenders, 3, 0.9, lambda: os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED))


def writes(path: Path, source: torch.Tensor) -> None:
    with io.File(path, "r+") as file, open(path, "r+b", buffering=0) as plain:
        contenders = {
            "`tensor.cpu()`, then `numpy.tofile`": lambda: (plain.seek(0), source.cpu().numpy().tofile(plain)),
            "`write`": lambda: file.write(source, 0),
        }
        compare("Writing to the page cache", contenders, 1)


def set_up(path: Path) -> None:
    start = (
        "from cupola import io; from cupola.core import Device; gpu = Device(0);"
        f"target = gpu.allocate(64 << 20, stream=gpu.default_stream); gpu.sync(); path = {str(path)!r};"
    )
    read = "start_ = time.perf_counter(); io.File(path).read_into(target);"
    times = in_new_processes({"first": start + read, "second": start + read + read}, rounds=1)
    first, second = map(format_time, times.values())
    print(f"\nThe first read of 64 MiB in a process takes {first}, and the second {second}.")


def main() -> None:
    print(f"{Device(0).name}, {THREADS} threads; cuFile: {io.support()}", file=sys.stderr)
    expected = torch.randint(256, (SIZE,), dtype=torch.uint8, device="cuda")
    pinned = torch.empty(SIZE, dtype=torch.uint8, pin_memory=True).copy_(expected)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.safetensors"
        save_file({f"layer.{n:03}": part for n, part in enumerate(pinned.chunk(256))}, path)
        target = torch.zeros_like(expected)
        io.File(path).read_into(target, path.stat().st_size - SIZE)
        assert torch.equal(target, expected)
        if "sweep" in sys.argv:
            sweep(path, target, pinned)
        cached(path, target, pinned)
        cold(path, target)
        writes(path, target)
        set_up(path)
    print(f"\nThe whole benchmark leaves {io.pinned_bytes() >> 20} MiB pinned.")


if __name__ == "__main__":
    main()
