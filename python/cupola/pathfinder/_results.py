"""What searches return and raise."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dataclasses import dataclass
else:
    from cupola.pathfinder._light import record as dataclass


class DynamicLibNotFoundError(RuntimeError):
    """No copy of a library could be loaded. The message lists each place tried and says what to install."""


class DynamicLibUnknownError(DynamicLibNotFoundError):
    """The catalogue has no library of this name."""


class DynamicLibNotAvailableError(DynamicLibNotFoundError):
    """The library does not exist for this operating system. Linux has all of them, so it is there only to catch."""


class StaticLibNotFoundError(RuntimeError):
    """A static library is installed nowhere."""


class BitcodeLibNotFoundError(RuntimeError):
    """A bitcode library is installed nowhere."""


class UnsupportedBinaryError(Exception):
    """The catalogue has no program of this name, which is kept in `utility`."""

    def __init__(self, utility: str, message: str = "") -> None:
        super().__init__(utility, message)
        self.utility = utility

    def __str__(self) -> str:
        return str(self.args[1] or self.utility)


class UnsupportedArchError(RuntimeError):
    """Python was built for an unknown Windows platform. Cupola runs on Linux, so it is there only to catch."""

    def __init__(self, platform_tag: str) -> None:
        super().__init__(platform_tag)
        self.platform_tag = platform_tag

    def __str__(self) -> str:
        return f"CUDA has no build for the platform {self.platform_tag!r}"


@dataclass(frozen=False)
class LoadedDL:
    """A library in this process. `_handle_uint` is its handle from dlopen, which must never be closed."""

    abs_path: str | None
    was_already_loaded_from_elsewhere: bool
    _handle_uint: int
    found_via: str


@dataclass(frozen=False)
class LocatedHeaderDir:
    """A folder of headers, and the kind of place that held it."""

    abs_path: str | None
    found_via: str

    def __post_init__(self) -> None:
        self.abs_path = os.path.abspath(self.abs_path) if self.abs_path else None


@dataclass(frozen=True)
class LocatedStaticLib:
    """A static library on disk, and the kind of place that held it."""

    name: str
    abs_path: str
    filename: str
    found_via: str


@dataclass(frozen=True)
class LocatedBitcodeLib:
    """A bitcode library on disk, and the kind of place that held it."""

    name: str
    abs_path: str
    filename: str
    found_via: str


@dataclass(frozen=True)
class Toolkit:
    """The installation of CUDA that this process compiles with. `version` is that of its NVRTC."""

    root: str
    nvrtc: str
    version: tuple[int, int, int]
    include_dirs: tuple[str, ...]
    found_via: str
