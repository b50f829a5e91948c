import shlex
import shutil
import sys

import pytest

from projects import build_and_run_program, call, configure, run_on_emulator

TOOLS = ["ar", "as", "c++", "ccache", "cmake", "env", "git", "ld", "ld.lld", "ninja", "ranlib", "uname"]
NOTHING_ELSE = {"CMAKE_FIND_USE_CMAKE_SYSTEM_PATH": "OFF"}


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """The environment of a machine with a C++ compiler, and no Python."""
    folder = tmp_path_factory.mktemp("bin")
    for tool in TOOLS:
        if path := shutil.which(tool):
            (folder / tool).symlink_to(path)
    return {"PATH": folder}


@pytest.fixture(scope="module")
def headers(checkout, bare):
    """Follows the advice that the build gives when it finds no headers."""
    build = checkout / "build" / "plain"
    refusal = configure(checkout, build, bare, check=False, **NOTHING_ELSE).stdout
    [advice] = [line for line in refusal.splitlines() if "pip install" in line]
    call(sys.executable, "-m", *shlex.split(advice))
    return build / "cupola-headers"


def test_install_then_move_then_find_package(checkout, bare, headers, quickly, tmp_path):
    build = headers.parent
    configure(checkout, build, bare, CMAKE_BUILD_TYPE="Debug", CUPOLA_LINK_REQUIREMENTS="ON", **quickly)
    call("cmake", "--build", build, env=bare)
    call("cmake", "--install", build, "--prefix", tmp_path / "first", env=bare)
    (build / "libcupola.so").resolve().unlink()
    (build / "emulator" / "libcuda.so.1").unlink()
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    assert build_and_run_program(tmp_path / "build", bare, CMAKE_PREFIX_PATH=prefix, **NOTHING_ELSE).endswith(": abc\n")
    assert run_on_emulator(tmp_path / "build").endswith(": 42\n")


def test_fetch_content(checkout, headers, tmp_path):
    variables = {"REPOSITORY": checkout.as_uri(), "CMAKE_PREFIX_PATH": headers, "CUPOLA_PRECOMPILE": "ON"}
    assert build_and_run_program(tmp_path, **variables).endswith(": abc\n")
    assert run_on_emulator(tmp_path).endswith(": 42\n")
