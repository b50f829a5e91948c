"""Tunes a tiled matrix product over 48 candidates, each checked against NumPy. Give it a size, such as 2048."""

import sys
from typing import Any

import numpy as np

import cupola
from cupola.core import Device

# A block has SIDE x SIDE threads, and each computes ROWS x COLUMNS elements.
SOURCE = """
extern "C" __global__ void matmul(const float* a, const float* b, float* c, int n) {
  __shared__ float left[SIDE * ROWS][SIDE], right[SIDE][SIDE * COLUMNS];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * SIDE * ROWS + y, column = blockIdx.x * SIDE * COLUMNS + x;
  auto at = [n](const float* matrix, int i, int j) { return i < n && j < n ? matrix[i * n + j] : 0.0f; };
  float sums[ROWS][COLUMNS] = {};
  for (int start = 0; start < n; start += SIDE) {
    for (int i = 0; i < ROWS; ++i) left[y + i * SIDE][x] = at(a, row + i * SIDE, start + x);
    for (int j = 0; j < COLUMNS; ++j) right[y][x + j * SIDE] = at(b, start + y, column + j * SIDE);
    __syncthreads();
    for (int k = 0; k < SIDE; ++k)
      for (int i = 0; i < ROWS; ++i)
        for (int j = 0; j < COLUMNS; ++j) sums[i][j] += left[y + i * SIDE][k] * right[k][x + j * SIDE];
    __syncthreads();
  }
  for (int i = 0; i < ROWS; ++i)
    for (int j = 0; j < COLUMNS; ++j)
      if (row + i * SIDE < n && column + j * SIDE < n) c[(row + i * SIDE) * n + column + j * SIDE] = sums[i][j];
}"""
CANDIDATES = {"SIDE": [8, 16, 32], "ROWS": [1, 2, 4, 8], "COLUMNS": [1, 2, 4, 8]}


def tuned(candidates: Any, reference: Any = None) -> cupola.TunedKernel:
    return cupola.autotune(
        cupola.module(SOURCE).matmul,
        candidates,
        block=lambda config, *args: (config.SIDE, config.SIDE),
        over=lambda config, a, b, c, n: (-(-n // config.COLUMNS), -(-n // config.ROWS)),
        reference=reference,
    )


def main(n: int) -> None:
    a, b = np.random.default_rng(0).standard_normal((2, n, n), "float32")
    # The emulated GPU is slow, and its times mean nothing.
    candidates = {"SIDE": [8], "ROWS": [1, 2], "COLUMNS": [1, 2]} if cupola.is_emulated() else CANDIDATES
    matmul = tuned(candidates, reference=lambda a, b, c, n: a.numpy() @ b.numpy())
    args = cupola.array(a), cupola.array(b), cupola.zeros((n, n), "float32"), n
    matmul(*args)
    print(matmul.results[0])
    print("The best takes", cupola.bench(lambda: matmul(*args)))
    assert np.allclose(args[2].numpy(), a @ b, atol=0.05)


if __name__ == "__main__":
    print("On", Device().name)
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 24 if cupola.is_emulated() else 1024)
