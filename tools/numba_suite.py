"""Run numba-cuda's own tests on NVIDIA's packages and on Cupola, side by side, and list those that only Cupola fails.

Usage: numba_suite.py [SECONDS]    It needs a GPU, pytest-xdist, pytest-timeout and filecheck.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

SUITES = ["numba.cuda.tests.cudadrv", "numba.cuda.tests.cudapy"]

# The suite asks for this fixture, which its wheel leaves out.
FIXTURE = """
import pytest

@pytest.fixture(scope="class")
def initialize_from_pytest_config(request):
    if request.cls:
        request.cls._dump_failed_filechecks = False
"""


def start(prefix: list[str], report: Path, seconds: str) -> "subprocess.Popen[bytes]":
    workers = max(1, len(os.sched_getaffinity(0)) // 2)
    options = [f"-n{workers}", f"--session-timeout={seconds}", f"--timeout={seconds}", f"--junitxml={report}"]
    command = [
        sys.executable,
        *prefix,
        "-m",
        "pytest",
        "--pyargs",
        *SUITES,
        "--continue-on-collection-errors",
        "--import-mode=importlib",
        "--rootdir=/",
        "-pno:cacheprovider",
        "-pfixture",
        *options,
    ]
    return subprocess.Popen(command, cwd=report.parent, stdout=subprocess.DEVNULL)


def outcomes(report: Path) -> dict[str, str]:
    """For each test that ran: "" if it passed, else why not."""
    return {
        f"{case.get('classname')}.{case.get('name')}": "".join(
            f"{child.tag}: {child.get('message')}" for child in case if child.tag in ("failure", "error", "skipped")
        )
        for case in ElementTree.parse(report).iter("testcase")
    }


def main(seconds: str = "3600") -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "fixture.py").write_text(FIXTURE)
        reports = [Path(folder, "nvidia.xml"), Path(folder, "cupola.xml")]
        for process in [start([], reports[0], seconds), start(["-m", "cupola", "run"], reports[1], seconds)]:
            process.wait()
        theirs, ours = map(outcomes, reports)
    for suite in ["cudadrv", "cudapy"]:
        passing = [name for name, fault in theirs.items() if suite in name.split(".") and not fault]
        compared = [name for name in passing if name in ours]
        for name in filter(ours.get, compared):
            print(f"{name}: {ours[name][:400]}")
        kept = sum(not ours[name] for name in compared)
        print(
            f"{suite}: {len(passing)} pass on NVIDIA's packages; on Cupola {len(compared)} of them ran and {kept} pass"
        )


main(*sys.argv[1:])
