"""The examples notice a wrong result. The tests of their right ones stand by topic."""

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
