"""Run a program so that a kernel's fault names the kernel, the line that launched it and the CUDA line."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cupola
from cupola._cli import run as run_command

_TOOLS = ("sanitizer", "coredump", "none")
# The padding gives every allocation a guard zone, and the sanitizer names the line that enters one.
_SANITIZER_OPTIONS = "--padding 4096 --report-api-errors no --show-backtrace device --print-limit 3 --error-exitcode 1"
_DUMP_FLAGS = "skip_abort,skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory"
_FAULT = """
import cupola
cupola.kernel("__global__ void k(int* x) { *x = 1; }", "k")[1, 1](None)
cupola.core.Device().sync()
"""


def configure(parser: argparse.ArgumentParser) -> None:
    run_command.configure(parser)
    parser.usage = "cupola debug [--emulate | --tool=TOOL] (SCRIPT | -m MODULE | -c CODE | PROGRAM) [ARGUMENT ...]"
    parser.epilog = (
        "TOOL is what finds the CUDA line: sanitizer (compute-sanitizer), coredump (cuda-gdb) or none. By default it "
        "is the first that is installed. The emulated GPU needs none."
    )


def _find(name: str) -> str | None:
    return cupola.pathfinder.find_nvidia_binary_utility(name)


def _with_core_dumps(folder: str) -> dict[str, str]:
    return os.environ | {
        "CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1",
        "CUDA_COREDUMP_GENERATION_FLAGS": _DUMP_FLAGS,
        "CUDA_COREDUMP_FILE": f"{folder}/core_%p",
    }


def _can_dump_core() -> bool:
    """Some virtual machines write no dump, and asking for one then hides the fault. So a fault of ours goes first."""
    with tempfile.TemporaryDirectory(prefix="cupola-") as folder:
        subprocess.run([sys.executable, "-c", _FAULT], env=_with_core_dumps(folder), capture_output=True, check=False)
        return bool(os.listdir(folder))


def _choose_tool(wanted: str | None) -> tuple[str, str]:
    """The tool, and its program."""
    if wanted is not None and wanted not in _TOOLS:
        raise ValueError(f"--tool must be one of {', '.join(_TOOLS)}, not {wanted!r}")
    if wanted == "none" or os.environ.get("CUPOLA_DRIVER") == "emulated":
        return "none", ""
    reasons = []
    for tool, name in (("sanitizer", "compute-sanitizer"), ("coredump", "cuda-gdb")):
        if wanted not in (None, tool):
            continue
        program = _find(name)
        if program and (tool == "sanitizer" or _can_dump_core()):
            return tool, program
        reasons.append("this machine writes no GPU core dumps" if program else f"{name} is not installed")
    if wanted:
        raise ValueError(reasons[0])
    print(f"cupola: {' and '.join(reasons)}, so a fault names no CUDA line; --emulate finds it", file=sys.stderr)
    return "none", ""


def _is_native_program(path: str) -> bool:
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def _run_with_core_dump(command: list[str], debugger: str) -> int:
    with tempfile.TemporaryDirectory(prefix="cupola-") as folder:
        status = subprocess.run(command, env=_with_core_dumps(folder), check=False).returncode
        for dump in sorted(os.listdir(folder)):
            steps = ["-ex", f"target cudacore {dump}", "-ex", "backtrace"]
            subprocess.run([debugger, "-batch", "-nx", *steps], cwd=folder, stdout=sys.stderr, check=False)
    return status if status >= 0 else 128 - status


def run(arguments: argparse.Namespace) -> int:
    words: list[str] = arguments.command
    wanted = None
    if words[:1] == ["--tool"]:
        words[:2] = ["=".join(words[:2])]
    if words and words[0].startswith("--tool="):
        wanted = words.pop(0).partition("=")[2]
    command = run_command.prepare(arguments)
    if isinstance(command, int):
        return command
    if _is_native_program(command[1]):
        command = [os.path.abspath(command[1]), *command[2:]]

    tool, program = _choose_tool(wanted)
    os.environ["CUPOLA_DEBUG"] = "unguarded" if tool == "sanitizer" else "1"
    if tool == "coredump":
        return _run_with_core_dump(command, program)
    if tool == "sanitizer":
        command = [program, *_SANITIZER_OPTIONS.split(), *command]
    os.execv(command[0], command)
