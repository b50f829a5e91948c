"""Libraries from a real linker, loaded by the real loader. tests/cpp/pathfinder covers the search's many cases."""

import os

import pytest

STUB = "int cuDriverGetVersion(int* version) { return 34; }"


def test_a_wheel_is_loaded_once_and_its_handle_works(machine):
    machine.library("site/nvidia/npp/lib/libnppc.so.12")
    after = 'lib = pf.load_nvidia_dynamic_lib("nppc"); tiny = ctypes.CDLL("", handle=lib._handle_uint).tiny'
    facts = '[lib.abs_path, lib.found_via, tiny(), lib is pf.load_nvidia_dynamic_lib("nppc")]'
    assert machine.evaluate(facts, after=after) == (["site/nvidia/npp/lib/libnppc.so.12", "site-packages", 7, True], [])


def test_a_library_in_the_process_is_reused_even_once_its_file_is_gone(machine):
    machine.library("site/nvidia/cu13/lib/libnppc.so.13")
    other = str(machine.library("other/libnppc.so.12"))
    after = f"ctypes.CDLL({other!r}); os.remove({other!r})"
    loaded, warned = machine.evaluate('pf.load_nvidia_dynamic_lib("nppc")', after=after)
    assert (loaded["abs_path"], loaded["found_via"]) == ("other/libnppc.so.12", "was-already-loaded-from-elsewhere")
    assert loaded["was_already_loaded_from_elsewhere"] is True
    assert warned == []


def test_the_loaders_path_comes_before_cuda_home(machine):
    machine.library("cuda/lib64/libnppc.so.13")
    folder = machine.library("path/libnppc.so.13").parent
    loaded, _ = machine.evaluate(
        'pf.load_nvidia_dynamic_lib("nppc")', LD_LIBRARY_PATH=f"/nowhere:{folder}/", CUDA_HOME=machine.root / "cuda"
    )
    assert (loaded["abs_path"], loaded["found_via"]) == ("path/libnppc.so.13", "system-search")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "is cut off"),
        (lambda data: data[:-1], "is cut off"),
        (lambda data: data[:4096].ljust(len(data), b"\0"), "is damaged"),
    ],
)
def test_a_damaged_library_is_named_whether_or_not_there_is_another(machine, damage, cause):
    file = machine.library("site/nvidia/cu13/lib/libnppc.so.13")
    file.write_bytes(damage(file.read_bytes()))
    cause = f"site/nvidia/cu13/lib/libnppc.so.13 {cause}"
    error, _ = machine.evaluate('pf.load_nvidia_dynamic_lib("nppc")')
    assert error.startswith("DynamicLibNotFoundError")
    assert cause in error
    assert "pip install --force-reinstall --no-deps nvidia-npp" in error

    machine.library("usr/local/cuda/lib64/libnppc.so.13")
    path, [warning] = machine.evaluate('pf.load_nvidia_dynamic_lib("nppc").abs_path')
    assert path == "usr/local/cuda/lib64/libnppc.so.13"
    assert warning.startswith(f"RuntimeWarning: {cause}")


def test_a_dependency_that_is_too_old_is_named(machine):
    new = machine.library("build/libnvJitLink.so.12", "int newer(void) { return 1; }")
    machine.library("usr/lib/libnvJitLink.so.12")
    source = "int newer(void); int use(void) { return newer(); }"
    machine.library("site/nvidia/cusparse/lib/libcusparse.so.12", source, needs=(new,))
    error, _ = machine.evaluate('pf.load_nvidia_dynamic_lib("cusparse")')
    assert "undefined symbol: newer; it was built against a newer release of usr/lib/libnvJitLink.so.12" in error
    assert "pip install --upgrade nvidia-nvjitlink-cu12" in error


def test_a_warning_can_be_made_an_error(machine):
    machine.library("opt/cuda/lib/libnppc.so.13")
    load = '[warnings.simplefilter("error"), pf.load_nvidia_dynamic_lib("nppc")]'
    error, _ = machine.evaluate(load, CUDA_HOME="/nowhere")
    assert error.startswith("RuntimeWarning: CUDA_HOME names /nowhere")


@pytest.mark.parametrize("after", ["", 'ctypes.CDLL("libcuda.so.1")'])
def test_a_copy_of_the_stub_is_named(machine, after):
    stub = machine.library("lib/libcuda.so.1", STUB)
    after = after.replace("libcuda.so.1", str(stub))
    error, _ = machine.evaluate('pf.load_nvidia_dynamic_lib("cuda")', after=after, LD_LIBRARY_PATH=stub.parent)
    assert error.startswith("DynamicLibNotFoundError")
    assert "lib/libcuda.so.1 is the toolkit's stub" in error


