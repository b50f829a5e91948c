"""cupola.torch.op"""

import pytest

import cupola
from harness import ON_GPU

torch = pytest.importorskip("torch")
Tensor = torch.Tensor
BACKEND = "inductor" if ON_GPU else "aot_eager"
SCALE = "__global__ void scale(const float* x, float* y, float a) { y[threadIdx.x] = a * x[threadIdx.x]; }"
kernels = cupola.module(SCALE)


def scaled(x, a=2.0):
    y = torch.empty_like(x)
    kernels.scale[1, x.numel()](x, y, a)
    return y


@pytest.fixture
def ops(example, device):
    import torch_ops

    return torch_ops


def inputs(device, name, dtype=torch.float32):
    shapes = [(3, 5), (5,) if name == "rmsnorm" else (3, 5)]
    return tuple(torch.randn(shape, device=device, dtype=dtype, requires_grad=True) for shape in shapes)


@pytest.mark.parametrize("name", ["rmsnorm", "swiglu"])
def test_opcheck_and_gradcheck_pass(device, ops, name):
    assert set(torch.library.opcheck(getattr(ops, name), inputs(device, name)).values()) == {"SUCCESS"}
    assert torch.autograd.gradcheck(getattr(ops, name), inputs(device, name, torch.float64))


@pytest.mark.parametrize("how", ["eager", "compiled", "checkpointed", "both"])
def test_gradients_equal_plain_torchs(device, ops, how):
    from torch.utils.checkpoint import checkpoint
    from torch_model import plain_rmsnorm, plain_swiglu

    def layer(x, weight):
        return ops.swiglu(ops.rmsnorm(x, weight), x.T.contiguous().T)

    def checkpointed(x, weight):
        return checkpoint(layer, x, weight, use_reentrant=False)

    function = checkpointed if how in ("checkpointed", "both") else layer
    if how in ("compiled", "both"):
        function = torch.compile(function, fullgraph=True, dynamic=True, backend=BACKEND)
    x, weight = inputs(device, "rmsnorm")
    expected = torch.autograd.grad(plain_swiglu(plain_rmsnorm(x, weight), x).sum(), (x, weight))
    torch.testing.assert_close(torch.autograd.grad(function(x, weight).sum(), (x, weight)), expected)


def test_no_annotation_is_needed_and_a_second_definition_leaves_the_first(device):
    first, second = (cupola.torch.op(lambda x, a=a: scaled(x, a)) for a in (2.0, 3.0))
    x = torch.ones(2, device=device)
    assert (first(x).tolist(), second(x).tolist(), first(x, a=5).tolist()) == ([2, 2], [3, 3], [5, 5])
    assert first(x.to("meta")).shape == (2,)
    with pytest.raises(TypeError, match="annotate its result"):
        cupola.torch.op(lambda x: (scaled(x), scaled(x)))(x)


def test_a_backward_gets_outputs_and_keywords_and_may_return_its_own_input(device):
    def backward(grads, x, bias, unused, *, a, output):
        assert torch.equal(output[0], a * x)
        return scaled(grads[0], a) + grads[1], grads[1], None

    @cupola.torch.op(backward=backward, name="tests::both")
    def both(x, bias, unused, *, a: float = 2.0) -> tuple[Tensor, Tensor]:
        return scaled(x, a), x + bias

    leaves = [torch.ones(2, device=device, requires_grad=True) for _ in range(3)]
    for function in both, torch.compile(lambda *args, a: torch.ops.tests.both(*args, a=a), backend=BACKEND):
        gradients = torch.autograd.grad(sum(function(*leaves, a=4.0)).sum(), leaves)
        assert [each.tolist() for each in gradients] == [[5, 5], [1, 1], [0, 0]]


@pytest.mark.parametrize(
    ("backward", "message"),
    [(lambda grad, x, a: grad[:1], r"has the shape \(1,\), not \(2,\)"), (lambda grad, x, a: (), "for each of x")],
)
def test_a_wrong_backward_is_refused(device, backward, message):
    y = cupola.torch.op(scaled, backward=backward)(torch.ones(2, device=device, requires_grad=True))
    with pytest.raises((TypeError, ValueError), match=message):
        y.sum().backward()


