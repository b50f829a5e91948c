"""cupola.autotune: the Python face of the search for a kernel's fastest candidate."""

from __future__ import annotations

import contextlib
import itertools
import math
import operator
import sys
import types
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from cupola import _core
from cupola._tracing import is_compiling

if TYPE_CHECKING:
    from cupola.core.typing import IsStreamType

_MOST_CANDIDATES = 10_000
_OUTCOMES = "timed", "skipped", "does not compile", "cannot launch", "wrong result"


class _NoWork(ValueError):
    """Ends a search that has nothing to launch."""


class Trial(NamedTuple):
    """What a search found of one candidate. The times are in seconds, and None unless `outcome` is "timed"."""

    config: dict[str, Any]
    outcome: str
    median: float | None
    spread: float | None
    problem: str


class TuningResults:
    """One search. It prints as a table, and shows with a bar for each time in a notebook."""

    __module__ = "cupola"

    def __init__(self, native: _core._TuningResults, tuned: TunedKernel) -> None:
        self._native, self._tuned = native, tuned

    @property
    def best(self) -> dict[str, Any]:
        """The fastest candidate, which launches use."""
        return dict(self._tuned._candidates[self._native.best])

    @property
    def trials(self) -> list[Trial]:
        """One for each candidate, in their order."""
        return [
            Trial(dict(config), _OUTCOMES[kind], None if kind else median, None if kind else spread, problem)
            for config, (kind, median, spread, problem) in zip(
                self._tuned._candidates, self._native.trials(), strict=True
            )
        ]

    @property
    def was_stored(self) -> bool:
        """Whether it came from the cache, so that nothing was timed."""
        return self._native.was_stored

    def __repr__(self) -> str:
        return self._native.table(self._tuned._native)

    def _repr_html_(self) -> str:
        return self._native.html(self._tuned._native)


