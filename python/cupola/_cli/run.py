"""Run a Python program with cuda.core, cuda.bindings and cuda.pathfinder served by Cupola."""

import argparse
import os
import re
import sys

import cupola


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "cupola run [--emulate] (SCRIPT | -m MODULE | -c CODE) [ARGUMENT ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, help="what you would write after `python`")
    parser.epilog = "With --emulate first, CUDA runs on the emulated GPU, which needs no driver and checks each kernel."
    parser.set_defaults(parser=parser)
    # Every option is the program's own.
    parser.prefix_chars = "\0"


def _shuts_cupola_out(command: list[str]) -> bool:
    """Whether Python's own options make it ignore PYTHONPATH or sitecustomize."""
    words = iter(command)
    for word in words:
        # Flags can be joined, and the last may be one that takes a value.
        option = re.fullmatch(r"-([^-cmWX]*)([cmWX]?)(.*)", word, re.DOTALL)
        if not option or word in ("-", "--"):
            break
        flags, last, value = option.groups()
        if set(flags) & set("EIS"):
            return True
        if last in ("c", "m"):
            break
        if (last and not value) or word == "--check-hash-based-pycs":
            next(words, None)
    return False


def prepare(arguments: argparse.Namespace) -> list[str] | int:
    """Set the environment up, and give Python's command line. Where help was asked for, give the exit status."""
    from cupola import _compat

    command: list[str] = arguments.command
    emulates = command[:1] == ["--emulate"]
    command = command[emulates:]
    if command[:1] in ([], ["-h"], ["--help"]):
        arguments.parser.print_help()
        return 0 if command else 2
    if _shuts_cupola_out(command):
        raise ValueError("with -E, -I or -S, Python would not load Cupola; call cupola.replace_cuda() instead")
    if emulates:
        cupola.emulate()
    _compat.pass_on_to_children()
    return [sys.executable, *command]


def run(arguments: argparse.Namespace) -> int:
    command = prepare(arguments)
    if isinstance(command, int):
        return command
    # The program gets the process to itself, so its argv, __main__, signals and exit status are all Python's own.
    os.execv(sys.executable, command)
