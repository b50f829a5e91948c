"""A pytest plugin for numba-cuda's own tests. It can choose among them, and logs each outcome as it comes."""

import json
import os
from pathlib import Path

import pytest


def name_of(node_id):
    return node_id.rpartition("cudapy/")[2]


# The suite asks for this fixture, which its wheel leaves out.
@pytest.fixture(scope="class")
def initialize_from_pytest_config(request):
    if request.cls:
        request.cls._dump_failed_filechecks = False


def pytest_collection_modifyitems(items):
    if Path("chosen.json").exists():
        chosen = set(json.loads(Path("chosen.json").read_text()))
        items[:] = [item for item in items if name_of(item.nodeid) in chosen]


LOG = Path("outcomes.log").resolve()


def pytest_runtest_logreport(report):
    if "PYTEST_XDIST_WORKER" in os.environ or (report.passed and report.when != "call"):
        return
    # A subtest that passes or is skipped says nothing about its test.
    if hasattr(report, "context") and not report.failed:
        return
    cause = "" if report.passed else "skipped"
    if report.failed:
        cause = getattr(getattr(report.longrepr, "reprcrash", None), "message", str(report.longrepr))
    with LOG.open("a") as log:
        print(json.dumps([name_of(report.nodeid), cause, report.duration]), file=log)
