import subprocess
import sys
import uuid

import pytest

import cupola.core
from cupola.core.checkpoint import Process
from harness import run_python

CHILD = """
import sys
import numpy as np
from cupola.core import Device, LegacyPinnedMemoryResource
stream = Device(0).create_stream()
host = LegacyPinnedMemoryResource().allocate(1 << 22)
numbers = np.from_dlpack(host).view(np.int32)
numbers[:] = np.arange(1 << 20)
on_gpu = Device(0).allocate(host.size, stream=stream)
on_gpu.copy_from(host, stream=stream)
stream.sync()
numbers[:] = 0
print("ready", flush=True)
sys.stdin.readline()
on_gpu.copy_to(host, stream=stream)
stream.sync()
print("intact" if (numbers == np.arange(1 << 20)).all() else "damaged", flush=True)
"""


def test_the_steps(core, fake):
    process = core.checkpoint.Process(4242)
    states = [process.state]
    mapping = {core.Device(0).uuid: core.Device(1).uuid}
    for step in (
        lambda: process.lock(timeout_ms=9),
        process.checkpoint,
        lambda: process.restore(mapping),
        process.unlock,
    ):
        step()
        states.append(process.state)
    assert states == ["running", "locked", "checkpointed", "locked", "running"]
    assert {"cuCheckpointProcessLock 9", "cuCheckpointProcessRestore 255>0"} <= set(fake.calls())
    assert (process.pid, process.restore_thread_id) == (4242, 4243)


def test_bad_arguments(core, fake):
    for bad, error in [(-1, ValueError), (True, TypeError), ("1", TypeError), (1.0, TypeError)]:
        with pytest.raises(error, match="pid"):
            core.checkpoint.Process(bad)
        with pytest.raises(error, match="timeout_ms"):
            core.checkpoint.Process(4242).lock(bad)
    for bad, error in [([1], TypeError), ({1: 2}, TypeError), ({"a": "b"}, ValueError)]:
        with pytest.raises(error, match="UUID"):
            core.checkpoint.Process(4242).restore(bad)


def test_a_step_out_of_order_says_so(fake):
    with pytest.raises(cupola.core.CUDAError, match="is running, and must be checkpointed"):
        Process(4242).restore({uuid.UUID(int=1): uuid.UUID(int=2)})
    assert "cuCheckpointProcessRestore 1>2" in fake.calls()


@pytest.mark.fake
def test_an_old_driver():
    code = "from cupola.core.checkpoint import Process; Process(4242).state"
    result = run_python(code=code, env={"FAKE_CUDA_VERSION": 12040}, check=False)
    assert "RuntimeError: checkpoints are not supported by this driver" in result.stderr


@pytest.mark.gpu
def test_a_childs_memory_survives():
    with subprocess.Popen(
        [sys.executable, "-c", CHILD], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            process = Process(child.pid)
            states = [process.state]
            for step in (lambda: process.lock(5000), process.checkpoint, process.restore, process.unlock):
                step()
                states.append(process.state)
            assert states == ["running", "locked", "checkpointed", "locked", "running"]
            assert child.communicate("go\n", timeout=20)[0] == "intact\n"
        finally:
            child.kill()
