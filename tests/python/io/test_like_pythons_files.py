"""Random programs give the same bytes on an io.File, in any form and from any memory, as on Python's own file."""

import os
import random

import pytest

from cupola import io
from cupola.core import Device


class Twins:
    """Runs each call on both files. Cupola's are not waited for, so that they can overtake one another."""

    def __init__(self, seed, ours, theirs):
        self.chance, self.ours, self.theirs = random.Random(seed), ours, theirs
        self.streams = [Device(0).create_stream() for _ in range(2)]
        self.reads = []

    def amount(self):
        return self.chance.choice([0, 1, 4096, self.chance.randrange(30_000)])

    def memory(self, data):
        if not data or self.chance.random() < 0.5:
            return bytearray(data)
        buffer = Device(0).allocate(len(data), stream=self.streams[0])
        buffer.copy_from(data, stream=self.streams[0])
        return buffer

    def call(self, name, *arguments, **options):
        if self.chance.random() < 0.25:
            options["stream"] = self.chance.choice(self.streams)
        return getattr(self.ours, name + self.chance.choice(["", "_async", "_async"]))(*arguments, **options)

    def offset(self):
        """None, or an offset that Python's file has been moved to."""
        return None if self.chance.random() < 0.6 else self.theirs.seek(self.chance.randrange(self.length() + 1))

    def length(self):
        return os.fstat(self.theirs.fileno()).st_size

    def size_to_read(self):
        return min(self.amount(), self.length() - self.theirs.tell())

    def write(self):
        data = self.chance.randbytes(self.amount())
        offset = None if "a" in self.theirs.mode else self.offset()
        try:
            self.call("write", self.memory(data), offset)
        except ValueError as error:
            assert offset is None and "a read has since jumped" in str(error)
            self.ours.seek(self.ours.tell())
            self.call("write", self.memory(data))
        self.theirs.write(data)

    def write_batch(self):
        if "a" in self.theirs.mode:
            return
        ranges = [(self.chance.randbytes(1 + self.amount()), self.amount()) for _ in range(3)]
        self.call("write_batch", [(self.memory(data), offset) for data, offset in ranges])
        for data, offset in ranges:
            os.pwrite(self.theirs.fileno(), data, offset)
        self.theirs.seek(max(offset + len(data) for data, offset in ranges))

    def read_into(self):
        offset = self.offset()
        expected = self.theirs.read(self.size_to_read())
        self.call("read_into", target := self.memory(bytes(len(expected))), offset)
        self.reads.append((target, expected))

    def read(self):
        offset = self.offset()
        size = self.chance.choice([None, self.size_to_read()])
        if offset is None and size is None:
            self.theirs.seek(0)
        self.reads.append((self.call("read", offset=offset, size=size), self.theirs.read(size)))

    def seek(self):
        whence = self.chance.randrange(3)
        offset = self.chance.randrange(self.length() + 1) - [0, self.theirs.tell(), self.length()][whence]
        assert self.ours.seek(offset, whence) == self.theirs.seek(offset, whence)

    def tell(self):
        assert self.ours.tell() == self.theirs.tell()

    def check_reads(self):
        for result, expected in self.reads:
            found = result.result() if hasattr(result, "result") else result
            if expected and not isinstance(found, bytearray):
                found.copy_to(found := bytearray(found.size), stream=self.streams[0])
            assert found == expected if isinstance(found, bytearray) else found.size == 0


@pytest.mark.parametrize("mode", ["r", "r+", "w", "w+", "x+", "a", "a+"])
def test_random_programs(tmp_path, mode):
    steps = [Twins.seek, Twins.tell]
    steps += [Twins.read, Twins.read_into, Twins.read_into] * (mode == "r" or "+" in mode)
    steps += [Twins.write, Twins.write, Twins.write, Twins.write_batch] * (mode != "r")
    for seed in range(12):
        paths = [tmp_path / f"{name}{seed}" for name in ("ours", "theirs")]
        for path in paths * ("x" not in mode):
            path.write_bytes(random.Random(seed).randbytes(50_000))
        options = {"threads": 4, "chunk_size": 4096, "direct": seed % 4 == 0}
        with io.File(paths[0], mode, **options) as ours, open(paths[1], mode + "b", buffering=0) as theirs:
            twins = Twins(seed, ours, theirs)
            for _ in range(40):
                twins.chance.choice(steps)(twins)
            twins.tell()
        twins.check_reads()
        assert paths[0].read_bytes() == paths[1].read_bytes(), f"seed {seed}"
