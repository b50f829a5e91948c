"""Where the package keeps what a C++ program or extension module is built against."""

from pathlib import Path

from cupola import _pathfinder

# In an editable install the built files are apart from the Python source.
_PACKAGE = Path(_pathfinder.__file__).parent


def cmake_dir() -> Path:
    """The folder to give CMake as `cupola_DIR`, for `find_package(cupola)`."""
    return library_dir() / "cmake" / "cupola"


def include_dir() -> Path:
    """The folder that holds `cupola/cupola.hpp`, for `-I`."""
    return _PACKAGE / "include"


def library_dir() -> Path:
    """The folder that holds `libcupola.so`, for `-L`."""
    return _PACKAGE / "lib"
