"""A stencil whose weights are a __constant__ table, with no framework."""

import numpy as np

import cupola

ops = cupola.module("""
__constant__ float weights[3];
__global__ void stencil(const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = weights[0] * x[i] + weights[1] * x[i + 1] + weights[2] * x[i + 2];
}""")

host = np.arange(1002, dtype="float32") ** 2
x, y = cupola.array(host), cupola.empty(1000, "float32")
ops.weights = [1, -2, 1]
ops.stencil.over(y.size)(x, y, y.size)
np.testing.assert_allclose(y.numpy(), np.diff(host, 2))
