"""Bytes through real releases of libcufile. The files are on tmpfs, which needs no udev from 1.17 on."""

import tempfile
from pathlib import Path

import pytest

from cufile_child import RELEASES, Child

SETUP = """
        import random
        from cupola.core import Device
        gpu = Device(0)
        stream = gpu.create_stream()
        data = random.Random(1).randbytes(20_000_003)
        path = os.environ["FILE"]
        with open(path, "wb") as plain:
            plain.write(data)

        def content(buffer):
            host = bytearray(buffer.size)
            buffer.copy_to(host, stream=stream)
            return host
"""


@pytest.fixture(params=RELEASES[1:])
def run(request, tmp_path):
    child = Child(request.param, tmp_path)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield lambda code: child.run(SETUP + code, env={"FILE": Path(folder) / "data"})


def test_a_file_moves_bytes_through_cufile(run):
    run("""
        with io.File(path, "r+", backend="cufile") as file:
            assert (file.backend, file.reason) == ("cufile", "it was asked for")
            assert "stays open for the files" in refusal(cufile.close)
            whole = file.read()
            assert content(whole) == data and file.method == "cuFile"
            for offset, size in [(1, 4095), (4096, 4097), (8 * 2**20 - 1, 2), (len(data) - 1, 1), (len(data), 0)]:
                assert content(file.read_async(offset, size).result()) == data[offset : offset + size]
            host = bytearray(5000)
            file.read_into(host, 7)
            assert host == data[7:5007]
            assert "past the end" in refusal(file.read_into, whole, 1)
            file.write(whole[5:], len(data))
        assert open(path, "rb").read() == data + data[5:]
        del file
        assert cufile.use_count() == 0
        # This one is still open at exit.
        file = io.File(path, backend="cufile")
        """)


def test_appends_go_through_the_ring(run):
    run("""
        with io.File(path, "a+", backend="cufile") as file:
            whole = file.read()
            assert file.method == "cuFile"
            file.write(whole)
            assert file.method == "buffered"
        assert open(path, "rb").read() == data * 2
        """)


def test_handles_registrations_batches_and_statistics(run):
    run("""
        cufile.set("io_batchsize", 8)
        cufile.open()
        cufile.start_statistics(2)
        with open(path, "r+b") as plain:
            handle = cufile.FileHandle(plain.fileno())
        target = gpu.allocate(1 << 20, stream=stream)
        with cufile.Registration(target):
            assert "ALREADY_REGISTERED" in refusal(cufile.Registration, target)
            assert handle.read(target, 4096) == 1 << 20
        assert content(target) == data[4096 : 4096 + (1 << 20)]
        statistics = cufile.statistics()
        assert statistics.totals["read_bytes"] == 1 << 20 and statistics.totals["hdl_register_ops_ok"] == 1
        # Later releases have the histogram at another offset.
        assert statistics.read_sizes.index(1) in range(8, 12) and sum(statistics.read_sizes) == 1
        assert handle.read(target, len(data) - 10) == 10

        parts = [bytearray(30_000), *(gpu.allocate(size, stream=stream) for size in (4096, 20480, 3, 1 << 20))]
        batch = cufile.Batch([(handle, part, 8192 * n) for n, part in enumerate(parts)])
        assert batch.wait() == [30_000, 4096, 20480, 3, 1 << 20]
        for n, part in enumerate([parts[0], *map(content, parts[1:])]):
            assert part == data[8192 * n : 8192 * n + len(part)]
        assert "from 0 to 8, not 9" in refusal(cufile.Batch, [(handle, target, 0)] * 9)
        """)


# cuFile launches a kernel of its own, through NVIDIA's runtime.
@pytest.mark.gpu
def test_cufile_moves_bytes_in_a_streams_order(run):
    run("""
        with io.File(path, "r+", backend="cufile") as file:
            buffer = file.read(offset=3, stream=stream)
            file.write(buffer, len(data), stream=stream)
            assert content(buffer) == data[3:] and file.method == "cuFile"
        assert open(path, "rb").read() == data + data[3:]
        """)


def test_a_file_that_cufile_refuses_keeps_its_content(tmp_path):
    child = Child(RELEASES[0], tmp_path)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        path = Path(folder) / "data"
        path.write_text("precious")
        output = child.run(f"print(refusal(io.File, {str(path)!r}, 'w', backend='cufile'))").stdout
        assert f"cuFile cannot register {path}" in output and "cuFile logged" in output
        assert path.read_text() == "precious"
