import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import cupola
from harness import run_python

WHO = "import cuda.core, sys; print(cuda.core.Device.__module__, sys.argv[1:])"


def test_scripts_modules_and_code_run_as_python_runs_them(tmp_path):
    (tmp_path / "who.py").write_text(f"{WHO}\nsys.exit(7 if __name__ == '__main__' else 0)")
    for command in [["who.py"], ["-m", "who"], ["-c", f"{WHO}; sys.exit(7)"], ["-W", "ignore", "-u", "who.py"]]:
        result = run_python("-m", "cupola", "run", *command, "--help", "-I", "a b", cwd=tmp_path, check=False)
        assert (result.stdout, result.returncode) == ("cupola._core ['--help', '-I', 'a b']\n", 7), result.stderr


def test_a_program_on_stdin_has_its_own_options():
    assert run_python("-m", "cupola", "run", "-WignorE", "-", "-I", input=WHO).stdout == "cupola._core ['-I']\n"


@pytest.mark.parametrize("options", ["-I", "-uE", "-X utf8 -S", "-uW ignore -I", "--check-hash-based-pycs never -E"])
def test_options_that_would_shut_cupola_out_are_refused(options):
    result = run_python("-m", "cupola", "run", *options.split(), "-c", WHO, check=False)
    assert result.returncode == 1 and "would not load Cupola" in result.stderr


def test_children_are_served_too(run):
    result = run(
        f"""
        import multiprocessing, os, subprocess, sys
        def who():
            exec({WHO!r})
        if __name__ == "__main__":
            subprocess.run([sys.executable, "-c", {WHO!r}], check=True)
            same_path = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path))
            subprocess.run([sys.executable, "-c", {WHO!r}], env=same_path, check=True)
            for method in ["spawn", "fork", "forkserver"]:
                child = multiprocessing.get_context(method).Process(target=who)
                child.start()
                child.join()
        """
    )
    assert result.stdout == "cupola._core []\n" * 5


def test_an_empty_entry_of_pythonpath_is_still_the_working_directory(run, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "mine.py").write_text("print('found')")
    path = os.pathsep.join(["", os.environ.get("PYTHONPATH", "")])
    assert run("import mine", env={"PYTHONPATH": path}, cwd=tmp_path / "work").stdout == "found\n"


@pytest.fixture
def bare(tmp_path):
    """Runs a Python that has no packages. Cupola is in `home`, which is not on its path."""
    folder = tmp_path / "an environment é"
    venv.create(folder, symlinks=True)

    def run(*arguments, cwd=tmp_path):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [folder / "bin" / "python", *arguments]
        return subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True)

    run.site, run.home = next(folder.glob("lib/*/site-packages")), tmp_path / "a home é"
    run.home.mkdir()
    (run.home / "cupola").symlink_to(Path(cupola.__file__).parent)
    return run


def test_children_are_served_where_only_the_parent_finds_cupola(bare):
    child = f"import subprocess; subprocess.run([sys.executable, '-c', {WHO!r}])"
    inside = f"import sys; sys.path.append({str(bare.home)!r}); import cupola; cupola.replace_cuda(); {child}"
    for result in [bare("-c", inside), bare("-m", "cupola", "run", "-c", WHO, cwd=bare.home)]:
        assert (result.stdout, result.stderr) == ("cupola._core []\n", "")


def test_a_pth_file_can_opt_in_a_whole_environment(bare):
    (bare.site / "switch.pth").write_text(f"{bare.home}\nimport cupola; cupola.replace_cuda()\n")
    assert bare("-I", "-c", WHO).stdout == "cupola._core []\n"


def test_the_program_does_not_run_if_a_pth_file_imported_nvidias(bare):
    (bare.site / "cuda" / "pathfinder").mkdir(parents=True)
    (bare.site / "early.pth").write_text("import cuda.pathfinder\n")
    result = bare("-m", "cupola", "run", "-c", "print('ran')", cwd=bare.home)
    assert (result.stdout, result.returncode) == ("", 1) and "a .pth file imports" in result.stderr


def test_a_cuda_package_that_is_installed_later_is_found(bare, tmp_path):
    (tmp_path / "later" / "cuda" / "compute").mkdir(parents=True)
    (tmp_path / "later" / "cuda" / "compute" / "__init__.py").write_text("print('found')")
    code = f"import cuda.pathfinder, sys; sys.path.append({str(tmp_path / 'later')!r}); import cuda.compute"
    assert bare("-m", "cupola", "run", "-c", code, cwd=bare.home).stdout == "found\n"


