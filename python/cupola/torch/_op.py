"""Registers a function that launches kernels as an operator."""

from __future__ import annotations

import collections
import inspect
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from cupola.torch import _private
from cupola.torch._backward import register_backward
from cupola.torch._cache_key import add_to_cache_key
from cupola.torch._launch import shape_run

_definitions: collections.Counter[str] = collections.Counter()


def op(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    backward: Callable[..., Any] | None = None,
    mutates: Sequence[str] = (),
    autocast: torch.dtype | None = None,
) -> Any:
    """Make a PyTorch operator of a function that allocates its outputs and launches kernels. Use it as a decorator.

    `backward(grad, *inputs)` returns a gradient or None for each tensor among the inputs. `mutates` names the inputs
    that the function writes. Under autocast, floating-point inputs are cast to the type `autocast`, if it is given.
    `name` is as in "mylib::rmsnorm", and by default comes from the function and its module.
    """
    if function is None:
        return lambda function: op(function, name=name, backward=backward, mutates=mutates, autocast=autocast)
    if not callable(function):
        raise TypeError(f"op takes a function, not {function!r}; an operator's name goes in name=")
    mutated = [mutates] if isinstance(mutates, str) else list(mutates)
    signature = _signature(function, returns=None if mutated else torch.Tensor)
    stem = None if name else _default_name(function)
    name = name or _numbered(stem or "")

    def run(*args: Any, **kwargs: Any) -> Any:
        # Compiled code runs without autocast, and eager code must give the same types.
        if torch.is_autocast_enabled("cuda"):
            with torch.autocast("cuda", enabled=False):
                return run(*args, **kwargs)
        result = function(*args, **kwargs)
        if signature.return_annotation is torch.Tensor and not isinstance(result, torch.Tensor):
            raise TypeError(
                f"{name} returned a {type(result).__name__}; for anything but one tensor, annotate its result, "
                "as in -> tuple[Tensor, Tensor]"
            )
        return result

    def run_for_shapes(*args: Any, **kwargs: Any) -> Any:
        if stem and torch.compiler.is_exporting() and ("<" in function.__qualname__ or _definitions[stem] > 1):
            raise ValueError(
                f"in another process {name} could be another operator, since it is not defined once at the top of "
                "a module; to export it, give it a name= of its own"
            )
        inputs = signature.bind(*args, **kwargs).arguments
        with _WriteCheck(name, {key: value for key, value in inputs.items() if key not in mutated}) as check:
            outer, shape_run.on_write = shape_run.on_write, check.note_write
            try:
                result = run(*args, **kwargs)
            finally:
                shape_run.on_write = outer
        add_to_cache_key(f"{name} {[(each.dtype, each.shape, each.stride()) for each in _tensors(result)]}")
        return result

    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__name__, run.__doc__ = function.__name__, function.__doc__
    operator = torch.library.custom_op(name, run, mutates_args=mutated)
    operator.register_fake(run_for_shapes)
    if backward is not None:
        register_backward(operator, name, signature, backward)
    if autocast is not None:
        operator.register_autocast("cuda", autocast)
    return operator


def _signature(function: Callable[..., Any], returns: Any) -> inspect.Signature:
    """With what is not annotated filled in: a parameter has the type of its default, or else is a tensor."""
    signature = inspect.signature(function, eval_str=True)

    def annotated(parameter: inspect.Parameter) -> inspect.Parameter:
        if parameter.annotation is not parameter.empty:
            return parameter
        if parameter.default is parameter.empty:
            return parameter.replace(annotation=torch.Tensor)
        kind = torch.Tensor | None if parameter.default is None else type(parameter.default)
        return parameter.replace(annotation=kind)

    return signature.replace(
        parameters=[annotated(each) for each in signature.parameters.values()],
        return_annotation=returns if signature.return_annotation is signature.empty else signature.return_annotation,
    )


def _default_name(function: Callable[..., Any]) -> str:
    """A script's operators have the names that they get when it is imported."""
    module = function.__module__
    if module in ("__main__", "__mp_main__"):
        module = Path(getattr(function, "__globals__", {}).get("__file__", "main")).stem
    return "::".join(re.sub(r"\W", "_", part, flags=re.ASCII) for part in (f"cupola_{module}", function.__name__))


def _numbered(name: str) -> str:
    """No name is given twice, since torch would let the later operator replace the earlier."""
    _definitions[name] += 1
    return name if _definitions[name] == 1 else f"{name}__{_definitions[name]}"


def _tensors(value: Any) -> list[torch.Tensor]:
    return [each for each in (value if isinstance(value, (list, tuple)) else [value]) if isinstance(each, torch.Tensor)]


class _WriteCheck(_private.TorchDispatchMode):  # type: ignore[misc]
    """Refuses a write to an input, which a compiled graph would not expect."""

    def __init__(self, name: str, inputs: dict[str, Any]) -> None:
        super().__init__()
        self.name, self.inputs = name, inputs

    def note_write(self, tensor: torch.Tensor) -> None:
        for key, value in self.inputs.items():
            if any(each.untyped_storage() is tensor.untyped_storage() for each in _tensors(value)):
                raise ValueError(f"{self.name} writes its input {key}; write a new tensor, or give mutates=[{key!r}]")

    def __torch_dispatch__(self, operator: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        for value in _private.written_by(operator, args, kwargs or {}):
            for tensor in _tensors(value):
                self.note_write(tensor)
        return operator(*args, **(kwargs or {}))
