"""The `cupola` command.

Each public module here is a subcommand: its docstring is the help, `configure(parser)` adds its arguments, and
`run(arguments)` returns the exit status. It imports what it needs inside `run`, so that the others start fast.
"""

import argparse
import importlib
import io
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence

import cupola


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="cupola", description=(cupola.__doc__ or "").partition("\n")[0])
    parser.add_argument("--version", action="version", version=f"cupola {cupola.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for entry in pkgutil.iter_modules(__path__):
        if not entry.name.startswith("_"):
            module = importlib.import_module(f"{__name__}.{entry.name}")
            command = commands.add_parser(entry.name, help=module.__doc__, description=module.__doc__)
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand and return its exit status."""
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Paths come out byte for byte, whether or not they are valid in the locale.
        sys.stdout.reconfigure(encoding=sys.getfilesystemencoding(), errors="surrogateescape", line_buffering=True)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as `head` does. Without this, Python complains again while it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (OSError, RuntimeError, ValueError, cupola.core.CUDAError, cupola.bindings.StatusError) as error:
        print(f"cupola: {error}", file=sys.stderr)
        return 1
    return status
