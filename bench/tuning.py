"""Tuning the matrix product of examples/tuned_matmul.py, beside Kernel Tuner, and what a tuned launch costs."""

import importlib.util
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import cupola
from _table import Table, ratio, verdict
from _timing import interleave, python_loop
from cupola.core import Device

sys.path.append(str(Path(__file__).parent.parent / "examples"))
import tuned_matmul as example

SIZE = int(os.environ.get("CUPOLA_BENCH_SIZE", "2048"))


def kernel_tuner(a: Any, b: Any, expected: Any) -> dict[str, int]:
    from kernel_tuner import tune_kernel

    # It takes the block from parameters of its own, which follow from the others.
    parameters = example.CANDIDATES | {"block_size_x": [8, 16, 32], "block_size_y": [8, 16, 32]}
    results, _ = tune_kernel(
        "matmul",
        example.SOURCE,
        (SIZE, SIZE),
        [a, b, np.zeros_like(a), np.int32(SIZE)],
        parameters,
        grid_div_x=["SIDE", "COLUMNS"],
        grid_div_y=["SIDE", "ROWS"],
        restrictions=["block_size_x == SIDE", "block_size_y == SIDE"],
        answer=[None, None, expected, None],
        atol=0.05,
        lang="cupy",
        quiet=True,
    )
    best = min((each for each in results if isinstance(each.get("time"), float)), key=lambda each: each["time"])
    return {name: best[name] for name in example.CANDIDATES}


def search(table: Table) -> None:
    a, b = np.random.default_rng(0).standard_normal((2, SIZE, SIZE), "float32")
    expected, times, choices = a @ b, {}, {}
    args = cupola.array(a), cupola.array(b), cupola.zeros(a.shape, "float32"), SIZE
    if importlib.util.find_spec("kernel_tuner"):
        start = time.perf_counter()
        choices["Kernel Tuner"] = kernel_tuner(a, b, expected)
        times["Kernel Tuner"] = time.perf_counter() - start
    start = time.perf_counter()
    choices["Cupola"] = example.tuned(example.CANDIDATES, reference=expected).tune(*args).best
    times["Cupola"] = time.perf_counter() - start
    table.add("A search of 48 candidates", times, verdict("Ratio", ratio(times, "Cupola"), most=0.25))

    kernels = {name: example.tuned([choice]) for name, choice in choices.items()}
    rounds = [{name: cupola.bench(lambda k=k: k(*args)).median for name, k in kernels.items()} for _ in range(5)]
    medians = {name: float(np.median([each[name] for each in rounds])) for name in kernels}
    table.add("The kernel that it picks", medians, verdict("Ratio", ratio(medians, "Cupola"), most=1.03))


def launches(table: Table) -> None:
    choice = {"SIDE": 8, "ROWS": 1, "COLUMNS": 1}
    names = {name: cupola.zeros((8, 8), "float32") for name in "abc"}
    plain = cupola.module(example.SOURCE, define_macro=choice).matmul
    contenders = {
        "Plain": python_loop("k[1, (8, 8)](a, b, c, 8)", k=plain, **names),
        "Tuned": python_loop("k(a, b, c, 8)", k=example.tuned([choice]), **names),
    }
    medians = interleave(contenders, count=400, rounds=100, settle=Device().sync)
    table.add("The host's time", medians, verdict("Ratio", ratio(medians, "Tuned"), most=1.1))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # Neither finds compiled code from an earlier run.
        os.environ["CUPOLA_CACHE"] = os.environ["CUPY_CACHE_DIR"] = folder
        os.environ["CUDA_CACHE_DISABLE"] = "1"
        with Table(Device().name) as table:
            search(table)
        with Table("A launch") as table:
            launches(table)


if __name__ == "__main__":
    main()
