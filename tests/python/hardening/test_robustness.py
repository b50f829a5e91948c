"""Exit, fork, threads, Ctrl-C, faults, other drivers and long runs. docs/robustness.md says what must hold."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from harness import ON_GPU


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("objects_in_globals", ""),
        ("objects_in_cycles", ""),
        ("work_in_flight", ""),
        ("callbacks_running", "finished finished "),
        ("a_handler_registered_before_the_import", "called\n7\nfreed\n"),
        ("daemons_waiting", ""),
        ("daemons_working", ""),
        ("daemons_in_python_that_cupola_called", ""),
        ("daemons_compiling", ""),
        ("a_daemon_compiling_through_the_bindings", ""),
        ("daemons_moving_files", ""),
        ("daemons_starting_cuda", ""),
    ],
)
@pytest.mark.timeout(1800)
def test_exit_is_clean(repeat, name, output):
    assert repeat(f"exits.{name}") == {output}


def test_exit_gives_up_on_a_callback_that_never_ends(run):
    run("exits.a_callback_that_never_ends")


@pytest.mark.parametrize(
    "name",
    [
        "before_cuda_starts",
        pytest.param("while_cuda_starts", marks=pytest.mark.fake),
        "after_cuda_starts",
        "while_threads_use_the_gpu",
        "while_threads_compile_and_read",
    ],
)
def test_a_forked_child_works_or_is_told_to_spawn(run, name):
    run(f"forks.{name}")


@pytest.mark.parametrize(
    "name",
    [
        "sharing",
        "closing_during_use",
        "dropping_exports_while_captures_begin",
        "callbacks_that_drop_things",
        "churning_the_bindings_caches",
        "changing_arguments_during_calls",
        "linking_after_a_refusal",
    ],
)
def test_threads_share_everything(run, name):
    run(f"threads.{name}")


@pytest.mark.fake
def test_with_python_callbacks_no_call_that_may_queue_holds_the_gil(run):
    run("threads.calls_that_hold_the_gil")


@pytest.mark.parametrize(
    "name", ["waits", "a_handler_that_returns", "transfers", "compiles", "the_first_compile", "links"]
)
def test_ctrl_c_stops_a_long_call_and_breaks_nothing(run, name):
    run(f"interrupts.{name}")


def test_an_old_nvrtc_leaves_the_signal_handlers_as_they_were(run):
    site = Path(sys.prefix, "cuda12")
    if not site.is_dir():
        pytest.skip("needs the CUDA 12 wheels that `make setup` installs")
    run("interrupts.the_first_compile", site=site)


def test_an_unhandled_ctrl_c_does_not_wait_for_the_linker(run):
    assert run("interrupts.unhandled", status=-signal.SIGINT).stderr.endswith("KeyboardInterrupt\n")


@pytest.mark.parametrize(
    "kind", ["address", "trap", *(pytest.param(kind, marks=pytest.mark.fake) for kind in ["ecc", "tensor memory"])]
)
def test_after_a_fault_errors_say_so_and_cleaning_up_is_quiet(run, kind):
    assert run("faults.fault", kind).stdout == ""


SINCE_12_8 = {"IfElseNode": "12.8", "SwitchNode": "12.8"}
SINCE_13_0 = dict.fromkeys(
    [
        "ManagedBuffer",
        "ManagedMemoryResource",
        "PinnedMemoryResource",
        "prefetch",
        "allocate from a pinned pool",
        "allocate virtual on the host",
    ],
    "13.0",
)
SINCE_13_1 = {"WorkqueueResource": "13.1"}


@pytest.mark.fake
@pytest.mark.parametrize(
    ("version", "arch", "lacks"),
    [
        (12040, 90, SINCE_12_8 | SINCE_13_0 | SINCE_13_1),
        (12080, 90, SINCE_13_0 | SINCE_13_1),
        (13000, 90, SINCE_13_1),
        (14020, 90, {}),
        (14020, 150, {}),
    ],
)
def test_a_driver_does_all_that_it_can_and_the_rest_names_a_version(run, version, arch, lacks):
    failures = json.loads(run("drivers.everything", env={"FAKE_CUDA_VERSION": version, "FAKE_CUDA_ARCH": arch}).stdout)
    assert failures.keys() == lacks.keys(), failures
    assert all(f"CUDA {lacks[name]}" in text for name, text in failures.items()), failures


MILLION = 1_000_000 if ON_GPU else 4000
# malloc keeps freed memory for each thread, and on a busy machine the emulated GPU starts up to 128 of those.
EXACT_HEAP = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1"}


@pytest.mark.parametrize(
    ("kind", "count"),
    [
        ("launches", MILLION),
        ("allocations", MILLION),
        ("graph_launches", MILLION),
        ("graph_cycles", int(os.environ.get("CUPOLA_TEST_CYCLES", max(MILLION // 10, 2000)))),
        ("files", MILLION // 100),
    ],
)
@pytest.mark.timeout(3000)
def test_a_long_run_leaves_memory_and_descriptors_flat(run, kind, count):
    print(run("soak.soak", kind, count, env=EXACT_HEAP, timeout=3000).stdout)


def test_a_sync_gives_back_what_waiting_graphs_held(run):
    run("soak.backlog", env=EXACT_HEAP)
