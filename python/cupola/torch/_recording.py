"""Watches PyTorch while cupola.graphed records. Views pass, allocations, fills and copies are recorded, and the rest
is refused, since a replay would leave it out."""

import contextlib
import functools
import weakref
from collections.abc import Callable
from types import BuiltinFunctionType, MethodDescriptorType, MethodWrapperType, WrapperDescriptorType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.dlpack import from_dlpack, to_dlpack

from cupola import _core
from cupola._graphed.number import plain
from cupola.torch import _private

_EMPTY = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_FILLED = {"zeros": 0, "zeros_like": 0, "new_zeros": 0, "ones": 1, "ones_like": 1, "new_ones": 1}
# The place of the value among the arguments.
_FULL = {"full": 1, "full_like": 1, "new_full": 2}
# These reach a tensor's memory with no operator.
_READS = {"data_ptr", "tolist", "numpy", "__array__", "__dlpack__", "__repr__", "__format__", "__reduce_ex__"}
# What a tensor has besides its elements, and a replay would neither look at nor change.
_STATE = {"storage_offset", "requires_grad_", "detach_", "backward", "register_hook", "retain_grad", "__set__"}
_STATE_PROPERTIES = {"grad", "_grad", "grad_fn", "_base", "is_leaf", "retains_grad"}
_NATIVE = BuiltinFunctionType, MethodDescriptorType, MethodWrapperType, WrapperDescriptorType
_AUTOGRAD = "work that autograd follows; call it in an autograd.Function or a cupola.torch.op, or under no_grad"

Layout = tuple[tuple[int, ...], tuple[int, ...], torch.dtype, torch.device, bool]


def allocate(layout: Layout) -> torch.Tensor:
    shape, strides, dtype, device, is_pinned = layout
    return torch.empty_strided(shape, strides, dtype=dtype, device=device, pin_memory=is_pinned)


def _root(tensor: torch.Tensor) -> int:
    """Identifies the tensor that autograd takes this one to be a view of."""
    base = _private.base_of(tensor)
    return id(tensor if base is None else base)


def _refuse_slots(tensor: torch.Tensor) -> None:
    if any(vars(kind).get("__slots__") for kind in type(tensor).__mro__):
        _core._forbid(f"an argument or a result of the class {type(tensor).__name__}, which has __slots__")


