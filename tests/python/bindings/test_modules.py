"""The modules as a whole: imports, help, stubs, symbol look-up, the helpers, and the generator's refusals."""

import ast
import copy
import importlib
import inspect
import os
import pickle
import pydoc
import weakref
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import cupola.core
from core.specimens import buffer, gpu
from cupola import bindings
from cupola.bindings import cufile, driver, runtime, utils
from harness import ROOT, run_python

LIBRARIES = ["driver", "runtime", "nvrtc", "nvjitlink", "nvvm", "nvfatbin", "cufile", "nvml", "cudla"]


def test_import_loads_no_library_and_no_numpy():
    code = f"""
        import sys
        from cupola.bindings import {", ".join(LIBRARIES)}, utils
        assert nvml.Memory().total == 0
        maps = open("/proc/self/maps").read()
        print([name for name in ("numpy", "libcuda", "libnv", "libcufile") if name in maps or name in sys.modules])
    """
    assert run_python(code=code).stdout == "[]\n"


@pytest.mark.parametrize("library", LIBRARIES)
def test_signatures_match_the_reference_and_the_stubs(library):
    theirs, ours = (importlib.import_module(f"{root}.bindings.{library}") for root in ("cuda", "cupola"))
    stubs = ast.parse((Path(bindings.__file__).parent / f"{library}.pyi").read_text()).body
    declared = {node.name: [a.arg for a in node.args.args] for node in stubs if isinstance(node, ast.FunctionDef)}
    assert declared == {name: [*inspect.signature(getattr(ours, name)).parameters] for name in declared}
    for name, function in vars(theirs).items():
        if type(function).__name__.startswith("cython_f") and not name.startswith("_"):
            wanted, offered = (inspect.signature(f).parameters.values() for f in (function, getattr(ours, name)))
            # cuda-bindings has no way to say which mode.
            offered = [*offered][:-1] if name == "device_set_nvlink_bw_mode_async_v1" else offered
            assert [(p.name, p.default) for p in offered] == [(p.name, p.default) for p in wanted], name


def test_help_shows_the_signature_and_the_results():
    text = pydoc.plain(pydoc.render_doc(driver.cuGraphGetNodes))
    assert "cuGraphGetNodes(hGraph, numNodes=0)" in text and "nodes: list[CUgraphNode], numNodes: int" in text
    assert "Raises on failure" in driver.checked.cuInit.__doc__
    assert "version()" in pydoc.plain(pydoc.render_doc(importlib.import_module("cupola.bindings.nvvm")))


def test_the_main_modules_are_attributes_of_the_package():
    assert run_python(code="import cupola.bindings as b; print(b.utils.get_ptx_ver('.version 9.0'))").stdout == "9.0\n"


def test_functions_pickle_by_name():
    for function in (driver.cuInit, driver.checked.cuInit, cufile.read):
        assert pickle.loads(pickle.dumps(function)) is function


def test_functions_that_call_no_library():
    from cuda.bindings import cufile as their_cufile
    from cuda.bindings import runtime as theirs

    for name, arguments in [("Pos", (1, 2, 3)), ("Extent", (1, 2, 3)), ("PitchedPtr", (4096, 2, 3, 4))]:
        ours, wanted = (getattr(module, f"make_cuda{name}")(*arguments) for module in (runtime, theirs))
        assert repr(ours) == repr(wanted)
    assert runtime.getLocalRuntimeVersion() == theirs.getLocalRuntimeVersion()
    assert cufile.op_status_error(5001) == their_cufile.op_status_error(5001)
    with pytest.raises(TypeError):
        driver.sizeof(int)


@pytest.mark.fake
@pytest.mark.parametrize("enabled", [False, True])
@pytest.mark.parametrize("library", ["driver", "runtime"])
def test_the_per_thread_default_stream(library, enabled, tmp_path):
    code = f"""
        import ctypes, sys
        from cupola.bindings import _native, {library}
        if "{library}" == "driver":
            from bindings.proof.recorder import Recorder
            recorder = Recorder("driver", sys.argv[1])
            _native.address(driver.cuMemcpyHtoD)
            print(recorder.lookups["cuMemcpyHtoD"] == {{(7000, 2)}})
        else:
            found = _native.address(runtime.cudaMemcpy), _native.address(runtime.cudaStreamQuery)
            real = ctypes.CDLL("libcudart.so.13")
            forms = real.cudaMemcpy_ptds, real.cudaStreamQuery_ptsz
            print(found == tuple(ctypes.cast(form, ctypes.c_void_p).value for form in forms))
    """
    path = os.pathsep.join([str(ROOT / "tests" / "python"), os.environ.get("PYTHONPATH", "")])
    env = {"CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM": int(enabled), "PYTHONPATH": path, "LD_LIBRARY_PATH": None}
    assert run_python(tmp_path, code=code, env=env, cwd=tmp_path).stdout == f"{enabled}\n"


