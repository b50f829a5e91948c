"""Every form of the differential test, and how to run one."""

import numpy as np

from emulator.instructions import conversions, floats, integers, matrices, memory, textures, warps
from emulator.instructions.operands import CASES, operands

FORMS = [form for part in (integers, floats, conversions, warps, memory, matrices, textures) for form in part.FORMS]


def run(form):
    """A row for each result, and a column for each case."""
    from cupola.core import Device, LaunchConfig, ObjectCode, launch

    device = Device(0)
    device.set_current()
    stream = device.default_stream
    kernel = ObjectCode.from_ptx(form.ptx.encode()).get_kernel("form")
    given, results = operands(form.operands or ("b32",)), np.zeros((len(form.results), CASES), np.uint64)
    buffers = [device.allocate(size, stream=stream) for size in (given.nbytes, results.nbytes, 16 * CASES)]
    buffers[0].copy_from(given, stream=stream)
    buffers[1].fill(0, stream=stream)
    texture = form.texture(device, stream) if form.texture else None
    config = LaunchConfig(grid=CASES // 32, block=32)
    launch(stream, config, kernel, *buffers, np.uint64(int(texture.handle) if texture else 0))
    buffers[1].copy_to(results, stream=stream)
    stream.sync()
    return results
