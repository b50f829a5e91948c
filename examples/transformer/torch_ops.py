"""The kernels as PyTorch operators, with their gradients."""

from pathlib import Path

import torch
from torch import Tensor

import cupola

kernels = cupola.module(Path(__file__).with_name("kernels.cu"))


def rmsnorm_backward(dy: Tensor, x: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    dx, dweight = x.new_empty(x.shape), x.new_empty(x.numel() // x.shape[-1], x.shape[-1])
    kernels.rmsnorm_backward[len(dweight), 128](dy, x.contiguous(), weight, dx, dweight, x.shape[-1], eps)
    return dx, dweight.sum(0)


@cupola.torch.op(backward=rmsnorm_backward, autocast=torch.float32)
def rmsnorm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    y = x.new_empty(x.shape)
    kernels.rmsnorm[x.numel() // x.shape[-1], 128](x.contiguous(), weight, y, x.shape[-1], eps)
    return y


def swiglu_backward(dy: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    dgate, dup = torch.empty_like(dy), torch.empty_like(dy)
    kernels.swiglu_backward.over((dy.numel() + 7) // 8)(dy, gate.contiguous(), up.contiguous(), dgate, dup, dy.numel())
    return dgate, dup


@cupola.torch.op(backward=swiglu_backward)
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    y = gate.new_empty(gate.shape)
    kernels.swiglu.over((y.numel() + 7) // 8)(gate.contiguous(), up.contiguous(), y, y.numel())
    return y
