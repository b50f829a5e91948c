"""Installs Cupola in each way that a user can, outside the checkout. `make test-install` runs these tests.

Every build is unoptimised and has the same flags and relative paths, so ccache compiles the library once for them all,
and the Python modules once for each Python.
"""

import os
import shutil
import sys
from functools import cache
from pathlib import Path

import pytest

from harness import ROOT
from projects import call


class Environment:
    """A new virtual environment."""

    def __init__(self, folder, python):
        self.folder = folder
        call(python, "-m", "venv", folder)

    def run(self, program, *arguments, **options):
        return call(self.folder / "bin" / program, *arguments, **{"cwd": self.folder, **options})

    def python(self, code, **options):
        return self.run("python", "-c", code, **options).stdout.strip()


@pytest.fixture(scope="session", autouse=True)
def _as_a_user(tmp_path_factory):
    """Nothing of the development environment may help."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PYTHONPATH", "VIRTUAL_ENV", "LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH", "CUPOLA_CUDA_ROOT"):
            patch.delenv(name, raising=False)
        folders = [folder for folder in os.get_exec_path() if Path(folder) != Path(sys.prefix, "bin")]
        patch.setenv("PATH", os.pathsep.join(folders))
        patch.setenv("CUPOLA_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("CXX", os.environ.get("CXX", "c++"))
        patch.setenv("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count()))
        yield


@pytest.fixture(scope="session")
def new_environment(tmp_path_factory):
    return lambda python: Environment(tmp_path_factory.mktemp("environment"), python)


@pytest.fixture(scope="session")
def quickly():
    """CMake's variables for a quick build."""
    return {"CMAKE_CXX_FLAGS_DEBUG": "-g1", "CUPOLA_PRECOMPILE": "ON", "CUPOLA_WERROR": "ON"}


@pytest.fixture(scope="session")
def settings(quickly):
    """The same for pip."""
    return ["-Ccmake.build-type=Debug", *(f"-Ccmake.define.{name}={value}" for name, value in quickly.items())]


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """A repository of the working tree's files as they are now."""
    folder = tmp_path_factory.mktemp("checkout")
    names = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout
    for name in filter(None, names.split("\0")):
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name, follow_symlinks=False)
    call("git", "init", "-q", cwd=folder)
    call("git", "add", ".", cwd=folder)
    author = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    call("git", *author, "commit", "-qm", "Snapshot", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def wheel(checkout, settings, tmp_path_factory):
    builder = Environment(tmp_path_factory.mktemp("builder"), sys.executable)
    builder.run("pip", "wheel", "--no-deps", "-w", "dist", checkout, *settings)
    [path] = builder.folder.glob("dist/*.whl")
    return path


@pytest.fixture(scope="session")
def installed(request, checkout, settings, tmp_path_factory):
    """Gives the environment into which a route has installed Cupola. The routes divide the Pythons between them."""

    def sdist():
        folder = tmp_path_factory.mktemp("dist")
        call(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", folder, checkout)
        return next(folder.iterdir())

    routes = {
        "wheel": (sys.executable, lambda: [f"{request.getfixturevalue('wheel')}[cu13]"]),
        "checkout": ("python3.12", lambda: [".[cu13]"]),
        "editable": ("python3.12", lambda: ["-e", ".[cu13]"]),
        "sdist": ("python3.11", lambda: [f"{sdist()}[cu12]"]),
        "git": ("python3.13", lambda: [f"cupola[cu13] @ git+{checkout.as_uri()}"]),
    }

    @cache
    def install(route):
        python, target = routes[route]
        environment = Environment(tmp_path_factory.mktemp(route), python)
        if route == "editable":
            # Its headers are of another release than the build's, and must not be taken for them.
            environment.run("pip", "install", "nvidia-cuda-runtime==13.0.*")
        environment.run("pip", "install", *target(), *settings, cwd=checkout)
        return environment

    return install
