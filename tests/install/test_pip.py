import json
import re
import sys
import tomllib
import zipfile
from email import message_from_bytes

import pytest

from harness import BUILD, FAKE_DRIVER, ROOT
from projects import build_and_run_program, call, run_on_emulator, search_paths

ROUTES = ["wheel", "checkout", "editable", "sdist", "git"]
ON_FAKE = {"LD_LIBRARY_PATH": FAKE_DRIVER.parent}
EMULATED = {"CUPOLA_DRIVER": "emulated"}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
VERSION = re.findall(r'CUPOLA_VERSION "(.+)"', (ROOT / "include/cupola/support/version.hpp").read_text())[0]
SONAME = f"libcupola.so.{VERSION.rpartition('.')[0]}"

# Some of each extension module, and what depends most on the interpreter: the GIL, exit, pickling and the import hook.
SLICE = [
    "array/test_views.py",
    "bindings/test_objects.py",
    "compat/test_replace.py",
    "core/test_protocols.py",
    "graph/test_lifetimes.py",
    "io/test_file.py",
    "launch/test_launch.py",
    "launch/test_scalars.py",
    "memory/test_buffers.py",
    "nvml/test_system.py",
    "pathfinder/test_api.py",
    "runtime/test_runtime.py",
]
SLICE_NEEDS = ("cuda-", "hypothesis", "ml_dtypes", "numpy", "pytest")

PUBLIC_MODULES = """
import pkgutil, cupola
for module in pkgutil.walk_packages(cupola.__path__, "cupola."):
    if "._" not in module.name:
        print(module.name)
"""


@pytest.mark.parametrize("route", ROUTES)
def test_the_demo_and_the_doctor_run(installed, route):
    environment = installed(route)
    output = environment.run("cupola", "demo").stdout
    assert f"CUDA {12 if route == 'sdist' else 13}." in output and f" in {environment.folder}/" in output
    assert "Cupola emulated GPU" in output and "all 256 counts agree" in output and "warning" not in output
    assert json.loads(environment.run("cupola", "doctor", "--json", env=EMULATED).stdout)["healthy"]
    assert environment.run("cupola", "--version").stdout == f"cupola {VERSION}\n"


@pytest.mark.parametrize("route", ROUTES)
def test_every_public_module_imports(installed, route):
    environment = installed(route)
    modules = environment.python(PUBLIC_MODULES).split()
    assert {"cupola.bindings.nvml", "cupola.core.graph", "cupola.io.cufile", "cupola.pathfinder"} < set(modules)
    # These two are for a framework, which the package does not install.
    for framework in "jax", "torch":
        modules.remove(f"cupola.{framework}")
        refusal = environment.run("python", "-c", f"import cupola.{framework}", check=False).stdout
        assert refusal.endswith(f"No module named '{framework}'\n")
    assert environment.python(f"import {', '.join(modules)}", env={"PYTHONWARNINGS": "error"}) == ""
    code = "import cuda.core; print(cuda.core.Device.__module__)"
    assert environment.run("cupola", "run", "-c", code).stdout.startswith("cupola.")


@pytest.mark.parametrize("route", ["wheel", "editable"])
def test_the_variable_and_the_plugin_need_no_import(installed, route, tmp_path):
    environment = installed(route)
    code = "import ctypes; assert ctypes.CDLL('libcuda.so.1').cupola_emulator_explain"
    environment.python(code, env=EMULATED)
    environment.run("pip", "install", "--target", tmp_path / "packages", "pytest")
    (tmp_path / "test_it.py").write_text(f"def test_it(): {code}")
    pytest_command = ["python", "-m", "pytest", "-W", "error", "--cupola-emulate", "test_it.py"]
    environment.run(*pytest_command, cwd=tmp_path, env={"PYTHONPATH": tmp_path / "packages"})


def test_an_editable_install_uses_the_checkout(installed, checkout):
    code = "import cupola.cache; print(cupola.cache.__file__, (cupola.cmake_dir() / 'cupola-config.cmake').exists())"
    assert installed("editable").python(code) == f"{checkout}/python/cupola/cache.py True"
    assert call("git", "status", "--porcelain", cwd=checkout).stdout == ""


