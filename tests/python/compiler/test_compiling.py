"""What Cupola adds to cuda.core's compiler."""

import ctypes
import hashlib
import os
import pickle
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import cupola
from compiler_samples import CALLER, FILL, HELPER, IR
from cupola.bindings import driver
from cupola.core import CUDAError, Device, Linker, NVRTCError, ObjectCode, Program, ProgramOptions
from cupola.core.utils import FileStreamProgramCache
from harness import FAKE_DRIVER, ON_GPU, ROOT, run_python

SUM = """
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <cooperative_groups.h>
#include <cub/cub.cuh>
#include <cuda/std/array>
#include <cuda_fp16.h>
template <class T> __global__ void sum(T* x) {
  static_assert(std::is_integral_v<T> && std::numeric_limits<std::int32_t>::digits == 31);
  using Reduce = cub::BlockReduce<T, 32>;
  __shared__ typename Reduce::TempStorage storage;
  const T total = Reduce(storage).Sum(x[threadIdx.x]);
  if (cooperative_groups::this_thread_block().thread_rank() == 0) x[0] = total + T(std::sqrt(float(__half(16))));
}
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CUPOLA_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(cupola.__path__[0]).parent))


def build(source=FILL, target="cubin", names=(), **options):
    return Program(source, "c++", options).compile(target, names)


def cli(*arguments, **options):
    return run_python("-m", "cupola", *arguments, **options)


def linked(target):
    return Linker(*(build(source, target, relocatable_device_code=True) for source in (CALLER, HELPER))).link()


def from_the_command_line():
    Path("fill.cu").write_text(FILL)
    cli("compile", "fill.cu", "--arch", f"sm_75,sm_{Device().arch},compute_75")
    return ObjectCode.from_fatbin(Path("fill.fatbin"))


ROUTES = {
    "cubin": build,
    "ptx": lambda: Program(build(target="ptx").code.decode(), "ptx").compile(),
    "linked cubins": lambda: linked("cubin"),
    "linked ptx": lambda: linked("ptx"),
    "lto": lambda: linked("ltoir"),
    "nvvm": lambda: Linker(Program(IR, "nvvm", {"use_libdevice": True}).compile()).link(),
    "nvvm lto": lambda: Linker(Program(IR, "nvvm", {"use_libdevice": True}).compile("ltoir")).link(),
    "pickle": lambda: pickle.loads(pickle.dumps(linked("ltoir"))),
    "explicit cache": lambda: Program(FILL).compile(cache=FileStreamProgramCache("explicit")),
    "fatbin": from_the_command_line,
}


def run_on(kernel, values, *arguments):
    stream = Device().create_stream()
    buffer = Device().allocate(values.nbytes, stream=stream)
    pointer = int(buffer.handle)
    stream.sync()
    assert driver.cuMemcpyHtoD(pointer, values.ctypes.data, values.nbytes) == (0,)
    Device().sync()
    kernel[1, len(values), stream](buffer, *arguments)
    stream.sync()
    assert driver.cuMemcpyDtoH(values.ctypes.data, pointer, values.nbytes) == (0,)
    return values.tolist()


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_gives_right_results_when_compiled_and_when_cached(route):
    Device().set_current()
    ROUTES[route]().get_kernel("fill")
    for expect_hit in (True, False):
        misses = cupola.cache.info().misses
        kernel = ROUTES[route]().get_kernel("fill")
        assert not expect_hit or cupola.cache.info().misses == misses
        assert run_on(kernel, np.zeros(4, np.float32), 2, 4) == [2.0] * 4
        cupola.cache.clear()
        FileStreamProgramCache("explicit").clear()


def test_a_cached_cub_kernel_gives_right_results():
    Device().set_current()
    for _ in range(2):
        assert run_on(cupola.kernel(SUM, "sum<int>"), np.arange(32, dtype=np.int32))[0] == 496 + 4


def test_cub_needs_no_include_path_and_a_new_process_finds_it_without_nvrtc(tmp_path):
    if not ON_GPU:
        # Named as a real driver is. One whose name gives no release has to be loaded and asked.
        (tmp_path / "libcuda.so.1").symlink_to(shutil.copy(FAKE_DRIVER, tmp_path / "libcuda.so.580.65.06"))
    digest = hashlib.sha256(build(SUM, names=["sum<int>"], arch="sm_90").code).hexdigest()
    code = f"""
        import hashlib
        from cupola.core import Program
        code = Program({SUM!r}, "c++", {{"arch": "sm_90"}}).compile("cubin", ["sum<int>"])
        assert code.symbol_mapping == {{"sum<int>": b"_Z3sumIiEvPT_"}}
        maps = open("/proc/self/maps").read()
        assert "libnvrtc" not in maps and "libcuda" not in maps
        print(hashlib.sha256(code.code).hexdigest())
    """
    assert run_python(code=code, env={} if ON_GPU else {"LD_LIBRARY_PATH": tmp_path}).stdout.strip() == digest


def test_the_oldest_toolkit_compiles_links_and_caches():
    site = Path(sys.prefix, "cuda12")
    if not site.is_dir():
        pytest.skip("needs the CUDA 12 wheels that `make setup` installs")
    code = f"""
        import sys; sys.path.insert(0, {str(site)!r})
        import cupola.bindings.nvjitlink
        from cupola.core import Linker, Program
        for _ in range(2):
            source = "#include <cstdint>\\n#include <math.h>\\nconstexpr float top = INFINITY;" + {FILL!r}
            part = Program(source, "c++", {{"arch": "sm_70"}}).compile("ltoir")
            code = Linker(part, options={{"arch": "sm_70"}}).link()
        print(cupola.pathfinder.toolkit().version[0], code.architectures, cupola.cache.info().hits)
        try:
            Linker(part, options={{"arch": "70"}})
        except cupola.bindings.nvjitlink.nvJitLinkError:
            print("refused")
    """
    # nvJitLink 12.4 asks any driver that it finds for private tables, which the fake one lacks.
    assert run_python(code=code, env={"LD_LIBRARY_PATH": None}).stdout.split() == ["12", "['sm_70']", "2", "refused"]


def test_signatures_survive_linking_caching_and_pickling():
    for _ in range(2):
        code = pickle.loads(pickle.dumps(Linker(build(target="ltoir", names=["twice<int>"])).link()))
        assert code.get_kernel("fill").signature == "fill(float*, float, int)"
        assert code.get_kernel("twice<int>").signature == "twice<int>(int*)"


def test_a_stored_pickle_stays_readable():
    stored = (
        b"ccupola.core._compiler\n_restore_object_code\n(Va.cubin\nVcubin\nVname\n(dVk\nV_Z1kv\ns"
        b"(l(Vfill\nVvoid (int)\n(lVu32\natatR."
    )
    code = pickle.loads(stored)
    assert code.__reduce__()[1] == ("a.cubin", "cubin", "name", {"k": "_Z1kv"}, [("fill", "void (int)", ["u32"])])


def test_a_file_stream_cache_of_the_first_release_opens(tmp_path):
    cache = FileStreamProgramCache(shutil.copytree(ROOT / "tests/data/first_release/file_stream_cache", tmp_path / "c"))
    assert (len(cache), cache["text key"], cache[b"\x00\xff"]) == (3, b"first", b"second")
    stored = cache[bytes.fromhex("c5d3dbddadd4a6b1ea5463dc9fe914160633bd70cafbf1834b6b84b021fac1d9")]
    assert b".entry fill" in stored

    # A key covers the compiler's version and size, so only the NVRTC that made the entry can find it.
    toolkit = cupola.pathfinder.toolkit()
    is_same_compiler = (toolkit.version, os.path.getsize(toolkit.nvrtc)) == ((13, 3, 33), 120080992)
    source = (
        'extern "C" __global__ void fill(float* out, float value) { *out = value; }\n'
        "template <class T> __global__ void twice(T* x) { *x *= 2; }\n"
    )
    Program(source, "c++", {"arch": "sm_90"}).compile("ptx", cache=cache)
    assert len(cache) == (3 if is_same_compiler else 4)


def test_compiles_read_variables_while_another_thread_changes_them(tmp_path):
    code = """
        import os, sys, threading
        import cupola
        from cupola.core import Program

        def churn():
            while not done:
                names = [f"CUPOLA_TEST_{number}" for number in range(300)]
                os.environ.update(dict.fromkeys(names, "1"))
                for name in names:
                    del os.environ[name]

        program = Program("__global__ void k() {}", options={"arch": "sm_90"})
        os.environ["CUPOLA_CACHE"] = sys.argv[1]
        program.compile_fatbin(["sm_90"])
        done = False
        sys.setswitchinterval(1e-4)
        thread = threading.Thread(target=churn)
        thread.start()
        for _ in range(100):
            program.compile("cubin")
        done = True
        print(*cupola.cache.info()[-2:], cupola.cache.info().entries)
    """
    assert run_python(tmp_path / "cache", code=code).stdout == "100 1 1\n"


def test_paths_macros_and_wrong_types(tmp_path):
    folder = tmp_path / "with space, é"
    folder.mkdir()
    (folder / "v.h").write_text("__device__ int answer = A + B;")
    options = ProgramOptions(include_path=folder, pre_include=[Path("v.h")], define_macro={"A": 1000, "B": True})
    assert b"answer = 1001" in Program("", "c++", options).compile("ptx").code
    for name, value in [("ftz", "false"), ("max_register_count", 1.5), ("include_path", 3), ("std", ["c++20"])]:
        with pytest.raises(TypeError, match=name):
            Program(FILL, "c++", {name: value})


def test_errors_keep_the_log_and_pickle():
    with pytest.raises(NVRTCError, match=r"a\.cu\(1\): error.*\n.*oops.*\n +\^") as caught:
        build("__global__ void k() { int unused; oops; }", name="a.cu")
    assert "a.cu(1): error" in pickle.loads(pickle.dumps(caught.value)).log
    with pytest.raises(CUDAError, match="cut off"):
        ObjectCode.from_cubin(build().code[:-1]).get_kernel("fill")
    with pytest.raises(FileNotFoundError, match=r"absent\.cubin"):
        ObjectCode.from_cubin("absent.cubin").get_kernel("fill")


def test_occupancy_takes_a_function_for_the_shared_memory():
    needed = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(lambda block: 0 if block <= 128 else 1 << 20)
    function = driver.CUoccupancyB2DSize(ctypes.cast(needed, ctypes.c_void_p).value)
    assert build().get_kernel("fill").occupancy.max_potential_block_size(function, 0).max_block_size == 128


def test_compiles_and_links_release_the_gil():
    # With so long an interval the main thread can run only where the other one lets go by itself.
    code = f"""
        import sys, threading
        from cupola.core import Linker, Program
        program = Program({FILL!r}, "c++", {{"arch": "sm_90", "no_cache": True}})
        linker = Linker(program.compile("ltoir"), options={{"arch": "sm_90"}})
        sys.setswitchinterval(1000)
        for job in (program.compile, linker.link):
            done = []
            thread = threading.Thread(target=lambda: done.append(job()))
            thread.start()
            print(len(done))
            thread.join()
    """
    assert run_python(code=code).stdout.split() == ["0", "0"]


def test_a_fork_during_a_compile_leaves_the_child_able_to_compile():
    code = f"""
        import os, signal, threading, warnings
        from cupola.core import Program
        warnings.simplefilter("ignore")
        program = Program({FILL!r}, "c++", {{"arch": "sm_90", "no_cache": True}})
        done = threading.Event()
        def churn():
            while not done.is_set():
                program.compile()
        thread = threading.Thread(target=churn)
        thread.start()
        for _ in range(6):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                program.compile()
                os._exit(0)
            print(os.waitpid(child, 0)[1])
        done.set()
        thread.join()
    """
    assert run_python(code=code).stdout.split() == ["0"] * 6


def test_exit_during_a_compile_is_clean():
    code = f"""
        import threading
        from cupola.core import Program
        program = Program({FILL!r}, "c++", {{"arch": "sm_90", "no_cache": True}})
        started = threading.Event()
        def churn():
            while program.compile():
                started.set()
        threading.Thread(target=churn, daemon=True).start()
        started.wait()
    """
    assert [run_python(code=code, check=False).returncode for _ in range(4)] == [0] * 4


def test_processes_race_and_are_killed_without_harm():
    code = """
