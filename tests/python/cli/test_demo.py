import os
import random
import subprocess
from textwrap import dedent

import pytest

from harness import BUILD, ROOT, run_python


def demo(*arguments, **options):
    return run_python("-m", "cupola", "demo", *arguments, **options)


@pytest.mark.fake
@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"FAKE_CUDA_DEVICES": 0}, "CUDA_ERROR_NO_DEVICE: cuInit: the driver sees no GPU"),
        ({"FAKE_CUDA_INIT": 34}, "link-time stub"),
        ({"FAKE_CUDA_INIT": 803}, "libcuda and the kernel module differ"),
    ],
)
def test_with_no_gpu_the_demo_says_why_and_goes_on_emulated(env, cause, tmp_path):
    (tmp_path / "-text").write_text("abracadabra")
    output = demo("--", "-text", env=env, cwd=tmp_path).stdout
    assert cause in output and "this runs on the emulated GPU" in output and "all 256 counts agree" in output
    assert [line.split()[-1] for line in output.splitlines()[-10:-8]] == ["9", "2"]


@pytest.mark.fake
def test_the_demo_notices_wrong_counts():
    # Scripted, the test driver runs no kernels, so every count stays 0.
    result = demo(check=False)
    assert result.returncode == 1
    assert "counts differ" in result.stdout and "counts are wrong" in result.stderr


@pytest.mark.fake
def test_the_demo_reports_the_drivers_refusal_without_a_traceback():
    code = """
        import sys
        import cupola._cli
        from fake_driver import FakeDriver
        from harness import FAKE_DRIVER

        FakeDriver(FAKE_DRIVER).fail("cuStreamCreateWithPriority", 2)
        sys.exit(cupola._cli.main(["demo"]))
    """
    result = run_python(
        code=f"import sys; sys.path.append({str(ROOT / 'tests/python')!r})\n{dedent(code)}", check=False
    )
    assert result.returncode == 1
    assert result.stderr.startswith("cupola: CUDA_ERROR_OUT_OF_MEMORY") and "Traceback" not in result.stderr


def test_the_demo_names_a_file_that_it_cannot_read(tmp_path):
    result = demo(tmp_path / "missing", check=False)
    assert result.returncode == 1
    assert "missing" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("size", [0, 4096, 1_000_003])
def test_the_demo_counts_right(tmp_path, size):
    path = tmp_path / "bytes"
    path.write_bytes(random.Random(size).randbytes(size))
    output = demo(path).stdout
    assert "all 256 counts agree" in output
    assert sum(int(line.split()[-1].replace(",", "")) for line in output.splitlines()[-16:]) == size


def test_the_examples_count_right(tmp_path):
    path = tmp_path / "text"
    path.write_text("abracadabra" * 1000)
    expected = "Byte 97 is the commonest: 5000 of 11000. The CPU agrees.\n"
    assert run_python(ROOT / "examples" / "histogram.py", path).stdout == expected
    assert subprocess.check_output([BUILD / "examples" / "histogram", path], text=True, env=os.environ) == expected
