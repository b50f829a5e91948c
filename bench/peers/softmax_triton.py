"""examples/softmax.py, with Triton."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax(x, y, x_row, x_column, y_row, y_column, n, BLOCK: tl.constexpr):
    row, j = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * x_row + j * x_column, mask=j < n, other=-float("inf")).to(tl.float32)
    raised = tl.exp(values - tl.max(values, 0))
    tl.store(y + row * y_row + j * y_column, raised / tl.sum(raised, 0), mask=j < n)


for dtype in torch.float32, torch.bfloat16:
    x = torch.randn(1000, 600, dtype=dtype, device="cuda").T[::2]
    y = torch.empty_like(x)
    softmax[(len(x),)](x, y, *x.stride(), *y.stride(), x.shape[1], triton.next_power_of_2(x.shape[1]))
    torch.testing.assert_close(y, x.softmax(1))
