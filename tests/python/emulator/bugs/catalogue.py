"""The seeded bugs of bugs.cu, and the host's part of each. `python -m emulator.bugs.catalogue NAME` runs one."""

import functools
import mmap
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cupola.bindings import driver
from cupola.core import Buffer, Device, LaunchConfig, Program

SOURCE = Path(__file__).with_name("bugs.cu")
COUNT = 256


@dataclass(frozen=True)
class Bug:
    name: str
    kind: str
    grid: int = 1
    block: int = 64
    # The variable that the report must name.
    variable: str = ""

    @property
    def lines(self):
        text = SOURCE.read_text()
        start, end = re.search(rf"^KERNEL\({self.name}\).*?^}}", text, re.DOTALL | re.MULTILINE).span()
        return [text.count("\n", 0, mark.start()) + 1 for mark in re.compile("// fault").finditer(text, start, end)]


BUGS = [
    Bug("write_past_the_end", "bounds", 5),
    Bug("read_before_the_start", "bounds"),
    Bug("one_byte_too_far", "bounds", block=1),
    Bug("wrong_pitch", "bounds", block=256),
    Bug("vector_over_the_end", "bounds", block=128),
    Bug("atomic_past_the_end", "bounds", block=256),
    Bug("null_pointer", "bounds", block=1),
    Bug("shared_overrun", "bounds", variable="tile"),
    Bug("shared_overrun_into_a_neighbour", "bounds", variable="first"),
    Bug("too_little_dynamic_shared", "bounds", block=256, variable="dynamic"),
    Bug("global_variable_overrun", "bounds", variable="table"),
    Bug("constant_overrun", "bounds", variable="weights"),
    Bug("local_overrun", "bounds"),
    Bug("heap_overrun", "bounds", block=1),
    Bug("host_pointer", "bounds"),
    Bug("misaligned_vector", "alignment", block=32),
    Bug("misaligned_shared", "alignment", variable="bytes"),
    Bug("heap_use_after_free", "lifetime", block=1),
    Bug("double_free", "lifetime", block=1),
    Bug("use_after_free", "lifetime"),
    Bug("failed_assertion", "assertion"),
    Bug("unwritten_decides_a_branch", "unwritten"),
    Bug("unwritten_index", "unwritten"),
    Bug("sum_never_cleared", "unwritten"),
    Bug("shared_counts_never_cleared", "unwritten", variable="counts"),
    Bug("halo_never_loaded", "unwritten", variable="tile"),
    Bug("tail_of_a_tile_of_shorts", "unwritten", variable="tile"),
    Bug("unwritten_through_a_shuffle", "unwritten", variable="of_warp"),
    Bug("no_barrier_before_reading", "race", variable="tile"),
    Bug("no_barrier_before_overwriting", "race", variable="tile"),
    Bug("lanes_assumed_in_step", "race", block=32, variable="tile"),
    Bug("syncwarp_between_warps", "race", variable="tile"),
    Bug("scan_in_place", "race", variable="sums"),
    Bug("shared_count_without_atomics", "race", variable="counts"),
    Bug("cleared_while_counting", "race", variable="count"),
    Bug("copy_never_awaited", "race", variable="tile"),
    Bug("global_sum_without_atomics", "race", 4),
    Bug("block_index_forgotten", "race", 4),
    Bug("stencil_in_place", "race", 4),
    Bug("flag_without_a_fence", "race", 2, 1),
    Bug("a_lock_for_each_block", "race", 2, 1),
    Bug("barrier_in_a_branch", "barrier"),
    Bug("barrier_gone_around", "barrier"),
    Bug("barrier_in_an_uneven_loop", "barrier"),
    Bug("shuffle_in_a_branch", "barrier"),
    Bug("lane_missing_from_its_mask", "barrier", block=32),
    Bug("barrier_counts_too_many", "barrier"),
    Bug("lock_never_released", "deadlock", 2, 1),
    Bug("flag_set_after_the_barrier", "deadlock"),
    Bug("block_waits_for_ever", "deadlock"),
    Bug("grid_sync_in_a_branch", "deadlock", 2),
    Bug("two_streams_write", "streams"),
    Bug("read_before_the_copy_ends", "streams"),
]


@functools.cache
def compiled(fixed):
    return Program.from_file(SOURCE, options={"lineinfo": True, "define_macro": ["FIXED"] * fixed}).compile()


def call(function, *arguments):
    status, *results = function(*arguments)
    assert status == driver.CUresult.CUDA_SUCCESS, status
    return results[0] if results else None


def run(bug, fixed=False):
    """Kernels get bare addresses, since Cupola would refuse some of these launches and put others in order."""
    device = Device(0)
    device.set_current()
    stream, other = device.create_stream(), device.create_stream()
    kernel = compiled(fixed).get_kernel(bug.name)
    config = LaunchConfig(grid=bug.grid, block=bug.block, shmem_size=256, is_cooperative="grid_sync" in bug.name)
    host = np.arange(COUNT, dtype="i4")
    x, y, blank = (int(call(driver.cuMemAlloc, host.nbytes)) for _ in range(3))
    call(driver.cuMemcpyHtoD, x, host, host.nbytes)
    call(driver.cuMemcpyHtoD, y, np.zeros_like(host), host.nbytes)
    device.sync()
    if bug.name == "use_after_free" and not fixed:
        call(driver.cuMemFree, x)
    elif bug.name == "host_pointer" and not fixed:
        # Cupola refuses a low address, which NumPy's own memory may have.
        pages = np.frombuffer(mmap.mmap(-1, host.nbytes), "i4")
        x = pages.ctypes.data
    elif bug.name == "two_streams_write":
        kernel[config, other](x, y, blank, 1)
    elif bug.name == "read_before_the_copy_ends":
        call(driver.cuMemcpyDtoDAsync, x, x + host.nbytes // 2, host.nbytes // 2, int(other.handle))
    if fixed:
        stream.wait(other)
    kernel[config, stream](x, y, blank, COUNT)
    device.sync()
    # A value that was never written is a fault only once it is used, as it is by reaching the host.
    Buffer.from_handle(y, host.nbytes).copy_to(host, stream=stream)
    stream.sync()


if __name__ == "__main__":
    run({bug.name: bug for bug in BUGS}[sys.argv[1]])
