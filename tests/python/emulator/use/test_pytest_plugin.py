import pytest

CONFTEST = """
import cupola
assert "emulated" in cupola.core.Device(0).name
"""

TESTS = """
import cupola, pytest
from array import array
from prelude import SOURCE

@pytest.fixture(scope="session")
def out():
    gpu = cupola.core.Device(0)
    gpu.set_current()
    return gpu.allocate(16, stream=gpu.default_stream)

def count(out, n, wait=True):
    cupola.kernel(SOURCE, "count")[1, 32](out, n)
    if wait:
        cupola.core.Device(0).sync()

def test_waits(out):
    count(out, 4)

def test_never_waits(out):
    count(out, 4, wait=False)

def test_expects_the_fault(out):
    with pytest.raises(cupola.core.CUDAError, match="default_program:3"):
        count(out, 4)

def test_is_right(out):
    count(out, 3)
    assert list(out.copy_to(array("i", [0] * 4), stream=cupola.core.Device(0).default_stream)) == [0, 1, 4, 9]
"""

PYTEST = ["-m", "pytest", "-p", "cupola._pytest_plugin", "-rA", "-W", "error", "-p", "no:benchmark"]


@pytest.mark.parametrize("command", [[*PYTEST, "--cupola-emulate"], ["-m", "cupola", "run", "--emulate", *PYTEST]])
def test_a_fault_fails_its_own_test_and_no_other(user, tmp_path, command):
    (tmp_path / "conftest.py").write_text(CONFTEST)
    (tmp_path / "test_count.py").write_text(TESTS)
    output = user(*command, "--show-capture=no", check=False).stdout
    outcomes = {line.split("::")[1].split()[0]: line.split()[0] for line in output.splitlines() if ".py::" in line}
    assert outcomes == {
        "test_waits": "FAILED",
        "test_never_waits": "FAILED",
        "test_expects_the_fault": "PASSED",
        "test_is_right": "PASSED",
    }, output
    assert "cupola: CUDA runs on the emulated GPU" in output
    assert "default_program:3" in output.partition("_ test_never_waits _")[2]


def test_without_the_option_it_loads_nothing(user, tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import pathlib\ndef test_plain(): assert 'libcu' not in pathlib.Path('/proc/self/maps').read_text()\n"
    )
    assert "emulated" not in user(*PYTEST).stdout
