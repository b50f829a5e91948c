"""The names that PyTorch does not make public, and that tracing cannot do without."""

import pkgutil
from typing import Any

import torch


def _find(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        message = f"cupola.torch needs {name}, which PyTorch {torch.__version__} lacks; it works with 2.11 to 2.16"
        raise ImportError(message) from error


# The extension module reads these, to notice tracing without importing this package.
_find("torch.utils._python_dispatch:_is_in_torch_dispatch_mode")
count_dispatch_modes = _find("torch._C:_len_torch_dispatch_stack")

TorchDispatchMode = _find("torch.utils._python_dispatch:TorchDispatchMode")
push_mode = _find("torch.utils._python_dispatch:_push_mode")
pop_mode = _find("torch.utils._python_dispatch:_pop_mode")
count_function_modes = _find("torch._C:_len_torch_function_stack")
function_mode_at = _find("torch._C:_get_function_stack_at")
DeviceContext = _find("torch.utils._device:DeviceContext")
are_subclasses_asked = _find("torch._C:_is_torch_function_enabled")
is_any_autocast_enabled = _find("torch._C:_is_any_autocast_enabled")
active_fake_mode = _find("torch._guards:active_fake_mode")
current_compile = _find("torch._guards:TracingContext.try_get")
exact_strides = _find("torch:Tag.needs_exact_strides")
is_forward_grad_enabled = _find("torch._C:_is_fwd_grad_enabled")
# It may go, as torch.jit.trace has.
is_jit_tracing = getattr(torch._C, "_is_tracing", bool)
base_of = _find("torch:Tensor._base").__get__
version_of = _find("torch:Tensor._version").__get__


def written_by(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """The arguments that an operator's schema says it writes."""
    return [
        args[index] if index < len(args) else kwargs.get(parameter.name)
        for index, parameter in enumerate(operator._schema.arguments)
        if parameter.alias_info and parameter.alias_info.is_write
    ]
