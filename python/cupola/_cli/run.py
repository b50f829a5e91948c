"""Run a Python program with cuda.core, cuda.bindings and cuda.pathfinder served by Cupola."""

import argparse
import os
import re
import sys
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "cupola run (SCRIPT | -m MODULE | -c CODE) [ARGUMENT ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, help="what you would write after `python`")
    parser.set_defaults(parser=parser)
    # Every option is the program's own.
    parser.prefix_chars = "\0"


def _shuts_cupola_out(command: list[str]) -> bool:
    """Whether Python's own options make it ignore PYTHONPATH or sitecustomize."""
    words = iter(command)
    for word in words:
        if not word.startswith("-") or re.match(r"-[^-EISWX]*[cm]", word):
            break
        if word in ("-W", "-X"):
            next(words, None)
        elif re.match(r"-[^-WX]*[EIS]", word):
            return True
    return False


def run(arguments: argparse.Namespace) -> int:
    from cupola import _compat

    command: list[str] = arguments.command
    if command[:1] in ([], ["-h"], ["--help"]):
        arguments.parser.print_help()
        return 0 if command else 2
    if _shuts_cupola_out(command):
        raise ValueError("with -E, -I or -S, Python would not load Cupola; call cupola.replace_cuda() instead")
    # The working directory, where `python -m` may have found Cupola, is not yet on the path at start-up.
    if (home := Path(_compat.__file__).parents[2]) == Path.cwd():
        os.environ["PYTHONPATH"] = os.pathsep.join([str(home), os.environ.get("PYTHONPATH", "")])
    _compat.pass_on_to_children()
    # The program gets the process to itself, so its argv, __main__, signals and exit status are all Python's own.
    os.execv(sys.executable, [sys.executable, *command])
