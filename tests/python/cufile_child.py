"""Runs code in a child process that has one release of the real libcufile, on a kernel that the test describes."""

import os
import sys
import textwrap
from pathlib import Path

import pytest

from harness import BUILD, ON_GPU, run_python

RELEASES = ["1.15.1.6", "1.17.0.44", "1.17.1.22", "1.20.1.14"]
FOLDER = Path(os.environ.get("CUPOLA_TEST_CUFILE", Path(sys.prefix) / "cufile"))

_PRELUDE = """
import ctypes, os, sys
raw = ctypes.CDLL({library!r}, ctypes.RTLD_GLOBAL)
from cupola import io
from cupola.io import cufile

def refusal(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except Exception as error:
        return f"{{type(error).__name__}}: {{error}}"
    return "nothing was raised"
"""


class Child:
    """The child has `raw`, the library itself, and `refusal`, which gives the text of what a call raises."""

    def __init__(self, release, folder):
        self.release = tuple(map(int, release.split(".")))
        self.library = FOLDER / release / "nvidia" / "cu13" / "lib" / "libcufile.so.0"
        if ON_GPU and not self.library.exists():
            pytest.skip(f"needs cuFile {release} in {FOLDER}; CUPOLA_TEST_CUFILE names another folder")
        self.folder = folder
        self.proc = folder / "proc"
        self.cwd = folder / "cwd"
        self.cwd.mkdir()
        self.proc.mkdir()
        (self.proc / "modules").touch()

    def run(self, code, *, env=None, json=None, **options):
        variables = {
            "LD_PRELOAD": BUILD / "tests" / "cufile_shim" / "libcufile_shim.so",
            "SHIM_FILES": self.proc,
            "TMPDIR": self.folder,
            # It is most of what an open costs.
            "CUFILE_SKIP_TOPOLOGY_DETECTION": "true",
        }
        if json is not None:
            variables["CUFILE_ENV_PATH_JSON"] = self.folder / "cufile.json"
            variables["CUFILE_ENV_PATH_JSON"].write_text(json)
        code = _PRELUDE.format(library=str(self.library)) + textwrap.dedent(code)
        return run_python(code=code, env={**variables, **(env or {})}, cwd=self.cwd, **options)
