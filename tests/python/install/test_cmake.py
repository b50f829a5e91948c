"""What reuses the existing build. tests/install builds Cupola anew in each of these ways."""

import re
import sys
import tarfile
from pathlib import Path

import pytest

import cupola
from harness import BUILD, ROOT, run_python
from projects import PROGRAM, build_and_run_program, call, configure, run_on_emulator, search_paths

pytestmark = pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason="needs the build tree")

CUDA_HEADERS = ["cudaTypedefs.h", "cufile.h", "nvFatbin.h", "nvJitLink.h", "nvml.h", "nvrtc.h", "nvtx3/nvToolsExt.h"]


def write_headers(folder, cuda, dlpack_minor=2, nvvm="."):
    (folder / "dlpack").mkdir(parents=True)
    (folder / "cuda.h").write_text(f"#define CUDA_VERSION {cuda}\n")
    versions = f"#define DLPACK_MAJOR_VERSION 1\n#define DLPACK_MINOR_VERSION {dlpack_minor}\n"
    (folder / "dlpack" / "dlpack.h").write_text(versions)
    for name in [*CUDA_HEADERS, "nlohmann/json.hpp", f"{nvvm}/nvvm.h"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_an_installation_can_be_moved_and_needs_no_python(tmp_path):
    call("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved here")
    assert sorted(path.name.removesuffix("64") for path in prefix.iterdir()) == ["include", "lib"]
    [library] = prefix.rglob("*.so")
    assert search_paths(library) == []
    assert "python" not in call("readelf", "--dynamic", library).stdout
    for path in prefix.rglob("*.cmake"):
        assert str(ROOT) not in path.read_text() and str(tmp_path) not in path.read_text()
    assert build_and_run_program(tmp_path / "build", CMAKE_PREFIX_PATH=prefix) == f"Cupola {cupola.__version__}: abc\n"
    [emulator] = prefix.rglob("libcuda.so.1")
    assert emulator.parent == library.parent / "cupola" / "emulator" and search_paths(emulator) == []
    assert run_on_emulator(tmp_path / "build") == "Cupola emulated GPU: 42\n"


def test_a_subdirectory_leaves_its_parent_alone(tmp_path):
    # SKBUILD: the parent is building a wheel of its own.
    variables = {"SUBDIRECTORY": ROOT, "CMAKE_EXPORT_COMPILE_COMMANDS": "ON", "SKBUILD": 2, "CUPOLA_INSTALL": "OFF"}
    configure(PROGRAM, tmp_path, {"VIRTUAL_ENV": sys.prefix}, **variables)
    assert (tmp_path / "after.txt").read_text() == (tmp_path / "before.txt").read_text()
    lines = (tmp_path / "compile_commands.json").read_text().splitlines()
    commands = [
        line for line in lines if '"command"' in line and not re.search("CMakeFiles/(emulat|cupola_worker)", line)
    ]
    [program] = [line for line in commands if "program.dir" in line]
    assert " -W" not in program and "nvidia" not in program and "++20" in program
    assert len(commands) == 1 + len(list(ROOT.glob("src/**/*.cpp")))
    assert [line for line in commands if "-fvisibility=hidden" in line or "-Werror" in line] == [program]

    configure(PROGRAM, tmp_path, CUPOLA_INSTALL="ON")
    assert "/cupola/lib" not in (tmp_path / "cupola" / "cmake_install.cmake").read_text().replace(
        str(tmp_path) + "/", ""
    )


def test_an_old_toolkit_gets_advice_and_is_not_remembered(tmp_path):
    old, build = tmp_path / "old", tmp_path / "build"
    write_headers(old / "include", 12080, dlpack_minor=1)
    # Only the folders under tmp_path may be found.
    variables = {"Python_EXECUTABLE": "/bin/true", "CMAKE_IGNORE_PATH": "/usr/include;/usr/local/cuda/include"}
    env = {"CUDA_HOME": None, "CUDA_PATH": None, "CMAKE_PREFIX_PATH": None}
    result = configure(ROOT, build, env, check=False, CUDAToolkit_ROOT=old, **variables)
    assert result.returncode == 1
    assert f"{old}/include is CUDA 12.8\n" in result.stdout and "has a DLPack older than 1.2" in result.stdout
    assert f'pip install --no-deps --target "{build}/cupola-headers" "apache-tvm-ffi' in result.stdout
    assert '"nlohmann-json' in result.stdout
    assert '"nvidia-cuda-runtime==13.5.*"' in result.stdout and "cu12" not in result.stdout

    new = tmp_path / "new" / "targets" / "x86_64-linux" / "include"
    write_headers(new, 13050, nvvm="../../../nvvm/include")
    configure(ROOT, build, env, CUDAToolkit_ROOT=new.parent)
    assert f"-isystem {new} -isystem {tmp_path}/new/nvvm/include" in (build / "build.ninja").read_text()

    (new / "nvml.h").unlink()
    assert f"{new} lacks nvml.h" in configure(ROOT, build, env, check=False).stdout


def test_the_sdist_holds_the_source_and_nothing_else(tmp_path):
    run_python(tmp_path, code="import sys, scikit_build_core.build as b; b.build_sdist(sys.argv[1])", cwd=ROOT)
    with tarfile.open(tmp_path / f"cupola-{cupola.__version__}.tar.gz") as archive:
        members = {member.name.split("/", 1)[1]: member for member in archive}
        assert all(member.isfile() for member in members.values())
        example = archive.extractfile(members["examples/histogram.cu"]).read()
    assert example == (ROOT / "python/cupola/_cli/histogram.cu").read_bytes()
    files = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.split("\0")
    assert set(members) == {"PKG-INFO", *(name for name in files if (ROOT / name).is_file())}


def test_the_release_has_one_number():
    listed = call("git", "grep", "-lF", f'"{cupola.__version__}"', "--", ":!tests", ":!*.md", cwd=ROOT).stdout
    assert listed.split() == ["include/cupola/support/version.hpp"]
    package = (cupola.cmake_dir() / "cupola-config-version.cmake").read_text()
    assert f'set(PACKAGE_VERSION "{cupola.__version__}")' in package


def test_the_soname_has_the_minor_release():
    soname = "libcupola.so." + cupola.__version__.rpartition(".")[0]
    assert f"[{soname}]" in call("readelf", "--dynamic", cupola.library_dir() / soname).stdout


@pytest.mark.parametrize(
    ("option", "file"),
    [("--cmake-dir", "cupola-config.cmake"), ("--include-dir", "cupola/cupola.hpp"), ("--library-dir", "libcupola.so")],
)
def test_config_prints_the_folders(option, file):
    assert Path(run_python("-m", "cupola", "config", option).stdout.removesuffix("\n"), file).is_file()
