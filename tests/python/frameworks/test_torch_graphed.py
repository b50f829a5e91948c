"""cupola.graphed with tensors. With no GPU they are on the CPU, in memory that is registered with the emulated one."""

import ctypes
import os
import socket
import subprocess
import sys
import threading
import time
import weakref

import pytest

import cupola
from cupola import _core
from cupola.bindings import driver
from cupola.core import Device
from harness import ON_GPU

torch = pytest.importorskip("torch")
TorchDispatchMode = pytest.importorskip("torch.utils._python_dispatch").TorchDispatchMode

ops = cupola.module("""
#include <cupola/kernel.cuh>
__global__ void axpy(float a, cupola::view<const float> x, cupola::view<float> y) {
  y(threadIdx.x) += a * x(threadIdx.x);
}
__global__ void fill(float* x, unsigned bits) { x[threadIdx.x] = __uint_as_float(bits); }
__global__ void copy(cupola::view<float> to, cupola::view<const float> from) { to(threadIdx.x) = from(threadIdx.x); }
""")


def reachable(tensor):
    if ON_GPU:
        return tensor.cuda()
    Device().set_current()
    storage = tensor.untyped_storage()
    assert driver.cuMemHostRegister(storage.data_ptr(), storage.nbytes(), 0) == (0,)
    weakref.finalize(storage, driver.cuMemHostUnregister, storage.data_ptr()).atexit = False
    return tensor


@pytest.fixture(autouse=True)
def _without_a_gpu(monkeypatch):
    from cupola.torch import _recording

    if not ON_GPU:
        allocate = _recording.allocate
        monkeypatch.setattr(_recording, "allocate", lambda layout: reachable(allocate(layout)))
        monkeypatch.setattr(_core, "_fill", lambda x, bits: ops.fill[1, len(x)](x, int.from_bytes(bits, "little")))
        monkeypatch.setattr(_core, "_copy", lambda to, source: ops.copy[1, len(to)](to, source))
    yield
    Device().sync()


def floats(*values):
    return reachable(torch.tensor(values, dtype=torch.float32))


def values(tensor):
    Device().sync()
    return tensor.tolist()


def axpy(a, x, y):
    ops.axpy[1, x.numel()](a, x, y)


def under(context, function, *args):
    with context:
        return function(*args)


def test_views_allocations_fills_and_copies_are_recorded():
    @cupola.graphed
    def function(a, x, n):
        y = torch.zeros_like(x)
        for _ in range(3):
            part = x.new_full((n,), 10)
            axpy(a, x[:n], part)
            axpy(1.0, part, y[1:].view(-1))
        last = y[-1:].clone()
        y[:1] = 5
        return y, last, x[1:], y.view(torch.int32)[:1], x

    for a in 1.0, 2.0:
        x = floats(9, 1, a, 7)[1:]
        y, last, tail, bits, same = function(a, x, 2)
        assert values(y) == [5, 30 + 3 * a, 30 + 3 * a * a] and values(last) == values(y)[2:]
        assert values(tail) == [a, 7] and same is x and values(bits) == [0x40A00000]
    assert function.cache_info().misses == 1


def test_a_global_is_told_from_an_argument_that_is_the_same_tensor():
    total = floats(1)
    add = cupola.graphed(lambda x: axpy(1.0, x, total[:]))
    add(total)
    add(floats(10))
    assert values(total) == [12]


