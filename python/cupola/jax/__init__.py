"""Kernels in JAX's programs: under jit, vmap, scan, custom_vjp and shard_map."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy

from cupola import _core

__all__ = ["aliased", "call"]

_TARGET = "cupola_launch"
jax.ffi.register_ffi_target(_TARGET, _core._xla_handler(), platform="CUDA")


@dataclasses.dataclass(frozen=True)
class _Aliased:
    array: Any


def aliased(array: Any) -> Any:
    """For `call`: an output that starts with this array's values. XLA reuses its memory where nothing else needs it."""
    return _Aliased(jax.numpy.asarray(array))


def call(launch: Callable[..., None], *args: Any) -> Any:
    """Run `kernel[grid, block]` or `kernel.over(size)` as an operation of JAX's, and return what it writes.

    `args` are the kernel's. Where it writes, give a `jax.ShapeDtypeStruct` for a new array, or `aliased(array)`.
    One output is returned by itself, and several as a tuple.
    """
    inputs: list[Any] = []
    outputs: list[Any] = []
    abstract: list[Any] = []
    updated: dict[int, Any] = {}
    for argument in args:
        value: Any = argument._array if isinstance(argument, _core.Unchecked) else argument
        if isinstance(value, numpy.ndarray) and value.dtype.names is None:
            value = jax.numpy.asarray(value)
        is_input = isinstance(value, jax.Array)
        if is_input:
            inputs.append(value)
        elif isinstance(value, (_Aliased, jax.ShapeDtypeStruct)):
            if isinstance(value, _Aliased):
                value = updated[len(outputs)] = value.array
            value = jax.ShapeDtypeStruct(value.shape, jax.dtypes.canonicalize_dtype(value.dtype))
            outputs.append(value)
        else:
            abstract.append(argument)
            continue
        array: Any = _core._abstract_array(value.dtype.name, value.shape, (), is_input)
        abstract.append(_core.unchecked(array) if isinstance(argument, _core.Unchecked) else array)
    try:
        # While PyTorch traces on any thread, `k[grid, block]` gives an object of cupola.torch's.
        record = _core._record_launch(getattr(launch, "plain", launch), *abstract)
    except TypeError as error:
        if any(each.ndim == 0 for each in inputs):
            error.add_note("A traced number is an array on the GPU: take it by pointer, or make it static.")
        raise
    if not outputs:
        raise ValueError("the launch has no output, so JAX would drop it; give a jax.ShapeDtypeStruct for each")
    aliases = {len(inputs) + index: output for index, output in enumerate(updated)}
    # A kernel knows nothing of a batch's axis, so vmap must launch it for each item.
    function = jax.ffi.ffi_call(_TARGET, outputs, vmap_method="sequential", input_output_aliases=aliases)
    operands = [*inputs, *updated.values()]
    # Under shard_map, JAX takes a custom call's results to be the same on every device unless it is told otherwise.
    axes = frozenset().union(*map(_varying_axes, operands))
    results = [_varying_over(axes, each) for each in function(*operands, launch=record)]
    return results[0] if len(results) == 1 else tuple(results)


def _varying_axes(array: Any) -> Any:
    kind = jax.typeof(array)
    return kind.manual_axis_type.varying if hasattr(kind, "manual_axis_type") else kind.vma


def _varying_over(axes: frozenset[Any], array: Any) -> Any:
    missing = axes - _varying_axes(array)
    return jax.lax.pcast(array, tuple(missing), to="varying") if missing else array
