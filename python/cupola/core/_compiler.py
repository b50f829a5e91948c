"""The options of programs and linkers. Their fields, descriptions and flags all come from C++'s tables."""

import warnings
from dataclasses import dataclass
from typing import Any

from cupola import _core
from cupola.core._option_fields import LinkerFields, ProgramFields


class _DefaultArch(str):
    """The GPU's own architecture, filled in for the user. A compiler too old for it may give PTX instead."""


def _default_arch() -> str | None:
    try:
        return _DefaultArch(f"sm_{_core.Device().arch}")
    except (_core.CUDAError, RuntimeError):
        # With no GPU it can still be set later. If it is not, compiling says so.
        return None


def _doc(summary: str, options: dict[str, str]) -> str:
    return "\n".join([summary, "", *(f"{name}: {text}" for name, text in options.items())])


@dataclass(repr=False)
class ProgramOptions(ProgramFields):
    __doc__ = _doc("How to compile. None leaves the compiler's default.", _core._program_option_docs())

    def __post_init__(self) -> None:
        if self.name is None:
            self.name = ProgramFields.name
        if self.arch is None:
            self.arch = _default_arch()
        if self.extra_sources is not None:
            _core._check_extra_sources(self.extra_sources)

    def as_bytes(self, backend: str, target_type: str | None = None) -> list[bytes]:
        """The command line that these options mean to "nvrtc" or "nvvm"."""
        tool = str(backend).upper()
        if tool not in ("NVRTC", "NVVM"):
            raise ValueError(f"unknown backend {backend!r}: it must be 'nvrtc' or 'nvvm'")
        return _core._program_flags(self, tool) + ([b"-gen-lto"] if (tool, target_type) == ("NVVM", "ltoir") else [])

    def __repr__(self) -> str:
        return f"ProgramOptions(name={self.name!r}, arch={self.arch!r})"


@dataclass
class LinkerOptions(LinkerFields):
    __doc__ = _doc("How to link. None leaves the linker's default.", _core._linker_option_docs())

    def __post_init__(self) -> None:
        if self.numba_debug is not None:
            message = "LinkerOptions.numba_debug is deprecated and has no effect: set ProgramOptions.numba_debug"
            warnings.warn(message, DeprecationWarning, stacklevel=3)

    def as_bytes(self, backend: str = "nvjitlink") -> list[bytes]:
        """The command line that these options mean to nvJitLink."""
        if not isinstance(backend, str):
            raise TypeError(f"backend must be a str, not {type(backend).__name__}")
        if backend.lower() != "nvjitlink":
            raise ValueError(f"only the 'nvjitlink' backend takes a command line, not {backend!r}")
        flags = _core._linker_flags(self)
        arch = _default_arch() if self.arch is None else None
        return [f"-arch={arch}".encode(), *flags] if arch else flags


def _restore_object_code(
    code: bytes | str, code_type: str, name: str, symbols: dict[str, bytes], types: list[Any], version: int = 1
) -> _core.ObjectCode:
    """Stored pickles call this: its name and arguments must stay as they are."""
    if version > 2:
        raise ValueError(f"this ObjectCode was pickled in format {version}, by a later Cupola; upgrade to load it")
    rows: list[Any] = [(*row, [], [])[:5] for row in types]
    return _core.ObjectCode._init(code, code_type, name, symbols, rows)
