"""cupola.graphed with Cupola's own arrays. tests/python/frameworks has PyTorch's."""

import collections
import contextlib
import cProfile
import ctypes
import dataclasses
import fractions
import functools
import gc
import json
import math
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cupola
import cupola.pathfinder
from cupola._graphed import cupy_work
from cupola.bindings import driver
from cupola.core import Buffer, Device, LaunchConfig, LegacyPinnedMemoryResource, MemoryResource, launch
from cupola.core.graph import capture
from cupola.core.utils import StridedMemoryView

ops = cupola.module("""
template <class T> __global__ void axpy(T a, const T* x, T* y, int n) {
  if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x];
}
struct Pair { int a, b; };
__global__ void pair(Pair p, float* y) { *y += p.a - p.b; }
__global__ void bytes(unsigned char* x, int a) { x[threadIdx.x] += a; }
""")


def floats(*values):
    return cupola.array(values, "float32")


def axpy(a, x, y):
    ops.axpy.over(x.size)(a, x, y, x.size)


@cupola.graphed
def scaled(a, x):
    """A new array."""
    y = cupola.zeros(x.shape, x.dtype)
    axpy(a, x, y)
    return y


@pytest.fixture(autouse=True)
def _afresh():
    scaled.cache_clear()


def test_other_arrays_and_numbers_replay_and_results_are_new():
    results = [scaled(a, floats(1, a)) for a in (1.0, 2.0, -0.5)]
    assert [each.numpy().tolist() for each in results] == [[1, 1], [2, 4], [-0.5, 0.25]]
    assert scaled.cache_info() == (2, 1, 32, 1) and type(results[0]) is cupola.Array
    assert scaled(3, cupola.array([2])).numpy().tolist() == [6]
    assert scaled(np.float32(2), x=floats(4)).item() == 8 and scaled(np.float32(3), x=floats(4)).item() == 12
    assert scaled.cache_info().misses == 3
    assert scaled.__doc__ == "A new array." and pickle.loads(pickle.dumps(scaled)) is scaled


@pytest.mark.parametrize(
    "read",
    [
        lambda a: a * 2,
        lambda a: 1 - a,
        lambda a: 5 if a > 2 else 7,
        lambda a: len(range(a)),
        lambda a: [4, 5, 6, 7][a],
        lambda a: {2: 8, 3: 9}[a],
        lambda a: math.sqrt(a),
        lambda a: float(f"{a}.5"),
        lambda a: a.bit_count(),
        lambda a: np.float32(0.5) * a,
        lambda a: np.array([a, 1]).sum().item(),
        lambda a: ctypes.c_int(a).value,
        lambda a: len(json.dumps([a] * a)),
        lambda a: float(fractions.Fraction(a, 4)),
        lambda a: a if isinstance(a, int) and a % 2 else 0,
    ],
)
def test_a_number_that_python_reads_records_again(read):
    function = cupola.graphed(lambda a, x: scaled(read(a), x))
    for a in 2, 3, 2:
        assert function(a, floats(1)).item() == pytest.approx(read(a))
    assert function.cache_info()[:2] == (1, 2)


def test_arguments_and_results_may_be_nested():
    Halves = collections.namedtuple("Halves", "low high")

    @dataclasses.dataclass
    class Layer:
        weight: cupola.Array
        rate: float
        name: str

    @cupola.graphed
    def update(layers, *, gradients, scale=None):
        for layer in layers:
            axpy(layer.rate, gradients[layer.name], layer.weight)
        weight = layers[0].weight
        return {"halves": Halves(weight[:1], weight[1:][::-1]), "same": weight, "rate": layers[0].rate, "scale": scale}

    for rate in 1.0, 2.0:
        layer = Layer(floats(0, 1, 2), rate, "a")
        result = update([layer], gradients={"a": floats(1, 1, 1)})
        assert result["halves"].high.numpy().tolist() == [2 + rate, 1 + rate]
        assert result["same"] is layer.weight and (result["rate"], result["scale"]) == (rate, None)
    assert update.cache_info().misses == 1
    assert update([layer], gradients={"a": floats(1, 1, 1)}, scale=True)["scale"] is True


