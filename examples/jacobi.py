"""Solve a heat equation by Jacobi iteration, with the loop and its test for convergence both on the GPU.

One launch of the graph runs as many sweeps as it takes. The host hears nothing until the answer is there.
"""

import numpy as np

import cupola
from cupola.core import Device
from cupola.core.graph import capture

SOURCE = """
#include <cuda_device_runtime_api.h>

// One sweep for 5 u - (the four neighbours of u) = b, with 0 beyond the edges. Notes the largest change.
extern "C" __global__ void sweep(float* next, const float* u, const float* b, int n, float* change) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= n || y >= n) return;
  const auto at = [&](int i, int j) { return i < 0 || j < 0 || i >= n || j >= n ? 0.0f : u[j * n + i]; };
  const float value = (b[y * n + x] + at(x - 1, y) + at(x + 1, y) + at(x, y - 1) + at(x, y + 1)) / 5;
  next[y * n + x] = value;
  // Floats that are not negative are ordered as their bits are.
  atomicMax(reinterpret_cast<int*>(change), __float_as_int(fabsf(value - at(x, y))));
}

extern "C" __global__ void decide(cudaGraphConditionalHandle go_on, const float* change, float tolerance,
                                  int* sweeps, int limit) {
  *sweeps += 2;
  cudaGraphSetConditional(go_on, *change > tolerance && *sweeps < limit);
}
"""


def main(n: int = 512, tolerance: float = 1e-6) -> None:
    gpu = Device()
    stream = gpu.create_stream()
    sweep, decide = cupola.kernel(SOURCE, "sweep"), cupola.kernel(SOURCE, "decide")
    heat = np.random.default_rng(0).random((n, n), dtype=np.float32)
    b, u, scratch = (gpu.allocate(heat.nbytes, stream=stream) for _ in range(3))
    change, sweeps = (gpu.allocate(4, stream=stream) for _ in range(2))
    b.copy_from(heat, stream=stream)
    blocks = ((n + 15) // 16,) * 2

    with capture(stream) as solver:
        u.fill(0, stream=solver)
        sweeps.fill(0, stream=solver)
        go_on = solver.create_condition(default_value=1)
        with solver.while_loop(go_on) as body:
            sweep[blocks, (16, 16)](scratch, u, b, n, change)
            change.fill(0, stream=body)
            sweep[blocks, (16, 16)](u, scratch, b, n, change)
            decide[1, 1](go_on, change, tolerance, sweeps, 10_000)
    solver.complete().launch(stream)

    answer, count = np.empty_like(heat), np.empty(1, dtype=np.int32)
    u.copy_to(answer, stream=stream)
    sweeps.copy_to(count, stream=stream)
    edged = np.pad(answer, 1)
    residual = np.abs(5 * answer - edged[:-2, 1:-1] - edged[2:, 1:-1] - edged[1:-1, :-2] - edged[1:-1, 2:] - heat).max()
    print(f"{count[0]} sweeps in one launch; the largest residual is {residual:.1e}")
    if not residual < 20 * tolerance:
        raise SystemExit("the solver did not converge")


if __name__ == "__main__":
    main()
