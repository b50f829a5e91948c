"""The ways to choose the emulated GPU, and that nothing else does."""

import json
import os
import subprocess

import pytest

from harness import BUILD, ON_GPU

NAME = "Cupola emulated GPU"
EMULATED = {"CUPOLA_DRIVER": "emulated"}
SHOW = "import cupola; print([gpu.name for gpu in cupola.core.Device.get_all_devices()], cupola.is_emulated())"
BY_CTYPES = """
import ctypes
cuda, name = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(99)
assert cuda.cuInit(0) == cuda.cuDeviceGetName(name, 99, 0) == 0
print(name.value.decode())
"""

needs_no_driver = pytest.mark.skipif(ON_GPU, reason="needs a machine with no driver")


@pytest.fixture
def other_driver(tmp_path):
    """A libcuda.so.1 that is not the emulated GPU's."""
    path = tmp_path / "other" / "libcuda.so.1"
    path.parent.mkdir()
    source = 'extern "C" int cuDriverGetVersion(int* version) { *version = 13000; return 0; }'
    command = ["c++", "-xc++", "-", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def test_the_variable_the_function_and_the_command_each_choose_it(user, emulated):
    expected = f"{[NAME]} True\n"
    assert user(code=SHOW, env=EMULATED).stdout == expected
    assert user(code=f"import cupola; cupola.emulate(); cupola.emulate()\n{SHOW}").stdout == expected
    assert emulated(SHOW).stdout == expected


@needs_no_driver
def test_it_is_never_chosen_silently_and_the_error_mentions_it(user):
    code = "import cupola; print(cupola.is_emulated()); cupola.core.Device(0).set_current()"
    result = user(code=code, check=False)
    assert result.stdout == "False\n"
    assert "no NVIDIA driver is installed" in result.stderr and "CUPOLA_DRIVER=emulated" in result.stderr


@pytest.mark.parametrize("value", ["emulate", "Emulated", "1"])
def test_another_value_is_refused(user, value):
    text = f'CUPOLA_DRIVER must be "emulated", or unset for NVIDIA\'s driver, not "{value}"'
    assert f"ValueError: {text}" in user(code=SHOW, env={"CUPOLA_DRIVER": value}, check=False).stderr
    doctor = user("-m", "cupola", "doctor", env={"CUPOLA_DRIVER": value}, check=False)
    assert (doctor.returncode, doctor.stderr) == (1, f"cupola: {text}\n")


def test_it_wins_over_an_installed_driver(user, other_driver):
    assert NAME in user(code=SHOW, env=EMULATED | {"LD_LIBRARY_PATH": other_driver.parent}).stdout


def test_it_cannot_replace_a_loaded_driver(user, other_driver):
    code = f"""
        import ctypes, os, pytest, cupola
        ctypes.CDLL({str(other_driver)!r})
        with pytest.raises(RuntimeError, match="other/libcuda.so.1 is already loaded.*before the first CUDA call"):
            cupola.emulate()
        assert "CUPOLA_DRIVER" not in os.environ and not cupola.is_emulated()
        os.environ["CUPOLA_DRIVER"] = "emulated"
        with pytest.raises(RuntimeError, match="was loaded before CUPOLA_DRIVER could choose"):
            cupola.core.Device(0)
    """
    user(code=code)


def test_options_hold_until_it_starts(user):
    code = """
        import os, pytest, cupola
        for devices in (-1, 17):
            with pytest.raises(ValueError, match=f"devices must be from 0 to 16, not {devices}"):
                cupola.emulate(devices=devices)
        cupola.emulate(devices=2)
        cupola.emulate(devices=3, checks=False)
        assert len(cupola.core.Device.get_all_devices()) == 3 and os.environ["CUPOLA_EMULATOR_CHECKS"] == "off"
        assert cupola.core.system.get_num_devices() == 3
        cupola.emulate(devices=3)
        with pytest.raises(RuntimeError, match="already started with CUPOLA_EMULATOR_DEVICES=3, not 2"):
            cupola.emulate(devices=2)
    """
    user(code=code)


def test_children_and_other_loaders_get_it(user):
    code = f"""
        import os, subprocess, sys, cupola
        cupola.emulate(devices=2)
        exec({BY_CTYPES!r})
        sys.stdout.flush()
        subprocess.run([sys.executable, "-c", {SHOW!r}], env=dict(os.environ), check=True)
        subprocess.run([sys.executable, "-S", "-c", {BY_CTYPES!r}], check=True)
    """
    assert user(code=code).stdout.splitlines() == [NAME, f"{[NAME, NAME]} True", NAME]


def test_a_cpp_program_needs_only_the_variable(tmp_path):
    (tmp_path / "text").write_text("abracadabra" * 1000)
    env = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"} | EMULATED
    output = subprocess.check_output([BUILD / "examples" / "histogram", tmp_path / "text"], text=True, env=env)
    assert output == "Byte 97 is the commonest: 5000 of 11000. The CPU agrees.\n"


def test_the_doctor_says_that_it_is_emulated(user):
    report = json.loads(user("-m", "cupola", "doctor", "--json", env=EMULATED).stdout)
    assert report["healthy"] and report["driver"]["emulated"] and [gpu["name"] for gpu in report["gpus"]] == [NAME]
    assert any("The GPU is emulated" in problem["message"] for problem in report["problems"])


def test_options_after_the_script_are_the_scripts(user):
    result = user(
        "-m", "cupola", "run", "-c", "import cupola, sys; print(cupola.is_emulated(), sys.argv[1])", "--emulate"
    )
    assert result.stdout == "False --emulate\n"


def test_the_runtime_is_refused_by_name(emulated):
    code = """
        import pytest
        from cuda.bindings import runtime
        assert runtime.cudaMalloc(4)[0] == runtime.cudaError_t.cudaErrorNotSupported
        with pytest.raises(Exception, match="does not run on the emulated GPU"):
            runtime.checked.cudaMalloc(4)
    """
    assert "NVIDIA's runtime" in emulated(code).stderr