@pytest.mark.parametrize("compiled", [False, True])
def test_a_backward_may_not_write_what_it_is_given(device, compiled):
    def by_kernel(grad, x, a):
        kernels.scale[1, 2](grad, grad, a)
        return grad

    for backward in by_kernel, lambda grad, x, a: grad.mul_(a):
        operator, x = cupola.torch.op(scaled, backward=backward), torch.ones(2, device=device, requires_grad=True)

        def function(x, operator=operator):
            return ((operator(x) + x) * x).sum()

        with pytest.raises(ValueError, match="wrote a tensor that it was given"):
            (torch.compile(function, backend=BACKEND) if compiled else function)(x).backward()


def test_an_operator_whose_name_depends_on_the_process_is_not_exported(device):
    class Model(torch.nn.Module):
        operator = cupola.torch.op(lambda x: scaled(x))

        def forward(self, x):
            return self.operator(x)

    with pytest.raises(ValueError, match="give it a name="):
        torch.export.export(Model(), (torch.ones(2, device=device),))


def test_an_edit_of_an_outputs_shape_is_not_hidden_by_torchs_caches(run_staged):
    code = """
        @cupola.torch.op
        def ones(x):
            return x.new_ones({})

        print(torch.compile(lambda x: ones(x)[1:])(torch.ones(1, device=DEVICE)).tolist())
    """
    assert [run_staged(code.format(size)) for size in (2, 3)] == ["[1.0]", "[1.0, 1.0]"]


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no torch.jit.trace")
def test_jit_trace_holds_an_operator_or_a_function_and_refuses_a_bare_launch(device):
    def double(x):
        y = torch.empty_like(x)
        kernels.scale[1, 2](x, y, 2.0)
        return y

    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return double(x)

    x, operator = torch.ones(2, device=device), cupola.torch.op(double)
    for function in lambda x: operator(x), lambda x: Double.apply(x):
        assert torch.jit.trace(function, x)(x + 1).tolist() == [4, 4]
    with pytest.raises(RuntimeError, match="would leave this launch or copy out"):
        torch.jit.trace(double, x)


def test_an_operator_with_effects_that_torch_cannot_see_runs_and_is_not_compiled(device):
    counter = cupola.module("__device__ int calls; __global__ void count(float* x) { *x = ++calls; }")
    outside = cupola.zeros(1, "float32")

    def counted(x):
        y = torch.empty_like(x)
        counter.count[1, 1](y)
        return y

    def writes_outside(x):
        kernels.scale[1, 1](x, outside, 2.0)
        return x + 1

    def reads_address(x):
        y = torch.empty_like(x)
        kernels.scale[1, 1](outside.ptr, y, 2.0)
        return y

    x = torch.ones(1, device=device)
    for function, result, message in [
        (counted, 1, "shares a __device__ variable"),
        (writes_outside, 2, "writes argument 2, which is no tensor"),
        (reads_address, 4, "raw address in argument 1"),
    ]:
        operator = cupola.torch.op(function)
        assert operator(x).item() == result
        with pytest.raises(Exception, match=message):
            torch.compile(operator, backend=BACKEND, fullgraph=True)(x)


def test_a_write_to_an_input_must_be_declared(device):
    def double(x, out):
        kernels.scale[1, 2](x, out[1:], 2.0)

    def by_torch(x):
        return scaled(x.add_(1))

    x, out = torch.ones(2, device=device), torch.zeros(3, device=device)
    declared = cupola.torch.op(double, mutates=["out"])
    torch.compile(lambda: declared(x, out), fullgraph=True, backend=BACKEND)()
    assert out.tolist() == [0, 2, 2]
    for wrong, args in (cupola.torch.op(double, mutates="x"), (x, out)), (cupola.torch.op(by_torch), (x,)):
        with pytest.raises(Exception, match="writes its input"):
            torch.compile(lambda wrong, args: wrong(*args), fullgraph=True, backend=BACKEND)(wrong, args)


