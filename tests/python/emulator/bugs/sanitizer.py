"""Runs each seeded bug under compute-sanitizer, on a real GPU, and prints the table that sanitizer.md holds."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from cupola.core import Device
from emulator.bugs.catalogue import BUGS

SECONDS = 15
# The tool that is meant for each kind of bug, where that is not memcheck.
TOOLS = {"unwritten": "initcheck", "race": "racecheck", "barrier": "synccheck", "deadlock": "synccheck"}


def sanitizer(*arguments):
    """What it prints, and whether it ended in time."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    with subprocess.Popen(["compute-sanitizer", *arguments], **options) as process:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=SECONDS)[0], True
        os.killpg(process.pid, signal.SIGKILL)
        return process.communicate()[0], False


def row(bug):
    tool = TOOLS.get(bug.kind, "memcheck")
    options = ["--tool", tool, "--show-backtrace", "device", "--report-api-errors", "no"]
    if tool == "memcheck":
        # Without this it misses an overrun that lands in the next allocation.
        options += ["--padding", "256"]
    text, ended = sanitizer(*options, sys.executable, "-m", "emulator.bugs.catalogue", bug.name)
    print(f"{bug.name}\n{text[:3000]}", file=sys.stderr)
    found = re.search(r"bugs\.cu:\d+", text)
    return f"| `{bug.name}` | {bug.kind} | {tool} | {'yes' if found else 'no' if ended else 'no, it hangs'} |"


def main():
    version = re.search(r"Version (\S+)", sanitizer("--version")[0])[1]
    print(f"# Which seeded bugs compute-sanitizer finds\n\nVersion {version}, on an {Device(0).name}.\n")
    print("| Bug | Kind | Tool | Found |\n|---|---|---|---|")
    with ThreadPoolExecutor(8) as pool:
        print(*pool.map(row, BUGS), sep="\n")


if __name__ == "__main__":
    main()
