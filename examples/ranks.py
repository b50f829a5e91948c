"""Each rank picks its GPU and orders kernels with NCCL's work. Usage: torchrun --nproc-per-node=gpu ranks.py"""

import os

import torch
import torch.distributed as dist

import cupola

SOURCE = """
__global__ void add(float* x, float value, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += value;
}
"""

gpu = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(gpu)
dist.init_process_group("nccl", device_id=gpu)
rank, ranks = dist.get_rank(), dist.get_world_size()

# The ranks share one compile cache. They could race safely; letting one go first only saves the others' compiles.
if rank == 0:
    cupola.kernel(SOURCE, "add", device=gpu.index)
dist.barrier()
add = cupola.kernel(SOURCE, "add", device=gpu.index)

# Launches go to torch's current stream, which NCCL waits for and which waits for NCCL.
with torch.cuda.stream(torch.cuda.Stream()):
    x = torch.zeros(1024, device=gpu)
    add[4, 256](x, rank + 1, x.numel())
    dist.all_reduce(x)
    add[4, 256](x, 0.5, x.numel())
    assert x.eq(ranks * (ranks + 1) / 2 + 0.5).all()

print(f"Rank {rank} of {ranks} has the right sum.")
dist.destroy_process_group()
