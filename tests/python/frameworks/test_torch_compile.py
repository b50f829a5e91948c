"""Bare launches under torch.compile and torch.export."""

import copy
import ctypes
import sys
import types

import numpy
import pytest

import cupola
from cupola.core import Program
from harness import ON_GPU, ROOT, run_python

torch = pytest.importorskip("torch")

SOURCE = """
#include <cupola/kernel.cuh>
__constant__ float offset;
template <class T> __global__ void scale(const T* x, T* y, float a, size_t n) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i < n) y[i] = a * float(x[i]) + offset;
}
__global__ void add_to(float* x, float* y) { y[threadIdx.x] += x[threadIdx.x]; }
__global__ void twice(const float* x, float* y) {
  y[threadIdx.x] = 1;
  __threadfence();
  y[threadIdx.x] += x[threadIdx.x];
}
template <class T> __global__ void row_sums(cupola::view<const T, 2> x, cupola::view<T> sums) {
  const float sum = cupola::block_sum(x.extent(1), [&](auto j) { return x(blockIdx.x, j); });
  if (threadIdx.x == 0) sums(blockIdx.x) = sum;
}
__global__ void kinds(double* out, bool b, unsigned long long u, float2 c, const int* none, const unsigned* bits) {
  extern __shared__ double shared[];
  shared[5] = *bits >> 23;
  out[0] = b, out[1] = u >> 60, out[2] = c.x, out[3] = c.y, out[4] = !none, out[5] = shared[5];
}
struct Pair { float a, b; };
__global__ void pair(float* out, Pair p) { *out = p.a - p.b; }
"""
FILL = 'extern "C" __global__ void fill(float* x, float value) { x[threadIdx.x] = value; }'
COUNTER = "__device__ int calls; __global__ void count(float* x) { *x = ++calls; }"


class Pair(ctypes.Structure):
    _fields_ = (("a", ctypes.c_float), ("b", ctypes.c_float))


def compiled(function, **options):
    """Inductor takes long on a CPU, so there only the tests that name it use it."""
    return torch.compile(function, **{"fullgraph": True, "backend": "inductor" if ON_GPU else "aot_eager", **options})


def counting(graphs):
    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    return backend


@pytest.fixture(scope="module")
def ops():
    return cupola.module(SOURCE)


