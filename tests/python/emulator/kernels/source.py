"""Launches the kernels of a file on NumPy arrays."""

import functools
import re
from pathlib import Path

import numpy as np

from cupola.core import Device, LaunchConfig, Program


class Output(np.ndarray):
    """An array that is only copied back, so that the kernel finds memory that was never written."""


def output(shape, dtype="i4"):
    return np.zeros(shape, dtype).view(Output)


@functools.cache
def compiled(name, debug):
    path = Path(__file__).with_name(name)
    program = Program.from_file(path, options={"debug": debug, "device_int128": True})
    return program.compile(name_expressions=re.findall(r"__global__ void (\w+)", path.read_text()))


class Source:
    def __init__(self, name, debug):
        self.device = Device(0)
        self.device.set_current()
        self.stream = self.device.create_stream()
        self.kernel = compiled(name, debug).get_kernel

    def run(self, name, grid, block, *arguments, **config):
        """Copies each array to the device and back, and returns the last one."""
        arrays = {at: value for at, value in enumerate(arguments) if isinstance(value, np.ndarray)}
        passed = list(arguments)
        for at, array in arrays.items():
            passed[at] = self.device.allocate(array.nbytes, stream=self.stream)
            if not isinstance(array, Output):
                passed[at].copy_from(array.view("u1"), stream=self.stream)
        self.kernel(name)[LaunchConfig(grid=grid, block=block, **config), self.stream](*passed)
        for at, array in arrays.items():
            passed[at].copy_to(array.view("u1"), stream=self.stream)
        self.stream.sync()
        return np.asarray(arrays[max(arrays)]) if arrays else None
