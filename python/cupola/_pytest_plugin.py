"""`pytest --cupola-emulate` runs the tests on the emulated GPU.

A kernel's fault fails the test that launched it, even one that never waits for the kernel, and no other test.
"""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

import cupola

if TYPE_CHECKING:
    from pluggy import Result


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("cupola").addoption(
        "--cupola-emulate", action="store_true", help="run CUDA on Cupola's emulated GPU, which checks each kernel"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # A conftest.py may already use CUDA.
    if early_config.known_args_namespace.cupola_emulate:
        _emulate()


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("cupola_emulate"):
        _emulate()


def _emulate() -> None:
    try:
        cupola.emulate()
    except RuntimeError as error:
        raise pytest.UsageError(f"--cupola-emulate: {error}") from None


def _is_chosen() -> bool:
    """Every pytest session loads this plugin, so it asks the environment, which loads nothing."""
    return os.environ.get("CUPOLA_DRIVER") == "emulated"


def pytest_report_header() -> list[str]:
    return ["cupola: CUDA runs on the emulated GPU"] if _is_chosen() else []


def _check_kernels(outcome: Result[None]) -> None:
    if not _is_chosen():
        return
    from cupola import _pathfinder

    try:
        # A test that has failed may have left a kernel that never ends.
        if not outcome.excinfo and (report := _pathfinder.finish_emulated_work()):
            outcome.force_exception(pytest.fail.Exception(report, pytrace=False))
    finally:
        _pathfinder.clear_emulator_fault()


# The older kind of wrapper, which every release of pytest can load.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call() -> Generator[None, Result[None], None]:
    _check_kernels((yield))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_teardown() -> Generator[None, Result[None], None]:
    _check_kernels((yield))