def test_a_struct_is_compared_by_its_value_and_other_objects_are_refused():
    class Pair(ctypes.Structure):
        _fields_ = [("a", ctypes.c_int), ("b", ctypes.c_int)]

    function, y = cupola.graphed(lambda pair, y: ops.pair[1, 1](pair, y)), floats(0)
    for pair in Pair(5, 1), np.array([(5, 1)], "i4,i4"):
        function(pair, y)
        if isinstance(pair, Pair):
            pair.a = 21
        else:
            pair[0] = 21, 1
        function(pair, y)
    assert y.item() == 48

    class Model:
        @cupola.graphed
        def step(self, y): ...

    with pytest.raises(TypeError, match="cannot take or return a Model"):
        Model().step(y)


def test_the_same_array_twice_is_seen_as_such():
    function = cupola.graphed(lambda x, y: axpy(10.0 if x is y else 1.0, x, y))
    x = floats(1)
    function(x[:], x)
    function(x, x)
    assert x.item() == 22


def test_fills_and_copies_are_recorded():
    stream, pinned = Device().create_stream(), LegacyPinnedMemoryResource().allocate(8)

    @cupola.graphed
    def function(x, y, raw, value):
        y[...] = 2.5
        y[:, 1] = x
        raw.fill(1, stream=stream)
        ops.bytes[1, 8, stream](raw, value)
        raw.copy_to(pinned, stream=stream)
        return raw.slice(4) if hasattr(raw, "slice") else raw

    for value in 1, 2:
        y = cupola.empty((2, 2), "float64")
        function(cupola.array([value, 7.0]), y, Device().allocate(8, stream=stream), value)
        assert y.numpy().tolist() == [[2.5, value], [2.5, 7]] and bytes(memoryview(pinned)) == bytes([1 + value] * 8)
    assert function.cache_info().misses == 1


class Foreign:
    """Another library's array."""

    def __init__(self, array):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__


KEPT = []


@pytest.mark.parametrize(
    ("action", "text"),
    [
        (lambda x, rest: x.item(), "a read back to the host"),
        (lambda x, rest: print(x), "a read back to the host"),
        (lambda x, rest: Device().sync(), "a wait on the host"),
        (lambda x, rest: cupola.array([1]), "a copy that the host waits for"),
        (lambda x, rest: x.ptr, "the address of an array"),
        (lambda x, rest: x.__dlpack__(), "another library"),
        (lambda x, rest: driver.cuCtxSynchronize(), "a call of cuCtxSynchronize"),
        (lambda x, rest: subprocess.run(["sleep", "1"], timeout=5, check=True), "a wait for one"),
        (lambda x, rest: x.__setitem__(..., x.reshape(1, 1)), "this assignment"),
        (lambda x, rest: axpy_foreign(x), "pass it as an argument"),
    ],
)
def test_what_cannot_be_recorded_names_its_line(action, text):
    def function(x, rest):
        axpy(1.0, x, x)
        action(x, rest)

    x = floats(1)
    KEPT[:] = [Foreign(floats(1))]
    with pytest.raises(cupola.RecordingError, match=rf"test_graphed\.py:\d+: `.+`: .*{text}"):
        cupola.graphed(function)(x, [])
    assert x.item() == 1


def axpy_foreign(x):
    ops.axpy[1, 1](1.0, KEPT[0], x, 1)


def test_effects_that_a_replay_would_lose_are_refused():
    def hides_it(x):
        try:
            x.item()
        except RuntimeError:
            return

    for function, args, text in [
        (hides_it, [floats(1)], "read back"),
        (lambda x, out: out.append(x), [floats(1), []], "a change to a list"),
        (lambda x: KEPT.append(scaled(1.0, x)), [floats(1)], "keeps past the call"),
    ]:
        with pytest.raises(cupola.RecordingError, match=text):
            cupola.graphed(function)(*args)
    KEPT.clear()


