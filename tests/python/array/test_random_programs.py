"""The rule of order and lifetime, on random programs."""

import importlib
import os

import pytest

pytestmark = pytest.mark.gpu

SEEDS = range(int(os.environ.get("CUPOLA_TEST_RUNS", 100)))


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    for library in ("torch", "cupy", "jax"):
        pytest.importorskip(library)
    module = importlib.import_module("random_program")
    module.warm_up(tmp_path_factory.mktemp("warm"))
    return module


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_gives_the_serial_result(programs, seed, tmp_path):
    programs.Program(seed, tmp_path).run(40)
