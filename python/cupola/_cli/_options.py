"""The options that `cupola compile` and `cupola inspect` share."""

import argparse
from typing import Any


def configure(parser: argparse.ArgumentParser) -> None:
    def repeated(*flags: str, metavar: str, help: str) -> None:
        parser.add_argument(*flags, action="append", default=[], metavar=metavar, help=help)

    repeated("--name", metavar="EXPRESSION", help="a template to instantiate, such as 'saxpy<float>'")
    repeated("-I", "--include-path", metavar="FOLDER", help="a folder to search for headers")
    repeated("-D", "--define-macro", metavar="NAME[=VALUE]", help="a macro")
    repeated("--option", metavar="NAME[=VALUE]", help="any field of ProgramOptions, such as std=c++20 or lineinfo")


def architecture(given: str) -> str:
    """From "sm_90", "90" or "9.0"."""
    return f"sm_{given.replace('.', '')}" if given[0].isdigit() else given


def read(arguments: argparse.Namespace) -> dict[str, Any]:
    """The fields of ProgramOptions."""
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
