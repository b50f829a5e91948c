"""Train a transformer whose RMSNorm and SwiGLU are Cupola kernels, and compare its loss with plain JAX's."""

import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax_ops import EPS, rmsnorm, swiglu

Layer = Callable[[Array, Array], Array]
VOCABULARY, WIDTH, DEPTH = 64, 128, 2
# The most that the two losses, which start above 4, may differ at any step.
TOLERANCES = {"float32": 1e-3, "bfloat16": 5e-2}
jax.config.update("jax_default_matmul_precision", "highest")


def plain_rmsnorm(x: Array, weight: Array) -> Array:
    wide = x.astype("float32")
    return (wide * jax.lax.rsqrt((wide**2).mean(-1, keepdims=True) + EPS) * weight).astype(x.dtype)


def plain_swiglu(gate: Array, up: Array) -> Array:
    return jax.nn.silu(gate) * up


def initial_weights(dtype: str) -> Any:
    keys = iter(jax.random.split(jax.random.key(0), 7))

    def matrix(*shape: int) -> Array:
        return (jax.random.normal(next(keys), shape) / (3 * shape[-2]) ** 0.5).astype(dtype)

    shapes = {"qkv": (1, 3), "mix": (1, 1), "gate": (1, 4), "up": (1, 4), "down": (4, 1)}
    blocks = {name: matrix(DEPTH, rows * WIDTH, columns * WIDTH) for name, (rows, columns) in shapes.items()}
    blocks["norms"] = jnp.ones((DEPTH, 2, WIDTH), dtype)
    return {"embedding": 14 * matrix(VOCABULARY, WIDTH), "blocks": blocks, "head": matrix(WIDTH, VOCABULARY)}


def train(norm: Layer, activation: Layer, dtype: str) -> Array:
    def block(x: Array, w: dict[str, Array]) -> tuple[Array, None]:
        q, k, v = jnp.split((norm(x, w["norms"][0]) @ w["qkv"]).reshape(*x.shape[:2], -1, 64), 3, axis=2)
        x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ w["mix"]
        normal = norm(x, w["norms"][1])
        return x + activation(normal @ w["gate"], normal @ w["up"]) @ w["down"], None

    def loss_of(weights: Any, tokens: Array) -> Array:
        x, _ = jax.lax.scan(block, weights["embedding"][tokens[:, :-1]], weights["blocks"])
        logits = jax.nn.log_softmax((x @ weights["head"]).astype("float32"))
        return -jnp.take_along_axis(logits, tokens[:, 1:, None], axis=-1).mean()

    @jax.jit
    def step(weights: Any, key: Array) -> tuple[Any, Array]:
        tokens = (jax.random.randint(key, (8, 1), 0, VOCABULARY) + 3 * jnp.arange(33)) % VOCABULARY
        loss, gradients = jax.value_and_grad(loss_of)(weights, tokens)
        return jax.tree.map(lambda weight, gradient: weight - 0.1 * gradient, weights, gradients), loss

    return jax.lax.scan(step, initial_weights(dtype), jax.random.split(jax.random.key(1), 40))[1]


def main() -> None:
    for dtype in sys.argv[1:] or TOLERANCES:
        losses = train(rmsnorm, swiglu, dtype)
        gap = abs(losses - train(plain_rmsnorm, plain_swiglu, dtype)).max()
        print(f"{dtype}: loss {losses[0]:.3f} to {losses[-1]:.3f}, within {gap:.1e} of plain JAX's")
        assert gap <= TOLERANCES[dtype] and losses[-1] < losses[0] / 2


if __name__ == "__main__":
    main()
