import json

import pytest

from harness import FAKE_DRIVER, run_python


def test_find_prints_only_the_path(machine):
    cuda = machine.toolkit("opt/cuda", 13, 0)
    for arguments, path in [
        (["nvrtc"], cuda / "lib/libnvrtc.so.13"),
        (["cccl"], cuda / "include"),
        (["cudart", "--kind", "headers"], cuda / "include"),
        (["toolkit"], cuda),
    ]:
        result = machine.command("find", *arguments)
        assert (result.returncode, result.stdout, result.stderr) == (0, f"{path}\n", "")


def test_find_ignores_case(machine):
    # The catalogue spells the library nvJitLink, and its headers nvjitlink.
    cuda = machine.toolkit("opt/cuda", 13, 0)
    library = machine.library("opt/cuda/lib/libnvJitLink.so.13")
    machine.write("opt/cuda/include/nvJitLink.h")
    assert machine.command("find", "nvjitlink").stdout == f"{library}\n"
    assert machine.command("find", "nvJitLink", "--kind", "headers").stdout == f"{cuda}/include\n"
    assert "cccl has no library; it has: headers" in machine.command("find", "cccl", "--kind", "library").stderr


def test_find_keeps_warnings_and_misses_off_stdout(machine):
    cuda = machine.toolkit("opt/cuda", 13, 0)
    result = machine.command("find", "cccl", CUDA_HOME="/nowhere")
    assert (result.returncode, result.stdout) == (0, f"{cuda}/include\n")
    assert "unset CUDA_HOME" in result.stderr
    for name, advice in [("cublas", "pip install nvidia-cublas"), ("cublass", "Did you mean cublas")]:
        result = machine.command("find", name)
        assert (result.returncode, result.stdout) == (1, "")
        assert advice in result.stderr


def test_find_explains(machine):
    machine.toolkit("opt/cuda", 13, 0)
    machine.write("site/nvidia/cu13/lib/libnvrtc.so.13", b"")
    result = machine.command("find", "nvrtc", "--explain")
    assert result.returncode == 0
    for line in ["cu13/lib/libnvrtc.so.13 is empty", "CUDA_HOME is not set", "opt/cuda/lib/libnvrtc.so.13 is chosen"]:
        assert f"{line}\n" in result.stdout
    assert machine.command("find", "nvcc", "--explain").returncode == 1


def test_doctor_passes_without_a_gpu_and_fails_on_a_fault(machine):
    machine.toolkit("opt/cuda", 13, 0)
    result = machine.command("doctor")
    assert (result.returncode, result.stderr) == (0, "")
    assert "There is no NVIDIA driver" in result.stdout
    assert "\033" not in result.stdout

    machine.write("site/nvidia/cu13/lib/libcublas.so.13", b"\x7fELF")
    result = machine.command("doctor")
    assert result.returncode == 1
    assert "fix: pip install --force-reinstall --no-deps nvidia-cublas\n" in result.stdout


def findings(machine, **variables):
    problems = json.loads(machine.command("doctor", "--json", **variables).stdout)["problems"]
    return [(problem["severity"], problem["fix"]) for problem in problems if problem["severity"] != "note"]


def test_doctor_tells_a_stale_pin_as_one_error(machine):
    machine.toolkit("opt/cuda", 13, 0)
    fix = "unset CUPOLA_CUDA_ROOT"
    assert findings(machine, CUPOLA_CUDA_ROOT="/nowhere") == [("error", fix)]


def test_doctor_keeps_the_variable_that_is_in_use(machine):
    cuda, other = machine.toolkit("opt/cuda", 13, 0), machine.toolkit("other", 13, 0)
    assert set(findings(machine, CUDA_PATH="/nowhere", CUDA_HOME=cuda)) == {("warning", "unset CUDA_PATH")}
    assert set(findings(machine, CUDA_PATH=other, CUDA_HOME=cuda)) == {("warning", "unset CUDA_HOME")}


@pytest.mark.fake
def test_doctor_advises_no_package_that_the_pin_would_hide(machine):
    cuda = machine.toolkit("opt/cuda", 13, 0)
    machine.library("opt/cuda/lib/libnppc.so.13")
    assert findings(machine, CUPOLA_CUDA_ROOT=cuda, LD_LIBRARY_PATH=FAKE_DRIVER.parent, FAKE_CUDA_VERSION=12080) == [
        ("error", "set CUPOLA_CUDA_ROOT to a toolkit of CUDA 12"),
        ("warning", "unset CUPOLA_CUDA_ROOT"),
    ]


def test_doctor_names_a_copy_of_the_stub(machine):
    machine.toolkit("opt/cuda", 13, 0)
    stub = machine.library("lib/libcuda.so.1", "int cuDriverGetVersion(int* version) { return 34; }")
    result = machine.command("doctor", "--json", LD_LIBRARY_PATH=stub.parent)
    [problem] = json.loads(result.stdout)["problems"]
    assert result.returncode == 1
    assert f"{stub} is the toolkit's stub" in problem["message"]


@pytest.mark.fake
def test_doctor_as_json(machine):
    cuda = machine.toolkit("opt/cuda", 13, 0)
    result = machine.command("doctor", "--json", LD_LIBRARY_PATH=FAKE_DRIVER.parent, FAKE_CUDA_VERSION=12080)
    report = json.loads(result.stdout)
    assert (result.returncode, report["healthy"]) == (1, False)
    assert report["driver"]["cuda_version"] == "12.8"
    assert report["platform"]["wsl"] is False
    assert [gpu["compute_capability"] for gpu in report["gpus"]] == ["9.0", "9.0"]
    assert report["toolkit"] == {"version": "13.0", "root": str(cuda), "found_via": "system-ctk-root", "pinned": False}
    assert {"name": "nvcc", "kind": "binary", "path": None, "version": None, "found_via": None} in report["components"]
    error, note = report["problems"]
    assert (error["severity"], error["fix"]) == ("error", "pip install 'cupola[cu12]'")
    assert note["severity"] == "note" and "emulated" in note["message"]


@pytest.mark.gpu
def test_doctor_on_a_real_gpu():
    result = run_python("-m", "cupola", "doctor", "--json", check=False)
    report = json.loads(result.stdout)
    assert result.returncode == int(not report["healthy"])
    assert "libcuda.so" in report["driver"]["library"]
    assert report["gpus"][0]["memory"] > 1 << 30
    assert float(report["driver"]["cuda_version"]) >= 12.4
