import copy
import dataclasses
import importlib
import inspect
import pickle

import cuda.pathfinder as theirs
import pytest

import cupola.pathfinder as ours
from harness import run_python


@pytest.fixture(params=["cupola", "cuda"])
def pf(request):
    return importlib.import_module(f"{request.param}.pathfinder")


@pytest.mark.parametrize("name", [name for name in dir(theirs) if not name.startswith("_")])
def test_each_public_name_matches(name):
    wanted, offered = getattr(theirs, name), getattr(ours, name)
    if name.startswith("SUPPORTED"):
        assert (type(offered), offered) == (type(wanted), wanted)
    elif inspect.isclass(wanted) and issubclass(wanted, Exception):
        assert [base.__name__ for base in offered.__mro__] == [base.__name__ for base in wanted.__mro__]
    else:
        assert list(inspect.signature(offered).parameters) == list(inspect.signature(wanted).parameters)
        assert hasattr(offered, "cache_clear") == hasattr(wanted, "cache_clear")


def test_a_loaded_library_is_a_mutable_record(pf):
    loaded = pf.LoadedDL("/a", False, 1, found_via="conda")
    assert loaded == pickle.loads(pickle.dumps(loaded)) == copy.copy(loaded) != ("/a", False, 1, "conda")
    loaded.found_via = "mine"
    assert dataclasses.astuple(dataclasses.replace(loaded, abs_path=None)) == (None, False, 1, "mine")
    assert repr(loaded) == (
        "LoadedDL(abs_path='/a', was_already_loaded_from_elsewhere=False, _handle_uint=1, found_via='mine')"
    )
    with pytest.raises(TypeError, match="unhashable"):
        hash(loaded)
    with pytest.raises(TypeError, match="found_via"):
        pf.LoadedDL("/a", False, 1)


def test_a_header_directory_is_normalised(pf):
    assert pf.LocatedHeaderDir("/a/./b/", "conda").abs_path == "/a/b"
    assert pf.LocatedHeaderDir("", "conda").abs_path is None


@pytest.mark.parametrize("name", ["LocatedStaticLib", "LocatedBitcodeLib"])
def test_a_located_file_is_a_frozen_record(pf, name):
    located = getattr(pf, name)("n", "/p/f", "f", "conda")
    assert {located} == {pickle.loads(pickle.dumps(located))}
    assert dataclasses.asdict(located) == {"name": "n", "abs_path": "/p/f", "filename": "f", "found_via": "conda"}
    with pytest.raises(dataclasses.FrozenInstanceError):
        located.name = "other"
    with pytest.raises(dataclasses.FrozenInstanceError):
        del located.name


@pytest.mark.parametrize("name", ["nope", "", "nvrtc\0", "\udcff", None, 3])
@pytest.mark.parametrize(
    ("function", "error"),
    [
        ("load_nvidia_dynamic_lib", "DynamicLibUnknownError"),
        ("find_nvidia_header_directory", "RuntimeError"),
        ("find_nvidia_binary_utility", "UnsupportedBinaryError"),
        ("find_static_lib", "ValueError"),
        ("find_bitcode_lib", "ValueError"),
    ],
)
def test_an_unknown_name(pf, function, error, name):
    with pytest.raises(Exception, match=r"nvcc|cudart|device|cudadevrt|UNKNOWN") as caught:
        getattr(pf, function)(name)
    assert caught.typename == error


def test_errors_with_fields_survive_pickling():
    with pytest.raises(ours.UnsupportedBinaryError, match=r'"ls"\. The names are: nvcc') as caught:
        ours.find_nvidia_binary_utility("ls")
    assert pickle.loads(pickle.dumps(caught.value)).utility == "ls"
    assert pickle.loads(pickle.dumps(ours.UnsupportedArchError("win32"))).platform_tag == "win32"


def test_cuda_path_comes_before_cuda_home(pf, monkeypatch, request):
    def read(path, home):
        monkeypatch.setenv("CUDA_PATH", path)
        monkeypatch.setenv("CUDA_HOME", home)
        pf.get_cuda_path_or_home.cache_clear()
        return pf.get_cuda_path_or_home()

    request.addfinalizer(pf.get_cuda_path_or_home.cache_clear)
    assert read("", "") is None
    assert read("", "/b/") == "/b/"
    with pytest.warns(UserWarning, match="CUDA_HOME"):
        assert read("/a", "/b") == "/a"


def test_the_import_is_light():
    code = """
        import sys
        before = set(sys.modules)
        import cupola.pathfinder
        assert not {"dataclasses", "functools", "typing", "re", "ctypes", "cupola._core"} & (set(sys.modules) - before)
        assert "libnv" not in open("/proc/self/maps").read()
    """
    assert run_python(code=code).stderr == ""


def test_importing_it_later_leaves_the_errors_of_core_alone():
    code = """
        from cupola.core import CUDAError, Device
        import cupola.pathfinder
        try:
            Device(0)
        except CUDAError as error:
            print(error)
    """
    result = run_python(code=code, env={"FAKE_CUDA_INIT": 100, "CUDA_VISIBLE_DEVICES": ""})
    assert result.stdout.startswith("CUDA_ERROR_NO_DEVICE")


def test_the_cache_counts_its_hits(pf):
    find = pf.find_bitcode_lib
    find.cache_clear()
    assert find("device") == find("device")
    assert find.cache_info() == (1, 1, None, 1) and find.cache_info().hits == 1


def test_a_star_import_gives_the_api_alone():
    assert set(ours.__all__) - set(dir(theirs)) == {"Toolkit", "UnsupportedBinaryError", "explain", "toolkit"}