def test_a_launch_that_torch_would_cache_unseen_is_refused(device):
    operator = cupola.torch.op(scaled)
    operator.register_autograd(lambda ctx, grad: (scaled(grad.contiguous()), None))
    x = torch.ones(2, device=device, requires_grad=True)
    assert torch.autograd.grad(operator(x).sum(), x)[0].tolist() == [2, 2]
    with pytest.raises(Exception, match="an edit would go unnoticed"):
        torch.compile(lambda x: operator(x), backend=BACKEND)(x).sum().backward()


def test_an_exported_operator_runs_in_a_new_process(device, ops, run_staged, tmp_path):
    class Model(torch.nn.Module):
        def forward(self, x):
            return ops.rmsnorm(x, x[0] * 2)

    shapes = [{0: torch.export.Dim("rows", max=100)}]
    program = torch.export.export(Model(), (torch.ones(3, 4, device=device),), dynamic_shapes=shapes)
    torch.export.save(program, tmp_path / "model.pt2")
    code = """
        import torch_ops
        print(torch.export.load("model.pt2").module()(torch.ones(9, 4, device=DEVICE)).sum().item())
    """
    assert float(run_staged(code)) == pytest.approx(72)


def test_an_edit_is_never_hidden_by_torchs_caches(run_staged, tmp_path):
    (tmp_path / "k.cu").write_text('#include "body.h"\n__global__ void k(float* x, float* y) { BODY; }')
    code = """
        ops = cupola.module("k.cu")

        def through(x):
            y = torch.empty_like(x)
            ops.k[1, 1](x.clone(), y)
            return y

        operator = cupola.torch.op(through, backward=lambda grad, x: through(grad))

        @torch.compile(fullgraph=True)
        def function(x, other):
            y = torch.empty_like(other)
            ops.k[1, 1](other, y)
            return operator(x), y

        x, other = torch.ones(1, device=DEVICE, requires_grad=True), torch.ones(1, device=DEVICE)
        result, y = function(x, other)
        result.backward()
        hits = torch._dynamo.utils.counters["aot_autograd"]["autograd_cache_hit"]
        print(*(int(each.item()) for each in (result, x.grad, y, other)), hits)
    """
    for body, expected in ("*y = 2 * *x", "2 2 2 1 0"), ("*y = 3 * *x", "3 3 3 1 1"), ("*y = *x += 4", "5 5 5 5 0"):
        (tmp_path / "body.h").write_text(f"#define BODY {body}\n")
        assert run_staged(code) == expected


@pytest.mark.gpu
@pytest.mark.parametrize("compiled", [False, True])
def test_autocast_casts_where_the_operator_asks(device, ops, compiled):
    def layer(x, weight):
        hidden = x @ torch.eye(5, device=x.device)
        return ops.rmsnorm(hidden, weight), ops.swiglu(hidden, hidden)

    x, weight = inputs(device, "rmsnorm")
    with torch.autocast("cuda", torch.bfloat16):
        normal, gated = (torch.compile(layer, fullgraph=True) if compiled else layer)(x, weight)
    (normal.sum() + gated.sum()).backward()
    assert (normal.dtype, gated.dtype, weight.grad.dtype) == (torch.float32, torch.bfloat16, torch.float32)
    torch.testing.assert_close(normal, ops.rmsnorm(x, weight), atol=0.05, rtol=0.02)


@pytest.mark.gpu
@pytest.mark.parametrize("how", ["torch.cuda.graph", "reduce-overhead"])
def test_forward_and_backward_replay_in_a_cuda_graph(device, ops, how):
    def layer(x, weight):
        return ops.rmsnorm(x * 2, weight).square().sum()

    sample = inputs(device, "rmsnorm")
    if how == "reduce-overhead":
        graphed = torch.compile(layer, fullgraph=True, mode=how)
    else:
        graphed = torch.cuda.make_graphed_callables(layer, sample)
    for _ in range(5):
        leaves = inputs(device, "rmsnorm")
        torch.testing.assert_close(
            torch.autograd.grad(graphed(*leaves), leaves), torch.autograd.grad(layer(*leaves), leaves)
        )
