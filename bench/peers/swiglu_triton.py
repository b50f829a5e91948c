"""The SwiGLU of examples/transformer, as an operator written with Triton."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.library import triton_op, wrap_triton

BLOCK = 1024


@triton.jit
def forward(gate, up, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    g = tl.load(gate + i, i < n).to(tl.float32)
    tl.store(y + i, g * tl.sigmoid(g) * tl.load(up + i, i < n), i < n)


@triton.jit
def backward(dy, gate, up, dgate, dup, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    g, d = tl.load(gate + i, i < n).to(tl.float32), tl.load(dy + i, i < n).to(tl.float32)
    sigmoid = tl.sigmoid(g)
    tl.store(dgate + i, d * tl.load(up + i, i < n) * sigmoid * (1 + g * (1 - sigmoid)), i < n)
    tl.store(dup + i, d * g * sigmoid, i < n)


@triton_op("bench_triton::swiglu", mutates_args=())
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    y, n = gate.new_empty(gate.shape), gate.numel()
    wrap_triton(forward)[((n + BLOCK - 1) // BLOCK,)](gate.contiguous(), up.contiguous(), y, n, BLOCK)
    return y


@triton_op("bench_triton::swiglu_backward", mutates_args=())
def swiglu_backward(dy: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    dgate, dup, n = torch.empty_like(dy), torch.empty_like(dy), dy.numel()
    wrap_triton(backward)[((n + BLOCK - 1) // BLOCK,)](dy, gate.contiguous(), up.contiguous(), dgate, dup, n, BLOCK)
    return dgate, dup


swiglu.register_autograd(
    lambda ctx, dy: swiglu_backward(dy.contiguous(), *ctx.saved_tensors),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)
