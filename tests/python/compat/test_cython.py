import importlib.util
import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

from cupola import pathfinder
from harness import ON_GPU, run_python

LIST = """
import ctypes, importlib, sys
name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
for name, capsule in importlib.import_module(f"cuda.bindings.cy{sys.argv[1]}").__pyx_capi__.items():
    print(name, name_of(capsule).decode())
"""

PYX = """
from cuda.bindings cimport cydriver

def count():
    cdef int count = -1
    cydriver.cuInit(0)
    return int(cydriver.cuDeviceGetCount(&count)), count
"""


@pytest.mark.parametrize("library", ["driver", "runtime", "nvrtc"])
def test_every_capsule_is_named_as_cython_names_it(run, library):
    ours = set(run(LIST, library).stdout.splitlines())
    theirs = set(run_python(library, code=LIST).stdout.splitlines())
    assert len(theirs) > 20
    assert sorted(theirs - ours) == []


def test_a_module_compiled_against_nvidias_pxd(run, tmp_path):
    (tmp_path / "counter.pyx").write_text(PYX)
    site = Path(importlib.util.find_spec("cuda.bindings").origin).parents[2]
    run_python("-m", "cython", "-3", "--cplus", "-I", site, "counter.pyx", cwd=tmp_path)
    # The .pxd files need the headers of their own release, which may be newer than the toolkit's.
    includes = [
        sysconfig.get_path("include"),
        *os.environ.get("CPATH", "").split(":"),
        *pathfinder.toolkit().include_dirs,
    ]
    command = [
        "c++",
        "-shared",
        "-fPIC",
        "-w",
        "counter.cpp",
        "-o",
        "counter.so",
        *(f"-I{path}" for path in includes if path),
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    program = "import counter; print(counter.count())"
    assert run(program).stdout == run_python(code=program, cwd=tmp_path).stdout
    if not ON_GPU and "libcuda.so.1" not in Path("/etc/ld.so.cache").read_text("latin-1"):
        assert run(program, env={"LD_LIBRARY_PATH": None}).stdout == "(36, -1)\n"