class TorchRecording(contextlib.ExitStack):
    def __init__(self, recorder: _core._Recorder) -> None:
        super().__init__()
        self.recorder = recorder
        self.layouts: list[Layout] = []
        # Some of torch's allocators call the driver to free memory, so all of it is kept until the recording is over.
        self.storages: list[torch.UntypedStorage] = []
        # The alias that has each storage now.
        self.holders: list[weakref.ref[Any]] = []
        self.stand_ins: list[torch.Tensor] = []
        # What the program had set on each argument.
        self.attributes: list[dict[str, Any]] = []
        # For each storage, the root that a replay's argument or allocation takes the place of.
        self.roots: dict[int, int] = {}

    def __enter__(self) -> "TorchRecording":
        if torch.cuda.is_initialized():
            # torch asks the driver only the first time, which would be refused inside the function.
            for device in range(torch.cuda.device_count()):
                torch.cuda.get_device_properties(device)
        self.enter_context(_Functions())
        # Entering a mode also sets flags of the whole process, which two threads would leave set for good.
        _private.push_mode(_Operators(self))
        self.callback(_private.pop_mode)
        return self

    @staticmethod
    def is_tensor(value: Any) -> bool:
        return isinstance(value, torch.Tensor)

    def stand_in(self, index: int, tensor: torch.Tensor) -> torch.Tensor:
        """The same memory under a storage of its own, by which its views are known."""
        _refuse_slots(tensor)
        alias: torch.Tensor = from_dlpack(to_dlpack(tensor.detach()))
        self.recorder.bind(alias, True, index)
        alias = alias.as_subclass(type(tensor)).requires_grad_(tensor.requires_grad)
        vars(alias).update(vars(tensor))
        self.stand_ins.append(alias)
        self.roots[id(alias.untyped_storage())] = _root(alias)
        self.attributes.append(vars(tensor).copy())
        return alias

    def check_stand_ins(self) -> None:
        for tensor, before in zip(self.stand_ins, self.attributes, strict=True):
            if vars(tensor).keys() != before.keys() or any(vars(tensor)[name] is not before[name] for name in before):
                _core._forbid("a change to an attribute of a tensor among its arguments")

    def abandon(self) -> None:
        """Fills with NaN, or -1, the tensors that the function kept, since the work on them never ran."""
        for holder in self.holders:
            if (storage := holder()) is not None:
                storage.fill_(255)

    def add_allocation(self, model: torch.Tensor, is_pinned: bool = False) -> torch.Tensor:
        if model.is_meta or model.is_quantized or model.layout is not torch.strided:
            _core._forbid("a sparse or quantized tensor, or one on the meta device")
        layout = tuple(model.shape), model.stride(), model.dtype, model.device, is_pinned
        # The work runs in order, so a tensor can have the memory of an equal one that has gone.
        free = (index for index, each in enumerate(self.layouts) if each == layout and self.holders[index]() is None)
        index = next(free, len(self.layouts))
        del model
        if index == len(self.layouts):
            self.storages.append(allocate(layout).untyped_storage())
            self.layouts.append(layout)
        shape, strides, dtype, device, _ = layout
        tensor = torch.empty(0, dtype=dtype, device=device).set_(self.storages[index][:], 0, shape, strides)
        self.holders[index : index + 1] = [weakref.ref(tensor.untyped_storage())]
        self.recorder.bind(tensor, False, index)
        return tensor

    def has_live_allocation(self) -> bool:
        return any(each() is not None for each in self.holders)

    def allocator(self) -> Callable[[], list[torch.Tensor]] | None:
        layouts = self.layouts
        return (lambda: list(map(allocate, layouts))) if layouts else None

    def maker(self, tensor: torch.Tensor) -> Callable[[torch.Tensor, int], torch.Tensor]:
        """Gives the like of `tensor`, at an offset in bytes from another tensor."""
        if tensor.grad_fn is not None:
            _core._forbid(_AUTOGRAD)
        _refuse_slots(tensor)
        if vars(tensor):
            _core._forbid(f"a result with the attribute {next(iter(vars(tensor)))}; return its value beside the tensor")
        shape, strides, dtype, requires_grad = tensor.shape, tensor.stride(), tensor.dtype, tensor.requires_grad
        kind, root = type(tensor), _root(tensor)
        # The caller may change a result in place, and autograd must then know what else has changed.
        is_detached, is_view = self.roots.setdefault(id(tensor.untyped_storage()), root) != root, root != id(tensor)

        def make(base: torch.Tensor, offset: int) -> torch.Tensor:
            if type(base) is not torch.Tensor:
                base = base.as_subclass(torch.Tensor)
            if is_detached or base.requires_grad:
                base = base.detach()
            if not (is_view or offset) and base.dtype is dtype and base.shape == shape and base.stride() == strides:
                result = base
            else:
                start = (int(base.storage_offset()) * base.itemsize + offset) // dtype.itemsize
                if base.dtype is dtype:
                    result = base.as_strided(shape, strides, start)
                else:
                    result = base.new_empty(0, dtype=dtype).set_(base.untyped_storage(), start, shape, strides)
            if kind is not torch.Tensor:
                result = result.as_subclass(kind)
            return result.requires_grad_() if requires_grad else result

        return make


