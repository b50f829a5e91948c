import asyncio
import concurrent.futures
import errno
import gc
import os
import pty
import random
import subprocess
import sys
import time
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cupola import io
from cupola.core import Buffer, Device
from harness import run_python

DATA = random.Random(0).randbytes(3 * 2**20 + 17)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("io") / "data é"
    path.write_bytes(DATA)
    return path


@pytest.fixture(scope="module")
def stream():
    return Device(0).create_stream()


def content(buffer, stream):
    host = bytearray(buffer.size)
    buffer.copy_to(host, stream=stream)
    return host


def test_read_gives_a_buffer_and_the_file_says_how(path, stream):
    with io.File(path) as file:
        buffer = file.read()
        assert isinstance(buffer, Buffer) and buffer.device_id == 0
        assert content(buffer, stream) == DATA
        assert (file.path, file.size, file.backend, file.method) == (str(path), len(DATA), "ring", "buffered")
        assert "no direct path" in file.reason
    assert file.is_closed
    with pytest.raises(RuntimeError, match="closed"):
        file.read()


near_edges = st.builds(
    lambda edge, step: max(edge + step, 0), st.sampled_from([0, 4096, 8192, 2**19, 2**20]), st.integers(-2, 2)
)


@settings(max_examples=60)
@given(near_edges, near_edges, st.sampled_from(["blocking", "future", "ordered"]), st.booleans())
def test_any_range_goes_there_and_back(path, stream, offset, size, form, direct):
    ordered = {"stream": stream} if form == "ordered" else {}
    copy = path.with_name("copy")
    with io.File(path, direct=direct) as source, io.File(copy, "w", direct=direct) as target:
        if form == "future":
            buffer = source.read_async(offset, size).result()
            assert target.write_async(buffer, offset).result() == size
        else:
            buffer = source.read(offset, size, **ordered)
            assert target.write(buffer, offset, **ordered) == size
        assert content(buffer, stream) == DATA[offset : offset + size]
    assert copy.read_bytes()[offset:] == DATA[offset : offset + size]


def test_beyond_four_gib(tmp_path, stream):
    with io.File(tmp_path / "sparse", "w+") as file:
        file.write(DATA, 2**32 - 5)
        assert content(file.read(offset=2**32 + 1), stream) == DATA[6:]


def test_host_memory_of_any_kind(path, tmp_path):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    targets = [bytearray(10), np.empty((3, 5), np.float32), np.empty(7, ml_dtypes.bfloat16), np.empty(2, "i4,f8")]
    with io.File(path) as file, io.File(tmp_path / "out", "w") as out:
        for target in targets:
            size = file.read_into(target, 3)
            assert (bytes(target) if isinstance(target, bytearray) else target.tobytes()) == DATA[3 : 3 + size]
            out.write(target)
        out.write(b"end")
    assert (tmp_path / "out").read_bytes() == b"".join(DATA[3 : 3 + size] for size in (10, 60, 14, 24)) + b"end"


def test_views_and_batches(path, stream):
    buffer = Device(0).allocate(4000, stream=stream)
    pieces = [(buffer[start : start + 40], 100_000 - start) for start in range(0, 4000, 40)]
    with io.File(path) as file:
        assert file.read_into(buffer.view("float32", (10, 100)), 1) == 4000
        assert content(buffer, stream) == DATA[1:4001]
        assert file.read_batch(iter(pieces)) == file.read_batch_async(pieces).result() == 4000
    assert content(buffer, stream) == b"".join(DATA[offset : offset + 40] for _, offset in pieces)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda f: f.read_into(b"abc"), TypeError, "read-only"),
        (lambda f: f.read_into(np.zeros((4, 4))[:, 1]), ValueError, "contiguous copy"),
        (lambda f: f.read_into(np.array([None])), TypeError, "Python objects"),
        (lambda f: f.read_into(np.zeros(1, "M8[s],O")), TypeError, "Python objects"),
        (lambda f: f.read_into([1, 2]), TypeError, "not list"),
        (lambda f: f.read_into(bytearray(2), 0, 3), ValueError, "3 bytes into 2"),
        (lambda f: f.read(offset=-1), ValueError, "offset"),
        (lambda f: f.read(100), TypeError, r"read\(size=100\) or read\(offset=100\)"),
        (lambda f: f.read_async(0, device=0), TypeError, r"read_async\(size=0\)"),
        (lambda f: f.seek(-1), OSError, "cannot seek -1 bytes from offset 0"),
        (lambda f: f.seek(0, 3), ValueError, "whence"),
        (lambda f: f.read(1, len(DATA)), OSError, f"past the end at offset {len(DATA)} of .*data é"),
        (lambda f: f.read_batch([bytearray(2)]), TypeError, "pair"),
        (lambda f: f.read(progress=5), TypeError, "progress"),
        (lambda f: f.write(b"x"), OSError, "only for reading"),
        (lambda f: io.File(f.path + "x"), FileNotFoundError, "data éx"),
        (lambda f: io.File(f.path, backend="gds"), ValueError, '"auto", "cufile" or "ring"'),
    ],
)
def test_mistakes_are_named(path, call, error, cause):
    with io.File(path) as file, pytest.raises(error, match=cause):
        call(file)


