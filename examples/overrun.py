"""A kernel that writes one element too many. A GPU lets that pass; `cupola debug overrun.py` does not."""

import cupola

ops = cupola.module(
    """
__global__ void fill(float* x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= n) x[i] = 1;
}""",
    name="fill.cu",
)

x, neighbour = cupola.zeros(128, "float32"), cupola.zeros(128, "float32")
ops.fill[1, 256](x, x.size)
print("The neighbour starts with", neighbour[0].item())
