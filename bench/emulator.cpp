// The emulator's workloads as scalar C++. Each takes the arguments of its kernel in emulator.cu.

#ifdef __clang__
#define SCALAR _Pragma("clang loop vectorize(disable)")
#else
#pragma GCC optimize("no-tree-vectorize")
#define SCALAR
#endif

extern "C" {

[[gnu::visibility("default")]] void saxpy(const float* x, const float* y, float* out, int n) {
  SCALAR for (int i = 0; i < n; ++i) out[i] = 2 * x[i] + y[i];
}

[[gnu::visibility("default")]] void matmul(const float* a, const float* b, float* out, int n) {
  for (int top = 0; top < n; top += 16) {
    for (int side = 0; side < n; side += 16) {
      float left[16][16], right[16][16], sums[16][16] = {};
      for (int start = 0; start < n; start += 16) {
        SCALAR for (int i = 0; i < 256; ++i) {
          left[i / 16][i % 16] = a[(top + i / 16) * n + start + i % 16];
          right[i / 16][i % 16] = b[(start + i / 16) * n + side + i % 16];
        }
        SCALAR for (int i = 0; i < 256; ++i) {
          for (int k = 0; k < 16; ++k) sums[i / 16][i % 16] += left[i / 16][k] * right[k][i % 16];
        }
      }
      SCALAR for (int i = 0; i < 256; ++i) out[(top + i / 16) * n + side + i % 16] = sums[i / 16][i % 16];
    }
  }
}

[[gnu::visibility("default")]] void mandelbrot(const float* /*unused*/, const float* /*unused*/, float* out, int n) {
  const float step = 3.0F / static_cast<float>(n);
  for (int row = 0; row < n; ++row) {
    for (int column = 0; column < n; ++column) {
      const float real = static_cast<float>(column) * step - 2, imaginary = static_cast<float>(row) * step - 1.5F;
      float x = 0, y = 0;
      int count = 0;
      for (; count < 256 && x * x + y * y < 4; ++count) {
        const float next = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next;
      }
      out[row * n + column] = static_cast<float>(count);
    }
  }
}
}
