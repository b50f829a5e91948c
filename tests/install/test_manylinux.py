"""Tries the wheels of `make wheels`, each on its own Python. `make test-wheels` runs these tests."""

import platform
import tomllib

import pytest

from harness import BUILD, ROOT
from projects import call, search_paths

HOME = ROOT / "build" / "manylinux"
GROUPS = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
NEEDS = ("cuda-", "hypothesis", "ml_dtypes", "pybind11", "pytest")
# What depends most on the interpreter and on the C++ runtime: threads, exit, pickling, and exceptions in extensions.
SLICE = [
    "bindings/test_objects.py",
    "graph/test_graphed.py",
    "graph/test_graphed_threads.py",
    "graph/test_lifetimes.py",
    "hardening",
    "install/test_extension.py",
    "io/test_file.py",
    "launch/test_launch.py",
    "launch/test_modules.py",
    "memory/test_buffers.py",
    "nvml/test_system.py",
    "runtime/test_runtime.py",
    "stored",
]


@pytest.fixture(scope="module", params=["3.11", "3.12", "3.13", "3.14", "3.14t"])
def environment(request, new_environment):
    tag = f"cp{request.param.replace('.', '')}-manylinux_2_28_{platform.machine()}"
    wheel = max((ROOT / "dist" / "manylinux").glob(f"*-{tag}.whl"), key=lambda path: path.stat().st_mtime)
    made = new_environment(HOME / f"python{request.param}" / "bin" / "python")
    made.run("pip", "install", "--no-compile", f"{wheel}[cu13]")
    return made


def test_the_demo_runs(environment):
    assert "all 256 counts agree" in environment.run("python", "-W", "error", "-m", "cupola", "demo").stdout


def test_it_runs_on_the_oldest_glibc_and_libstdcxx(environment, tmp_path):
    (tmp_path / "k.cu").write_text("__global__ void k(int* x) { x[threadIdx.x] = 7; }", "utf-16")
    [libraries] = HOME.glob("tools/*/sysroot/lib64")
    loader = [libraries / "ld-2.28.so", "--library-path", f"{libraries}:{HOME}/old-libstdc++/lib"]
    code = """if True:
        import os, cupola
        cupola.emulate()
        x = cupola.zeros(2, "int32")
        ops = cupola.module("k.cu")
        ops.k[1, 2](x)
        try:
            ops.k[1, 2]()
        except TypeError:
            print(x.numpy(), os.confstr("CS_GNU_LIBC_VERSION"), "6.0.24" in open("/proc/self/maps").read())
    """
    result = call(*loader, environment.folder / "bin" / "python", "-c", code, cwd=tmp_path)
    assert result.stdout == "[7 7] glibc 2.28 True\n"


def test_no_binary_looks_outside_the_package(environment):
    [package] = environment.folder.glob("lib/*/site-packages/cupola")
    binaries = [path for path in package.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
    assert len(binaries) == 9
    assert [path for binary in binaries for path in search_paths(binary) if not path.startswith("$ORIGIN")] == []


def test_importing_leaves_the_gil_as_it_was(environment):
    code = """if True:
        import sys, sysconfig
        import cupola.core.graph, cupola.core.system, cupola.io, cupola.pathfinder, cupola.bindings.nvml
        print(getattr(sys, "_is_gil_enabled", lambda: True)() != bool(sysconfig.get_config_var("Py_GIL_DISABLED")))
    """
    assert environment.python(code) == "True"


def test_the_python_tests_pass(environment):
    environment.run("pip", "install", "--no-compile", "nanobind", *(x for x in GROUPS["dev"] if x.startswith(NEEDS)))
    # Other packages that the tests import may ask for the GIL.
    no_gil = {"PYTHON_GIL": "0"} if environment.python("import sys; print(sys.abiflags)") == "t" else {}
    command = ["python", "-m", "pytest", "-q", "-n", "auto", "-rfE", *(f"tests/python/{name}" for name in SLICE)]
    print(environment.run(*command, cwd=ROOT, env={"CUPOLA_TEST_BUILD": BUILD, **no_gil}).stdout[-80:])
