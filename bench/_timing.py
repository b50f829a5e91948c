"""Timing that survives drift: contenders take turns in one process, and are compared by their medians."""

import ctypes
import gc
import itertools
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

BUILD = Path(os.environ.get("CUPOLA_BUILD", "build/release")).resolve()

Loop = Callable[[int], object]
"""Does the thing being measured a given number of times."""


def load_loops(name: str) -> ctypes.CDLL:
    """The C++ loops built from bench/<name>.cpp. Import Cupola first, so that both use one copy of the library."""
    return ctypes.CDLL(str(BUILD / "bench" / f"{name}.so"))


def python_loop(statement: str, **names: object) -> Loop:
    """A loop over `statement`, with `names` as its local variables, so that no call of ours is timed with it."""
    scope: dict[str, object] = {"repeat": itertools.repeat}
    exec(f"def loop(count_, {', '.join(names)}):\n for _ in repeat(None, count_): {statement}", scope)
    loop = scope["loop"]
    assert callable(loop)
    return lambda count: loop(count, **names)


def interleave(
    contenders: Mapping[str, Loop],
    *,
    count: int,
    rounds: int,
    settle: Callable[[], object] = lambda: None,
    warm_up: int = 0,
) -> dict[str, float]:
    """The median seconds a repeat of each contender. `warm_up` repeats and `settle` run, untimed, before each turn."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    order = list(contenders)
    shuffler = random.Random(0)
    gc.disable()
    try:
        for _ in range(rounds + 1):
            shuffler.shuffle(order)
            for name in order:
                if warm_up:
                    contenders[name](warm_up)
                settle()
                start = time.perf_counter()
                contenders[name](count)
                samples[name].append((time.perf_counter() - start) / count)
    finally:
        gc.enable()
    # The first round only warms up.
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


def in_new_processes(statements: Mapping[str, str], *, rounds: int, with_start_up: bool = False) -> dict[str, float]:
    """The median seconds that each statement takes as the first thing a new interpreter does.

    A statement may set `start_` to leave its own set-up out. All processes share the clock.
    """
    samples: dict[str, list[float]] = {name: [] for name in statements}
    for _ in range(rounds + 1):
        for name, statement in statements.items():
            start = time.perf_counter() if with_start_up else "time.perf_counter()"
            code = f"import time; start_ = {start}\n{statement}\nprint(time.perf_counter() - start_)"
            output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
            samples[name].append(float(output.split()[-1]))
    return {name: statistics.median(times[1:]) for name, times in samples.items()}