def tripled(ops, x):
    y = torch.empty_like(x)
    ops.scale[(x.numel() + 31) // 32, 32](x + 1, y, 3.0, x.numel())
    return y - 3


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64"])
def test_a_modules_kernel_is_deduced_in_a_full_graph(device, dtype):
    x = torch.arange(70, device=device).to(getattr(torch, dtype))
    assert torch.equal(compiled(tripled)(cupola.module(SOURCE), x), 3 * x)


@pytest.mark.parametrize(
    "make",
    [
        lambda: cupola.kernel(FILL, "fill"),
        lambda: cupola.module(FILL)["fill"],
        lambda: Program(FILL, "c++").compile("cubin").get_kernel("fill"),
    ],
)
def test_every_kind_of_kernel_writes_an_input(device, make):
    fill, x = make(), torch.zeros(8, device=device)
    compiled(lambda x: fill[1, (4,)](x[2:6], 5))(x)
    assert x.tolist() == [0, 0, 5, 5, 5, 5, 0, 0]


def test_dynamic_sizes_need_one_graph_whatever_is_imported_later(device, ops, monkeypatch):
    def function(x):
        y = torch.empty_like(x)
        ops["scale<float>"].over(x.shape[0])(x, y, 2.0, x.shape[0])
        return y + tripled(ops, x)

    ops.scale, ops["scale<float>"]
    graphs = []
    for each in compiled(function, dynamic=True, backend=counting(graphs)), compiled(function, dynamic=True):
        for size in 5, 300, 77:
            monkeypatch.setitem(sys.modules, f"imported_{size}", types.ModuleType("later"))
            x = torch.arange(float(size), device=device)
            assert torch.equal(each(x), 5 * x)
    assert len(graphs) == 1


def test_inductor_keeps_launches_in_order_and_strides_as_they_were(device, ops):
    def function(x):
        sums = torch.empty(x.shape[1], device=x.device)
        ops.row_sums[x.shape[1], 32]((x * 2).T, sums)
        before = sums * 1
        ops.add_to[1, x.shape[1]](before, sums)
        ops.add_to[1, 2](before[:2], sums[1:3])
        return before, sums

    function = compiled(function, backend="inductor", dynamic=True)
    for rows in 2, 5:
        before, sums = function(torch.tensor([[1.0, 2, 3, 4]], device=device).repeat(rows, 1))
        assert (before / rows).tolist() == [2, 4, 6, 8] and (sums / rows).tolist() == [4, 10, 16, 16]


def test_one_tensor_given_twice_is_one_address(device, ops):
    x = torch.full((4,), 7.0, device=device)
    compiled(lambda x: ops.twice[1, 4](x, x))(x)
    assert x.tolist() == [2] * 4


def test_every_kind_of_number_arrives(device, ops):
    def function(x):
        out = torch.empty(6, dtype=torch.float64, device=x.device)
        ops.kinds[1, 1, 48](out, True, 2**64 - 1, 2 + 3j, None, cupola.unchecked(x))
        return out

    assert compiled(function)(torch.ones(1, device=device)).tolist() == [1, 15, 2, 3, 1, 127]


def test_a_graph_is_not_reused_for_another_kernel_or_another_modules_variables(device, ops):
    function, x = compiled(tripled), torch.ones(4, device=device)
    edited, other = cupola.module(SOURCE.replace("a * float", "2 * a * float")), copy.deepcopy(ops)
    other.offset = 100
    assert [function(each, x)[0].item() for each in (ops, edited, other, ops)] == [3, 9, 103, 3]


def test_a_tensor_that_requires_grad_may_be_read_and_not_written(device, ops):
    weight, y = torch.ones(4, device=device, requires_grad=True), torch.ones(4, device=device)
    compiled(lambda: ops.add_to[1, 4](weight, y))()
    assert y.tolist() == [2] * 4 and not y.requires_grad
    with pytest.raises(Exception, match="requires grad"):
        compiled(lambda: ops.add_to[1, 4](y, weight))()

    def update():
        with torch.no_grad():
            ops.add_to[1, 4](y, weight)

    compiled(update)()
    assert weight.tolist() == [3] * 4


def test_an_autograd_function_with_launches_is_traced(device, ops):
    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return tripled(ops, x)

        @staticmethod
        def backward(ctx, grad):
            return tripled(ops, grad.contiguous())

    x = torch.ones(4, device=device, requires_grad=True)
    compiled(lambda x: Triple.apply(x * 2).sum())(x).backward()
    assert x.grad.tolist() == [6] * 4


def test_what_a_graph_cannot_hold_breaks_it_and_stays_right(device, ops):
    counter, pair = cupola.module(COUNTER), Pair(9, 4)

    def function(x):
        counter.count[1, 1](torch.empty_like(x))
        counter.count[1, 1](x)
        y = torch.empty_like(x)
        ops.pair[1, 1](y, pair)
        return x * y

    assert compiled(function, fullgraph=False)(torch.zeros(1, device=device)).item() == 10
    torch.compiler.reset()
    with pytest.raises(Exception, match="A traced Cupola launch must"):
        compiled(function)(torch.zeros(1, device=device))


def test_a_raw_address_breaks_the_graph(device, ops):
    values, y = cupola.full(4, 3, "float32"), torch.ones(4, device=device)
    address = values.ptr
    assert values.numpy().tolist() == [3] * 4
    with pytest.raises(Exception, match="raw address"):
        compiled(lambda: ops.add_to[1, 4](address, y))()
    torch.compiler.reset()
    compiled(lambda: ops.add_to[1, 4](address, y), fullgraph=False)()
    assert y.tolist() == [4] * 4


def test_numpys_numbers_work_after_a_graph_break(device, ops):
    def function(x):
        y = torch.empty_like(x)
        ops.scale[1, 4](x, y, numpy.float32(10), numpy.prod(x.shape))
        return y

    assert compiled(function, fullgraph=False)(torch.ones(4, device=device)).tolist() == [10] * 4


def test_a_wrong_argument_is_named(device, ops):
    x = torch.ones(4, device=device)
    with pytest.raises(Exception, match="T is float by argument 1 and double by argument 2"):
        compiled(lambda: ops.scale[1, 4](x, x.double(), 1.0, 4))()
    with pytest.raises(TypeError, match="argument 1 must be float"):
        compiled(lambda: ops.add_to[1, 4](x.int(), x))()


def test_a_subclass_with_no_storage_is_refused_by_name(device, ops):
    class Wrapper(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, *args, **kwargs):
            raise AssertionError("no operator should be called")

    x = torch.ones(4, device=device)
    with pytest.raises(TypeError, match=r"argument 1 is a Wrapper, which has no storage"):
        ops.add_to[1, 4](torch.Tensor._make_wrapper_subclass(Wrapper, (4,), device=device), x)
    with torch._subclasses.FakeTensorMode():
        fake = torch.ones(4)
    with pytest.raises(TypeError, match="FakeTensor, which has no storage"):
        ops.add_to[1, 4](fake, x)


def test_a_mode_that_only_watches_changes_nothing_and_make_fx_keeps_the_launch(device, ops):
    from torch.fx.experimental.proxy_tensor import make_fx
    from torch.utils.flop_counter import FlopCounterMode

    x = torch.zeros(1, device=device)
    with FlopCounterMode(display=False):
        ops.pair[1, 1](x, Pair(9, 4))
    assert x.item() == 5
    for pre_dispatch in False, True:
        assert make_fx(lambda x: tripled(ops, x), pre_dispatch=pre_dispatch)(x)(x + 1).item() == 18


@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_make_fx_refuses_a_write_that_it_would_leave_out(device, ops, pre_dispatch):
    from torch.fx.experimental.proxy_tensor import make_fx

    ones, launcher = cupola.full(4, 1, "float32"), ops.add_to[1, 4]
    stream = cupola.core.Device().default_stream
    for write in lambda y: launcher(ones, y), lambda y: ones.copy_to(y, stream, blocking=True):
        with pytest.raises(RuntimeError, match="would leave this launch or copy out"):
            make_fx(write, pre_dispatch=pre_dispatch)(torch.zeros(4, device=device))
    if device == "cuda":
        config = cupola.core.LaunchConfig(grid=1, block=4)
        traced = make_fx(lambda y: cupola.core.launch(stream, config, ops.add_to, ones, y), pre_dispatch=pre_dispatch)
        # Where `launch` notices the tracing, it refuses the stream first.
        with pytest.raises((RuntimeError, TypeError), match=r"would leave this|have no stream"):
            traced(torch.zeros(4, device=device))


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_launch_runs_in_a_new_process_with_its_variables(device, run_staged, tmp_path, strict):
    ops = cupola.module(SOURCE)
    ops.offset = 10

    class Model(torch.nn.Module):
        def forward(self, x):
            return tripled(ops, x)

    shapes = [{0: torch.export.Dim("n", max=1000)}]
    program = torch.export.export(Model(), (torch.ones(40, device=device),), dynamic_shapes=shapes, strict=strict)
    assert program.module()(torch.ones(3, device=device)).tolist() == [13] * 3
    torch.export.save(program, tmp_path / "model.pt2")
    code = """
        import cupola.torch
        print(torch.export.load("model.pt2").module()(torch.ones(99, device=DEVICE)).sum().item())
    """
    assert float(run_staged(code)) == 13 * 99


@pytest.mark.gpu
def test_reduce_overhead_replays_the_launch(device, ops):
    function = compiled(tripled, mode="reduce-overhead")
    skips = torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    for value in range(6):
        assert function(ops, torch.full((100,), float(value), device=device)).tolist() == [3 * value] * 100
    assert torch._dynamo.utils.counters["inductor"]["cudagraph_skips"] == skips


def test_neither_framework_is_imported_until_it_is_used():
    code = f"""
        import sys, cupola
        cupola.module({FILL!r}).fill[1, 1](cupola.zeros(1, "float32"), 1)
        assert not {{"torch", "jax"}} & set(sys.modules)
        import torch
        cupola.module({FILL!r}).fill[1, 1](cupola.zeros(1, "float32"), 1)
        assert "cupola.torch" not in sys.modules
        del torch._guards.active_fake_mode
        import cupola.torch
    """
    assert "cupola.torch needs torch._guards:active_fake_mode" in run_python(code=code, check=False).stderr


def test_a_launch_that_was_stored_in_the_first_format_runs(device):
    import cupola.torch  # noqa: F401

    key, x = (ROOT / "tests/python/stored/kernel_1.txt").read_text().strip(), torch.zeros(3, device=device)
    torch.ops.cupola.launch(key, [1, 1, 1, 2, 1, 1, 0], "wf", [], [x], [0], [4.0])
    assert x.tolist() == [4, 4, 0]
    with pytest.raises(ValueError, match="a later Cupola"):
        torch.ops.cupola.launch(key.replace("kernel-1", "kernel-2"), [1, 1, 1, 0], "wf", [], [x], [0], [4.0])
