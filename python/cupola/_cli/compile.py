"""Compile a file of CUDA C++, PTX or NVVM IR ahead of time."""

import argparse
import os
import sys
from pathlib import Path

from cupola._cli import _options

_FORMATS = ("cubin", "ptx", "fatbin", "ltoir")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="C++, unless it ends in .ptx, .ll or .bc")
    parser.add_argument(
        "--arch",
        action="append",
        default=[],
        help="such as sm_90 (default: this GPU); several make a fatbin: sm_80,compute_90",
    )
    parser.add_argument("-o", "--output", type=Path, help="default: FILE with the format as its suffix")
    parser.add_argument("--format", choices=_FORMATS, help="default: from the output's suffix, or else from --arch")
    _options.configure(parser)


def _format(arguments: argparse.Namespace, architectures: list[str]) -> str | None:
    suffix = arguments.output.suffix[1:].lower() if arguments.output else ""
    chosen: str | None = arguments.format or (suffix if suffix in _FORMATS else None)
    if len(architectures) > 1:
        if chosen not in (None, "fatbin"):
            raise ValueError(f"only a fatbin holds several architectures, not a {chosen} file")
        return "fatbin"
    if chosen == "fatbin" and not architectures:
        raise ValueError("a fatbin needs --arch")
    return chosen or ("ptx" if architectures and architectures[0].startswith("compute_") else None)


def run(arguments: argparse.Namespace) -> int:
    from cupola.core import Program

    given = [arch for group in arguments.arch for arch in group.replace(",", " ").replace(";", " ").split()]
    architectures = list(dict.fromkeys(map(_options.architecture, given)))
    target = _format(arguments, architectures)
    program = Program.from_file(arguments.file, {**_options.read(arguments), "arch": next(iter(architectures), None)})
    if target == "fatbin":
        code = program.compile_fatbin(architectures, arguments.name, sys.stderr)
    else:
        code = program.compile(target, arguments.name, sys.stderr)

    output = arguments.output or arguments.file.with_suffix(f".{code.code_type}")
    if output.exists() and output.samefile(arguments.file):
        raise ValueError(f"the output would replace {arguments.file}; name another with -o")
    code.save(output)
    for name, symbol in code.symbol_mapping.items():
        print(f"{os.fsdecode(name)} = {os.fsdecode(symbol)}")
    return 0
