// The emulator's workloads. With a few macros, they are OpenCL's too.
#ifndef __OPENCL_VERSION__
#define KERNEL extern "C" __global__
#define GLOBAL
#endif

KERNEL void saxpy(GLOBAL const float* x, GLOBAL const float* y, GLOBAL float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 2 * x[i] + y[i];
}

KERNEL void matmul(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* out, int n) {
  __shared__ float left[16][16], right[16][16];
  const int x = threadIdx.x, y = threadIdx.y, column = blockIdx.x * 16 + x, row = blockIdx.y * 16 + y;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  out[row * n + column] = sum;
}

KERNEL void mandelbrot(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* out, int n) {
  const int column = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
  const float step = 3.0f / n, real = column * step - 2, imaginary = row * step - 1.5f;
  float x = 0, y = 0;
  int count = 0;
  for (; count < 256 && x * x + y * y < 4; ++count) {
    const float next = x * x - y * y + real;
    y = 2 * x * y + imaginary;
    x = next;
  }
  out[row * n + column] = count;
}
