"""Compile a file of CUDA C++, PTX or NVVM IR ahead of time."""

import argparse
import os
import sys
from pathlib import Path

_FORMATS = ("cubin", "ptx", "fatbin", "ltoir")


def configure(parser: argparse.ArgumentParser) -> None:
    def repeated(*flags: str, metavar: str, help: str) -> None:
        parser.add_argument(*flags, action="append", default=[], metavar=metavar, help=help)

    parser.add_argument("file", metavar="FILE", type=Path, help="C++, unless it ends in .ptx, .ll or .bc")
    repeated(
        "--arch", metavar="ARCH", help="such as sm_90 (default: this GPU); several make a fatbin: sm_80,compute_90"
    )
    parser.add_argument("-o", "--output", type=Path, help="default: FILE with the format as its suffix")
    parser.add_argument("--format", choices=_FORMATS, help="default: from the output's suffix, or else from --arch")
    repeated(
        "--name", metavar="EXPRESSION", help="a template to instantiate, such as 'saxpy<float>'; prints its symbol"
    )
    repeated("-I", "--include-path", metavar="FOLDER", help="a folder to search for headers")
    repeated("-D", "--define-macro", metavar="NAME[=VALUE]", help="a macro")
    repeated("--option", metavar="NAME[=VALUE]", help="any field of ProgramOptions, such as std=c++20 or lineinfo")


def _options(arguments: argparse.Namespace) -> dict[str, object]:
    from cupola import _core

    kinds = _core._program_option_kinds()
    lists = {"include_path": arguments.include_path, "define_macro": arguments.define_macro}
    options: dict[str, object] = {}
    for item in arguments.option:
        name, equals, value = item.partition("=")
        name = name.replace("-", "_")
        kind = kinds.get(name, "Sources")
        if kind == "Sources" or name == "arch":
            raise ValueError(f"--option cannot set {name!r}")
        if kind == "Flag":
            if equals and value.lower() not in ("true", "false", "1", "0"):
                raise ValueError(f"{name} must be true or false, not {value!r}")
            options[name] = value.lower() not in ("false", "0")
        elif not equals or (kind.startswith("Number") and not value.isdecimal()):
            raise ValueError(f"{name} needs a {'number' if kind.startswith('Number') else 'value'}: {name}=...")
        elif kind.endswith("s"):
            lists.setdefault(name, []).append(value)
        else:
            options[name] = int(value) if kind == "Number" else value
    return options | lists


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


def _write(path: Path, data: bytes) -> None:
    """A failed write leaves what was there. Anything but a plain file, such as /dev/stdout, is written in place."""
    if path.exists() and not path.is_file():
        path.write_bytes(data)
        return
    target = path.resolve()
    temporary = target.with_name(f".cupola-{os.getpid()}.tmp")
    try:
        temporary.write_bytes(data)
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def run(arguments: argparse.Namespace) -> int:
    from cupola.core import Program

    given = [arch for group in arguments.arch for arch in group.replace(",", " ").replace(";", " ").split()]
    architectures = list(dict.fromkeys(f"sm_{arch.replace('.', '')}" if arch[0].isdigit() else arch for arch in given))
    target = _format(arguments, architectures)
    program = Program.from_file(arguments.file, {**_options(arguments), "arch": next(iter(architectures), None)})
    if target == "fatbin":
        code = program.compile_fatbin(architectures, arguments.name, sys.stderr)
    else:
        code = program.compile(target, arguments.name, sys.stderr)

    output = arguments.output or arguments.file.with_suffix(f".{code.code_type}")
    if output.exists() and output.samefile(arguments.file):
        raise ValueError(f"the output would replace {arguments.file}; name another with -o")
    assert isinstance(code.code, bytes)
    _write(output, code.code.rstrip(b"\0") if code.code_type == "ptx" else code.code)
    for name, symbol in code.symbol_mapping.items():
        print(f"{os.fsdecode(name)} = {os.fsdecode(symbol)}")
    return 0
