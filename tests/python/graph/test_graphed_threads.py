"""cupola.graphed beside other threads, locks, finalizers and signal handlers."""

import _thread
import contextlib
import functools
import gc
import multiprocessing
import os
import queue
import random
import signal
import socket
import sys
import threading
import time
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import cupola
from cupola.core import Device

ops = cupola.module("__global__ void axpy(float a, const float* x, float* y) { *y += a * *x; }")


def floats(value):
    return cupola.array([value], "float32")


def axpy(a, x, y):
    ops.axpy[1, 1](a, x, y)


def test_work_on_another_thread_is_refused_before_it_runs():
    total = floats(0)

    def add():
        axpy(1.0, floats(1), total)

    def with_a_thread():
        threading.Thread(target=add).start()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()

        def with_a_pool():
            pool.submit(add).result()

        for function, line in (with_a_thread, "Thread"), (with_a_pool, "submit"):
            with pytest.raises(cupola.RecordingError, match=f"{line}.*another thread"):
                cupola.graphed(function)()
    for feed in queue.Queue().put, queue.SimpleQueue().put, lambda _: threading.Event().set():
        with pytest.raises(cupola.RecordingError, match="another thread"):
            cupola.graphed(lambda feed=feed: feed(1))()
    assert total.item() == 0 and sys.getprofile() is None


def test_a_lock_may_not_signal_a_thread():
    taken = threading.Lock()
    taken.acquire()
    for wake in (
        lambda: taken.release(),
        lambda: time.sleep(0.001),
        lambda: _thread.start_new_thread(int, ()),
    ):
        with pytest.raises(cupola.RecordingError, match=r"threads.py:\d+: .*another thread"):
            cupola.graphed(wake)()
    assert taken.locked()


@contextlib.contextmanager
def holding(lock):
    with lock:
        yield


@pytest.mark.parametrize("make", [threading.Lock, threading.RLock, threading.Condition, multiprocessing.Lock])
def test_work_under_a_lock_is_refused_since_a_replay_would_not_take_it(make):
    lock, x = make(), floats(1)

    def plainly(y):
        with lock:
            axpy(1.0, y, y)

    def by_a_generator(y):
        with holding(lock):
            axpy(1.0, y, y)

    def by_a_stack(y):
        with contextlib.ExitStack() as stack:
            stack.enter_context(lock)
            axpy(1.0, y, y)

    def by_hand(y):
        lock.acquire()
        try:
            y[...] = 0
        finally:
            lock.release()

    for function in plainly, by_a_generator, by_a_stack, by_hand:
        with pytest.raises(cupola.RecordingError, match=r"threads.py:\d+: `.+`: .*around the call"):
            cupola.graphed(function)(x)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lock.acquire, False).result()
        pool.submit(lock.release).result()
    with pytest.raises(cupola.RecordingError, match="around the call"):
        cupola.graphed(lambda: lock.acquire())()
    lock.release()
    assert x.item() == 1


def test_a_lock_may_guard_the_hosts_data_or_the_whole_call():
    lock, around, x = threading.Lock(), threading.Lock(), floats(1)

    def rate():
        with contextlib.suppress(KeyError), lock:
            raise KeyError
        with lock:
            return 1.0

    @contextlib.contextmanager
    def timer():
        yield
        with lock:
            pass

    def briefly():
        with contextlib.ExitStack() as stack:
            stack.enter_context(threading.RLock())

    @cupola.graphed
    def function(y):
        with timer():
            axpy(rate(), y, y)
        lock.acquire()
        lock.release()
        with lock:
            briefly()
        with timer():
            axpy(rate(), y, y)
        assert threading.current_thread().is_alive() and queue.SimpleQueue().empty() and queue.Queue().empty()

    with around:
        function(x)
        function(x)
    assert (x.item(), function.cache_info().misses) == (16, 1)


def test_a_thread_that_it_wakes_comes_after_its_work():
    ten = floats(10)
    ours, theirs = socket.socketpair()

    def function(y):
        axpy(1.0, y, y)
        ours.send(b"!")

    with theirs, ThreadPoolExecutor(1) as pool, ours:
        for _ in range(10):
            x = floats(1)
            woken = pool.submit(lambda x=x: (theirs.recv(1), axpy(1.0, ten, x)))
            cupola.graphed(function)(x)
            woken.result()
            assert x.item() == 12


def test_work_that_another_thread_does_on_request_runs_on_every_call():
    one, total, x = floats(1), floats(0), floats(1)
    ours, theirs = socket.socketpair()
    ours.settimeout(60)

    def serve():
        while theirs.recv(1):
            axpy(1.0, one, total)
            theirs.send(b"!")

    @cupola.graphed
    def function(y):
        axpy(1.0, y, y)
        ours.send(b"?")
        ours.recv(1)

    with theirs, ThreadPoolExecutor(1) as pool, ours:
        pool.submit(serve)
        for _ in range(3):
            function(x)
        assert (x.item(), total.item()) == (8, 3)
        with pytest.raises(cupola.RecordingError, match=r"threads.py:\d+: .*work that may use its arrays"):
            function(total)