def test_metadata_gives_the_versions_that_are_served(bare):
    old = bare.site / "cuda_core-0.3.0.dist-info"
    old.mkdir()
    (old / "METADATA").write_text("Name: cuda-core\nVersion: 0.3.0\nRequires-Dist: numpy\n")
    (old / "RECORD").write_text(f"{old.name}/RECORD,,\n")
    code = """if True:
        from importlib.metadata import *
        print(*map(version, ["cuda.core", "Cuda_Bindings", "cuda-pathfinder", "cuda-python"]))
        print(requires("cuda-core"), files("cuda-core")[0].locate().is_file(), files("cuda-bindings"))
        print([(each.name, each.version) for each in distributions()], list(distributions(name="cuda-core", path=[])))
        version("cuda-cccl")"""
    result = bare("-m", "cupola", "run", "-c", code, cwd=bare.home)
    assert result.stdout == "1.3.1 13.5.1 1.10.2 13.5.1\n['numpy'] True None\n[('cuda-core', '0.3.0')] []\n"
    assert "PackageNotFoundError" in result.stderr


def test_a_sitecustomize_of_the_users_still_runs(run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mine = True")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    run("import sys; assert sys.modules['sitecustomize'].mine", env={"PYTHONPATH": path})


def test_replacing_from_inside_and_too_late():
    assert run_python(code=f"import cupola; cupola.replace_cuda(); cupola.replace_cuda(); {WHO}").stdout.startswith(
        "cupola"
    )
    result = run_python(code="import cuda.pathfinder, cupola; cupola.replace_cuda()", check=False)
    assert "RuntimeError: NVIDIA's cuda.pathfinder is already imported" in result.stderr


def test_it_works_where_nvidias_packages_are_not_installed(tmp_path):
    (tmp_path / "cupola").symlink_to(Path(cupola.__file__).parent)
    code = f"import cupola; cupola.replace_cuda(); {WHO}"
    assert run_python("-S", "-c", code, env={"PYTHONPATH": tmp_path}).stdout.startswith("cupola")


def test_other_cuda_packages_are_left_alone(run, tmp_path):
    (tmp_path / "cuda" / "compute").mkdir(parents=True)
    (tmp_path / "cuda" / "compute" / "__init__.py").write_text("from cuda.core import Device")
    run(
        """
        import cuda.compute, cupola.core
        assert cuda.compute.Device is cupola.core.Device and cuda.__spec__.origin is None
        """
    )


def test_every_module_imports_and_looks_like_one(run):
    run(
        """
        import importlib, importlib.util, sys
        from cupola._compat.modules import ALIASES, VIEWS
        for name in [*ALIASES, *VIEWS]:
            module = importlib.import_module(name)
            parent, _, child = name.rpartition(".")
            assert getattr(sys.modules[parent], child) is module and importlib.util.find_spec(name), name
            assert dir(module)
        for name in ["cuda.core.cu13", "cuda.pathfinder._utils.driver_info"]:
            assert importlib.util.find_spec(name) is None
        import cuda.bindings, cupola.core
        assert (cuda.bindings.__version__, cuda.core.__version__) == ("13.5.1", "1.3.1")
        assert not hasattr(cupola.core, "_utils") and not hasattr(cupola.core, "experimental")
        from cuda.core import *
        assert launch is cupola.core.launch
        """
    )


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("from cuda import cuda", "ImportError: cannot import name 'cuda' from 'cuda'"),
        ("from cuda import cudart", "ImportError: cannot import name 'cudart' from 'cuda'"),
        ("import cuda.nvrtc", "ModuleNotFoundError: No module named 'cuda.nvrtc'"),
        ("from cuda.core.experimental import Device", "ModuleNotFoundError: No module named 'cuda.core.experimental'"),
        ("import cuda.core.experimental._stream", "ModuleNotFoundError: No module named 'cuda.core.experimental'"),
    ],
)
def test_paths_that_nvidia_removed_fail_as_they_do_there(run, statement, error):
    assert error in run(statement, check=False).stderr
    assert error in run_python(code=statement, check=False).stderr


