"""The examples run, and notice a wrong result. The tests of the larger ones' results stand by topic."""

import subprocess

import pytest

from harness import BUILD, ROOT, run_python


@pytest.mark.fake
def test_the_histograms_notice_that_no_kernel_ran(tmp_path):
    path = tmp_path / "text"
    path.write_text("abracadabra")
    python = run_python(ROOT / "examples" / "histogram.py", path, check=False)
    cpp = subprocess.run([BUILD / "examples" / "histogram", path], capture_output=True, text=True)
    for result in (python, cpp):
        assert (result.returncode, result.stdout) == (1, "Byte 0 is the commonest: 0 of 11. The CPU disagrees!\n")


def test_the_solver_notices_a_tolerance_that_it_did_not_reach():
    result = run_python("-c", "import jacobi; jacobi.main(32, tolerance=0)", cwd=ROOT / "examples", check=False)
    assert "sweeps in one launch" in result.stdout and "did not converge" in result.stderr


@pytest.mark.parametrize(
    "name",
    ["stencil", "existing_program", "deployment", "tuned_matmul", pytest.param("softmax", marks=pytest.mark.gpu)],
)
def test_those_that_check_themselves(name):
    assert run_python(ROOT / "examples" / f"{name}.py").returncode == 0


def test_the_transpose():
    assert subprocess.check_output([BUILD / "examples" / "transpose"], text=True) == "11 14 12 15 13 16 \n"


def test_the_overrun_is_found():
    result = run_python("-m", "cupola", "debug", ROOT / "examples" / "overrun.py", check=False)
    assert result.returncode == 1 and "ops.fill[1, 256](x, x.size)" in result.stderr
