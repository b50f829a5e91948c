constexpr unsigned kWarp = 0xffffffff;
constexpr int kBlock = 128;

__global__ void hillis_steele(const int* x, int* sums) {
  __shared__ int rows[2][kBlock];
  const int t = threadIdx.x;
  int row = 0;
  rows[0][t] = x[t];
  for (int step = 1; step < kBlock; step *= 2, row ^= 1) {
    __syncthreads();
    rows[row ^ 1][t] = rows[row][t] + (t >= step ? rows[row][t - step] : 0);
  }
  sums[t] = rows[row][t];
}

__global__ void blelloch(const int* x, int* sums) {
  __shared__ int tree[kBlock];
  const int t = threadIdx.x;
  tree[t] = x[t];
  for (int step = 1; step < kBlock; step *= 2) {
    __syncthreads();
    const int right = (t + 1) * 2 * step - 1;
    if (right < kBlock) tree[right] += tree[right - step];
  }
  if (t == 0) tree[kBlock - 1] = 0;
  for (int step = kBlock / 2; step > 0; step /= 2) {
    __syncthreads();
    const int right = (t + 1) * 2 * step - 1;
    if (right >= kBlock) continue;
    const int left = tree[right - step];
    tree[right - step] = tree[right];
    tree[right] += left;
  }
  __syncthreads();
  sums[t] = tree[t] + x[t];
}

__device__ int block_scan(int value) {
  __shared__ int of_warp[kBlock / 32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  for (int step = 1; step < 32; step *= 2) {
    const int before = __shfl_up_sync(kWarp, value, step);
    if (lane >= step) value += before;
  }
  if (lane == 31) of_warp[warp] = value;
  __syncthreads();
  for (int other = 0; other < warp; ++other) value += of_warp[other];
  return value;
}

__global__ void shuffle_scan(const int* x, int* sums) { sums[threadIdx.x] = block_scan(x[threadIdx.x]); }

enum Status : int { kNothing, kAggregate, kPrefix };

// Tiles are handed out in the order in which blocks start, so a block waits only for blocks that are running.
__device__ int take_tile(int* next) {
  __shared__ int tile;
  if (threadIdx.x == 0) tile = atomicAdd(next, 1);
  __syncthreads();
  return tile;
}

// Decoupled look-back, in which a fence orders each tile's value before its flag.
__global__ void look_back_with_fences(const int* x, int* sums, int* next, volatile int* flags, int* values) {
  __shared__ int before;
  const int tile = take_tile(next), i = tile * kBlock + threadIdx.x;
  const int sum = block_scan(x[i]);
  if (threadIdx.x == kBlock - 1) {
    const auto publish = [&](Status status, int value) {
      values[2 * tile + status - 1] = value;
      __threadfence();
      flags[tile] = status;
    };
    publish(kAggregate, sum);
    int total = 0;
    for (int other = tile - 1, status = kNothing; other >= 0 && status != kPrefix; --other) {
      while ((status = flags[other]) == kNothing) {
      }
      __threadfence();
      total += values[2 * other + status - 1];
    }
    publish(kPrefix, total + sum);
    before = total;
  }
  __syncthreads();
  sums[i] = before + sum;
}

// Decoupled look-back, in which a warp reads 32 tiles at once, and a flag shares a word with its value.
__global__ void look_back_by_warp(const int* x, int* sums, int* next, volatile long long* words) {
  __shared__ int before;
  const int tile = take_tile(next), i = tile * kBlock + threadIdx.x, lane = threadIdx.x % 32;
  const int sum = block_scan(x[i]);
  const auto pack = [](Status status, int value) { return (long long)status << 32 | (unsigned)value; };
  if (threadIdx.x >= kBlock - 32) {
    if (lane == 31) words[tile] = pack(kAggregate, sum);
    int total = 0;
    unsigned prefixes = 0;
    for (int other = tile - 1 - lane; prefixes == 0; other -= 32) {
      long long word;
      do {
        word = other < 0 ? pack(kPrefix, 0) : words[other];
      } while (__any_sync(kWarp, word >> 32 == kNothing));
      prefixes = __ballot_sync(kWarp, word >> 32 == kPrefix);
      total += __reduce_add_sync(kWarp, prefixes == 0 || lane < __ffs(prefixes) ? (int)word : 0);
    }
    if (lane == 31) {
      words[tile] = pack(kPrefix, total + sum);
      before = total;
    }
  }
  __syncthreads();
  sums[i] = before + sum;
}

// One atomic serves all the lanes that happen to be active.
__global__ void keep_positive(const int* x, int n, int* kept, int* count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
  if (i >= n || x[i] <= 0) return;
  const unsigned active = __activemask();
  const int leader = __ffs(active) - 1;
  int first;
  if (lane == leader) first = atomicAdd(count, __popc(active));
  kept[__shfl_sync(active, first, leader) + __popc(active & ((1u << lane) - 1))] = x[i];
}