def test_a_write_follows_a_batch(tmp_path):
    with io.File(tmp_path / "out", "w") as file:
        file.write_batch([(b"lo", 3), (b"hel", 0)])
        file.write_batch([])
        file.write(b"!")
    assert (tmp_path / "out").read_bytes() == b"hello!"


def test_a_read_finds_the_end_that_writes_under_way_will_give(tmp_path, stream):
    with io.File(tmp_path / "out", "w+", threads=1, chunk_size=4096) as file:
        file.write_async(DATA)
        assert content(file.read(stream=stream), stream) == DATA
        file.write_async(DATA)
        assert file.read_into(last := bytearray(5), 2 * len(DATA) - 5) == 5 and last == DATA[-5:]


def test_futures_are_standard_ones_and_hold_their_memory(path):
    async def read(target):
        return await asyncio.wrap_future(io.File(path).read_into_async(target))

    target = np.empty(1000, np.uint8)
    assert asyncio.run(read(target)) == 1000 and target.tobytes() == DATA[:1000]
    alive = weakref.ref(target)
    future = io.File(path).read_into_async(target)
    del target
    assert concurrent.futures.wait([future]).done == {future} and future.bytes_done == 1000
    gc.collect()
    assert alive() is None


def test_a_failure_is_raised_once_and_never_lost(stream):
    with io.File("/dev/full", "w") as file:
        assert file.write_async(DATA).exception().errno == errno.ENOSPC
    for start in (lambda file: file.write_async(DATA), lambda file: file.write(DATA, stream=stream)):
        with pytest.raises(OSError, match=r"at offset \d+ of /dev/full"), io.File("/dev/full", "w") as file:
            start(file)


@pytest.fixture
def huge(tmp_path):
    """A file with ranges that take many seconds to read."""
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(2**28)
    return tmp_path / "huge"


def test_a_future_can_be_cancelled_while_it_runs(huge):
    with io.File(huge, direct=False) as file:
        future = file.read_batch_async([(bytearray(2**24), 0)] * 50_000)
        assert future.cancel() and future.cancelled()
        stopped_at = future.bytes_done
        time.sleep(0.05)
        assert future.bytes_done == stopped_at < future.bytes_total


def test_the_callbacks_of_a_cancelled_future_run_once_it_has_stopped(huge):
    def watch(future):
        seen.append(future.bytes_done)
        time.sleep(0.1)

    seen = []
    with io.File(huge, direct=False) as file:
        future = file.read_batch_async([(bytearray(2**24), 0)] * 50_000)
        future.add_done_callback(watch)
        assert future.cancel() and seen == [future.bytes_done]


def test_ctrl_c_stops_a_long_transfer(huge):
    code = f"""
        import os, signal, threading
        from cupola import io
        from cupola.core import Device
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
        target = Device(0).allocate(2**24, stream=Device(0).default_stream)
        file = io.File({str(huge)!r}, direct=False)
        def interrupt(done, total):
            seen.append(done / total)
            if len(seen) == 1:
                threading.Timer(0.01, os.kill, [os.getpid(), signal.SIGINT]).start()
        seen = []
        try:
            file.read_batch([(target, 0)] * 100_000, progress=interrupt)
        except KeyboardInterrupt:
            print(seen[-1] < 1, file.read_into(target, 0))
        """
    assert run_python(code=code).stdout == f"True {2**24}\n"


def test_a_write_under_way_is_finished_at_exit(tmp_path):
    code = f"""
        from cupola import io
        from cupola.core import Device
        source = Device(0).allocate(2**25, stream=Device(0).default_stream)
        source.fill(7, stream=Device(0).default_stream)
        io.File({str(tmp_path / "out")!r}, "w", chunk_size=4096).write_async(source)
        """
    assert run_python(code=code).stderr == ""
    assert (tmp_path / "out").read_bytes() == b"\7" * 2**25


def test_a_read_that_a_write_follows_is_finished_at_exit(path, huge, tmp_path):
    code = f"""
        from cupola import io
        data = bytearray({len(DATA)})
        io.File({str(huge)!r}, threads=1, direct=False).read_batch_async([(bytearray(2**24), 0)] * 200)
        io.File({str(path)!r}).read_into_async(data)
        io.File({str(tmp_path / "out")!r}, "w").write_async(data)
        """
    assert run_python(code=code).stderr == ""
    assert (tmp_path / "out").read_bytes() == DATA


