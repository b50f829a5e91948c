"""Machines in a temporary folder, and child processes that see nothing of the real machine's CUDA."""

import functools
import json
import os
import subprocess
import tempfile
import textwrap
from pathlib import Path

import pytest

from harness import run_python

VARIABLES = (
    "CUDA_PATH CUDA_HOME CONDA_PREFIX CUPOLA_CUDA_ROOT CUDNN_PATH NCCL_HOME LD_LIBRARY_PATH CUDA_VISIBLE_DEVICES"
)

PREAMBLE = """
import ctypes, json, os, sys, warnings
import cupola._cli
from cupola import _pathfinder, pathfinder as pf
_pathfinder.set_system_root(os.fsencode({root!r}))
sys.path[:] = [{root!r} + "/site", *(p for p in sys.path if not os.path.isdir(p + "/nvidia") and "-packages" not in p)]
"""

REPORT = """
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    try:
        value = {expression}
    except Exception as error:
        value = f"{{type(error).__name__}}: {{error}}"
print(json.dumps([value, [f"{{w.category.__name__}}: {{w.message}}" for w in caught]], default=vars))
"""


@functools.cache
def compiled(soname, source, needs):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "library")
        command = [
            "g++",
            "-xc",
            "-",
            "-xnone",
            *needs,
            "-shared",
            "-fPIC",
            "-nostdlib",
            f"-Wl,-soname,{soname}",
            "-o",
            output,
        ]
        subprocess.run(command, input=source, text=True, check=True)
        return output.read_bytes()


class Machine:
    def __init__(self, root):
        self.root = root

    def write(self, path, content=b"content"):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content)
        return self.root / path

    def library(self, path, source="int tiny(void) { return 7; }", needs=()):
        return self.write(path, compiled(Path(path).name, source, needs))

    def toolkit(self, prefix, major, minor):
        self.library(f"{prefix}/lib/libnvrtc.so.{major}")
        self.library(f"{prefix}/lib/libnvrtc-builtins.so.{major}.{minor}")
        self.write(f"{prefix}/include/cuda_runtime.h")
        self.write(f"{prefix}/include/cuda_runtime_api.h", b"#define CUDART_VERSION %d" % (major * 1000 + minor * 10))
        self.write(f"{prefix}/include/cuda/std/version")
        return self.root / prefix

    def run(self, code, *arguments, **variables):
        code = PREAMBLE.format(root=str(self.root)) + textwrap.dedent(code)
        env = dict.fromkeys(VARIABLES.split()) | variables
        return run_python(*arguments, code=code, env=env, check=False, errors="surrogateescape")

    def evaluate(self, expression, *, after="", **variables):
        """The value of `expression` in a new process, or its error, and the warnings. Paths lose the root."""
        result = self.run(textwrap.dedent(after) + REPORT.format(expression=expression), **variables)
        assert (result.returncode, result.stderr) == (0, "")
        return tuple(json.loads(result.stdout.replace(f"{self.root}{os.sep}", "")))

    def command(self, *arguments, **variables):
        return self.run("sys.exit(cupola._cli.main())", *arguments, **variables)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path.resolve())
