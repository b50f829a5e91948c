"""The examples run to their end without a GPU. The tests that check their results need one, and stand by topic."""

import subprocess

import pytest

from harness import BUILD, ROOT, run_python

pytestmark = pytest.mark.fake


def test_the_histograms_notice_that_no_kernel_ran(tmp_path):
    path = tmp_path / "text"
    path.write_text("abracadabra")
    python = run_python(ROOT / "examples" / "histogram.py", path, check=False)
    cpp = subprocess.run([BUILD / "examples" / "histogram", path], capture_output=True, text=True)
    for result in (python, cpp):
        assert (result.returncode, result.stdout) == (1, "Byte 0 is the commonest: 0 of 11. The CPU disagrees!\n")


def test_the_solver_notices_that_no_kernel_ran():
    result = run_python(ROOT / "examples" / "jacobi.py", check=False)
    assert "0 sweeps in one launch" in result.stdout and "did not converge" in result.stderr
