import pytest

from cupola.core import Device


@pytest.fixture
def stream():
    return Device(0).create_stream()


@pytest.fixture
def out(stream):
    return Device(0).allocate(256, stream=stream)
