"""Tests run on the test driver, unless CUPOLA_TEST_DRIVER is `emulated` or `real`. Unmarked tests must pass on each."""

import ctypes
import gc
import importlib
import os
import signal
import tempfile

import pytest
from hypothesis import settings

import cupola
from fake_driver import FakeDriver
from harness import FAKE_DRIVER, ON_GPU, ON_TEST_DRIVER

# A background job starts with it ignored, and some tests press Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("cupola", derandomize=True, deadline=None, database=None)
settings.load_profile("cupola")

# No test may touch the user's own caches, or find an earlier run's code in them.
_cache_home = tempfile.TemporaryDirectory(prefix="cupola-tests-")
os.environ["XDG_CACHE_HOME"] = _cache_home.name
for _name in ("CUPOLA_CACHE", "CUPOLA_CACHE_SIZE"):
    os.environ.pop(_name, None)

if ON_TEST_DRIVER:
    ctypes.CDLL(str(FAKE_DRIVER))
    # Child processes get it too.
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(
        filter(None, [str(FAKE_DRIVER.parent), os.environ.get("LD_LIBRARY_PATH")])
    )
    # This keeps the PTX of what NVIDIA's own packages compile.
    ctypes.CDLL(str(cupola.library_dir() / "libcupola_interposer.so"), os.RTLD_GLOBAL)
elif not ON_GPU:
    cupola.emulate()
assert ON_GPU or cupola.is_emulated()


def _set_live(live):
    """Whether kernels run and streams are asynchronous, here and in child processes."""
    FakeDriver(FAKE_DRIVER).library.fake_set_live(live)
    os.environ["FAKE_CUDA_LIVE"] = str(int(live))


def pytest_runtest_setup(item):
    is_scripted = item.get_closest_marker("fake") or "fake" in item.fixturenames
    if item.get_closest_marker("gpu") and not ON_GPU:
        pytest.skip("needs a real GPU: run `make test-gpu`")
    if is_scripted and not ON_TEST_DRIVER:
        pytest.skip("scripts the test driver")
    if ON_TEST_DRIVER:
        _set_live(not is_scripted)


@pytest.fixture(autouse=True)
def no_fault():
    """A fault that the emulator finds fails its own test, even one that never waits, and no other test."""
    yield
    if not ON_GPU:
        driver = FakeDriver("libcuda.so.1")
        report = driver.text("cupola_emulator_finish")
        driver.library.cupola_emulator_clear_fault()
        assert report == ""


@pytest.fixture(params=["cupola", "cuda"])
def core(request):
    """`cupola.core`, then NVIDIA's `cuda.core`: a test that takes it shows that the two agree."""
    module = importlib.import_module(f"{request.param}.core")
    module.Device(0).set_current()
    return module


@pytest.fixture
def fake():
    """The test driver with a clean script, and not live. Afterwards no stale handle may have reached it."""
    driver = FakeDriver(FAKE_DRIVER)
    gc.collect()
    driver.reset()
    yield driver
    misuse = driver.text("fake_misuse")
    driver.reset()
    assert misuse == ""
