"""Train a transformer whose RMSNorm and SwiGLU are Cupola kernels, and compare its loss with plain torch's.

Under `torchrun --nproc-per-node 2 train_torch.py` it trains with DistributedDataParallel.
"""

import os
import sys

import torch
import torch.distributed as distributed
from torch_model import VOCABULARY, Layer, Transformer, plain_rmsnorm, plain_swiglu
from torch_ops import rmsnorm, swiglu

# The most that the two losses, which start above 4, may differ at any step.
TOLERANCES = {"float32": 1e-3, "bfloat16": 5e-2}
RANK = int(os.environ.get("RANK", 0))


def train(norm: Layer, activation: Layer, dtype: str, *, compiled: bool = False) -> torch.Tensor:
    torch.manual_seed(0)
    model = Transformer(norm, activation).to("cuda", getattr(torch, dtype))
    if distributed.is_initialized():
        model = torch.nn.parallel.DistributedDataParallel(model)
    if compiled:
        # DistributedDataParallel's own Python cannot be traced, and breaks the graph before the model.
        model = torch.compile(model, fullgraph=not distributed.is_initialized())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    torch.manual_seed(1 + RANK)
    losses = []
    for _ in range(40):
        tokens = (torch.randint(VOCABULARY, (8, 1), device="cuda") + 3 * torch.arange(33, device="cuda")) % VOCABULARY
        loss = model(tokens)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)


def main() -> None:
    if "RANK" in os.environ:
        gpus = torch.cuda.device_count()
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % gpus)
        # NCCL wants a GPU for each process.
        distributed.init_process_group("nccl" if int(os.environ["LOCAL_WORLD_SIZE"]) <= gpus else "gloo")
    for dtype in sys.argv[1:] or TOLERANCES:
        plain = train(plain_rmsnorm, plain_swiglu, dtype)
        for mode in "eager", "compiled":
            losses = train(rmsnorm, swiglu, dtype, compiled=mode == "compiled")
            gap = (losses - plain).abs().max()
            print(f"{dtype}, {mode}: loss {losses[0]:.3f} to {losses[-1]:.3f}, within {gap:.1e} of plain torch's")
            assert gap <= TOLERANCES[dtype] and losses[-1] < losses[0] / 2
    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
