import ctypes
import gc
import importlib
import pickle
import struct
import threading
import weakref

import numpy as np
import pytest

import cupola
from cupola.core import CUDAError, Device, LaunchConfig, NVRTCError, launch
from harness import run_python

SOURCE = """
extern "C" __global__ void fill(float* out, float value, int n) {
  if (threadIdx.x < n) out[threadIdx.x] = value * SCALE;
}
template <class T> __global__ void scale(T* data, T factor) { *data *= factor; }
"""


@pytest.fixture(scope="module")
def fill():
    return cupola.kernel(SOURCE, "fill", define_macro="SCALE=1")


def test_a_config_is_a_value(core):
    config = core.LaunchConfig(grid=2, block=(4, 8))
    assert (config.grid, config.cluster, config.block, config.shmem_size) == ((2, 1, 1), None, (4, 8, 1), 0)
    assert not config.is_cooperative and not config.programmatic_stream_serialization
    same = core.LaunchConfig(grid=(2, 1, 1), block=(4, 8), shmem_size=0)
    assert config == same != core.LaunchConfig(grid=2, block=(4, 8), shmem_size=1)
    assert hash(config) == hash(same) and weakref.ref(config)() is config
    assert repr(config) == (
        "LaunchConfig(grid=(2, 1, 1), cluster=None, block=(4, 8, 1), shmem_size=0, is_cooperative=False, "
        "programmatic_stream_serialization=False, cluster_scheduling_policy_preference=None, priority=0)"
    )


@pytest.mark.parametrize("grid", [None, 0, -1, (1, 0), (1, 1, 1, 1), 1.5, [1], (1, "2")])
def test_a_bad_shape(core, grid):
    with pytest.raises(ValueError, match="grid"):
        core.LaunchConfig(grid=grid, block=1)


def test_a_config_is_checked_when_it_changes():
    config = LaunchConfig(grid=np.int64(2), block=1, cluster=2)
    config.grid, config.cluster = 3, None
    assert (config.grid, config.cluster) == ((3, 1, 1), None)
    assert pickle.loads(pickle.dumps(config)) == config
    with pytest.raises(ValueError, match="block must be from 1 to 4294967295, not 4294967296"):
        config.block = 2**32


def test_a_program_written_for_cuda_core(core):
    device = core.Device()
    stream = device.create_stream()
    options = core.ProgramOptions(arch=f"sm_{device.arch}", define_macro="SCALE=2")
    code = core.Program(SOURCE, "c++", options).compile("cubin", name_expressions=["scale<float>"])
    buffer = core.LegacyPinnedMemoryResource().allocate(16)
    config = core.LaunchConfig(grid=1, block=4)
    core.launch(stream, config, code.get_kernel("fill"), buffer, np.float32(1.5), np.int32(4))
    core.launch(stream, core.LaunchConfig(grid=1, block=1), code.get_kernel("scale<float>"), buffer, np.float32(2))
    stream.sync()
    assert struct.unpack("4f", ctypes.string_at(int(buffer.handle), 16)) == (6, 3, 3, 3)
    kernel = code.get_kernel("fill")
    assert kernel == core.Kernel.from_handle(int(kernel.handle), code) != code.get_kernel("scale<float>")
    assert hash(kernel) == hash(code.get_kernel(b"fill"))


def test_launch_checks_its_own_arguments(fill, stream, out):
    config = LaunchConfig(grid=1, block=1)
    with pytest.raises(TypeError, match="stream must be a Stream"):
        launch(None, config, fill, out, 1, 1)
    with pytest.raises(TypeError, match="config must be a LaunchConfig, not Kernel"):
        launch(stream, fill, config, out, 1, 1)
    with pytest.raises(TypeError, match=r"launch\(stream: .*, config: .*, kernel: .*, \*kernel_args"):
        launch(stream, config)
    with pytest.raises(TypeError, match=r"kwargs = { n: int }"):
        launch(stream, config, fill, out, 1, n=1)
    with pytest.raises(TypeError, match=r"^fill\(float\*, float, int\) takes 3 arguments, got 0"):
        launch(stream, kernel=fill, config=config)
    with pytest.raises(TypeError, match="never initialised"):
        launch(stream, LaunchConfig.__new__(LaunchConfig), fill, out, 1, 1)
    out.close()
    with pytest.raises(RuntimeError, match="Buffer has been closed"):
        launch(stream, config, fill, out, 1, 1)
    stream.close()
    with pytest.raises(RuntimeError, match="Stream has been closed"):
        launch(stream, config, fill, None, 1, 0)


