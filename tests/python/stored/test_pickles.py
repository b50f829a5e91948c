"""What users pickled with an earlier release still opens. `record.py` wrote the bytes, running on that release."""

import base64
import ctypes
import pickle
import re
from pathlib import Path
from uuid import UUID

import pytest

from cupola import core
from harness import BUILD, ON_GPU
from stored import record

pytestmark = pytest.mark.fake

if not ON_GPU:
    ctypes.CDLL(str(BUILD / "tests" / "fake_nvml" / "libnvidia-ml.so.1"))

ROWS = (line.split("\t") for line in (Path(__file__).parent / "pickles_d545ac0.tsv").read_text().splitlines())
STORED = {expression: base64.b64decode(text) for expression, text in ROWS}


def contents(value):
    """What tells two objects of a class apart."""
    if isinstance(value, Exception):
        # The wording may have changed since, and nodes are not pickled.
        return {name: each for name, each in vars(value).items() if name not in ("difference", "node", "from_node")}
    names = {
        "ObjectCode": ["code", "code_type", "name", "symbol_mapping"],
        "VirtualMemoryResource": ["device", "config"],
        "LegacyPinnedMemoryResource": [],
        "Process": ["pid"],
    }.get(type(value).__name__)
    return value if names is None else [getattr(value, name) for name in names]


@pytest.mark.parametrize("expression", [each for each in STORED if each not in record.SINGULAR.splitlines()])
def test_a_value_opens_as_what_its_expression_gives_now(expression):
    stored, fresh = pickle.loads(STORED[expression]), eval(expression, vars(record))
    # That error has a subclass of its own now.
    assert type(stored) is (record.core.CUDAError if type(fresh) is record.core.CUDAOutOfMemoryError else type(fresh))
    assert contents(stored) == contents(fresh)
    assert str(stored)


def test_compiled_code_keeps_its_names_and_signatures():
    code = pickle.loads(STORED["compiled()"])
    assert (code.code_type, code.name) == ("ptx", "stored.cu")
    assert b".entry _Z5twiceIiEvPT_" in code.code
    assert code.get_kernel("twice<int>").signature == "twice<int>(int*)"


def test_a_compiler_error_keeps_its_log():
    error = pickle.loads(STORED['raised(compiled, "not C++")'])
    assert type(error) is core.NVRTCError
    assert (error.library, error.code) == ("nvrtc", 6)
    assert "stored.cu(1): error" in error.log


def arrived(stored, kind, *where):
    """A pool of another process that has the UUID in a stored pickle, which cannot be opened before that."""
    with pytest.raises(RuntimeError, match="was not found") as caught:
        pickle.loads(stored)
    uuid = UUID(re.search(r"[0-9a-f-]{36}", str(caught.value))[0])
    theirs = record.shared(kind, *where)
    return kind.from_allocation_handle(*where, int(theirs.allocation_handle)).register(uuid)


@pytest.mark.parametrize(
    ("expression", "arguments"),
    [
        ("shared(core.DeviceMemoryResource, 0)", (core.DeviceMemoryResource, 0)),
        ("shared(core.PinnedMemoryResource)", (core.PinnedMemoryResource,)),
    ],
)
def test_a_pool_is_found_by_its_uuid(expression, arguments):
    pool = arrived(STORED[expression], *arguments)
    assert pickle.loads(STORED[expression]) is pool


def test_a_buffer_finds_its_pool():
    # It is empty, since any other buffer's memory went with the process that pickled it.
    stored = STORED["shared(core.DeviceMemoryResource, 0).allocate(0, stream=stream())"]
    pool = arrived(stored, core.DeviceMemoryResource, 0)
    buffer = pickle.loads(stored)
    assert (type(buffer), buffer.size, buffer.is_mapped) == (core.Buffer, 0, True)
    assert buffer.memory_resource is pool


def test_a_buffers_descriptor_keeps_its_slice():
    stored = STORED["shared(core.DeviceMemoryResource, 0).allocate(64, stream=stream())[8:32].ipc_descriptor"]
    _, reserved, fields = pickle.loads(stored).__reduce__()[1]
    assert fields == (24, 8)
    assert any(reserved) and reserved in stored


def test_an_event_and_its_descriptor():
    descriptor = pickle.loads(STORED["shared_event().ipc_descriptor"])
    for event in (pickle.loads(STORED["shared_event()"]), core.Event.from_ipc_descriptor(descriptor)):
        assert event.is_ipc_enabled and event.is_blocking_sync and event.is_done
