"""A small transformer that is given its RMSNorm and its SwiGLU."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

Layer = Callable[[Tensor, Tensor], Tensor]
VOCABULARY = 64


def plain_rmsnorm(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, 1e-6)


def plain_swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


class Block(nn.Module):
    def __init__(self, width: int, rmsnorm: Layer, swiglu: Layer) -> None:
        super().__init__()
        self.rmsnorm, self.swiglu = rmsnorm, swiglu
        self.first_norm, self.second_norm = nn.Parameter(torch.ones(width)), nn.Parameter(torch.ones(width))
        self.qkv, self.mix = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width, bias=False)
        self.gate, self.up = nn.Linear(width, 4 * width, bias=False), nn.Linear(width, 4 * width, bias=False)
        self.down = nn.Linear(4 * width, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.rmsnorm(x, self.first_norm)).unflatten(-1, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        x = x + self.mix(functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        normal = self.rmsnorm(x, self.second_norm)
        return x + self.down(self.swiglu(self.gate(normal), self.up(normal)))


class Transformer(nn.Module):
    """Gives its loss in predicting each next token."""

    def __init__(self, rmsnorm: Layer, swiglu: Layer, width: int = 128, depth: int = 2) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(VOCABULARY, width), nn.Linear(width, VOCABULARY)
        self.blocks = nn.Sequential(*(Block(width, rmsnorm, swiglu) for _ in range(depth)))

    def forward(self, tokens: Tensor) -> Tensor:
        logits = self.head(self.blocks(self.embedding(tokens[:, :-1])))
        return functional.cross_entropy(logits.flatten(0, 1).float(), tokens[:, 1:].flatten())
