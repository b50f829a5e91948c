constexpr int kCount = 256;

__device__ void order(int& low, int& high) {
  if (low <= high) return;
  const int larger = low;
  low = high;
  high = larger;
}

__global__ void bitonic(int* keys) {
  __shared__ int tile[kCount];
  const int t = threadIdx.x;
  tile[t] = keys[t];
  for (int run = 2; run <= kCount; run *= 2) {
    for (int step = run / 2; step > 0; step /= 2) {
      __syncthreads();
      if (t & step) continue;
      t& run ? order(tile[t + step], tile[t]) : order(tile[t], tile[t + step]);
    }
  }
  __syncthreads();
  keys[t] = tile[t];
}

// In global memory, which a block's barrier orders too.
__global__ void odd_even(int* keys) {
  const int t = threadIdx.x;
  for (int round = 0; round < kCount; ++round) {
    if (t % 2 == round % 2 && t + 1 < kCount) order(keys[t], keys[t + 1]);
    __syncthreads();
  }
}

__global__ void merge(int* keys) {
  __shared__ int tile[kCount];
  int at = threadIdx.x;
  const int key = keys[at];
  for (int run = 1; run < kCount; run *= 2) {
    tile[at] = key;
    __syncthreads();
    const int* other = tile + ((at ^ run) & -run);
    int low = 0, high = run;
    while (low < high) {
      const int middle = (low + high) / 2;
      if (other[middle] < key || (other[middle] == key && at & run)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    at = (at & -2 * run) + at % run + low;
    __syncthreads();
  }
  keys[at] = key;
}

// Four bits a pass. Lanes with the same digit find each other with a match.
__global__ void radix(int* keys) {
  __shared__ unsigned tile[kCount];
  __shared__ int counts[16 * kCount / 32];
  const int t = threadIdx.x;
  unsigned key = keys[t] ^ 0x80000000;
  for (int shift = 0; shift < 32; shift += 4) {
    if (t < 16 * kCount / 32) counts[t] = 0;
    __syncthreads();
    const int digit = key >> shift & 15, slot = digit * (kCount / 32) + t / 32;
    const unsigned peers = __match_any_sync(0xffffffff, digit);
    int rank = __popc(peers & ((1u << t % 32) - 1));
    if (rank == 0) counts[slot] = __popc(peers);
    __syncthreads();
    for (int earlier = 0; earlier < slot; ++earlier) rank += counts[earlier];
    tile[rank] = key;
    __syncthreads();
    key = tile[t];
  }
  keys[t] = key ^ 0x80000000;
}

__device__ void quicksort(int* keys, int count) {
  if (count < 2) return;
  int smaller = 0;
  for (int i = 0; i < count; ++i) {
    if (keys[i] > keys[count - 1]) continue;
    const int key = keys[i];
    keys[i] = keys[smaller];
    keys[smaller++] = key;
  }
  quicksort(keys, smaller - 1);
  quicksort(keys + smaller, count - smaller);
}

// Each thread sorts a row of 8 in its local memory, and recurses to its own depth.
__global__ void sort_rows(int* keys) {
  int row[8];
  memcpy(row, keys + 8 * threadIdx.x, sizeof row);
  quicksort(row, 8);
  memcpy(keys + 8 * threadIdx.x, row, sizeof row);
}
