"""Every 25th of numba-cuda's own tests. `make test-numba` runs them all."""

import pytest

from emulator.numba_cuda import suite
from harness import ON_GPU

pytestmark = pytest.mark.skipif(ON_GPU, reason="`make test-numba ARGS=--record` is this test's half on a GPU")


def test_a_sample_passes(monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    names = suite.passing()[::25]
    causes = suite.run(suite.EMULATED, names)
    # numba skips this one where cuRAND's headers are missing.
    assert causes.pop("test_device_func.py::TestDeclareDevice::test_include_cuda_header") in ("", "skipped")
    assert list(causes.values()) == [""] * (len(names) - 1), causes
