"""The kernels as JAX functions, with their gradients."""

from pathlib import Path

import jax
from jax import Array

import cupola

kernels = cupola.module(Path(__file__).with_name("kernels.cu"))
EPS = 1e-6


def like(x: Array) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(x.shape, x.dtype)


@jax.custom_vjp
def rmsnorm(x: Array, weight: Array) -> Array:
    return cupola.jax.call(kernels.rmsnorm[x.size // weight.size, 128], x, weight, like(x), weight.size, EPS)


def rmsnorm_backward(saved: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    x, weight = saved
    launch = kernels.rmsnorm_backward[x.size // weight.size, 128]
    dx, dweight = cupola.jax.call(launch, dy, x, weight, like(x), like(x), weight.size, EPS)
    return dx, dweight.reshape(-1, weight.size).sum(0)


@jax.custom_vjp
def swiglu(gate: Array, up: Array) -> Array:
    return cupola.jax.call(kernels.swiglu.over((up.size + 7) // 8), gate, up, like(up), up.size)


def swiglu_backward(saved: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    return cupola.jax.call(kernels.swiglu_backward.over((dy.size + 7) // 8), dy, *saved, like(dy), like(dy), dy.size)


rmsnorm.defvjp(lambda *inputs: (rmsnorm(*inputs), inputs), rmsnorm_backward)
swiglu.defvjp(lambda *inputs: (swiglu(*inputs), inputs), swiglu_backward)
