"""Tests run on the fake driver, or on the real one with CUPOLA_TEST_DRIVER=real. Unmarked tests must pass on both."""

import ctypes
import gc
import importlib
import os
import signal
import tempfile

import pytest
from hypothesis import settings

from fake_driver import FakeDriver
from harness import FAKE_DRIVER, ON_GPU

# A background job starts with it ignored, and some tests press Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("cupola", derandomize=True, deadline=None, database=None)
settings.load_profile("cupola")

# No test may touch the user's own caches, or find an earlier run's code in them.
_cache_home = tempfile.TemporaryDirectory(prefix="cupola-tests-")
os.environ["XDG_CACHE_HOME"] = _cache_home.name
for _name in ("CUPOLA_CACHE", "CUPOLA_CACHE_SIZE"):
    os.environ.pop(_name, None)

if not ON_GPU:
    ctypes.CDLL(str(FAKE_DRIVER))
    # Child processes get it too.
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(
        filter(None, [str(FAKE_DRIVER.parent), os.environ.get("LD_LIBRARY_PATH")])
    )


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not ON_GPU:
        pytest.skip("needs a real GPU: run `make test-gpu`")
    if item.get_closest_marker("fake") and ON_GPU:
        pytest.skip("scripts the fake driver")


@pytest.fixture(params=["cupola", "cuda"])
def core(request):
    """`cupola.core`, then NVIDIA's `cuda.core`: a test that takes it shows that the two agree."""
    module = importlib.import_module(f"{request.param}.core")
    module.Device(0).set_current()
    return module


@pytest.fixture
def fake():
    """The fake driver with a clean script. Afterwards no stale handle may have reached it."""
    if ON_GPU:
        pytest.skip("scripts the fake driver")
    driver = FakeDriver(FAKE_DRIVER)
    gc.collect()
    driver.reset()
    yield driver
    misuse = driver.text("fake_misuse")
    driver.reset()
    assert misuse == ""