def test_work_that_never_ran_is_not_taken_for_done():
    table = functools.cache(lambda: cupola.full(1, 7, "float32"))

    def function(n, y):
        y[...] = table()
        json.dumps(n)

    with pytest.raises(TypeError, match=r"int\(n\) or float\(x\) gives a real one"):
        cupola.graphed(function)(1, floats(0))
    for use in table().item, table().__dlpack__, lambda: scaled(1.0, table()), lambda: function(1, floats(0)):
        with pytest.raises(cupola.RecordingError, match="none of that work ran"):
            use()


def test_only_values_that_cannot_change_unseen_are_taken():
    class Settings:
        __eq__, __hash__ = (lambda self, other: True), (lambda self: 0)

    function = cupola.graphed(lambda value: repr(value))
    for value in (
        range(0, 3, 2),
        range(0, 4, 2),
        np.dtype("f4"),
        fractions.Fraction(1, 2),
        Device(),
        LaunchConfig(grid=1, block=2),
    ):
        assert function(value) == repr(value)
    with pytest.raises(TypeError, match="cannot take or return a Settings"):
        function(Settings())


def test_a_result_goes_with_no_collection():
    gc.disable()
    try:
        x = Foreign(floats(1))
        watch = weakref.ref(x)
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda _: cupola.graphed(scaled.__wrapped__)(2.0, floats(1)).item(), range(40)))
        cupola.graphed(lambda x: None)(x=x)
        del x
        assert results == [2] * 40 and watch() is None
    finally:
        gc.enable()


def test_another_librarys_array_is_an_argument_and_is_not_kept():
    for value in 1, 2:
        foreign = Foreign(floats(value))
        watch = weakref.ref(foreign)
        assert scaled(2.0, foreign).item() == 2 * value
        del foreign
        Device().sync()
        gc.collect()
        assert watch() is None