@pytest.mark.parametrize(
    ("action", "text"),
    [
        (lambda x, other: x * 2, "torch's mul"),
        (lambda x, other: x.add_(1), "torch's add_"),
        (lambda x, other: other.neg_(), "torch's neg_"),
        (lambda x, other: x.double(), "torch's _to_copy"),
        (lambda x, other: x.item(), "torch's _local_scalar_dense"),
        (lambda x, other: x.tolist(), "torch's tolist"),
        (lambda x, other: x.data_ptr(), "torch's data_ptr"),
        (lambda x, other: torch.tensor([1.0], device=x.device), "torch's lift_fresh"),
        (lambda x, other: x.grad, "a tensor's grad"),
        (lambda x, other: setattr(x, "data", other), "a tensor's data"),
        (lambda x, other: x.requires_grad_(), "a tensor's requires_grad_"),
        (lambda x, other: x.storage_offset(), "a tensor's storage_offset"),
        (lambda x, other: x.as_strided((1,), (1,), 0), "as_strided with an offset"),
    ],
)
def test_other_operators_raise_with_their_line(action, text):
    x, other = floats(1), floats(2)
    with pytest.raises(cupola.RecordingError, match=rf"test_torch_graphed\.py:\d+: .*{text}"):
        cupola.graphed(lambda x: action(x, other))(x)
    assert values(x) + values(other) == [1, 2]


def test_autograd_sees_each_replay_and_a_kept_tensor_is_refused():
    function, x, y = cupola.graphed(axpy), floats(1), floats(0)
    function(1.0, x, y)
    version = y._version
    function(1.0, x, y)
    assert y._version > version
    y.requires_grad_()
    with torch.no_grad():
        function(1.0, x, y)
    with pytest.raises(ValueError, match="requires grad"):
        function(1.0, x, y)
    assert values(y) == [3]
    kept = []
    with pytest.raises(cupola.RecordingError, match="keeps past the call"):
        cupola.graphed(lambda x: kept.append(torch.zeros_like(x)))(x)
    assert kept[0].isnan().all()


def test_what_python_sees_of_a_tensor_is_its_own():
    look = cupola.graphed(lambda x: (type(x), getattr(x, "scale", 1), torch.is_grad_enabled()))
    x = torch.nn.Parameter(floats(1))
    assert look(x) == (torch.nn.Parameter, 1, True)
    for x.scale in 4, 5:
        assert look(x) == (torch.nn.Parameter, x.scale, True)
    with torch.no_grad():
        assert look(x) == (torch.nn.Parameter, 5, False)
    with pytest.raises(cupola.RecordingError, match="an attribute of a tensor"):
        cupola.graphed(lambda x: setattr(x, "scale", 6))(x)


def test_a_gradient_is_right_or_refused():
    x, y = floats(1, 2).requires_grad_(), floats(0, 0)
    for function in lambda x, y: x.clone(), lambda x, y: x[:1], lambda x, y: y.copy_(x):
        with pytest.raises(cupola.RecordingError, match="autograd follows"):
            cupola.graphed(function)(x, y)

    @cupola.graphed
    def doubled(x):
        y = torch.zeros_like(x)
        axpy(2.0, x, y)
        return y

    class Doubling(torch.autograd.Function):
        forward = backward = staticmethod(lambda context, x: doubled(x))

    Doubling.apply(x).backward(floats(1, 3))
    assert values(x.grad) == [2, 6]
    assert cupola.graphed(lambda x: x.detach())(x).requires_grad is False


@pytest.mark.gpu
def test_it_follows_torchs_stream_and_joins_torchs_graph():
    @cupola.graphed
    def doubled(x):
        y = torch.zeros_like(x)
        axpy(2.0, x, y)
        return y

    for _ in range(3):
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(20_000_000)
            assert doubled(torch.ones(32, device="cuda") * 3).sum().item() == 192
    x, graph = floats(1), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = doubled(doubled(x)) + 1
    x.fill_(5)
    graph.replay()
    assert y.item() == 21
    with pytest.raises(cupola.RecordingError, match="current stream"):
        cupola.graphed(lambda x: torch.cuda.stream(torch.cuda.Stream()).__enter__() or axpy(1.0, x, x))(x)
    torch.cuda.set_stream(torch.cuda.default_stream())


def compiled_with(add):
    """A compiled `2 * x + 1`, whose operator calls `add` as it would call axpy."""

    @cupola.torch.op
    def doubled(x):
        y = torch.zeros_like(x)
        add(2.0, x, reachable(y) if type(y) is torch.Tensor else y)
        if type(y) is torch.Tensor:
            Device().sync()
        return y

    return torch.compile(lambda x: doubled(x) + 1, backend="aot_eager", fullgraph=True)


