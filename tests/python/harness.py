"""What the tests share: where the build is, and how to run a child process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("CUPOLA_TEST_BUILD", "build/dev")).resolve()
FAKE_DRIVER = BUILD / "tests" / "test_driver" / "libcuda.so.1"
ON_GPU = os.environ.get("CUPOLA_TEST_DRIVER") == "real"
ON_TEST_DRIVER = not os.environ.get("CUPOLA_TEST_DRIVER")


def run_python(*arguments, code=None, env=None, check=True, timeout=240, **options):
    """Runs a child interpreter on this run's driver. In `env`, None removes a variable."""
    merged = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
    command = [sys.executable, *(["-c", textwrap.dedent(code)] if code else []), *map(str, arguments)]
    result = subprocess.run(command, env=merged, capture_output=True, text=True, timeout=timeout, **options)
    assert not check or result.returncode == 0, f"exit status {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result
