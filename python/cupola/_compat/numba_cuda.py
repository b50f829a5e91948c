"""On the emulated GPU, gives numba-cuda's kernels line numbers, and its exceptions the reports.

numba-cuda has a setting for neither, so three of its modules are changed as they are imported.
"""

from __future__ import annotations

import sys
import warnings

from cupola import _pathfinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def _add_lines(dispatcher: Any) -> None:
    compile_cuda = getattr(dispatcher, "compile_cuda", None)

    def with_lines(*args: object, **options: object) -> object:
        # Calls of numba's own runtime carry no line, and LTO refuses those in a function that has lines.
        has_runtime = getattr(getattr(dispatcher, "config", None), "CUDA_ENABLE_NRT", False)
        with warnings.catch_warnings():
            if options.get("lineinfo", True) in (False, None) and not options.get("debug") and not has_runtime:
                options["lineinfo"] = True
                warnings.filterwarnings("ignore", "Could not find source for function")
            return compile_cuda(*args, **options)  # type: ignore[misc]

    if compile_cuda:
        dispatcher.compile_cuda = with_lines


def _keep_lines_linkable(debuginfo: Any) -> None:
    """LTO refuses flags that differ in behaviour, which for "Debug Info Version" is 1 in NVRTC and 2 in numba."""
    builder = getattr(debuginfo, "DIBuilder", None)
    set_flags = getattr(builder, "_set_module_flags", None)

    def as_nvrtc_does(self: Any) -> None:
        def corrected(flag: Any) -> Any:
            behaviour, name, value = flag.operands
            if name.string != "Debug Info Version":
                return flag
            return self.module.add_metadata([behaviour.type(1), name, value])

        set_flags(self)  # type: ignore[misc]
        flags = self.module.get_named_metadata("llvm.module.flags")
        flags.operands = list(dict.fromkeys(map(corrected, flags.operands)))

    if builder and set_flags:
        builder._set_module_flags = as_nvrtc_does


def _add_reports(driver: Any) -> None:
    error = getattr(driver, "CudaAPIError", None)

    def with_report(self: Exception, code: Any, msg: str) -> None:
        report = _pathfinder.explain_emulator_status(code) if isinstance(code, int) else ""
        initialize(self, code, msg if report in msg else f"{msg}\n{report}")

    if error:
        initialize, error.__init__ = error.__init__, with_report


_CHANGES = {
    "numba.cuda.dispatcher": _add_lines,
    "numba.cuda.debuginfo": _keep_lines_linkable,
    "numba.cuda.cudadrv.driver": _add_reports,
}


class _Watcher:
    """Leaves the finding to the other finders, and changes the module once it has run."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name not in _CHANGES:
            return None
        others = (finder.find_spec(name, path) for finder in sys.meta_path if not isinstance(finder, _Watcher))
        spec = next(filter(None, others), None)
        if spec and spec.loader:
            run = spec.loader.exec_module

            def run_and_change(module: ModuleType) -> None:
                run(module)
                _CHANGES[name](module)

            spec.loader.exec_module = run_and_change  # type: ignore[method-assign]
        return spec


def adapt() -> None:
    """Change numba-cuda now if it is imported, and otherwise when it is. Calling it again does nothing."""
    if any(isinstance(finder, _Watcher) for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _Watcher())
    for name, change in _CHANGES.items():
        if name in sys.modules:
            change(sys.modules[name])