def test_the_short_form_takes_a_stream_and_shared_memory_every_way(fake, fill, out):
    stream = Device().create_stream()
    config = LaunchConfig(grid=(2, 3), block=32, shmem_size=100_000)
    for start in [
        lambda: fill[(2, 3), 32, stream, 100_000](out, 1, 1),
        lambda: fill[(2, 3), 32, 100_000, stream](out, 1, 1),
        lambda: fill[(2, 3), 32](out, 1, 1, stream=stream, shmem_size=100_000),
        lambda: fill[config, stream](out, 1, 1),
    ]:
        fake.reset()
        start()
        seen = fake.last_launch()
        assert (list(seen.grid), seen.block[0], seen.shared_memory) == ([2, 3, 1], 32, 100_000)
        assert seen.stream == stream.__cuda_stream__()[1]


def test_the_short_form_runs_where_its_buffers_were_allocated(fake, fill, stream, out):
    fill[1, 1](out, 1, 1)
    assert fake.last_launch().stream == stream.__cuda_stream__()[1]
    fill[1, 1, 0, 0](None, 1, 0)
    assert fake.last_launch().stream == 1


def test_the_short_form_explains_its_misuse(fill, out):
    with pytest.raises(TypeError, match=r"give the launch its shape first: fill\[grid, block\]"):
        cupola.module(SOURCE).fill(out, 1, 1)
    with pytest.raises(TypeError, match=r"\[grid, block\]"):
        fill[1]
    with pytest.raises(TypeError, match="one shared-memory size and one stream"):
        fill[1, 1, 8, 8]
    with pytest.raises(TypeError, match="if it is a stream's address"):
        fill[1, 1, 0x55D0_1234_5670]
    with pytest.raises(TypeError, match="go by position"):
        fill[1, 1](out, 1, n=1)
    with pytest.raises(CUDAError, match="a block of 2048 threads is above this kernel's limit of 1024"):
        fill[1, 2048](out, 1, 1)


def test_kernels_come_from_text_or_files(tmp_path):
    (tmp_path / "scale.h").write_text("#define SCALE 3\n")
    path = tmp_path / "my kernels.cu"
    path.write_text('#include "scale.h"\n' + SOURCE)
    assert cupola.kernel(path, "scale<double>").signature == "scale<double>(double*, double)"
    assert cupola.kernel(str(path), "fill", device=0).name == "fill"
    with pytest.raises(FileNotFoundError, match=r"missing\.cu"):
        cupola.kernel("missing.cu", "fill")
    with pytest.raises(CUDAError, match=r'no kernel "fil" in .*my kernels\.cu; it has: fill'):
        cupola.kernel(path, "fil")
    with pytest.raises(NVRTCError, match="SCALE"):
        cupola.kernel(SOURCE, "fill")
    with pytest.raises(TypeError, match="fast"):
        cupola.kernel(path, "fill", fast=True)


def test_closing_a_stream_under_launches_raises_and_nothing_else(fill):
    for _ in range(20):
        stream = Device().create_stream()
        errors = []

        def keep_launching(stream=stream, errors=errors):
            try:
                while True:
                    fill[1, 1, stream](None, 1, 0)
            except RuntimeError as error:
                errors.append(str(error))

        thread = threading.Thread(target=keep_launching)
        thread.start()
        stream.close()
        thread.join()
        assert errors == ["this Stream has been closed"]