class _Functions(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        if name in _READS or function == torch.Tensor.__cuda_array_interface__.__get__:
            _core._forbid(f"torch's {name}, which gives a tensor's values or address to the host")
        if name in _STATE or (name == "__get__" and getattr(function.__self__, "__name__", "") in _STATE_PROPERTIES):
            name = getattr(function.__self__, "__name__", name) if name in ("__get__", "__set__") else name
            _core._forbid(f"this use of a tensor's {name}; do that outside the function, and pass what it needs")
        if name == "as_strided" and (len(args) > 3 or "storage_offset" in (kwargs or {})):
            _core._forbid("as_strided with an offset, which does not follow the argument; slice the tensor first")
        if any(each is not torch.Tensor for each in types) and _private.are_subclasses_asked():
            # The subclass goes first, so that its own code is watched. What it asks of torch comes back here.
            return NotImplemented
        args = plain(args)
        call = functools.partial(function, *args, **plain(kwargs or {}))
        if name == "__setitem__" and isinstance(args[2], bool | int | float | complex):
            call = functools.partial(_fill_items, *args)
        # torch's own code may call the driver to choose a GPU. A custom operator or a second mode runs other code.
        if isinstance(function, _NATIVE) and _private.count_dispatch_modes() <= 1:
            return _core._call_unwatched(call)
        return call()


def _fill_items(tensor: torch.Tensor, index: Any, value: Any) -> None:
    tensor[index].fill_(value)


def _fill(tensor: torch.Tensor, value: Any) -> torch.Tensor:
    element = torch.full((1,), value, dtype=tensor.dtype, device="cpu")
    _core._fill(tensor, bytes(element.view(torch.uint8).tolist()))
    return tensor


class _Operators(_private.TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, recording: TorchRecording) -> None:
        super().__init__()
        self.recording = recording

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first operator imports torch.compile, which takes seconds.
        return False

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        space, _, name = operator.name().partition(".")[0].partition("::")
        kwargs = kwargs or {}
        if space == "profiler":
            return operator(*args, **kwargs)
        if _private.count_dispatch_modes():
            _core._forbid(f"torch's {name} while torch traces; start the tracing around the call")
        for each in types:
            if each.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
                _core._forbid(f"torch's {name} of a {each.__name__}, which has a __torch_dispatch__ of its own")
        if space == "aten" and "out" not in kwargs:
            with torch._C.DisableTorchFunction():
                result = _core._call_unwatched(lambda: self._record(name, operator, args, kwargs))
            if result is not None:
                return result
        _core._forbid(f"torch's {name}, but only its views, allocations, fills and copies")

    def _record(self, name: str, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        is_followed = torch.is_grad_enabled() and any(getattr(each, "requires_grad", False) for each in args)
        if is_followed and name in ("copy_", "clone", "zero_", "fill_"):
            _core._forbid(_AUTOGRAD)
        if name == "is_pinned":
            return operator(*args, **kwargs)
        if name in _EMPTY or name in _FILLED or name in _FULL:
            tensor = self.recording.add_allocation(operator(*args, **kwargs), bool(kwargs.get("pin_memory")))
            return tensor if name in _EMPTY else _fill(tensor, _FILLED[name] if name in _FILLED else args[_FULL[name]])
        if name == "zero_" or (name == "fill_" and not isinstance(args[1], torch.Tensor)):
            return _fill(args[0], 0 if name == "zero_" else args[1])
        if name == "clone":
            args = self.recording.add_allocation(torch.empty_like(args[0], **kwargs)), args[0]
        if name in ("copy_", "clone"):
            target, source = args[:2]
            # A copy with the host is over when it returns, which a replay would not be.
            if not isinstance(source, torch.Tensor) or (target.dtype, target.device) != (source.dtype, source.device):
                return None
            _core._copy(target, source.expand_as(target))
            return target
        if (operator.is_view or name == "_unsafe_view") and name != "lift_fresh":
            result = operator(*args, **kwargs)
            views = result if isinstance(result, list | tuple) else [result]
            # Some, such as reshape, copy where they must.
            return result if all(each.untyped_storage() is args[0].untyped_storage() for each in views) else None
        return None
