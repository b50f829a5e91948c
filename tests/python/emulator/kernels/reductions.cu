constexpr unsigned kWarp = 0xffffffff;

template <class T>
__device__ T warp_sum(T value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(kWarp, value, step);
  return value;
}

__global__ void tree_sum(const int* x, int n, int* total) {
  extern __shared__ int partial[];
  const int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  partial[t] = i < n ? x[i] : 0;
  for (int step = blockDim.x / 2; step > 0; step /= 2) {
    __syncthreads();
    if (t < step) partial[t] += partial[t + step];
  }
  if (t == 0) atomicAdd(total, partial[0]);
}

__global__ void shuffle_sum(const int* x, int n, int* total) {
  __shared__ int of_warp[32];
  int sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += x[i];
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  sum = warp_sum(threadIdx.x < blockDim.x / 32 ? of_warp[threadIdx.x] : 0);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

// Only __syncwarp orders the steps.
__global__ void syncwarp_sum(const int* x, int n, int* total) {
  __shared__ int partial[256];
  const int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  int sum = i < n ? x[i] : 0;
  for (int step = 16; step > 0; step /= 2) {
    partial[t] = sum;
    __syncwarp();
    sum += partial[t ^ step];
    __syncwarp();
  }
  if (t % 32 == 0) atomicAdd(total, sum);
}

__global__ void redux_sum(const int* x, int n, int* total) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned present = __ballot_sync(kWarp, i < n);
  if (i >= n) return;
  const int sum = __reduce_add_sync(present, x[i]);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

__device__ unsigned finished_blocks;
__device__ int of_block[64];

// The block that finishes last adds up the others' sums.
__global__ void last_block_sum(const int* x, int n, int* total) {
  __shared__ int sum;
  __shared__ bool last;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  if (i < n) atomicAdd(&sum, x[i]);
  __syncthreads();
  if (threadIdx.x == 0) {
    of_block[blockIdx.x] = sum;
    __threadfence();
    last = atomicInc(&finished_blocks, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (last && threadIdx.x < gridDim.x) atomicAdd(total, of_block[threadIdx.x]);
}

__global__ void dot(const double* x, const double* y, int n, double* total) {
  double sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += x[i] * y[i];
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

// The usual loop, whose first read is a plain one.
__global__ void float_maximum(const float* x, int n, int* maximum) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int seen = *maximum, assumed;
  do {
    assumed = seen;
    seen = atomicCAS(maximum, assumed, __float_as_int(fmaxf(x[i], __int_as_float(assumed))));
  } while (seen != assumed);
}

__global__ void histogram(const unsigned char* bytes, int n, unsigned* counts) {
  __shared__ unsigned local[256];
  for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) local[bin] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&local[bytes[i]], 1);
  __syncthreads();
  for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) atomicAdd(&counts[bin], local[bin]);
}

// Many threads store the same value, in shared and in global memory.
__global__ void any_negative(const int* x, int n, int* found) {
  __shared__ bool in_block;
  in_block = false;
  __syncthreads();
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && x[i] < 0) in_block = true;
  __syncthreads();
  if (in_block) *found = 1;
}

__global__ void count_positive(const int* x, int n, int* counts) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int count = __syncthreads_count(i < n && x[i] > 0);
  if (threadIdx.x == 0) counts[blockIdx.x] = count;
}