@pytest.mark.parametrize(("route", "python"), [("sdist", "3.11"), ("checkout", "3.12"), ("git", "3.13")])
def test_the_python_tests_pass(installed, checkout, route, python, tmp_path):
    environment = installed(route)
    assert environment.run("python", "--version").stdout.startswith(f"Python {python}.")
    groups = PROJECT["dependency-groups"]
    needs = [name for name in groups["demo"] + groups["dev"] if name.startswith(SLICE_NEEDS)]
    environment.run("pip", "install", "--no-compile", "--target", tmp_path, *needs)
    env = {"PYTHONPATH": tmp_path, "CUPOLA_TEST_BUILD": BUILD}
    files = [f"tests/python/{name}" for name in SLICE]
    print(environment.run("python", "-m", "pytest", "-q", "-rfE", *files, cwd=checkout, env=env).stdout[-80:])


def test_the_wheel_is_complete(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        archive.extractall(tmp_path)
    info = f"cupola-{VERSION}.dist-info"
    sources = call("git", "ls-files", "python/cupola", "include", cwd=ROOT).stdout.split()
    assert {
        name.removeprefix("python/") if name.startswith("python/") else f"cupola/{name}" for name in sources
    } < names
    assert {"cupola/py.typed", f"cupola/lib/{SONAME}", f"{info}/licenses/LICENSE"} < names
    assert (tmp_path / "cupola/lib/libcupola.so").read_text() == f"INPUT({SONAME})\n"
    assert {name.split("/")[0] for name in names} == {"cupola", "cupola-emulate.pth", info}
    assert {"cupola/lib/cupola/emulator/libcuda.so.1", "cupola/lib/libcupola_interposer.so"} < names
    assert [name for name in names if name.endswith((".pyc", ".a", ".o"))] == []

    modules = [name for name in names if ".cpython-" in name]
    assert len(modules) == 5
    # That one holds only tables, and Python never names it.
    assert [name.split(".")[0] for name in modules if f"{name.split('.')[0]}.pyi" not in names] == [
        "cupola/bindings/_libraries"
    ]
    assert {f"cupola/bindings/{notes.stem}.pyi" for notes in ROOT.glob("bindings/annotations/*.toml")} < names
    for binary in [tmp_path / name for name in [*modules, f"cupola/lib/{SONAME}"]]:
        assert search_paths(binary) in ([], ["$ORIGIN/lib"], ["$ORIGIN/../lib"]), binary

    metadata = message_from_bytes((tmp_path / info / "METADATA").read_bytes())
    assert (metadata["License-Expression"], metadata["Requires-Python"]) == ("Apache-2.0", ">=3.11")
    assert metadata.get_all("Provides-Extra") == ["cu12", "cu13"]
    assert [each for each in metadata.get_all("Requires-Dist") if "extra ==" not in each] == ["numpy>=1.24"]


def test_a_program_passes_mypy_strict(installed, checkout, tmp_path):
    environment = installed("wheel")
    imports = "".join(f"import {name}\n" for name in environment.python(PUBLIC_MODULES).split())
    (tmp_path / "user.py").write_text(imports + "reveal_type(cupola.core.Device(0).create_stream().record())\n")
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", environment.folder / "bin" / "python"]
    output = call(*mypy, "user.py", checkout / "examples" / "histogram.py", cwd=tmp_path).stdout
    assert 'Revealed type is "cupola._core.Event"' in output


def test_cmake_finds_the_wheel(installed, tmp_path):
    folder = installed("wheel").run("cupola", "config", "--cmake-dir").stdout.strip()
    assert build_and_run_program(tmp_path, cupola_DIR=folder) == f"Cupola {VERSION}: abc\n"
    assert run_on_emulator(tmp_path).endswith(": 42\n")


@pytest.mark.parametrize(("route", "nanobind"), [("checkout", "nanobind"), ("git", "nanobind==2.2.*")])
def test_pip_builds_the_example_extension(installed, checkout, route, nanobind):
    environment = installed(route)
    environment.run("pip", "install", "scikit-build-core", nanobind)
    example = checkout / "examples" / "extension"
    environment.run("pip", "install", "--no-build-isolation", example, "-Ccmake.build-type=Debug")
    code = """if True:
        import scaling
        from cupola.core import Device
        stream = Device(0).create_stream()
        print(scaling.Scaler(Device(0))(Device(0).allocate(40, stream=stream), 2, stream).size)"""
    assert environment.python(code, env=ON_FAKE) == "40"