import sys, cupola
from cupola.core import Program
for round in range(int(sys.argv[1])):
    ptx = Program(f"__device__ int answer = {100 + round % 4};", "c++", {"arch": "sm_90"}).compile("ptx").code
    assert b"answer = %d" % (100 + round % 4) in ptx
    if round % 5 == 4:
        cupola.cache.clear()
    print(flush=True)
"""
    victim, *others = (
        subprocess.Popen([sys.executable, "-c", code, rounds], stdout=subprocess.PIPE)
        for rounds in ["9999", "14", "14"]
    )
    victim.stdout.read(3)
    victim.kill()
    for process in [victim, *others]:
        process.communicate()
    assert [process.returncode for process in others] == [0, 0]


def test_threads_share_a_program_and_a_file_cache():
    program, cache, results = Program(FILL, "c++", {"arch": "sm_90"}), FileStreamProgramCache("explicit"), []
    threads = [threading.Thread(target=lambda: results.append(program.compile(cache=cache).code)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [program.compile().code] * 4 and len(cache) == 1


def test_file_names_are_the_sha256_of_the_key():
    cache = FileStreamProgramCache("explicit")
    for key in (b"k" * length for length in range(130)):
        cache[key] = key
        name = hashlib.sha256(key).hexdigest()
        assert Path("explicit/entries", name[:2], name[2:]).read_bytes() == key


def test_the_cache_command(tmp_path):
    build(arch="sm_90")
    assert f"Folder:  {tmp_path}/cache\nEntries: 1\n" in cli("cache", "info").stdout
    assert cli("cache", "clear").stdout.startswith("Removed 1 entry")
    assert "is off" in cli("cache", "info", env={"CUPOLA_CACHE": "off"}).stdout
    assert "Folder:  /xdg/cupola\n" in cli("cache", env={"CUPOLA_CACHE": None, "XDG_CACHE_HOME": "/xdg"}).stdout


def test_the_compile_command():
    os.mkdir("src")
    Path("src/k.cu").write_text('#include "k.h"\nstatic_assert(N == 3 && __cplusplus > 202000);')
    Path("src/k.h").write_text(FILL)
    common = ["compile", "src/k.cu", "-DN=3", "--option", "std=c++20"]
    result = cli(*common, "--arch", "80,sm_90", "--arch", "compute_90", "--name", "twice<int>", "-o", "k.bin")
    assert result.stdout == "twice<int> = _Z5twiceIiEvPT_\n"
    assert ObjectCode.from_fatbin("k.bin").architectures == ["sm_80", "sm_90", "compute_90"]
    cli(*common, "--arch", "compute_80")
    cli("compile", "src/k.ptx", "--arch", "sm_90")
    assert ObjectCode.from_cubin("src/k.cubin").architectures == ["sm_90"]

    before = Path("k.bin").read_bytes()
    for arguments, message in [
        (["src/k.cu", "--arch", "sm_90", "-o", "k.bin"], 'k.cu(2): error: identifier "N" is undefined'),
        (["src/k.cu", "--arch", "80,90", "-o", "k.cubin"], "only a fatbin"),
        (["src/k.cu", "--option", "ftz=maybe"], "ftz must be true or false"),
        (["src/k.ptx", "--arch", "compute_80"], "would replace"),
        (["src/k.ptx", "--arch", "sm_1"], "sm_89, sm_90"),
    ]:
        result = cli("compile", *arguments, check=False)
        assert result.returncode == 1 and result.stderr.startswith("cupola: ") and message in result.stderr
    assert Path("k.bin").read_bytes() == before


@pytest.mark.parametrize("blank", [" ", "\n", "\r\n"])
@pytest.mark.parametrize(("option", "path"), [("include_path", "headers"), ("pre_include", "headers/value.h")])
def test_a_header_is_watched_when_its_option_ends_in_a_blank(option, path, blank):
    source = "#ifndef VALUE\n#include <value.h>\n#endif\n__global__ void set(int* x) { *x = VALUE; }"
    Path("headers").mkdir()
    for value in (b"111111", b"222222"):
        Path("headers/value.h").write_bytes(b"#define VALUE %s\n" % value)
        assert value in build(source, "ptx", **{option: path + blank}).code


def test_a_macro_with_a_short_name_does_not_cost_a_kernel_its_types():
    source = 'extern "C" __global__ void set(float* x) { *x = E; }'
    assert build(source, define_macro="E=2.718f").get_kernel("set").signature == "set(float*)"


@pytest.mark.parametrize("step", ["close", "link"])
def test_a_linker_may_be_finished_on_another_thread(step):
    run_python(
        code=f"""
        from concurrent.futures import ThreadPoolExecutor
        from cupola.core import Linker, Program

        options = dict(arch="sm_90", relocatable_device_code=True)
        code = Program('extern "C" __global__ void k() {{}}', "c++", options).compile("cubin")
        expected = Linker(code, options=dict(arch="sm_90")).link().code
        with ThreadPoolExecutor(1) as pool:
            for _ in range(20):
                linker = Linker(code, options=dict(arch="sm_90"))
                result = pool.submit(linker.{step}).result()
                assert result is None or result.code == expected
        assert Linker(code, options=dict(arch="sm_90")).link().code == expected
        """,
        env={"CUPOLA_CACHE": "off", "MALLOC_PERTURB_": 165},
    )
