"""Check the driver, the GPUs and every CUDA component, and say how to fix what is wrong."""

import argparse
import os
import sys


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def run(arguments: argparse.Namespace) -> int:
    import shutil

    from cupola import _pathfinder

    color = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    healthy, report = _pathfinder.diagnose(arguments.json, min(shutil.get_terminal_size((100, 24)).columns, 120), color)
    print(report)
    return 0 if healthy else 1