PRIVATE = """
import ctypes, struct, numpy
from cuda.bindings import driver, nvrtc
from cuda.bindings._internal import nvjitlink, nvvm
from cuda.bindings._internal._fast_enum import FastEnum
from cuda.bindings._internal.utils import NotSupportedError
from cuda.core import Device, utils
from cuda.core._context import ContextOptions
from cuda.core._device_resources import SMResourceOptions
from cuda.core._dlpack import DLDeviceType
from cuda.core._kernel_arg_handler import ParamHolder
from cuda.core._memoryview import StridedMemoryView
from cuda.core._stream import StreamOptions, default_stream
from cuda.core._utils.cuda_utils import CUDAError, NVRTCError, check_or_create_options, handle_return
from cuda.core._utils.version import binding_version, driver_version
from cuda.core.graph._graph_builder import GraphBuilder
from cuda.core.system._device import MemoryInfo
from cuda.pathfinder import _find_nvidia_header_directory
from cuda.pathfinder._dynamic_libs.load_dl_common import DynamicLibNotFoundError
from cuda.pathfinder._utils.env_vars import get_cuda_path_or_home

Device().set_current()
print(nvjitlink._inspect_function_pointer("__nvJitLinkVersion") > 0)
print(nvvm._inspect_function_pointer("__nvvmVersion") > 0)
print(isinstance(driver.CUresult(0), FastEnum), StridedMemoryView is utils.StridedMemoryView)
print(handle_return(driver.cuInit(0)), handle_return(driver.cuDeviceGetCount()), handle_return(nvrtc.nvrtcVersion()))
print(binding_version(), driver_version(), int(default_stream().handle))
print(check_or_create_options(StreamOptions, {"priority": -1}), check_or_create_options(StreamOptions, None, "", True))
program = handle_return(nvrtc.nvrtcCreateProgram(b"nonsense", b"x.cu", 0, [], []))
for result, handle in [(driver.cuDeviceGet(99), None), (nvrtc.nvrtcCompileProgram(program, 0, []), program)]:
    try:
        handle_return(result, handle)
    except CUDAError as error:
        print(type(error).__name__, "nonsense" in str(error))
values = [-2, 2.5, True, 1j, numpy.float32(2), numpy.int16(-1), ctypes.c_int(7)]
holder = ParamHolder(values)
addresses = struct.unpack("7Q", ctypes.string_at(holder.ptr, 56))
print([ctypes.string_at(address, size) for address, size in zip(addresses, [8, 8, 1, 16, 4, 2, 4])])
for array in [numpy.zeros(2), numpy.zeros(())]:
    try:
        ParamHolder([array])
    except TypeError:
        print("refused")
print(ParamHolder([]).ptr, list(DLDeviceType), _find_nvidia_header_directory("cudart"))
"""


def test_private_names_behave_as_nvidias(run):
    assert run(PRIVATE).stdout == run_python(code=PRIVATE).stdout
    failed = run("import cuda.core._utils.cuda_utils as u; u.handle_return((u.driver.CUresult(101),))", check=False)
    assert "CUDAError: CUDA_ERROR_INVALID_DEVICE: there is no such GPU" in failed.stderr


def test_without_the_opt_in_the_two_exchange_streams_and_memory():
    import cuda.core

    ours, theirs = cupola.core.Device(0), cuda.core.Device(0)
    theirs.set_current()
    stream = theirs.create_stream()
    source, result = ours.allocate(4, stream=stream), bytearray(4)
    source.copy_from(b"abcd", stream=stream)
    target = theirs.allocate(4, stream=stream)
    target.copy_from(cuda.core.Buffer.from_handle(int(source.handle), 4), stream=stream)
    second = ours.create_stream()
    theirs.create_stream(second).wait(stream)
    cupola.core.Buffer.from_handle(int(target.handle), 4, owner=target).copy_to(result, stream=second)
    assert result == b"abcd"
    assert not any(type(finder).__module__.startswith("cupola") for finder in sys.meta_path)


def test_without_the_opt_in_a_refusal_says_that_the_class_is_nvidias():
    import cuda.core

    theirs = cuda.core.Device(0)
    theirs.set_current()
    event, stream = theirs.create_stream().record(), cupola.core.Device(0).create_stream()
    with pytest.raises(ValueError, match=r"not for cuda\.core\.Event$"):
        stream.wait(event)
    with pytest.raises(TypeError, match=r"must be a Context, not cuda\.core\.Context$"):
        cupola.core.Device(0).set_current(theirs.context)


STORED = """
import pickle, sys
from cuda.core import Device, Host, ObjectCode, ProgramOptions, graph, utils
objects = [Device(0), Host(1), Host.numa_current(), ProgramOptions(arch="sm_80"), utils.CopyOptions("any")]
objects += [graph.GraphCompleteOptions(True), Device(0).compute_capability]
code = ObjectCode.from_ptx(b"text", name="mine", symbol_mapping={"a": b"b"})
if sys.argv[1] == "write":
    pickle.dump([objects, code], open(sys.argv[2], "wb"))
else:
    again, code = pickle.load(open(sys.argv[2], "rb"))
    assert again == objects, again
    assert (code.code, code.code_type, code.name, code.symbol_mapping) == (b"text", "ptx", "mine", {"a": b"b"})
"""


@pytest.mark.fake
def test_what_nvidias_package_pickled_opens_under_cupola_run(tmp_path):
    script = tmp_path / "stored.py"
    script.write_text(STORED)
    run_python(script, "write", tmp_path / "pickle")
    run_python("-m", "cupola", "run", script, "read", tmp_path / "pickle")


def test_a_missing_library_raises_under_the_name_that_nvmath_looks_for():
    code = "import cuda.pathfinder as p; print(p.DynamicLibNotFoundError.__module__)"
    assert run_python("-m", "cupola", "run", "-c", code).stdout == "cuda.pathfinder\n"


def test_a_tensor_maps_class_has_the_name_that_numba_cuda_mlir_looks_for():
    from cupola.bindings import driver

    # Only C sees it, and Python's own messages.
    with pytest.raises(TypeError, match=r"'cuda\.bindings\.driver\.CUtensorMap'"):
        iter(driver.CUtensorMap())
