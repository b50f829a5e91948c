"""The kernel of launch.py in Triton, which wants it at the top level of a file."""

import triton
import triton.language as tl


@triton.jit
def add(a, b, c, n):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(c + i, tl.load(a + i, mask=i < n) + tl.load(b + i, mask=i < n), mask=i < n)