@pytest.mark.fake
def test_a_function_that_the_driver_lacks_fails_alone():
    code = r"""
        import pytest
        from cupola.bindings import FunctionNotFoundError, driver

        with pytest.raises(FunctionNotFoundError, match=r"cuLogicalEndpointDestroy\(\) .* needs CUDA 13\.3"):
            driver.cuLogicalEndpointDestroy(0)
        assert driver.cuInit(0) == (0,)
    """
    run_python(code=code, env={"FAKE_CUDA_VERSION": 13000})


@pytest.mark.parametrize("root", ["cuda", "cupola"])
def test_utils(root):
    utils, driver, runtime = (importlib.import_module(f"{root}.bindings.{n}") for n in ("utils", "driver", "runtime"))
    assert utils.get_ptx_ver("// header\n.version 8.8\n.target sm_90") == "8.8"
    assert [utils.get_cuda_native_handle(cls(5)) for cls in (driver.CUstream, runtime.cudaArray_t)] == [5, 5]
    assert utils.check_nvvm_compiler_options(["-arch=compute_90"]) and not utils.check_nvvm_compiler_options(["-x"])
    for wrong in (5, driver.CUdeviceptr(5), driver.CUhostFn(5)):
        with pytest.raises(TypeError):
            utils.get_cuda_native_handle(wrong)
    for function in (utils.get_ptx_ver, utils.get_minimal_required_cuda_ver_from_ptx_ver):
        with pytest.raises(ValueError):
            function("0.1")


def test_ptx_versions_match_the_reference():
    from cuda.bindings.utils import get_minimal_required_cuda_ver_from_ptx_ver as theirs

    assert {version: theirs(version) for version in utils._PTX_VERSIONS} == utils._PTX_VERSIONS


def test_an_older_major_version_warns_once(monkeypatch):
    monkeypatch.setattr(utils, "_major_version_checked", False)
    monkeypatch.setattr(driver, "cuDriverGetVersion", lambda: (driver.CUresult.CUDA_SUCCESS, 12080))
    with pytest.warns(UserWarning, match="only up to CUDA 12") as caught:
        utils.warn_if_cuda_major_version_mismatch()
        utils.warn_if_cuda_major_version_mismatch()
    assert len(caught) == 1


@pytest.mark.fake
@pytest.mark.parametrize(
    ("declaration", "notes", "message"),
    [
        ("Status get(void* value);", "", "cannot classify void * value"),
        ("Status put(int* items, int count);", "", "it could be an array of count"),
        ("Status put(const int* items);", "", "it could be an array"),
        ("struct S { int x; }; Status use(struct S* s);", "", "it could be read or written"),
        ("struct S { int* items; };", "", "cannot classify the field S.items"),
        ("Status put(double x);", "", "passing double by value is not supported"),
        ("Status put(int x);", '[parameters]\ngone = { x = "in" }', "parameters / gone / x matches nothing"),
        ("Status put(int* x);", '[parameters]\nput = { x = "in[n]" }', "the length n is no parameter"),
        ("Status get(Status by, void* v);", '[parameters]\nget = { v = "out by=by" }', "what type of value OK has"),
    ],
)
def test_the_generator_refuses_to_guess(declaration, notes, message, tmp_path):
    (tmp_path / "new.h").write_text(f"typedef enum {{ OK }} Status;\n{declaration}\n")
    (tmp_path / "new.toml").write_text(f'[library]\nstatus = "Status"\nheaders = ["new.h"]\n{notes}')
    files = ["--source", os.devnull, "--tables", tmp_path / "new.cpp", "--stubs", tmp_path / "new.pyi"]
    arguments = ["-m", "generator", tmp_path / "new.toml", "--cuda", tmp_path, *files]
    result = run_python(*arguments, cwd=ROOT / "bindings", check=False)
    assert (result.returncode, message in result.stderr, (tmp_path / "new.cpp").exists()) == (1, True, False), (
        result.stderr
    )


@pytest.mark.fake
@pytest.mark.parametrize("root", ["cupola", "cuda"])
def test_corners_that_programs_lean_on(root):
    driver, nvml, utils = (importlib.import_module(f"{root}.bindings.{name}") for name in ("driver", "nvml", "utils"))
    gpu(cupola.core).set_current()
    memory = buffer(cupola.core)
    for dtype in (ml_dtypes.bfloat16, "datetime64[s]"):
        source, target = np.arange(4).astype(dtype), np.zeros(4, dtype)
        assert driver.cuMemcpyHtoD(memory.handle, source, source.nbytes) == (0,)
        assert driver.cuMemcpyDtoH(target, memory.handle, target.nbytes) == (0,)
        assert (target == source).all()
    assert weakref.ref(driver.cuInit)() is driver.cuInit
    assert utils.get_ptx_ver("/* by hand */ .version 8.8") == "8.8"

    fields = nvml.FieldValue(2)
    fields.field_id = [3, 4]
    for again in (copy.deepcopy(fields), pickle.loads(pickle.dumps(fields))):
        assert again.field_id.tolist() == [3, 4] and again.ptr != fields.ptr
