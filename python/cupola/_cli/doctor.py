"""Check the driver, the GPUs and every CUDA component, and say how to fix what is wrong."""

import argparse
import os
import sys

from cupola._cli._output import print_with_paths


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def run(arguments: argparse.Namespace) -> int:
    import json
    import shutil

    from cupola import _pathfinder

    color = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    report = _pathfinder.diagnose(min(shutil.get_terminal_size((100, 24)).columns, 120), color)
    print_with_paths(json.dumps(report["data"], indent=2) if arguments.json else report["text"])
    return 0 if report["data"]["healthy"] else 1