class TunedKernel:
    """What `autotune` gives. Call it with the kernel's arguments to launch the best candidate."""

    __module__ = "cupola"

    def __init__(self, kernel: _core.ModuleKernel, candidates: list[dict[str, Any]], settings: dict[str, Any]) -> None:
        self._kernel, self._candidates, self._settings = kernel, candidates, settings
        self._reference = settings["reference"]
        texts = [[(name, _spell(name, value)) for name, value in each.items()] for each in candidates]
        shape = [settings[name] for name in ("grid", "over", "block", "shmem_size")]
        label = repr([... if callable(each) else each for each in shape])
        options = {name: settings[name] for name in ("check", "check_variables", "rtol", "atol", "store")}
        self._native = _core._TunedKernel(kernel, texts, label=label, **options)

    def __call__(self, *args: Any, stream: _core.Stream | IsStreamType | None = None) -> None:
        if "torch" in sys.modules and (is_compiling() or _core._has_torch_mode()):
            from cupola.torch._launch import launch_tuned

            launch_tuned(self, args, stream)
        else:
            self._launch(args, stream)

    def tune(self, *args: Any, stream: _core.Stream | IsStreamType | None = None) -> TuningResults:
        """Search again for these arguments, whatever is known or stored. No array changes."""
        return TuningResults(self._native.tune(self, args, stream), self)

    @property
    def results(self) -> list[TuningResults]:
        """One for each set of shapes and types that it has met, the latest last."""
        return [TuningResults(each, self) for each in self._native.results()]

    def __reduce__(self) -> Any:
        return TunedKernel, (self._kernel, self._candidates, self._settings)

    def __repr__(self) -> str:
        return f"<TunedKernel {self._kernel.name} with {len(self._candidates)} candidates>"

    def _launch(self, args: tuple[Any, ...], stream: Any) -> None:
        try:
            self._native.launch(self, args, stream)
        except _NoWork:
            return

    def _shape(self, index: int, args: tuple[Any, ...]) -> _core.LaunchConfig | None:
        shape = self._sizes(index, args)
        if shape is None or 0 not in _axes(shape["grid"]):
            return shape and _core.LaunchConfig(**shape)
        others = filter(None, (self._sizes(each, args) for each in range(len(self._candidates))))
        if all(0 in _axes(each["grid"]) for each in others):
            raise _NoWork("every candidate's grid is empty, so there is nothing to tune")
        return None

    def _sizes(self, index: int, args: tuple[Any, ...]) -> Any:
        config = types.SimpleNamespace(**self._candidates[index])

        def setting(name: str) -> Any:
            value = getattr(config, name, self._settings[name])
            return value(config, *args) if callable(value) else value

        if self._settings["where"] is not None and not self._settings["where"](config, *args):
            return None
        config.block = setting("block")
        if self._settings["over"] is None:
            grid = setting("grid")
        else:
            sizes = itertools.zip_longest(_axes(setting("over")), _axes(config.block), fillvalue=1)
            grid = tuple(-(-threads // max(block, 1)) for threads, block in sizes)
        return {"grid": grid, "block": config.block, "shmem_size": setting("shmem_size")}

    def _expected(self, args: tuple[Any, ...]) -> list[Any]:
        result = self._reference(*args) if callable(self._reference) else self._reference
        if result is None:
            raise TypeError("the reference must return what each array that the kernel writes is to hold")
        import numpy

        results = result if isinstance(result, tuple) else (result,)
        return [
            each if hasattr(each, "__dlpack__") or hasattr(each, "__cuda_array_interface__") else numpy.asarray(each)
            for each in results
        ]

    def _show(self, stage: str, done: int, total: int) -> None:
        is_live = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        progress = self._settings["progress"]
        if callable(progress):
            progress(stage, done, total)
        elif progress and is_live:
            line = "" if (stage, done) == ("timing", total) else f"Tuning {self._kernel.name}: {stage} {done}/{total}"
            print(f"\r{line:<{len(self._kernel.name) + 32}}", end="" if line else "\r", file=sys.stderr, flush=True)
        elif progress and done == 0:
            print(
                f"Tuning {self._kernel.name}: {stage} {total} candidate{'s' * (total != 1)}",
                file=sys.stderr,
                flush=True,
            )


def _axes(size: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, size)) if isinstance(size, Iterable) else (operator.index(size),)


def _spell(name: str, value: Any) -> str:
    if name in ("grid", "block", "shmem_size"):
        return repr(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | float):
        return str(value)
    with contextlib.suppress(TypeError):
        return str(operator.index(value))
    raise TypeError(f"{name} must be an int, a bool, a float, or C++ as a str, not {value!r}")


def _combinations(values: Mapping[str, Any]) -> list[dict[str, Any]]:
    lists = [
        [each] if isinstance(each, str) or not isinstance(each, Iterable) else list(each) for each in values.values()
    ]
    if math.prod(map(len, lists)) > _MOST_CANDIDATES:
        raise ValueError(f"tuning takes at most {_MOST_CANDIDATES} candidates, not {math.prod(map(len, lists))}")
    return [dict(zip(values, each, strict=True)) for each in itertools.product(*lists)]


def autotune(
    kernel: _core.Kernel | _core.ModuleKernel,
    candidates: Mapping[str, Any] | Iterable[Mapping[str, Any]],
    *,
    grid: Any = None,
    over: Any = None,
    block: Any = None,
    shmem_size: Any = 0,
    where: Callable[..., Any] | None = None,
    reference: Any = None,
    check: bool = True,
    check_variables: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    progress: bool | Callable[[str, int, int], object] = True,
    store: bool = True,
) -> TunedKernel:
    """A kernel that finds its fastest candidate at its first launch for each GPU and each set of shapes and types.

    `candidates` has a list of values for each name, or is a list of dicts. A name is a template parameter, `block`,
    `grid` or `shmem_size`, or else a macro. `grid`, `block`, `shmem_size`, and `over` for a number of threads in place
    of a grid, are values or functions of `(config, *args)`. So is `where`, which says whether to try a candidate.
    `reference(*args)` returns what the written arrays are to hold, and a candidate that differs is rejected. Without
    one the candidates must agree, unless `check` is False.
    """
    listed = _combinations(candidates) if isinstance(candidates, Mapping) else [dict(each) for each in candidates]
    for each in listed:
        if "block" not in each and block is None:
            raise TypeError('tuning needs a block size, with over= too: give "block" among the candidates, or block=')
        if "block" in each and block is not None:
            raise TypeError("give the block once: among the candidates, or as block=")
        if ("grid" in each) + (grid is not None) + (over is not None) != 1:
            raise TypeError("give the grid once: among the candidates, as grid=, or as a number of threads in over=")
    settings = {
        "grid": grid, "over": over, "block": block, "shmem_size": shmem_size, "where": where, "reference": reference,
        "check": check, "check_variables": check_variables, "rtol": rtol, "atol": atol, "progress": progress,
        "store": store,
    }  # fmt: skip
    return TunedKernel(_core._as_module_kernel(kernel), listed, settings)
