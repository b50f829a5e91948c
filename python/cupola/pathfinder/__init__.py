"""Find and load NVIDIA's libraries, headers and tools. It has the API of `cuda.pathfinder`, and a little more."""

import os

from cupola import _pathfinder
from cupola._lazy import export as _export
from cupola.pathfinder._results import BitcodeLibNotFoundError as BitcodeLibNotFoundError
from cupola.pathfinder._results import DynamicLibNotAvailableError as DynamicLibNotAvailableError
from cupola.pathfinder._results import DynamicLibNotFoundError as DynamicLibNotFoundError
from cupola.pathfinder._results import DynamicLibUnknownError as DynamicLibUnknownError
from cupola.pathfinder._results import LoadedDL as LoadedDL
from cupola.pathfinder._results import LocatedBitcodeLib as LocatedBitcodeLib
from cupola.pathfinder._results import LocatedHeaderDir as LocatedHeaderDir
from cupola.pathfinder._results import LocatedStaticLib as LocatedStaticLib
from cupola.pathfinder._results import StaticLibNotFoundError as StaticLibNotFoundError
from cupola.pathfinder._results import Toolkit as Toolkit
from cupola.pathfinder._results import UnsupportedArchError as UnsupportedArchError
from cupola.pathfinder._results import UnsupportedBinaryError as UnsupportedBinaryError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from functools import cache as _cache
else:
    from cupola.pathfinder._light import cache as _cache

#: The release of cuda-pathfinder whose API this is.
__version__ = "1.10.2"

#: The toolkit's libraries. `load_nvidia_dynamic_lib` also knows the driver's, and those that ship by themselves.
SUPPORTED_NVIDIA_LIBNAMES = tuple(dict(_pathfinder.known("library", True)))
#: The toolkit's sets of headers, each with the file that marks its folder.
SUPPORTED_HEADERS_CTK = dict(_pathfinder.known("headers", True))
#: As in cuda.pathfinder, which does not know tileiras.
SUPPORTED_BINARY_UTILITIES = tuple(name for name in dict(_pathfinder.known("binary", False)) if name != "tileiras")
SUPPORTED_STATIC_LIBS = tuple(dict(_pathfinder.known("static library", False)))
SUPPORTED_BITCODE_LIBS = tuple(dict(_pathfinder.known("bitcode", False)))


@_cache
def load_nvidia_dynamic_lib(libname: str) -> LoadedDL:
    """Load a library by its short name, such as "cublas", after the libraries that it needs.

    A copy that is in the process already is reused. Raises DynamicLibNotFoundError, or its subclass
    DynamicLibUnknownError for a name that the catalogue lacks.
    """
    return LoadedDL(*_pathfinder.load(str(libname)))


@_cache
def locate_nvidia_header_directory(libname: str) -> LocatedHeaderDir | None:
    """Find a set of headers, such as "cccl", or return None. Raises RuntimeError for an unknown name."""
    try:
        found = _pathfinder.locate("headers", str(libname))
    except ValueError as unknown:
        raise RuntimeError(*unknown.args) from None
    return LocatedHeaderDir(*found) if found else None


def find_nvidia_header_directory(libname: str) -> str | None:
    """The folder that `locate_nvidia_header_directory` finds."""
    found = locate_nvidia_header_directory(libname)
    return found.abs_path if found else None


@_cache
def find_nvidia_binary_utility(utility_name: str) -> str | None:
    """Find a program, such as "nvcc", or return None. Raises UnsupportedBinaryError for an unknown name."""
    try:
        found = _pathfinder.locate("binary", str(utility_name))
    except ValueError as unknown:
        raise UnsupportedBinaryError(utility_name, str(unknown)) from None
    return found[0] if found else None


def _locate_file(kind: str, name: str, error: type[RuntimeError]) -> tuple[str, str, str, str]:
    if not (found := _pathfinder.locate(kind, str(name))):
        raise error(explain(name, kind))
    return name, found[0], os.path.basename(found[0]), found[1]


def locate_static_lib(name: str) -> LocatedStaticLib:
    """Find a static library, such as "cudadevrt". Raises StaticLibNotFoundError, or ValueError for an unknown name."""
    return LocatedStaticLib(*_locate_file("static library", name, StaticLibNotFoundError))


@_cache
def find_static_lib(name: str) -> str:
    """The path that `locate_static_lib` finds."""
    return locate_static_lib(name).abs_path


def locate_bitcode_lib(name: str) -> LocatedBitcodeLib:
    """Find a bitcode library, such as "device". Raises BitcodeLibNotFoundError, or ValueError for an unknown name."""
    return LocatedBitcodeLib(*_locate_file("bitcode", name, BitcodeLibNotFoundError))


@_cache
def find_bitcode_lib(name: str) -> str:
    """The path that `locate_bitcode_lib` finds."""
    return locate_bitcode_lib(name).abs_path


@_cache
def get_cuda_path_or_home() -> str | None:
    """The value of CUDA_PATH, or else of CUDA_HOME. Warns if the two differ."""
    path, disagreement = _pathfinder.cuda_path()
    if disagreement:
        import warnings

        warnings.warn(disagreement, UserWarning, stacklevel=3)
    return path or None


@_cache
def toolkit() -> Toolkit:
    """Choose the toolkit, once for the process, without loading it. Raises DynamicLibNotFoundError."""
    root, nvrtc, version, include_dirs, found_via = _pathfinder.toolkit()
    return Toolkit(root, nvrtc, version, tuple(include_dirs), found_via)


def explain(name: str, kind: str = "library") -> str:
    """Tell how the search for a component goes, place by place, without loading it.

    `kind` is "library", "headers", "binary", "static library" or "bitcode".
    """
    return _pathfinder.search(kind, str(name))[1]


_export(globals(), {})
