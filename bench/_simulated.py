"""The workloads of emulator.cu, for numba's simulator."""

import os

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"

from numba import cuda, float32


@cuda.jit
def saxpy(x, y, out, n):
    i = cuda.grid(1)
    if i < n:
        out[i] = 2 * x[i] + y[i]


@cuda.jit
def matmul(a, b, out, n):
    left = cuda.shared.array((16, 16), float32)
    right = cuda.shared.array((16, 16), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = 0
    for start in range(0, n, 16):
        left[y, x] = a[row * n + start + x]
        right[y, x] = b[(start + y) * n + column]
        cuda.syncthreads()
        for k in range(16):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    out[row * n + column] = total


@cuda.jit
def mandelbrot(a, b, out, n):
    column, row = cuda.grid(2)
    real, imaginary = column * 3 / n - 2, row * 3 / n - 1.5
    x = y = count = 0
    while count < 256 and x * x + y * y < 4:
        x, y, count = x * x - y * y + real, 2 * x * y + imaginary, count + 1
    out[row * n + column] = count
