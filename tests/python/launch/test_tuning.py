"""cupola.bench and cupola.autotune. The search itself is tested in C++."""

import numpy as np
import pytest

import cupola
from cupola.core import Device

SOURCE = """
#include "factor.h"
template <class T, int ITEMS> __global__ void add(const T* x, T* y, int n) {
  int i = (blockIdx.x * blockDim.x + threadIdx.x) * ITEMS;
  for (int k = 0; k < ITEMS && i < n; ++k, ++i) y[i] += (BROKEN ? 0 : FACTOR) * x[i];
}"""


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.setenv("CUPOLA_CACHE", str(tmp_path / "cache"))
    (tmp_path / "add.cu").write_text(SOURCE)
    (tmp_path / "factor.h").write_text("#define FACTOR 1")

    def make(candidates=None, **settings):
        candidates = candidates or {"ITEMS": [1, 2], "block": [32, 64], "BROKEN": False}
        over = lambda config, x, y, n: -(-n // config.ITEMS)  # noqa: E731
        return cupola.autotune(cupola.module(tmp_path / "add.cu").add, candidates, **{"over": over, **settings})

    return make


def arrays(n=100):
    return cupola.full(n, 2, "float32"), cupola.full(n, 1, "float32"), n


def test_bench_gives_seconds():
    x, y, n = arrays(32)
    kernel = cupola.kernel("__global__ void k(float* y) { y[threadIdx.x] = 0; }", "k")
    timing = cupola.bench(lambda: kernel[1, n](y), warmup=0, duration=0)
    assert len(timing.samples) == 5 and timing.median == sorted(timing.samples)[2] and timing.spread >= 0
    assert "5 runs" in repr(timing)
    with pytest.raises(TypeError, match="such as a lambda"):
        cupola.bench(x)


def test_the_choice_is_stored_until_the_code_changes(make, tmp_path, capsys):
    def run(n=100):
        tuned, (x, y, n) = make(), arrays(n)
        tuned(x, y, n)
        return tuned.results[0], set(y.numpy().tolist())

    first, values = run()
    assert values == {3} and not first.was_stored and "Tuning add: compiling 2" in capsys.readouterr().err
    again, values = run()
    assert values == {3} and again.was_stored and again.trials == first.trials and capsys.readouterr().err == ""
    assert not run(50)[0].was_stored
    (tmp_path / "factor.h").write_text("#define FACTOR 2")
    edited, values = run()
    assert values == {5} and not edited.was_stored
    cupola.cache.clear()
    assert not run()[0].was_stored


def test_a_stored_choice_does_not_outlive_its_reference_or_its_launch(make):
    candidates = {"ITEMS": 1, "block": 128, "BROKEN": [True, False]}
    for expected, was_stored in (1, False), (3, False), (3, True):
        tuned, (x, y, n) = make(candidates, reference=np.full(100, expected), progress=False), arrays()
        tuned(x, y, n)
        assert set(y.numpy().tolist()) == {expected} and tuned.results[0].was_stored == was_stored
    for over, was_stored in (100, False), (100, True), (50, False):
        tuned = make(over=over, progress=False)
        tuned(*arrays()[:2], 32)
        assert tuned.results[0].was_stored == was_stored


def test_empty_work_launches_nothing(make):
    tuned = make()
    tuned(*arrays(0))
    assert tuned.results == []
    with pytest.raises(ValueError, match="block must be"):
        make({"ITEMS": 1, "block": 0})(*arrays())


def test_a_reference_and_a_condition_leave_the_right_candidates(make):
    stages = set()
    tuned = make(
        {"ITEMS": [1, 3], "block": 32, "BROKEN": [True, False]},
        where=lambda config, x, y, n: n % config.ITEMS == 0,
        reference=lambda x, y, n: x.numpy() + y.numpy(),
        progress=lambda stage, done, total: stages.add(stage),
    )
    x, y, n = arrays()
    results = tuned.tune(x, y, n)
    assert [each.outcome for each in results.trials] == ["wrong result", "timed", "skipped", "skipped"]
    assert results.best == {"ITEMS": 1, "block": 32, "BROKEN": False} and stages == {"compiling", "timing"}
    assert (
        repr(results).splitlines()[2].startswith("ITEMS=1, block=32, BROKEN=false") and "<svg" in results._repr_html_()
    )
    assert y.numpy().tolist() == [1] * n
    stream = Device().create_stream()
    tuned(x, y, n, stream=stream)
    stream.sync()
    assert y.numpy().tolist() == [3] * n


def test_a_graphed_function_takes_a_kernel_that_is_tuned_already(make):
    tuned = make(progress=False)
    twice = cupola.graphed(lambda x, y, n: [tuned(x, y, n) for _ in range(2)] and None)
    x, y, n = arrays()
    with pytest.raises(cupola.RecordingError, match="call the plain function once"):
        twice(x, y, n)
    tuned(x, y, 1)
    for count in 2, 100:
        twice(x, y, count)
    assert y.numpy()[[0, 1, 99]].tolist() == [11, 9, 5]


def test_a_graphed_function_records_again_only_for_numbers_that_shape_the_launch(make):
    for over, misses in (lambda config, x, y, n: len(x), 1), (lambda config, x, y, n: n, 3):
        tuned, (x, y, _) = make(progress=False, over=over), arrays()
        tuned(x, y, 1)
        add = cupola.graphed(tuned)
        for count in 1, 2, 100:
            add(x, y, count)
        assert y.numpy()[[0, 1, 99]].tolist() == [9, 5, 3] and add.cache_info().misses == misses


def test_an_error_in_a_callback_ends_the_search(make):
    def stop(stage, done, total):
        if done:
            raise KeyboardInterrupt

    x, y, n = arrays()
    with pytest.raises(KeyboardInterrupt):
        make(progress=stop)(x, y, n)
    assert y.numpy().tolist() == [1] * n


@pytest.mark.parametrize(
    ("candidates", "settings", "error", "text"),
    [
        ({"ITEMS": [1]}, {}, TypeError, "needs a block size"),
        ({"block": [32]}, {"block": 32}, TypeError, "give the block once"),
        ({"block": [32]}, {"grid": 1}, TypeError, "give the grid once"),
        ({"block": []}, {}, ValueError, "not none"),
        ({"block": range(200), "ITEMS": range(200)}, {}, ValueError, "at most 10000"),
        ({"block": 32, "-o x": 1}, {}, ValueError, "cannot be the name"),
        ({"block": 32, "ITEMS": [None]}, {}, TypeError, "ITEMS must be an int"),
        ({"block": 32, "ITEMS": 1}, {}, ValueError, r"(?s)no candidate works.*BROKEN"),
        ({"block": 32, "ITEMS": 1, "BROKEN": 0}, {"reference": np.ones(3)}, ValueError, "the reference has 3 elements"),
    ],
)
def test_mistakes_are_named(make, candidates, settings, error, text):
    with pytest.raises(error, match=text):
        make(candidates, progress=False, **settings)(*arrays())


def test_a_variable_may_be_scratch_memory_if_the_user_says_so():
    ops = cupola.module(
        "__device__ int used; __global__ void k(int* y) { if (!threadIdx.x) used = blockDim.x, *y = 1; }"
    )
    settings, y = {"grid": 1, "store": False, "progress": False}, cupola.zeros(1, "int32")
    with pytest.raises(ValueError, match=r"the variable used has 2 in element 0, not 1 .* check_variables=False"):
        cupola.autotune(ops.k, {"block": [1, 2]}, **settings)(y)
    cupola.autotune(ops.k, {"block": [1, 2]}, check_variables=False, **settings)(y)
    assert y.item() == 1