def test_threads_streams_and_a_capture():
    function = cupola.graphed(lambda stream, a, y: launch(stream, LaunchConfig(grid=1, block=4), ops.bytes, y, a))

    def work(a):
        stream = Device().create_stream()
        y = Device().allocate(4, stream=stream)
        y.fill(0, stream=stream)
        for _ in range(20):
            function(stream, a, y)
        return y.copy_to(bytearray(4), stream=stream)[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [0, 20, 40, 60]

    add, x, y, stream = cupola.graphed(axpy), floats(1), floats(0), Device().create_stream()
    with capture(stream) as builder:
        add(2.0, x, y)
        add(3.0, x, y)
    assert y.item() == 0
    builder.complete().launch(stream)
    stream.sync()
    assert y.item() == 5


@pytest.mark.fake
def test_a_call_changes_only_the_nodes_that_differ_and_launches_once(fake):
    @cupola.graphed
    def function(a, x, y, z):
        for target in y, y, z:
            axpy(a, x, target)

    def calls(*args):
        fake.reset()
        function(*args)
        names = [line.split()[0] for line in fake.text("fake_calls").splitlines()]
        return [name for name in names if "Graph" in name or "Launch" in name]

    x, y, z, other = (cupola.empty(4, "float32") for _ in range(4))
    function(1.0, x, y, z)
    assert calls(1.0, x, y, z) == ["cuGraphLaunch"]
    assert calls(1.0, x, y, other) == ["cuGraphExecNodeSetParams", "cuGraphLaunch"]
    assert calls(2.0, x, y, other) == ["cuGraphExecNodeSetParams"] * 3 + ["cuGraphLaunch"]
    fake.reset()
    fake.fail("cuGraphExecNodeSetParams", 1)
    function(3.0, x, y, other)
    assert calls(3.0, x, y, other) == ["cuLaunchKernelEx"] * 3


def test_the_first_import_of_cupy_is_refused(monkeypatch):
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    with pytest.raises(cupola.RecordingError, match="import of CuPy"):
        cupola.graphed(lambda: monkeypatch.setitem(sys.modules, "cupy", math))()


def test_bindings_that_queue_nothing_may_be_called():
    @cupola.graphed
    def exchange():
        failed, old = driver.cuThreadExchangeStreamCaptureMode(driver.CUstreamCaptureMode(2))
        return int(failed), int(driver.cuThreadExchangeStreamCaptureMode(old)[1])

    assert exchange() == (0, 2)


@pytest.mark.parametrize("name", ["cuCtxRecordEvent", "cuCtxWaitEvent", "cuGreenCtxRecordEvent", "cuGreenCtxWaitEvent"])
def test_bindings_that_order_a_context_are_refused(name):
    with pytest.raises(cupola.RecordingError, match=f"a call of {name}"):
        cupola.graphed(lambda: getattr(driver, name)(0, 0))()


def test_bindings_find_and_change_the_threads_context():
    Device().set_current()
    context = Device().context.handle

    @cupola.graphed
    def function():
        assert driver.cuCtxGetCurrent() == (0, context) and driver.cuMemGetInfo()[0] == 0
        driver.cuCtxPushCurrent(context)
        assert driver.cuCtxPopCurrent() == (0, context)

    function()
    assert driver.cuCtxGetCurrent() == (0, context)


def raw(name, version, *types):
    """A function of the driver, as another library has it."""
    return ctypes.CFUNCTYPE(ctypes.c_int, *types)(driver.cuGetProcAddress(name.encode(), version, 0)[1])


def test_other_codes_calls_of_the_driver_are_refused_at_their_line():
    x, other, stream = floats(1), floats(0), Device().create_stream()
    context, handle, address = int(Device().context.handle), int(stream.handle), other.ptr
    push, pop = raw("cuCtxPushCurrent", 4000, ctypes.c_void_p), raw("cuCtxPopCurrent", 4000, ctypes.c_void_p)
    fill = raw("cuMemsetD32Async", 3020, ctypes.c_uint64, ctypes.c_uint, ctypes.c_size_t, ctypes.c_void_p)
    cleanups = []
    Device().sync()

    def helper(value):
        return value

    def on_a_stream(y):
        axpy(1.0, y, y)
        fill(address, 0, 1, handle)
        axpy(1.0, y, y)

    def in_a_context_of_its_own(y):
        try:
            return push(context), fill(address, 0, 1, None)
        finally:
            cleanups.append(pop(None))

    def between_calls(y):
        helper(fill(helper(address), 0, 1, handle))

    def before_another_refusal(y):
        fill(address, 0, 1, handle)
        y.item()

    def before_its_own_error(y):
        fill(address, 0, 1, handle)
        raise ValueError

    for function in on_a_stream, in_a_context_of_its_own, between_calls, before_another_refusal, before_its_own_error:
        with pytest.raises(cupola.RecordingError, match=r"fill\(.*`: a graphed .* another library's call of CUDA"):
            cupola.graphed(function)(x)
        Device().sync()
    assert (x.item(), cleanups, sys.gettrace()) == (1, [0], None)


def test_a_debuggers_hook_stays_and_the_refusal_then_names_the_function():
    sync, events = raw("cuCtxSynchronize", 2000), []

    def hook(frame, event, argument):
        events.append(frame.f_code.co_name)

    def waits():
        sync()

    sys.settrace(hook)
    try:
        with pytest.raises(cupola.RecordingError, match=f":{waits.__code__.co_firstlineno}: a graphed"):
            cupola.graphed(waits)()
        assert sys.gettrace() is hook and "waits" in events
    finally:
        sys.settrace(None)


def test_a_producer_may_call_the_driver_to_export_its_array():
    x, sync = floats(1), raw("cuCtxSynchronize", 2000)
    capsule = x.__dlpack__()

    class Producer:
        def __dlpack__(self, **options):
            sync()
            return capsule

        def __dlpack_device__(self):
            return x.__dlpack_device__()

    assert cupola.graphed(lambda: StridedMemoryView.from_dlpack(Producer(), -1).size)() == 1


def test_every_kind_of_launch_by_other_code_is_refused():
    image = cupola.core.Program('extern "C" __global__ void k() {}', "c++").compile("cubin")
    kernel, stream = image.get_kernel("k"), Device().create_stream()
    function = int(driver.cuKernelGetFunction(int(kernel.handle))[1])
    with capture(stream) as builder:
        launch(stream, LaunchConfig(grid=1, block=1), kernel)
    graph, handle = builder.complete(), int(stream.handle)
    word, sizes = ctypes.c_void_p, [ctypes.c_uint] * 7
    plain = raw("cuLaunchKernel", 4000, word, *sizes, word, word, word)
    cooperative = raw("cuLaunchCooperativeKernel", 9000, word, *sizes, word, word)
    for call in (
        functools.partial(plain, function, 1, 1, 1, 1, 1, 1, 0, handle, None, None),
        functools.partial(cooperative, function, 1, 1, 1, 1, 1, 1, 0, handle, None),
        functools.partial(raw("cuGraphLaunch", 10000, word, word), int(graph.handle), handle),
    ):
        assert call() == 0
        with pytest.raises(cupola.RecordingError, match="another library's call of CUDA"):
            cupola.graphed(call)()
    stream.sync()


@pytest.mark.gpu
def test_the_real_runtimes_work_is_refused():
    cudart = ctypes.CDLL(cupola.pathfinder.load_nvidia_dynamic_lib("cudart").abs_path)
    x, own = floats(1), Device().create_stream()
    address, device = ctypes.c_void_p(x.ptr), ctypes.c_int(-1)
    for stream in None, ctypes.c_void_p(int(own.handle)):
        with pytest.raises(cupola.RecordingError, match="another library's call of CUDA"):
            cupola.graphed(functools.partial(cudart.cudaMemsetAsync, address, 0, ctypes.c_size_t(4), stream))()
    own.sync()
    assert cupola.graphed(lambda: cudart.cudaGetDevice(ctypes.byref(device)))() == device.value == 0


def test_a_resource_that_lends_one_piece_to_every_replay_is_refused(monkeypatch):
    gpu, piece = Device(), Device().allocate(4, stream=Device().default_stream)

    class Arena(MemoryResource):
        def allocate(self, size, *, stream):
            return Buffer.from_handle(piece.handle, size)

    monkeypatch.setattr(gpu, "memory_resource", Arena())
    for allocate in lambda: cupola.zeros(1, "float32"), lambda: gpu.allocate(4, stream=gpu.default_stream):
        with pytest.raises(cupola.RecordingError, match="lends memory"):
            cupola.graphed(allocate)()


def test_closing_an_argument_is_refused():
    buffer = Device().allocate(4, stream=Device().default_stream)
    with pytest.raises(cupola.RecordingError, match="closing of an argument"):
        cupola.graphed(lambda own: own.close())(buffer)
    assert not buffer.is_closed


def test_a_profiler_goes_on_after_a_recording():
    def afterwards():
        pass

    with cProfile.Profile() as profile:
        scaled(2.0, floats(1))
        afterwards()
    assert afterwards.__code__ in [each.code for each in profile.getstats()]


@pytest.mark.gpu
@pytest.mark.parametrize("is_old_driver", [False, True])
def test_cupys_work_is_refused_before_it_runs(is_old_driver, monkeypatch):
    cupy = pytest.importorskip("cupy")
    if is_old_driver:
        monkeypatch.setattr(cupy_work, "_closed_stream", lambda device: None)
    # A capture takes the work without an error, so there it is known only as a call of the driver.
    reason = "(CuPy's|another library's call)" if is_old_driver else "CuPy's"
    x, other = cupy.ones(4, "float32"), cupy.cuda.Stream()
    x += 1
    in_place = [lambda: x.__iadd__(1), lambda: x.fill(0), lambda: x.set(np.zeros(4, "float32"))]
    square, out = x.reshape(2, 2), cupy.zeros((2, 2), "float32")
    in_place.append(lambda: cupy.matmul(square, square, out=out))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        for work in lambda: x * 2, lambda: x.get(), *in_place:
            with pytest.raises(cupola.RecordingError, match=rf"test_graphed.py:\d+: `.*lambda.*{reason}"):
                cupola.graphed(work)()

    def hides_the_error():
        with contextlib.suppress(Exception):
            x.__iadd__(1)

    with pytest.raises(cupola.RecordingError, match=reason):
        cupola.graphed(hides_the_error)()
    cupola.graphed(lambda: KEPT.append(cupy.cuda.get_current_stream()))()
    with KEPT.pop():
        assert x.sum().item() == 8

    def on_another_stream():
        with other:
            pass

    def there_and_back():
        own = cupy.cuda.get_current_stream()
        other.use()
        own.use()

    chosen = cupy.cuda.Stream().use()
    for work in on_another_stream, there_and_back:
        with pytest.raises(cupola.RecordingError, match="CuPy's current stream"):
            cupola.graphed(work)()
        assert cupy.cuda.get_current_stream() is chosen
    cupy.cuda.Stream.null.use()
    assert scaled(2.0, x).numpy().tolist() == [4] * 4 and scaled(3.0, x + 1).numpy().tolist() == [9] * 4
    on_cupys_stream = cupola.graphed(lambda y: ops.axpy[1, 4, cupy.cuda.get_current_stream()](1.0, y, y, 4))
    with cupy.cuda.Stream(non_blocking=True):
        on_cupys_stream(x)
        on_cupys_stream(x)
        assert x.tolist() == [8] * 4


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [{"cluster": 2, "grid": 2}, {"is_cooperative": True, "grid": 4}], ids=str)
def test_a_launchs_attributes_hold_when_its_node_changes(shape):
    kernel = cupola.module("""#include <cooperative_groups.h>
    __global__ void k(float* y, float a) {
      const auto grid = cooperative_groups::this_grid();
      if (grid.is_valid()) grid.sync();
      if (grid.thread_rank() == 0) *y = a + cooperative_groups::this_cluster().num_blocks() + 10 * grid.is_valid();
    }""").k
    stream = Device().create_stream()
    function = cupola.graphed(lambda y, a: launch(stream, LaunchConfig(block=32, **shape), kernel, y, a))
    for a in 100.0, 200.0, 300.0:
        y = floats(0)
        function(y, a)
        stream.sync()
        assert y.item() == a + (2 if "cluster" in shape else 11)
    assert function.cache_info().misses == 1


