"""Turns `kernel[grid, block](*args)` into a call of an operator while PyTorch traces it."""

import threading
import types
from collections.abc import Callable
from typing import Any

import numpy
import torch
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.fx.experimental.symbolic_shapes import has_static_value

from cupola import _core
from cupola.torch import _private
from cupola.torch._operator import stored_key


class _ShapeRun(threading.local):
    """While an operator's function runs only for its shapes, `on_write` is told each tensor that a launch would write.

    It is no ContextVar, since free-threaded Python copies those into new threads.
    """

    on_write: Callable[[torch.Tensor], None] | None = None


shape_run = _ShapeRun()

_UNTRACEABLE = (
    "A traced Cupola launch must write a tensor, take only tensors, Python numbers and None, and have no stream, "
    "LaunchConfig, raw address or writable __device__ variable. In cupola.torch.op it may have a struct, a stream or a "
    "LaunchConfig."
)
# torch.compile can guard only an object that it reaches from a global.
_published = types.ModuleType("kernels")
_INTEGERS = (int, torch.SymInt)
_REALS = (float, torch.SymFloat)


class Unchecked:
    """What `cupola.unchecked` gives under torch.compile."""

    def __init__(self, array: Any) -> None:
        self._array = _inside(array)


def _inside(value: Any) -> Any:
    return value._array if isinstance(value, (Unchecked, _core.Unchecked)) else value


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _publish(module: str, name: str) -> str | None:
    if not _core._is_kernel_of(module, name):
        return None
    attribute = "k" + f"{module}/{name}".encode().hex()
    vars(_published).setdefault(attribute, _core._registered_kernel(f"{module}/{name}"))
    return attribute


def kernel_of(module: str, name: str) -> Any:
    """A module's kernel, or None for any other name."""
    attribute = _publish(module, name)
    return None if attribute is None else getattr(_published, attribute)


def _outline(value: Any) -> Any:
    """All of an argument that picks an instance, with nothing that would fix a dynamic size or number."""
    if isinstance(value, torch.Tensor):
        order = "C" if value.is_contiguous() else "F" if value.transpose(0, -1).is_contiguous() else "any"
        return value.dtype, tuple([int(size) if has_static_value(size) else 2 for size in value.shape]), order
    if isinstance(value, bool):
        return True
    return 1 if isinstance(value, _INTEGERS) else 1.0 if isinstance(value, _REALS) else value


def _abstract(dtype: torch.dtype, shape: tuple[int, ...], order: str) -> Any:
    strides, step = [0] * len(shape), 2 if order == "any" else 1
    for axis in range(len(shape)) if order == "F" else reversed(range(len(shape))):
        strides[axis], step = step, step * shape[axis]
    return _core._abstract_array(str(dtype).removeprefix("torch."), shape, strides, False)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _effects(key: str, device: int, outlines: tuple[Any, ...], unchecked: tuple[bool, ...]) -> str:
    """A letter for each argument, `w` if it is written. Any text after them tells of memory that torch does not see."""
    args = [_abstract(*each) if isinstance(each, tuple) else each for each in outlines]
    args = [_core.unchecked(each) if wraps else each for each, wraps in zip(args, unchecked, strict=True)]
    written, unseen_memory = _core._trace_effects(key, device, *args)
    return "".join("w" if each else "-" for each in written) + unseen_memory


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _key_in_graph(key: str) -> str:
    return stored_key(key) if torch.compiler.is_exporting() else key


def _effects_of(key: str, args: tuple[Any, ...]) -> str:
    values = [_inside(each) for each in args]
    gpus = [each.device.index for each in values if isinstance(each, torch.Tensor) and each.is_cuda]
    unchecked = tuple([isinstance(each, (Unchecked, _core.Unchecked)) for each in args])
    return _effects(key, gpus[0] if gpus else 0, tuple([_outline(each) for each in values]), unchecked)  # type: ignore[no-any-return]


def _sizes(size: Any) -> list[Any] | None:
    sizes = list(size) if isinstance(size, (tuple, list)) else [size]
    if len(sizes) > 3 or not all([isinstance(each, _INTEGERS) for each in sizes]):
        return None
    return sizes + [1] * (3 - len(sizes))


