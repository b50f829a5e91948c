"""The example's SwiGLU as an operator, beside the same with Triton and with load_inline. It needs torch and nvcc."""

import os
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

import torch

import cupola
from _table import Table, ratio, verdict
from _timing import interleave, python_loop
from peers import swiglu_inline, swiglu_triton

EXAMPLE = Path(__file__).parent.parent / "examples" / "transformer"
sys.path.insert(0, str(EXAMPLE))

import torch_model  # noqa: E402
import torch_ops  # noqa: E402

SOURCE = (EXAMPLE / "kernels.cu").read_text()


def seconds_to_result(make, gate):
    start = time.perf_counter()
    operator = make()
    result = operator(gate, gate)
    torch.cuda.synchronize()
    elapsed = time.perf_counter() - start
    torch.testing.assert_close(result, torch_model.plain_swiglu(gate, gate), atol=0.02, rtol=0.02)
    return elapsed, operator


def edited():
    """A source that no cache has seen, as a new operator."""
    kernels = cupola.module(f"{SOURCE}\n__global__ void edit_{uuid.uuid4().hex}() {{}}")

    @cupola.torch.op
    def swiglu(gate, up):
        y = gate.new_empty(gate.shape)
        kernels.swiglu.over((y.numel() + 7) // 8)(gate, up, y, y.numel())
        return y

    return swiglu


def step_with(swiglu, mode):
    torch.manual_seed(0)
    model = torch_model.Transformer(torch_model.plain_rmsnorm, swiglu, width=1024, depth=2).to("cuda", torch.bfloat16)
    tokens = torch.randint(torch_model.VOCABULARY, (16, 1025), device="cuda")
    function = torch.compile(model, fullgraph=True, mode=mode)
    step = python_loop("model.zero_grad(); function(tokens).backward()", model=model, function=function, tokens=tokens)
    return lambda count: (step(count), torch.cuda.synchronize())


def main() -> None:
    os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*torch.cuda.get_device_capability())
    gate = torch.randn(1024, device="cuda", dtype=torch.bfloat16)
    with tempfile.TemporaryDirectory() as folder:
        built, inline = seconds_to_result(lambda: swiglu_inline.build(SOURCE, str(cupola.include_dir()), folder), gate)
    edits = {"load_inline": built, "Cupola": statistics.median(seconds_to_result(edited, gate)[0] for _ in range(5))}
    operators = {"Triton": swiglu_triton.swiglu, "load_inline": inline, "Cupola": torch_ops.swiglu}

    with Table(torch.cuda.get_device_name()) as table:
        names = {"x": gate, "y": torch.empty_like(gate), "kernels": torch_ops.kernels, "forward": swiglu_triton.forward}
        launches = {"Triton": "forward[(1,)](x, x, y, 1024, 1024)", "Cupola": "kernels.swiglu[1, 128](x, x, y, 1024)"}
        loops = {name: python_loop(statement, **names) for name, statement in launches.items()}
        medians = interleave(loops, count=300, rounds=60, settle=torch.cuda.synchronize)
        table.add("A bare launch", medians, verdict("Of Triton", ratio(medians, "Cupola"), most=0.5))

        for case, x in ("An eager call", gate), ("An eager call that needs grad", gate.clone().requires_grad_()):
            loops = {name: python_loop("operator(x, x)", operator=each, x=x) for name, each in operators.items()}
            medians = interleave(loops, count=200, rounds=30, settle=torch.cuda.synchronize)
            table.add(case, medians, verdict("Of Triton", ratio(medians, "Cupola"), most=1))

        medians = interleave({name: step_with(each, None) for name, each in operators.items()}, count=10, rounds=20)
        best = min(medians["Triton"], medians["load_inline"])
        table.add("A compiled step", medians, verdict("Of the better", medians["Cupola"] / best, most=1.03))
        table.add("From an edit to a result", edits, verdict("Of load_inline", ratio(edits, "Cupola"), most=0.05))


if __name__ == "__main__":
    main()
