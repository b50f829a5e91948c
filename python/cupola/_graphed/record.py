"""Calls a function with stand-ins for its arguments, and works out how to make its result again."""

from __future__ import annotations

import contextlib
import functools
import gc
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

from cupola import _core
from cupola._graphed.lines import Lines
from cupola._graphed.number import Number, stand_in_for
from cupola._graphed.structure import flatten, is_number, refuse_mutable_constants, unflatten
from cupola._graphed.unrecorded import refusing_cupy, refusing_unrecorded_calls

if TYPE_CHECKING:
    from cupola.torch._recording import TorchRecording

    # Takes a call's leaves, Cupola's allocations and torch's.
    Maker = Callable[[tuple[Sequence[Any], ...]], Any]


def record(
    function: Callable[..., Any], structure: Hashable, recorder: _core._Recorder, leaves: Any, has_stand_ins: bool
) -> tuple[Any, ...] | None:
    """Gives what allocates a call's tensors and what builds its result, or None to be called with plain numbers."""
    eager = function
    if "torch._dynamo" in sys.modules:
        eager = sys.modules["torch"].compiler.disable(lambda *args, **kwargs: function(*args, **kwargs))
    recording = _Recording(recorder, leaves, has_stand_ins)
    lines = Lines(recorder)
    try:
        with lines.following():
            build = recording.run(eager, structure)
        if recording.keeps_allocation():
            gc.collect()
        if recording.keeps_allocation():
            _core._forbid("an array that it allocates and keeps past the call; return it, or allocate it outside")
        recorder.check()
    except BaseException as error:
        # With no work left undone, whatever the function noted in its globals holds.
        is_clean = not recorder.has_steps() and not recorder.has_driver_call()
        if recording.torch and not is_clean:
            recording.torch.abandon()
        if not isinstance(error, Exception):
            raise
        if refusal := recorder.refusal():
            message = lines.describe(error, function) + refusal
            raise _core.RecordingError(message).with_traceback(error.__traceback__) from None
        # Some code takes only a real int or float.
        if has_stand_ins and any(map(is_number, leaves)):
            if is_clean:
                return None
            error.add_note("A graphed function gets stand-ins for its numbers. int(n) or float(x) gives a real one.")
        raise
    # The key holds the addresses of the leaves' types, and of a tensor's attributes.
    kept = [type(each) for each in leaves], recording.torch and recording.torch.attributes
    return recording.torch and recording.torch.allocator(), build, kept


def _like(model: Any) -> Callable[[Any], Any]:
    """Gives a plain view the class and the record type of `model`."""
    from cupola._array import Array

    is_own = isinstance(model, _core.StridedMemoryView)
    kind: Any = type(model) if is_own else Array
    dtype = None if is_own and model._has_dtype else getattr(model, "dtype", None)
    return lambda view: kind._of(view if view._has_dtype or dtype is None else view.view(dtype=dtype))


class _Recording:
    def __init__(self, recorder: _core._Recorder, leaves: Sequence[Any], has_stand_ins: bool) -> None:
        self.recorder = recorder
        self.torch: TorchRecording | None = None
        if "torch" in sys.modules:
            from cupola.torch._recording import TorchRecording

            self.torch = TorchRecording(recorder)
        made: dict[int, Any] = {}
        self.stand_ins = []
        for index, leaf in enumerate(leaves):
            if is_number(leaf):
                number = stand_in_for(recorder, index, leaf)
                self.stand_ins.append(number if has_stand_ins else number._read())
                continue
            if id(leaf) not in made:
                made[id(leaf)] = self._stand_in(index, leaf)
            self.stand_ins.append(made[id(leaf)])

    def _stand_in(self, index: int, array: Any) -> Any:
        if self.torch and self.torch.is_tensor(array):
            return self.torch.stand_in(index, array)
        return (
            self.recorder.buffer(index) if isinstance(array, _core.Buffer) else _like(array)(self.recorder.view(index))
        )

    def run(self, function: Callable[..., Any], structure: Hashable) -> Callable[..., Any] | None:
        args, kwargs = unflatten(structure, iter(self.stand_ins)) if structure else (tuple(self.stand_ins), {})
        with refusing_cupy(), refusing_unrecorded_calls(self.recorder), self.torch or contextlib.nullcontext():
            result = self.recorder.run(functools.partial(function, *args, **kwargs))
        if self.torch:
            self.torch.check_stand_ins()
        if any(isinstance(each, _core.Buffer) and each.is_closed for each in self.stand_ins):
            _core._forbid("the closing of an argument; close it after the call")
        if structure:
            after, leaves = flatten((args, kwargs))
            if after != structure or any(now is not was for now, was in zip(leaves, self.stand_ins, strict=True)):
                _core._forbid("a change to a list, a dict or an object among its arguments; return the values")
        if result is None:
            return None
        shape, leaves = flatten(result, is_leaf=lambda _: False)
        refuse_mutable_constants(shape)
        # An array that is returned twice is one object.
        places = {id(leaf): place for place, leaf in enumerate({id(leaf): leaf for leaf in leaves}.values())}
        order = [places[id(leaf)] for leaf in leaves]
        makers = [self._maker(leaf) for leaf in {id(leaf): leaf for leaf in leaves}.values()]

        def build(*bases: Sequence[Any]) -> Any:
            made = [make(bases) for make in makers]
            return made[0] if shape is None else unflatten(shape, map(made.__getitem__, order))

        return build

    def _maker(self, leaf: Any) -> Maker:
        for place, stand_in in enumerate(self.stand_ins):
            if leaf is stand_in:
                return lambda bases: bases[0][place]
        if issubclass(type(leaf), Number):
            value = leaf._read()
            return lambda bases: value
        kind, index, offset = self.recorder.origin_of(leaf)
        if kind == 0:
            return lambda bases: leaf
        if self.torch and self.torch.is_tensor(leaf):
            make = self.torch.maker(leaf)
            return lambda bases: make(bases[kind - 1][index], offset)
        place_at = _core._maker_of(leaf)
        dress = (lambda buffer: buffer) if isinstance(leaf, _core.Buffer) else _like(leaf)
        return _placing(place_at, dress, kind, index, offset)

    def keeps_allocation(self) -> bool:
        return self.recorder.has_live_allocation() or bool(self.torch and self.torch.has_live_allocation())


def _placing(place_at: Any, dress: Callable[[Any], Any], kind: int, index: int, offset: int) -> Maker:
    return lambda bases: dress(place_at(bases[kind - 1][index], offset))
