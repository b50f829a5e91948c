"""Find and load NVIDIA's libraries, headers and tools. It has the API of `cuda.pathfinder`, and a little more."""

import os

from cupola import _pathfinder
from cupola.pathfinder._results import (
    BitcodeLibNotFoundError,
    DynamicLibNotAvailableError,
    DynamicLibNotFoundError,
    DynamicLibUnknownError,
    LoadedDL,
    LocatedBitcodeLib,
    LocatedHeaderDir,
    LocatedStaticLib,
    StaticLibNotFoundError,
    Toolkit,
    UnsupportedArchError,
    UnsupportedBinaryError,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from functools import cache
else:
    from cupola.pathfinder._light import cache

__all__ = [
    "SUPPORTED_BINARY_UTILITIES",
    "SUPPORTED_BITCODE_LIBS",
    "SUPPORTED_HEADERS_CTK",
    "SUPPORTED_NVIDIA_LIBNAMES",
    "SUPPORTED_STATIC_LIBS",
    "BitcodeLibNotFoundError",
    "DynamicLibNotAvailableError",
    "DynamicLibNotFoundError",
    "DynamicLibUnknownError",
    "LoadedDL",
    "LocatedBitcodeLib",
    "LocatedHeaderDir",
    "LocatedStaticLib",
    "StaticLibNotFoundError",
    "Toolkit",
    "UnsupportedArchError",
    "UnsupportedBinaryError",
    "explain",
    "find_bitcode_lib",
    "find_nvidia_binary_utility",
    "find_nvidia_header_directory",
    "find_static_lib",
    "get_cuda_path_or_home",
    "load_nvidia_dynamic_lib",
    "locate_bitcode_lib",
    "locate_nvidia_header_directory",
    "locate_static_lib",
    "toolkit",
]

#: The release of cuda-pathfinder whose API this is.
__version__ = "1.8.1"

#: The toolkit's libraries. `load_nvidia_dynamic_lib` also knows the driver's, and those that ship by themselves.
SUPPORTED_NVIDIA_LIBNAMES = tuple(_pathfinder.known("library", True))
#: The toolkit's sets of headers, each with the file that marks its folder.
SUPPORTED_HEADERS_CTK = _pathfinder.known("headers", True)
SUPPORTED_BINARY_UTILITIES = tuple(_pathfinder.known("binary", False))
SUPPORTED_STATIC_LIBS = tuple(_pathfinder.known("static library", False))
SUPPORTED_BITCODE_LIBS = tuple(_pathfinder.known("bitcode", False))


@cache
def load_nvidia_dynamic_lib(libname: str) -> LoadedDL:
    """Load a library by its short name, such as "cublas", after the libraries that it needs.

    A copy that is in the process already is reused. Raises DynamicLibNotFoundError, or its subclass
    DynamicLibUnknownError for a name that the catalogue lacks.
    """
    library = _pathfinder.load(libname)
    return LoadedDL(library["path"], library["was_already_loaded"], library["handle"], library["found_via"])


@cache
def locate_nvidia_header_directory(libname: str) -> LocatedHeaderDir | None:
    """Find a set of headers, such as "cccl", or return None. Raises RuntimeError for an unknown name."""
    try:
        found = _pathfinder.search("headers", libname, warn=True)["found"]
    except ValueError as unknown:
        raise RuntimeError(*unknown.args) from None
    return LocatedHeaderDir(found["path"], found["found_via"]) if found else None


def find_nvidia_header_directory(libname: str) -> str | None:
    """The folder that `locate_nvidia_header_directory` finds."""
    found = locate_nvidia_header_directory(libname)
    return found.abs_path if found else None


@cache
def find_nvidia_binary_utility(utility_name: str) -> str | None:
    """Find a program, such as "nvcc", or return None. Raises UnsupportedBinaryError for an unknown name."""
    try:
        found = _pathfinder.search("binary", utility_name, warn=True)["found"]
    except ValueError as unknown:
        raise UnsupportedBinaryError(utility_name, str(unknown)) from None
    return found["path"] if found else None


def _locate_file(kind: str, name: str, error: type[RuntimeError]) -> tuple[str, str, str, str]:
    result = _pathfinder.search(kind, name, warn=True)
    if not (found := result["found"]):
        raise error(result["explanation"])
    return name, found["path"], os.path.basename(found["path"]), found["found_via"]


def locate_static_lib(name: str) -> LocatedStaticLib:
    """Find a static library, such as "cudadevrt". Raises StaticLibNotFoundError, or ValueError for an unknown name."""
    return LocatedStaticLib(*_locate_file("static library", name, StaticLibNotFoundError))


@cache
def find_static_lib(name: str) -> str:
    """The path that `locate_static_lib` finds."""
    return locate_static_lib(name).abs_path


def locate_bitcode_lib(name: str) -> LocatedBitcodeLib:
    """Find a bitcode library, such as "device". Raises BitcodeLibNotFoundError, or ValueError for an unknown name."""
    return LocatedBitcodeLib(*_locate_file("bitcode", name, BitcodeLibNotFoundError))


@cache
def find_bitcode_lib(name: str) -> str:
    """The path that `locate_bitcode_lib` finds."""
    return locate_bitcode_lib(name).abs_path


@cache
def get_cuda_path_or_home() -> str | None:
    """The value of CUDA_PATH, or else of CUDA_HOME, without stray quotes or spaces. Warns if the two differ."""
    result = _pathfinder.cuda_path()
    if result["disagreement"]:
        import warnings

        warnings.warn(result["disagreement"], UserWarning, stacklevel=3)
    return result["path"] or None


@cache
def toolkit() -> Toolkit:
    """Choose the toolkit, once for the process, without loading it. Raises DynamicLibNotFoundError."""
    return Toolkit(**_pathfinder.toolkit())


def explain(name: str, kind: str = "library") -> str:
    """Tell how the search for a component goes, place by place, without loading it.

    `kind` is "library", "headers", "binary", "static library" or "bitcode".
    """
    return str(_pathfinder.search(kind, name, warn=False)["explanation"])