def test_host_reads_need_no_driver_and_survive_a_fork(path):
    run_python(
        code=f"""
        import os
        from cupola import io
        file, target = io.File({str(path)!r}), bytearray(3 << 20)
        file.read_into(target)
        assert not any(name in open("/proc/self/maps").read() for name in ("libcuda", "libcufile"))
        if (pid := os.fork()) == 0:
            os._exit(file.read_into_async(target, 1).result() != len(target))
        assert os.waitpid(pid, 0)[1] == 0
        """
    )


def test_a_forked_child_does_not_wait_for_its_parents_transfers(huge):
    run_python(
        code=f"""
        import os, signal
        from cupola import io
        file = io.File({str(huge)!r}, direct=False)
        future = file.read_batch_async([(bytearray(2**24), 0)] * 50_000)
        if (pid := os.fork()) == 0:
            signal.alarm(10)
            file.close()
            os._exit(0)
        assert future.cancel() and os.waitpid(pid, 0)[1] == 0
        """
    )


@pytest.mark.fake
@pytest.mark.parametrize("resource", ["ManagedMemoryResource", "PinnedMemoryResource", "LegacyPinnedMemoryResource"])
def test_memory_that_any_gpu_reaches_starts_no_other_gpu(path, tmp_path, resource):
    code = f"""
        from cupola import core, io
        from cupola.bindings.driver import checked as cu
        core.Device(1).set_current()
        stream = core.Device(1).create_stream()
        own = core.{resource}().allocate(3 << 20, stream=stream)
        with io.File({str(path)!r}) as file, io.File({str(tmp_path / "out")!r}, "w") as out:
            for memory in own, core.Buffer.from_handle(own.handle, own.size):
                for options in {{}}, {{"stream": stream}}:
                    file.read_into(memory, 0, **options)
                    out.write_async(memory, **options).result()
        print([cu.cuDevicePrimaryCtxGetState(device)[1] for device in (0, 1)])
        """
    assert run_python(code=code).stdout == "[0, 1]\n"
    assert (tmp_path / "out").read_bytes() == DATA[: 3 << 20] * 4


def test_the_demo_draws_a_bar_on_a_terminal(path):
    terminal, end = pty.openpty()
    output = subprocess.run([sys.executable, "-m", "cupola", "demo", path], stderr=end, stdout=subprocess.PIPE).stdout
    assert b"ring, buffered" in output
    assert b"Reading [####" in os.read(terminal, 4096)
    os.close(terminal)
    os.close(end)


@pytest.mark.gpu
@pytest.mark.parametrize("form", ["blocking", "future", "ordered"])
def test_a_transfer_is_ordered_with_torchs_work(path, tmp_path, form):
    torch = pytest.importorskip("torch")
    expected = torch.frombuffer(bytearray(DATA), dtype=torch.uint8).cuda()
    with torch.cuda.stream(side := torch.cuda.Stream()), io.File(path) as file, io.File(tmp_path / "out", "w") as out:
        tensor = torch.empty_like(expected)
        options = {"stream": side} if form == "ordered" else {}
        torch.cuda._sleep(100_000_000)
        tensor.zero_()
        file.read_into_async(tensor).result() if form == "future" else file.read_into(tensor, **options)
        torch.cuda._sleep(100_000_000)
        tensor.bitwise_not_()
        out.write_async(tensor) if form == "future" else out.write(tensor, **options)
        assert torch.equal(tensor, ~expected)
    assert (tmp_path / "out").read_bytes() == bytes(~np.frombuffer(DATA, np.uint8))


@pytest.mark.gpu
def test_cupy_arrays(path):
    cupy = pytest.importorskip("cupy")
    array = cupy.zeros((100, 30), cupy.int32)
    io.File(path).read_into(array[10:], 5)
    assert array.get().tobytes() == bytes(1200) + DATA[5 : 5 + 10800]


def test_large_transfers_on_many_streams_at_once(tmp_path):
    data = np.random.default_rng(0).bytes(150 * 2**20 + 1)
    (tmp_path / "large").write_bytes(data)
    streams = [Device(0).create_stream() for _ in range(10)]
    with io.File(tmp_path / "large") as file, io.File(tmp_path / "large", direct=True) as cold:
        ordered = [(cold if n % 5 == 0 else file).read(offset=n, stream=stream) for n, stream in enumerate(streams)]
        future, blocking = cold.read_async(offset=4097), file.read()
        for n, stream in enumerate(streams):
            assert content(ordered[n], stream) == data[n:]
        assert content(future.result(), streams[0]) == data[4097:] and content(blocking, streams[0]) == data
    with io.File(tmp_path / "large", "w") as file:
        file.write(blocking, stream=streams[0])
    assert (tmp_path / "large").read_bytes() == data
    assert io.pinned_bytes() < 128 * 2**20
