"""Each test runs a function of a script in `programs`, as a process of its own."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import run_python

HERE = Path(__file__).parent


@pytest.fixture
def run(tmp_path):
    """Runs "script.function" in a scratch folder. It must end with `status`, and quietly if that is 0."""

    def run(name, *arguments, env=None, status=0, site=None, **options):
        script, function = name.split(".")
        path = os.pathsep.join(map(str, filter(None, [site, HERE.parent, os.environ.get("PYTHONPATH")])))
        variables = {"PYTHONPATH": path, "SCRATCH": tmp_path, **(env or {})}
        result = run_python(
            HERE / "programs" / f"{script}.py", function, *arguments, env=variables, check=False, **options
        )
        if result.returncode != status or (result.stderr and not status):
            pytest.fail(f"exit status {result.returncode}\n{result.stdout}\n{result.stderr}", pytrace=False)
        return result

    return run


@pytest.fixture
def repeat(run):
    """The same, twice or as often as CUPOLA_TEST_RUNS says. Gives the different outputs."""

    def repeat(name):
        runs = int(os.environ.get("CUPOLA_TEST_RUNS", "2"))
        with ThreadPoolExecutor(2) as pool:
            return set(pool.map(lambda _: run(name).stdout, range(runs)))

    return repeat
