"""A row softmax over strided float32 and bfloat16 tensors, checked against torch's. It needs a GPU."""

import torch

import cupola

ops = cupola.module("""#include <cupola/kernel.cuh>
template <class T> __global__ void softmax(cupola::view<const T, 2> x, cupola::view<T, 2> y) {
  const long long row = blockIdx.x, n = x.extent(1);
  const float most = cupola::block_max(n, [&](auto j) { return float(x(row, j)); });
  const float sum = cupola::block_sum(n, [&](auto j) { return expf(float(x(row, j)) - most); });
  for (long long j = threadIdx.x; j < n; j += blockDim.x) y(row, j) = expf(float(x(row, j)) - most) / sum;
}""")

for dtype in torch.float32, torch.bfloat16:
    x = torch.randn(1000, 600, dtype=dtype, device="cuda").T[::2]
    y = torch.empty_like(x)
    ops.softmax[len(x), 256](x, y)
    torch.testing.assert_close(y, x.softmax(1))
