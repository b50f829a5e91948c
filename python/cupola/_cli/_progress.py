import contextlib
import shutil
import sys
import time
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """A `progress` callback that draws on a terminal's stderr, and wipes the line afterwards. Elsewhere it is None."""
    if not sys.stderr.isatty():
        yield None
        return
    start = time.perf_counter()
    drawn = 0

    def draw(done: int, total: int) -> None:
        nonlocal drawn
        share = done / total if total else 1
        figures = f"{share:4.0%} {done / 1e9 / (time.perf_counter() - start):5.1f} GB/s"
        columns = shutil.get_terminal_size().columns - 1
        width = max(min(columns - len(label) - len(figures) - 4, 40), 0)
        line = f"{label} [{'#' * int(share * width):<{width}}] {figures}"[:columns]
        drawn = len(line)
        print(f"\r{line}", end="", file=sys.stderr, flush=True)

    try:
        yield draw
    finally:
        print(f"\r{' ' * drawn}\r", end="", file=sys.stderr, flush=True)
