"""Every 25th of numba-cuda's own tests. `make test-numba` runs them all."""

from emulator.numba_cuda import suite


def test_a_sample_passes(monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    names = suite.passing()[::25]
    assert suite.run(suite.EMULATED, names) == dict.fromkeys(names, "")
