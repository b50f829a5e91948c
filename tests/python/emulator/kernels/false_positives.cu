// Right kernels that a check could take for wrong ones.

// The compiler merges the two stores.
__global__ void early_return(const int* x, int* y) {
  __shared__ int tile[32];
  if (threadIdx.x >= 32) {
    y[threadIdx.x] = 0;
    return;
  }
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  y[threadIdx.x] = tile[31 - threadIdx.x];
}

__global__ void return_from_a_loop(const int* x, int* y) {
  for (int step = 0; step < x[8]; ++step) {
    y[threadIdx.x] = step;
    if (threadIdx.x >= 32 && x[step] == 3) return;
    __syncthreads();
  }
}

__device__ __noinline__ long long now() { return clock64(); }

__global__ void timed_wait(int* y) {
  __shared__ volatile int stop;
  stop = 0;
  for (const long long start = now(); !stop && now() - start < 50'000'000;) continue;
  *y = 7;
}

struct Mixed {
  char first;
  double middle;
  short last;
};

__global__ void padded_members(void* y) {
  __shared__ Mixed tile[64];
  tile[threadIdx.x].first = threadIdx.x;
  tile[threadIdx.x].middle = 1;
  tile[threadIdx.x].last = 2;
  __syncthreads();
  static_cast<Mixed*>(y)[threadIdx.x] = tile[63 - threadIdx.x];
}

struct alignas(32) Wide {
  int first;
  int last;
};

__global__ void padded_to_alignment(void* y) {
  __shared__ Wide tile[64];
  tile[threadIdx.x].first = threadIdx.x;
  tile[threadIdx.x].last = 2;
  __syncthreads();
  static_cast<Wide*>(y)[threadIdx.x] = tile[63 - threadIdx.x];
}

// As a compiler loads three aligned ints.
__global__ void widened_load(const int* x, int* y) {
  int a, b, c;
  asm("{ .reg .b32 unused; ld.v4.u32 {%0, %1, %2, unused}, [%3]; }" : "=r"(a), "=r"(b), "=r"(c) : "l"(x));
  *y = a + b + c;
}

struct Flags {
  unsigned low : 3;
  unsigned high : 5;
};

__global__ void bit_fields(const int* x, void* y) {
  Flags& flags = static_cast<Flags*>(y)[threadIdx.x];
  flags.low = x[threadIdx.x];
  flags.high = x[threadIdx.x] / 8;
}

// The first thread has no left neighbour, and sinf and powf branch on their arguments.
__global__ void masked_after_the_maths(const int* x, float* y) {
  __shared__ float tile[65];
  tile[threadIdx.x + 1] = x[threadIdx.x];
  __syncthreads();
  const float value = sinf(tile[threadIdx.x]) + powf(tile[threadIdx.x], 2.5f);
  y[threadIdx.x] = threadIdx.x > 0 ? value : 0;
}