def _is_plain(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        if hasattr(type(value), "__tensor_flatten__") and torch.compiler.is_dynamo_compiling():
            raise TypeError(f"a {type(value).__name__} has no storage of its own; pass the plain tensor inside it")
        return True
    # NumPy's float64 derives from float, and deduces another way.
    return value is None or type(value) in (bool, int, float, complex, torch.SymInt, torch.SymFloat)


def _place_of(tensor: torch.Tensor, tensors: list[torch.Tensor]) -> int:
    for index, each in enumerate(tensors):
        if each is tensor:
            return index
    return -1


def _add_to_graph(key: str, shape: list[Any], args: tuple[Any, ...], effects: str) -> None:
    written: list[torch.Tensor] = []
    for index, argument in enumerate(args):
        value = _inside(argument)
        if effects[index] == "w" and _place_of(value, written) < 0:
            if value.requires_grad and torch.is_grad_enabled():
                raise ValueError(
                    f"the kernel writes argument {index + 1}, and the tensor requires grad, so autograd would not "
                    "follow the write; write it under torch.no_grad() or in a cupola.torch.op"
                )
            written.append(value)
    kinds, read, integers, reals = "", [], [], []
    for argument in args:
        value = _inside(argument)
        if isinstance(value, torch.Tensor) and _place_of(value, written) >= 0:
            kinds += "w"
            integers.append(_place_of(value, written))
        elif isinstance(value, torch.Tensor):
            kinds += "r"
            read.append(value)
        elif isinstance(value, bool):
            kinds += "b"
            integers.append(int(value))
        elif isinstance(value, _INTEGERS):
            is_large = has_static_value(value) and value >= 2**63
            kinds += "u" if is_large else "i"
            integers.append(value - 2**64 if is_large else value)
        elif isinstance(value, _REALS):
            kinds += "f"
            reals.append(value)
        elif isinstance(value, complex):
            kinds += "c"
            reals += [value.real, value.imag]
        else:
            kinds += "n"
        if isinstance(argument, (Unchecked, _core.Unchecked)):
            kinds += "!"
    # A graph may run with grad mode on, where the trace had it off.
    written = [each.detach() if each.requires_grad else each for each in written]
    torch.ops.cupola.launch.default(_key_in_graph(key), shape, kinds, read, written, integers, reals)


@torch.compiler.disable(reason=_UNTRACEABLE)  # type: ignore[untyped-decorator]
def _launch_now(kernel: Any, method: str, size: Any, args: tuple[Any, ...], options: dict[str, Any]) -> None:
    values = [_core.unchecked(each._array) if isinstance(each, Unchecked) else each for each in args]
    # torch.compile turns NumPy's numbers into arrays.
    values = [each[()] if isinstance(each, numpy.ndarray) and each.ndim == 0 else each for each in values]
    getattr(kernel, method)(size)(*values, **options)


def refuse_untraced_write() -> None:
    """Called before Cupola writes a tensor while torch may be tracing."""
    # Forward gradients are off inside an autograd.Function, which torch.jit.trace holds whole.
    if get_proxy_mode() is not None or (_private.is_jit_tracing() and _private.is_forward_grad_enabled()):
        raise RuntimeError("torch is tracing, and would leave this launch or copy out; wrap it in cupola.torch.op")


@torch.compiler.disable(reason="A tuned kernel joins a graph only inside a cupola.torch.op.")  # type: ignore[untyped-decorator]
def launch_tuned(tuned: Any, args: tuple[Any, ...], stream: Any) -> None:
    """The choice depends on real shapes, so it is left to the operator's own run."""
    if shape_run.on_write is None:
        tuned._launch(args, stream)
        return
    for index in range(len(tuned._candidates)):
        try:
            return Launcher(tuned._native.kernel_of(index), "_with_size", 1)(*args)
        except _core.NVRTCError:
            if index == len(tuned._candidates) - 1:
                raise


class Launcher:
    """A kernel with its shape. `method` names the kernel's own method that takes `size`."""

    def __init__(self, kernel: Any, method: str, size: Any) -> None:
        self.kernel, self.method, self.size = kernel, method, size

    @property
    def plain(self) -> Any:
        """What the kernel gives where nothing traces."""
        return getattr(self.kernel, self.method)(self.size)

    def __call__(self, *args: Any, **options: Any) -> None:
        if torch.compiler.is_dynamo_compiling():
            if not self._trace(args, options):
                _launch_now(self.kernel, self.method, self.size, args, options)
        elif note_write := shape_run.on_write:
            self._note_writes(args, note_write)
        elif _private.active_fake_mode() is None and get_proxy_mode() is None:
            _launch_now(self.kernel, self.method, self.size, args, options)
        elif _private.current_compile() is not None and not torch.compiler.is_exporting():
            raise RuntimeError(
                "torch.compile caches this code without looking at its kernels, so an edit would go unnoticed; "
                "give a backward to cupola.torch.op, or wrap the launch in an operator of its own"
            )
        elif not self._trace(args, options):
            raise TypeError(_UNTRACEABLE)

    def _note_writes(self, args: tuple[Any, ...], note_write: Callable[[torch.Tensor], None]) -> None:
        values = [_inside(each) for each in args]
        if any(isinstance(each, torch.Tensor) and each.is_meta for each in values):
            return
        effects = _effects_of(self.kernel._key, args)
        if len(effects) > len(args):
            raise ValueError(effects[len(args) :])
        for index, value in enumerate(values):
            if effects[index] != "w":
                continue
            if not isinstance(value, torch.Tensor):
                raise ValueError(
                    f"{self.kernel.name} writes argument {index + 1}, which is no tensor, so a traced graph may drop "
                    "or reorder the write; pass a tensor"
                )
            note_write(value)

    def _shape(self, options: dict[str, Any]) -> list[Any] | None:
        shared = options.get("shmem_size")
        if options.get("stream") is not None or not all([name in ("stream", "shmem_size") for name in options]):
            return None
        if self.method == "_with_size":
            parts = [_sizes(self.size)]
        elif isinstance(self.size, tuple) and len(self.size) in (2, 3):
            parts = [_sizes(self.size[0]), _sizes(self.size[1])]
            if len(self.size) == 3 and self.size[2] is not None:
                if not isinstance(self.size[2], _INTEGERS):
                    return None
                shared = self.size[2] if shared is None else shared
        else:
            return None
        shape: list[Any] = []
        for part in parts:
            if part is None:
                return None
            shape += part
        return [*shape, 0 if shared is None else shared]

    def _trace(self, args: tuple[Any, ...], options: dict[str, Any]) -> bool:
        shape = self._shape(options)
        if shape is None or not all([_is_plain(_inside(each)) for each in args]):
            return False
        key = self.kernel._key
        effects = _effects_of(key, args)
        # A graph drops what writes no tensor, and reorders what shares none.
        if "w" not in effects or len(effects) > len(args):
            return False
        _add_to_graph(key, shape, args, effects)
        return True