@pytest.mark.parametrize("make", [ctypes.c_int, lambda: np.zeros(1, "i4,i4"), lambda: LaunchConfig(grid=1, block=1)])
def test_a_mutable_result_is_refused_since_calls_would_share_it(make):
    with pytest.raises(TypeError, match="which is mutable; return its numbers"):
        cupola.graphed(lambda y: (y, [make()]))(cupola.zeros(1, "float32"))


def test_a_number_comes_back_plain_as_the_key_of_a_dict():
    function, y = cupola.graphed(lambda y, n: {n: y}), cupola.zeros(1, "float32")
    assert [[(type(key), key) for key in function(y, n)] for n in (3, 4)] == [[(int, 3)], [(int, 4)]]
    for wrap in collections.namedtuple("Key", "n"), lambda n: frozenset([n]):
        [[number]] = cupola.graphed(lambda y, n, wrap=wrap: {wrap(n): y})(y, 3)
        assert type(number) is int


def test_a_model_is_freed_though_its_recorded_result_refers_to_it():
    class Model:
        def __init__(self):
            self.step = cupola.graphed(lambda y: (y, lambda: self))

    model = Model()
    assert model.step(cupola.zeros(1, "float32"))[1]() is model
    model = weakref.ref(model)
    gc.collect()
    assert model() is None