def test_a_launcher_in_a_cycle_is_collected(fill, stream):
    class Wrapper:
        def __cuda_stream__(self):
            return stream.__cuda_stream__()

    wrapper = Wrapper()
    wrapper.launcher = fill[1, 1, wrapper]
    wrapper.launcher(None, 1, 0)
    alive = weakref.ref(wrapper)
    del wrapper
    gc.collect()
    assert alive() is None


def test_importing_loads_nothing_heavy():
    run_python(
        code="""
        import sys
        before = set(sys.modules)
        from cupola.core import Device, Program, launch
        added = {name for name in set(sys.modules) - before if not name.startswith("cupola")}
        assert added <= {"__future__", "atexit"}, added
        maps = open("/proc/self/maps").read()
        assert "libcuda" not in maps and "nvrtc" not in maps
        """
    )


def test_a_forked_child_is_told_to_spawn():
    result = run_python(
        code="""
        import os, cupola
        nothing = cupola.kernel("__global__ void nothing() {}", "nothing")
        stream = cupola.core.Device().create_stream()
        if os.fork():
            os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
        try:
            nothing[1, 1, stream]()
        except cupola.core.CUDAError as error:
            print(error)
        """
    )
    assert "forked" in result.stdout and "spawn" in result.stdout


def test_exit_is_quiet_with_daemon_threads_launching():
    for _ in range(5):
        result = run_python(
            code="""
            import threading, time, cupola
            nothing = cupola.kernel("__global__ void nothing() {}", "nothing")
            stream = cupola.core.Device().create_stream()
            def spin():
                while True:
                    nothing[1, 1, stream]()
            for _ in range(3):
                threading.Thread(target=spin, daemon=True).start()
            time.sleep(0.02)
            """
        )
        assert result.stderr == ""


def test_code_whose_handle_was_taken_is_left_for_the_taker_to_unload(fake):
    before = fake.ledger()
    code = cupola.core.Program("__global__ void k() {}", "c++").compile("cubin")
    handle = code.handle
    del code
    assert fake.ledger() != before
    cupola.bindings.driver.checked.cuLibraryUnload(handle)
    assert fake.ledger() == before


def test_a_template_named_without_its_arguments_is_not_called_missing():
    scale = cupola.kernel(SOURCE, "scale", define_macro="SCALE=1")
    assert scale.instance(cupola.empty(1, "int16"), 2).name == "scale<short>"


@pytest.mark.fake
def test_a_config_has_a_priority_and_a_cluster_policy(core):
    config = core.LaunchConfig(grid=1, block=1, priority=-1, cluster_scheduling_policy_preference="SPREAD")
    assert (config.priority, config.cluster_scheduling_policy_preference) == (-1, "SPREAD")
    assert config != core.LaunchConfig(grid=1, block=1, priority=-1)
    for wrong in {"priority": 99}, {"cluster_scheduling_policy_preference": "spread"}:
        with pytest.raises(ValueError):
            core.LaunchConfig(grid=1, block=1, **wrong)
    own = cupola.core.LaunchConfig(grid=1, block=1, priority=-1, cluster_scheduling_policy_preference="SPREAD")
    assert pickle.loads(pickle.dumps(own)) == own


def test_occupancy_takes_a_function_by_its_address(core):
    driver = importlib.import_module(core.__name__.split(".")[0] + ".bindings.driver")
    kernel = core.Program('extern "C" __global__ void k() {}', "c++").compile("cubin").get_kernel("k")
    function = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(lambda threads: 0)
    wrapper = driver.CUoccupancyB2DSize(_ptr=ctypes.cast(function, ctypes.c_void_p).value)
    assert kernel.occupancy.max_potential_block_size(wrapper, 0) == kernel.occupancy.max_potential_block_size(0, 0)
    assert not callable(kernel) and core.Buffer.from_handle(8.0, 8.0).size == 8
