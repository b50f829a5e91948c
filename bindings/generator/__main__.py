"""Writes the tables and stubs of one library. The build runs it as `python -m generator`."""

import argparse
import sys
from pathlib import Path

from .annotations import Annotations
from .library import build_module, read_headers
from .model import GeneratorError
from .stubs import write_stubs
from .tables import write_tables


def main() -> None:
    """Exits with a list of what could not be bound, if anything."""
    parser = argparse.ArgumentParser(prog="generator", description=__doc__)
    parser.add_argument("annotations", type=Path, help="the library's annotation file")
    parser.add_argument("--source", type=Path, required=True, help="the hand-written part of the Python module")
    parser.add_argument("--cuda", type=Path, required=True, help="the folder with NVIDIA's headers")
    parser.add_argument("--system", nargs="*", default=[], help="the compiler's own include folders")
    parser.add_argument("--tables", type=Path, required=True, help="the C++ file to write")
    parser.add_argument("--stubs", type=Path, required=True, help="the .pyi file to write")
    options = parser.parse_args()
    try:
        notes = Annotations(options.annotations)
        module = build_module(notes, read_headers(notes, options.cuda, options.system))
    except GeneratorError as error:
        sys.exit("\n".join(f"{options.annotations}: {line}" for line in str(error).splitlines()))
    options.tables.write_text(write_tables(module), encoding="utf-8")
    options.stubs.write_text(write_stubs(module, options.source.read_text(encoding="utf-8")), encoding="utf-8")


main()