def test_a_tuned_kernel_is_part_of_a_compiled_operator(monkeypatch):
    tuned = cupola.autotune(ops.axpy, {"block": [4]}, grid=1, progress=False, store=False)
    compiled = compiled_with(tuned)
    assert values(compiled(floats(1, 2, 3, 4))) == [3, 5, 7, 9]


def test_a_custom_operator_with_no_backend_key_cannot_call_the_driver():
    x, library = floats(1), torch.library.Library("cupola_unkeyed", "DEF")
    sync = ctypes.CFUNCTYPE(None)(driver.cuGetProcAddress(b"cuCtxSynchronize", 2000, 0)[1])
    library.define("work(Tensor(a!) x) -> ()")
    library.impl("work", lambda x: sync())
    for operator in torch.ops.cupola_unkeyed.work, torch.ops.cupola_unkeyed.work.default:
        with pytest.raises(cupola.RecordingError, match="another library's call of CUDA"):
            cupola.graphed(lambda y, operator=operator: operator(y))(x)


def test_a_subclass_or_a_mode_cannot_call_the_driver():
    sync = ctypes.CFUNCTYPE(None)(driver.cuGetProcAddress(b"cuCtxSynchronize", 2000, 0)[1])

    class Quantized(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            return sync() if function is torch.mul else super().__torch_function__(function, types, args, kwargs)

    class Mode(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            return sync() if function is torch.mul else function(*args, **kwargs or {})

    class Operators(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            return sync() or args[0]

    class Wrapper(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
            return sync()

    x, weight = floats(1), floats(1, 2).as_subclass(Quantized)
    refusal = r"`return sync.*another library's call of CUDA"
    with pytest.raises(cupola.RecordingError, match=refusal):
        cupola.graphed(lambda y: torch.mul(y, weight))(x)
    for mode in Mode, Operators:
        with pytest.raises(cupola.RecordingError, match=refusal):
            cupola.graphed(lambda y, mode=mode: under(mode(), torch.mul, y, y))(x)
    wrapper = torch.Tensor._make_wrapper_subclass(Wrapper, (1,))
    with pytest.raises(cupola.RecordingError, match="__torch_dispatch__"):
        cupola.graphed(lambda: wrapper.t())()
    cupola.graphed(lambda y, w: ops.axpy[1, 1](1.0, w[1:], y))(x, weight)
    assert values(x) == [3]


@pytest.mark.parametrize("kind", [torch.Tensor, torch.nn.Parameter, type("Subclass", (torch.Tensor,), {})])
def test_every_way_to_take_a_view_is_allowed(kind):
    @cupola.graphed
    def function(x):
        x[None][0, :1] = 5
        pair = x.unflatten(0, (2, 2))
        for row in pair.T.mT:
            ops.axpy[1, 2](1.0, row, x.split(2)[1].narrow(0, 0, 2).contiguous().to(x.device))
        x[...][1:2] = 0

    with torch.no_grad():
        for _ in range(2):
            x = floats(1, 2, 3, 4).as_subclass(kind)
            with torch.device(x.device):
                function(x)
            assert values(x) == [5, 0, 16, 12]


@pytest.mark.parametrize("options", [{"device": "meta"}, {"layout": torch.sparse_coo}])
def test_a_tensor_with_no_plain_memory_is_refused(options):
    with pytest.raises(cupola.RecordingError, match="sparse or quantized tensor, or one on the meta device"):
        cupola.graphed(lambda: torch.empty(2, **options))()


class ThreeForZero(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        return args[0].fill_(3) if function is torch.Tensor.zero_ else function(*args, **kwargs or {})


class ThreeForZeroOperator(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return args[0].fill_(3) if function is torch.ops.aten.zero_.default else function(*args, **kwargs or {})


@pytest.mark.parametrize("mode", [ThreeForZero, ThreeForZeroOperator])
@pytest.mark.parametrize("kind", [torch.Tensor, type("Subclass", (torch.Tensor,), {})])
def test_a_mode_applies_to_the_calls_that_are_made_under_it(mode, kind):
    x, clear = floats(1).as_subclass(kind), cupola.graphed(lambda x: x.zero_())
    inside = cupola.graphed(lambda x: under(mode(), x.zero_))
    for _ in range(2):
        assert values(under(mode(), clear, x)) == [3]
        assert values(clear(x)) == [0]
    assert clear.cache_info()[:2] == (1, 1)
    assert [values(inside(floats(1).as_subclass(kind))) for _ in range(2)] == [[3], [3]]


def test_a_graphed_function_is_traced_as_part_of_an_operator():
    add = cupola.graphed(axpy)
    compiled = compiled_with(add)
    assert [values(compiled(floats(each))) for each in (1, 2, 3)] == [[3], [5], [7]]
    assert add.cache_info().hits > 0


def test_tracing_cannot_start_inside_the_function():
    fake = pytest.importorskip("torch._subclasses").FakeTensorMode()
    with pytest.raises(cupola.RecordingError, match="while torch traces"):
        cupola.graphed(lambda: under(fake, torch.empty, 2))()


def test_torchs_defaults_are_those_of_each_call():
    make, device = cupola.graphed(lambda: torch.empty(1)), floats(1).device
    assert under(device, make).dtype == torch.float32
    with pytest.raises(cupola.RecordingError, match="meta device"):
        under(torch.device("meta"), make)
    torch.set_default_dtype(torch.float64)
    try:
        assert under(device, make).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    assert under(device, make).dtype == torch.float32 and make.cache_info().hits == 1


def test_a_result_has_the_class_that_the_plain_function_gives():
    class Subclass(torch.Tensor):
        pass

    def function(x):
        y = x.clone()
        return y, y[:], x[:], x.as_subclass(torch.Tensor), torch.nn.Parameter(x.as_subclass(torch.Tensor))

    graphed = cupola.graphed(function)
    for value in 1, 2:
        x = floats(value, 5).as_subclass(Subclass)
        results = graphed(x)
        assert [(type(each), each.requires_grad, values(each)) for each in results] == [
            (type(each), each.requires_grad, [value, 5]) for each in function(x)
        ]
        assert len({id(each) for each in (x, *results)}) == 6 and not x.requires_grad

    def scaled(x):
        y = x.clone()
        y.scale = 0.5
        return y

    with pytest.raises(cupola.RecordingError, match="a result with the attribute scale"):
        cupola.graphed(scaled)(x)


@pytest.mark.parametrize(
    "results",
    [
        lambda x, y: (x.view(-1), x),
        lambda x, y: (x.detach(), x),
        lambda x, y: (y, y[:1]),
        lambda x, y: (y.view(-1), y),
        lambda x, y: (y.detach()[:], y),
    ],
)
def test_autograd_knows_which_results_are_views_of_each_other(results):
    def gradient(function):
        weight = floats(1, 1).requires_grad_()
        first, second = function(floats(1, 2))
        Device().sync()
        first.mul_(weight)
        (second.sum() + weight.sum()).backward()
        return values(weight.grad)

    def function(x):
        return results(x, x.clone())

    graphed = cupola.graphed(function)
    assert gradient(graphed) == gradient(graphed) == gradient(function)


def test_inference_mode_and_autocast_are_those_of_each_call():
    kind = floats(1).device.type

    def function():
        return torch.is_inference_mode_enabled(), torch.is_autocast_enabled(kind), torch.get_autocast_dtype(kind)

    graphed = cupola.graphed(function)
    halves = [torch.autocast(kind, dtype) for dtype in (torch.float16, torch.bfloat16)]
    for context in torch.no_grad(), torch.inference_mode(), torch.enable_grad(), *halves:
        with context:
            assert graphed() == function()


def test_another_threads_mode_does_not_stop_replays():
    x, clear = floats(1), cupola.graphed(lambda x: x.zero_())
    with ThreeForZeroOperator():
        thread = threading.Thread(target=lambda: (Device().set_current(), clear(x), clear(x)))
        thread.start()
        thread.join()
    assert values(x) == [0] and clear.cache_info().hits == 1


def test_a_subclass_with_slots_is_refused():
    kind, x = type("Scaled", (torch.Tensor,), {"__slots__": ("scale",)}), floats(1)
    with pytest.raises(cupola.RecordingError, match="__slots__"):
        cupola.graphed(lambda x: None)(x.as_subclass(kind))
    with pytest.raises(cupola.RecordingError, match="__slots__"):
        cupola.graphed(lambda x: x.as_subclass(kind))(x)


def test_a_conjugated_result_is_refused():
    x = reachable(torch.tensor([1j]))
    with pytest.raises((ValueError, TypeError, BufferError), match="conj"):
        cupola.graphed(lambda x: x.conj())(x)


@pytest.mark.gpu
def test_torchs_graphs_and_events_are_refused_and_its_queries_are_not():
    x, graph, event, stream = floats(1), torch.cuda.CUDAGraph(), torch.cuda.Event(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        x += 1
    event.record()
    for work in graph.replay, event.record, lambda: stream.wait_event(event), torch.cuda.synchronize:
        with pytest.raises(cupola.RecordingError, match="another library's call of CUDA"):
            cupola.graphed(work)()

    @cupola.graphed
    def function(y):
        assert torch.cuda.get_device_properties(torch.cuda.current_device()).multi_processor_count > 0
        result = torch.zeros(1, device="cuda")
        ops.axpy[1, 1, torch.cuda.current_stream()](2.0, y, result)
        return result

    assert [values(function(floats(each))) for each in (1, 2)] == [[2], [4]]


@pytest.mark.gpu
def test_a_triton_launch_is_refused():
    triton = pytest.importorskip("triton")
    kernel = triton.jit(_do_nothing)
    with torch.cuda.stream(torch.cuda.Stream()):
        kernel[(1,)]()
        with pytest.raises(cupola.RecordingError, match="another library's call of CUDA"):
            cupola.graphed(lambda: kernel[(1,)]() and None)()


def _do_nothing():
    pass


@pytest.mark.gpu
def test_a_temporary_may_come_from_an_allocator_that_calls_the_driver_to_free_it():
    program = """
import cupola, torch
@cupola.graphed
def function(x):
    return x.clone().clone().T
for value in 1, 2:
    assert function(torch.full((2, 3), value, device="cuda")).tolist() == [[value] * 2] * 3
"""
    settings = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    assert subprocess.run([sys.executable, "-c", program], env=os.environ | settings, check=False).returncode == 0


def test_a_profilers_range_is_allowed():
    @cupola.graphed
    def clear(x):
        with torch.profiler.record_function("clear"):
            x.zero_()

    x = floats(1, 2)
    clear(x)
    assert values(x) == [0, 0]


def test_recordings_on_two_threads_leave_torch_as_it_was():
    ours, theirs = socket.socketpair()

    def first():
        cupola.graphed(lambda: (theirs.send(b"1"), theirs.recv(1)))()
        theirs.send(b"3")

    thread = threading.Thread(target=first)
    thread.start()
    with ours, theirs:
        ours.recv(1)
        cupola.graphed(lambda: (ours.send(b"2"), ours.recv(1)))()
    thread.join()
    assert not _core._has_torch_mode()


@pytest.mark.parametrize("is_argument", [False, True])
def test_another_thread_waits_though_its_tensor_has_another_storage(is_argument):
    whole, ones = floats(1, 1), floats(1, 1)
    alias, last = torch.from_dlpack(whole), whole[1:]
    ours, theirs = socket.socketpair()

    @cupola.graphed
    def function(x=last):
        ops.axpy[1, 1](1.0, x, x)
        ours.send(b"!")
        # Longer than work on other memory waits.
        end = time.monotonic() + 0.3
        while time.monotonic() < end:
            pass

    other = threading.Thread(target=lambda: (theirs.recv(1), ops.axpy[1, 2](10.0, ones, alias)))
    with theirs, ours:
        other.start()
        function(last) if is_argument else function()
        other.join()
    Device().sync()
    assert whole.tolist() == [11, 12]
