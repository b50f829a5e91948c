"""examples/stencil.py, with CuPy."""

import cupy
import numpy as np

SOURCE = """
__constant__ float weights[3];
extern "C" __global__ void stencil(const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = weights[0] * x[i] + weights[1] * x[i + 1] + weights[2] * x[i + 2];
}"""
ops = cupy.RawModule(code=SOURCE)

host = np.arange(1002, dtype="float32") ** 2
x, y = cupy.array(host), cupy.empty(1000, "float32")
cupy.ndarray(3, "float32", ops.get_global("weights"))[:] = cupy.array([1, -2, 1])
ops.get_function("stencil")(((y.size + 255) // 256,), (256,), (x, y, np.int32(y.size)))
np.testing.assert_allclose(y.get(), np.diff(host, 2))
