"""Print a folder that C++ code needs in order to be built against this installation."""

import argparse

import cupola

_FOLDERS = {
    "cmake_dir": "for CMake's -Dcupola_DIR",
    "include_dir": "for the compiler's -I",
    "library_dir": "for the linker's -L",
}


def configure(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group(required=True)
    for name, use in _FOLDERS.items():
        choice.add_argument(f"--{name.replace('_', '-')}", dest="folder", action="store_const", const=name, help=use)


def run(arguments: argparse.Namespace) -> int:
    print(getattr(cupola, arguments.folder)())
    return 0
