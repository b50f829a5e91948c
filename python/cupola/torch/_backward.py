"""An operator's backward, as a second operator. So no cached graph holds its code, and an edit cannot go stale."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from cupola.torch._private import version_of


def register_backward(operator: Any, name: str, signature: inspect.Signature, backward: Callable[..., Any]) -> None:
    parameters = list(signature.parameters.values())
    tensors = [index for index, each in enumerate(parameters) if each.annotation in (Tensor, Tensor | None)]
    for index, parameter in enumerate(parameters):
        if index not in tensors and "Tensor" in str(parameter.annotation):
            raise TypeError(f"with a backward, {parameter.name} cannot be a list of tensors; give each its own name")
    count = sum(each.kind is not each.KEYWORD_ONLY for each in parameters)
    keywords = [each.name for each in parameters[count:]]
    wants_output = "output" in inspect.signature(backward).parameters and "output" not in signature.parameters

    def one_or_all(values: list[Any]) -> Any:
        return values[0] if signature.return_annotation is Tensor else tuple(values)

    def run(grads: list[Tensor | None], outputs: list[Tensor], needed: list[int], *inputs: Any) -> list[Tensor]:
        named = dict(zip(keywords, inputs[count:], strict=True))
        if wants_output:
            named["output"] = one_or_all(outputs)
        grads = [None if each is None else each.contiguous() for each in grads]
        taken = [each for each in (*grads, *outputs, *inputs) if isinstance(each, Tensor)]
        versions = _versions(taken)
        with torch.autocast("cuda", enabled=False):
            results = backward(one_or_all(grads), *inputs[:count], **named)
        if _versions(taken) != versions:
            raise ValueError(
                f"the backward of {name} wrote a tensor that it was given, which other gradients may still need; "
                "write a new tensor, and declare const what a kernel only reads"
            )
        results = results if isinstance(results, (tuple, list)) else [results]
        # As for torch.autograd.Function, a None may stand for each input that is no tensor.
        if len(results) not in (len(tensors), count):
            wanted = ", ".join(parameters[index].name for index in tensors)
            raise TypeError(f"the backward of {name} must give a gradient for each of {wanted}, not {len(results)}")
        by_index = dict(enumerate(results) if len(results) == count else zip(tensors, results, strict=True))
        for index in needed:
            taken.append(_as_gradient(by_index[index], inputs[index], taken, f"{parameters[index].name} in {name}"))
        return taken[len(taken) - len(needed) :]

    def run_for_shapes(grads: Any, outputs: Any, needed: list[int], *inputs: Any) -> list[Tensor]:
        return [inputs[index].new_empty(inputs[index].shape) for index in needed]

    kinds = [list[Tensor | None], list[Tensor], list[int], *(each.annotation for each in parameters)]
    plain = inspect.Parameter.POSITIONAL_OR_KEYWORD
    run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter(f"argument{index}", plain, annotation=kind) for index, kind in enumerate(kinds)],
        return_annotation=list[Tensor],
    )
    second = torch.library.custom_op(f"{name}__backward", run, mutates_args=())
    second.register_fake(run_for_shapes)

    def save(ctx: Any, inputs: tuple[Any, ...], output: Any, keyword_only_inputs: Any = None) -> None:
        values = [*inputs, *(keyword_only_inputs[key] for key in keywords)]
        outputs = ([output] if isinstance(output, Tensor) else output) if wants_output else []
        ctx.save_for_backward(*(values[index] for index in tensors), *outputs)
        ctx.needed = [index for index in tensors if values[index] is not None and values[index].requires_grad]
        ctx.inputs = [None if index in tensors else value for index, value in enumerate(values)]

    def differentiate(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        inputs, saved = list(ctx.inputs), ctx.saved_tensors
        for index, tensor in zip(tensors, saved, strict=False):
            inputs[index] = tensor
        given = list(grads[0] if isinstance(grads[0], list) else grads)
        results = dict(zip(ctx.needed, second(given, list(saved[len(tensors) :]), ctx.needed, *inputs), strict=True))
        return tuple(results.get(index) for index in range(count))

    operator.register_autograd(differentiate, setup_context=save)


def _versions(tensors: list[Tensor]) -> list[int]:
    return [version_of(each) for each in tensors if not each.is_inference()]


def _as_gradient(gradient: Tensor | None, like: Tensor, taken: list[Tensor], subject: str) -> Tensor:
    """As the traced graph expects it: of the input's shape and type, in C order, and in memory of its own."""
    if gradient is None:
        return like.new_zeros(like.shape)
    if gradient.shape != like.shape:
        raise ValueError(f"the gradient of {subject} has the shape {tuple(gradient.shape)}, not {tuple(like.shape)}")
    storage = gradient.untyped_storage()
    is_own = gradient.storage_offset() == 0 and all(each.untyped_storage() is not storage for each in taken)
    if is_own and gradient.is_contiguous() and (gradient.dtype, gradient.device) == (like.dtype, like.device):
        return gradient
    return like.new_empty(like.shape).copy_(gradient)