def test_threads_may_share_a_function_and_an_array_while_a_kernel_compiles():
    cold, total = cupola.module("__global__ void k(float* y) { *y += 10; } // unseen").k, floats(0)

    @cupola.graphed
    def function(y):
        axpy(1.0, one, y)
        cold[1, 1](y)

    one = floats(1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(function, [total] * 8))
    assert total.item() == 88


def test_a_finalizer_that_the_collector_runs_is_no_part_of_the_function():
    messages, cycle = queue.SimpleQueue(), type("Cycle", (), {})()
    cycle.itself = cycle
    weakref.finalize(cycle, messages.put, "gone")
    held = [cycle]
    del cycle
    cupola.graphed(lambda: (held.clear(), gc.collect()))()
    assert messages.get_nowait() == "gone"


class Garbage:
    def __init__(self, finalize):
        self.finalize, self.itself = finalize, self

    def __del__(self):
        self.finalize()


def test_the_collector_does_not_start_by_itself_during_a_recording():
    stream, x = Device().create_stream(), floats(1)
    alive, finalized = [], []
    held = [Garbage(lambda: finalized.append(stream.sync()))]

    @cupola.graphed
    def function(y):
        held.clear()
        alive.extend([] for _ in range(10_000))
        assert not gc.isenabled()
        axpy(1.0, y, y)

    function(x)
    function(x)
    gc.collect()
    assert (x.item(), function.cache_info().misses, len(finalized)) == (4, 1, 1) and gc.isenabled()
    gc.disable()
    try:
        cupola.graphed(lambda: None)()
        assert not gc.isenabled()
    finally:
        gc.enable()


@pytest.mark.parametrize("interruption", ["finalizer", "handler"])
def test_work_that_interrupts_a_recording_runs_once(interruption):
    one, count, x = floats(1), floats(0), floats(1)

    def add(*_):
        axpy(1.0, one, count)

    held = [Garbage(add)] if interruption == "finalizer" else [None]

    @cupola.graphed
    def function(y):
        axpy(1.0, y, y)
        if held:
            held.clear()
            gc.collect() if interruption == "finalizer" else signal.raise_signal(signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, functools.partial(add, 0))
    try:
        for _ in range(4):
            function(x)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert (x.item(), count.item(), function.cache_info().misses) == (16, 1, 2)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError, cupola.RecordingError])
def test_a_handlers_work_runs_although_the_function_raises(error):
    one, count, x = floats(1), floats(0), floats(1)

    def handle(*_):
        axpy(1.0, cupola.full(1, 2.0, "float32"), count)
        axpy(1.0, one, count)

    @cupola.graphed
    def function(y):
        axpy(1.0, y, y)
        signal.raise_signal(signal.SIGUSR1)
        axpy(1.0, y, y)
        if error is cupola.RecordingError:
            y.item()
        raise error

    before = signal.signal(signal.SIGUSR1, handle)
    try:
        with pytest.raises(error):
            function(x)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert (x.item(), count.item()) == (2, 3)


def test_a_finalizer_finds_its_array_written_although_the_function_raises():
    total = floats(0)

    @cupola.graphed
    def function():
        Garbage(functools.partial(axpy, 1.0, cupola.full(1, 7.0, "float32"), total))
        gc.collect()
        raise ValueError("its own")

    with pytest.raises(ValueError, match="its own"):
        function()
    assert total.item() == 7


def test_the_finalizer_of_its_own_array_comes_after_its_work():
    total = floats(0)

    @cupola.graphed
    def function():
        own = cupola.full(1, 7.0, "float32")
        Garbage(lambda: axpy(1.0, own, total))

    for _ in range(3):
        function()
    assert total.item() == 21


def test_a_handlers_work_runs_once_whenever_the_signal_comes():
    one, count, x = floats(1), floats(0), floats(0)
    stop, handled, delays = threading.Event(), [], random.Random(0)
    axpy(0.0, one, x)

    def handle(*_):
        axpy(1.0, one, count)
        handled.append(stop.set())

    before = signal.signal(signal.SIGUSR1, handle)
    try:
        for _ in range(100):
            function = cupola.graphed(lambda y: axpy(1.0, one, y))
            sender = threading.Timer(delays.uniform(0, 5e-4), os.kill, (os.getpid(), signal.SIGUSR1))
            sender.start()
            time.sleep(0)
            for _ in range(3):
                function(x)
            sender.join()
        cupola.graphed(lambda: signal.raise_signal(signal.SIGUSR1))()
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert (x.item(), count.item()) == (300, len(handled)) and stop.is_set()


def test_the_child_of_a_fork_collects_though_another_thread_records():
    ours, theirs = socket.socketpair()
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(7 * gc.isenabled()))
    with ThreadPoolExecutor(1) as pool, theirs, ours, warnings.catch_warnings(action="ignore"):
        pool.submit(cupola.graphed(lambda: (theirs.send(b"?"), theirs.recv(1))))
        ours.recv(1)
        child.start()
        ours.send(b"!")
    child.join()
    assert child.exitcode == 7 and gc.isenabled()
