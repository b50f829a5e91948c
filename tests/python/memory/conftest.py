import importlib

import pytest

from cupola.core import Device


@pytest.fixture
def package(core):
    """The name under which `core` is imported."""
    return f"{core.__name__.partition('.')[0]}.core"


@pytest.fixture
def utils(package):
    return importlib.import_module(f"{package}.utils")


@pytest.fixture
def queue(core):
    """A stream of the package under test."""
    return core.Device().create_stream()


@pytest.fixture
def gpu():
    return Device(0)


@pytest.fixture
def stream(gpu):
    """A stream of Cupola's."""
    return gpu.create_stream()
