"""Each test runs the kernels of the file that it is named after. A report of the emulator's would raise."""

import numpy as np
import pytest

from emulator.kernels.source import Source


# Debug code is quite different PTX, with real calls, generic addresses and variables in local memory.
@pytest.fixture(params=["optimised", "debug"])
def source(request):
    name = request.path.stem.removeprefix("test_")
    return Source(f"{name}.cu", debug=request.param == "debug")


@pytest.fixture
def random():
    return np.random.default_rng(0)