def test_a_driver_whose_name_tells_nothing_is_asked_for_its_version(machine):
    machine.library("usr/lib/wsl/lib/libcuda.so.1", "int cuDriverGetVersion(int* v) { *v = 12080; return 0; }")
    machine.toolkit("usr/local/cuda-13.0", 13, 0)
    machine.toolkit("usr/local/cuda-12.8", 12, 8)
    assert machine.evaluate("[pf.toolkit().root, pf.toolkit().version]") == (["usr/local/cuda-12.8", [12, 8, 0]], [])


def test_cutensor_mg_is_explained_when_it_is_gone_and_loads_when_it_is_back(machine):
    machine.library("site/nvidia/cu13/lib/libcublasLt.so.13")
    machine.library("site/cutensor/lib/libcutensor.so.2")
    machine.write("site/cutensor_cu13-2.8.1.dist-info/METADATA")
    error, _ = machine.evaluate('pf.load_nvidia_dynamic_lib("cutensorMg")')
    assert error.startswith("DynamicLibNotFoundError")
    for part in ["cutensor 2.8.1 is at site/cutensor/lib/libcutensor.so.2", "2.8.0 dropped", "cutensorMp"]:
        assert part in error
    machine.library("site/cutensor/lib/libcutensorMg.so.2")
    path = machine.evaluate('pf.load_nvidia_dynamic_lib("cutensorMg").abs_path')
    assert path == ("site/cutensor/lib/libcutensorMg.so.2", [])


def test_files_are_found_or_missed_in_the_documented_way(machine):
    calls = [
        'pf.locate_nvidia_header_directory("nccl")',
        'pf.find_nvidia_binary_utility("nvcc")',
        'pf.locate_static_lib("cudadevrt")',
        'pf.locate_bitcode_lib("device")',
    ]
    headers, nvcc, static, bitcode = (machine.evaluate(call)[0] for call in calls)
    assert headers is nvcc is None
    assert static.startswith("StaticLibNotFoundError: cannot find the cudadevrt static library (libcudadevrt.a)")
    assert bitcode.startswith("BitcodeLibNotFoundError")
    assert "pip install nvidia-nvvm" in bitcode

    for file in ["include/nccl.h", "bin/nvcc", "lib/libcudadevrt.a", "nvvm/libdevice/libdevice.10.bc"]:
        machine.write(f"env/{file}").chmod(0o755)
    (headers, nvcc, static, bitcode), _ = machine.evaluate(f"[{', '.join(calls)}]", CONDA_PREFIX=machine.root / "env")
    assert (headers, nvcc) == ({"abs_path": "env/include", "found_via": "conda"}, "env/bin/nvcc")
    assert list(static.values()) == ["cudadevrt", "env/lib/libcudadevrt.a", "libcudadevrt.a", "conda"]
    assert bitcode["abs_path"] == "env/nvvm/libdevice/libdevice.10.bc"


def test_a_path_need_not_be_utf8(machine):
    name = os.fsdecode(b"caf\xe9 [1]")
    cuda = machine.toolkit(name, 13, 0)
    path = machine.evaluate('pf.load_nvidia_dynamic_lib("nvrtc").abs_path', CUDA_PATH=cuda)
    assert path == (f"{name}/lib/libnvrtc.so.13", [])
    assert machine.command("find", "toolkit", CUDA_PATH=cuda).stdout == f"{cuda}\n"
    assert str(cuda) in machine.command("doctor", CUDA_PATH=cuda).stdout


def test_sys_path_is_followed_but_not_the_working_directory(machine):
    machine.write("cwd/nvidia/nccl/include/nccl.h")
    machine.write("later/nvidia/nccl/include/nccl.h")
    after = f"os.chdir({str(machine.root / 'cwd')!r}); sys.path[:0] = ['', 3, 'a\\0b']; sys.path.append('../later')"
    assert machine.evaluate('pf.find_nvidia_header_directory("nccl")', after=after) == ("later/nvidia/nccl/include", [])


def test_threads_and_forks_search_at_once(machine):
    machine.toolkit("opt/cuda", 13, 0)
    code = """
        from concurrent.futures import ThreadPoolExecutor
        warnings.simplefilter("ignore", DeprecationWarning)
        with ThreadPoolExecutor(8) as pool:
            assert len(set(pool.map(lambda _: pf.load_nvidia_dynamic_lib("nvrtc")._handle_uint, range(8)))) == 1
            searches = [pool.submit(pf.explain, "cudart", "headers") for _ in range(300)]
            for _ in range(20):
                if (child := os.fork()) == 0:
                    import signal
                    signal.alarm(20)
                    os._exit("is chosen" not in pf.explain("nvrtc"))
                assert os.waitpid(child, 0)[1] == 0
            assert len({search.result() for search in searches}) == 1
    """
    result = machine.run(code)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_other_modules_raise_the_pathfinders_error_for_a_missing_driver(machine):
    error, _ = machine.evaluate("driver.cuInit(0)", after="from cupola.bindings import driver")
    assert error.startswith("DynamicLibNotFoundError: cannot find the cuda library")
