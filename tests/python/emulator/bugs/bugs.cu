// Each kernel has one bug, which FIXED takes out. A comment "fault" marks each line that its report must name.
#include <cooperative_groups.h>
#include <cuda_pipeline_primitives.h>

#include <cassert>

#ifdef FIXED
#define BUG(wrong, right) right
#else
#define BUG(wrong, right) wrong
#endif

// Each is given three allocations of 256 ints: x holds 0, 1, 2 and so on, y holds zeros, and blank was never written.
#define KERNEL(name) extern "C" __global__ void name(int* x, int* y, int* blank, int n)

constexpr unsigned kWarp = 0xffffffff;

// Bounds, alignment and lifetime

KERNEL(write_past_the_end) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (BUG(i <= n, i < n)) y[i] = i;  // fault
}

KERNEL(read_before_the_start) {
  const int i = threadIdx.x;
  const int left = x[BUG(i - 1, max(i - 1, 0))];  // fault
  y[i] = left;
}

KERNEL(one_byte_too_far) {
  char* text = reinterpret_cast<char*>(y);
  text[BUG(4 * n, 4 * n - 1)] = 0;  // fault
}

KERNEL(wrong_pitch) {
  const int row = threadIdx.x / 16, column = threadIdx.x % 16;
  y[row * BUG(64, 16) + column] = 1;  // fault
}

KERNEL(vector_over_the_end) {
  if (BUG(threadIdx.x < n, threadIdx.x < n / 4)) reinterpret_cast<int4*>(y)[threadIdx.x] = {};  // fault
}

KERNEL(atomic_past_the_end) {
  atomicAdd(&y[BUG(x[threadIdx.x] + 1, x[threadIdx.x])], 1);  // fault
}

KERNEL(null_pointer) {
  int* target = reinterpret_cast<int**>(y)[0];
  if (BUG(true, target != nullptr)) *target = 1;  // fault
}

KERNEL(shared_overrun) {
  __shared__ int tile[BUG(64, 65)];
  tile[threadIdx.x + 1] = 1;  // fault
  __syncthreads();
  y[threadIdx.x] = tile[1 + x[threadIdx.x] / 2];
}

KERNEL(shared_overrun_into_a_neighbour) {
  __shared__ int first[64], second[64];
  first[threadIdx.x] = second[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  const int next = first[BUG(threadIdx.x + 1, (threadIdx.x + 1) % 64)];  // fault
  y[threadIdx.x] = next + second[63 - threadIdx.x];
}

// The launch gives 256 bytes.
KERNEL(too_little_dynamic_shared) {
  extern __shared__ int dynamic[];
  if (threadIdx.x < BUG(256, 64)) dynamic[threadIdx.x] = 1;  // fault
  __syncthreads();
  y[threadIdx.x] = dynamic[0];
}

__device__ int table[10];

KERNEL(global_variable_overrun) {
  if (threadIdx.x < BUG(11, 10)) table[threadIdx.x] = 1;  // fault
}

__constant__ int weights[4] = {1, 2, 3, 4};

KERNEL(constant_overrun) {
  const int weight = weights[x[threadIdx.x] % BUG(5, 4)];  // fault
  y[threadIdx.x] = weight;
}

KERNEL(local_overrun) {
  int counts[8] = {};
  for (int i = 0; i < n; ++i) ++counts[x[i] % BUG(9, 8)];  // fault
  y[threadIdx.x] = counts[threadIdx.x % 8];
}

KERNEL(misaligned_vector) {
  reinterpret_cast<int4*>(y + BUG(1, 4))[threadIdx.x] = make_int4(n, n, n, n);  // fault
}

KERNEL(misaligned_shared) {
  __shared__ __align__(8) char bytes[512];
  reinterpret_cast<int*>(bytes + x[BUG(2, 4)])[threadIdx.x] = 1;  // fault
  __syncthreads();
  y[threadIdx.x] = bytes[8];
}

KERNEL(heap_overrun) {
  volatile int* numbers = static_cast<int*>(malloc(BUG(n, n * sizeof(int))));
  for (int i = 0; i < n; ++i) numbers[i] = i;  // fault
  free(const_cast<int*>(numbers));
}

KERNEL(heap_use_after_free) {
  volatile int* number = static_cast<int*>(malloc(sizeof(int)));
  *number = 1;
  BUG(free(const_cast<int*>(number)), );
  const int value = *number;  // fault
  y[0] = value;
}

KERNEL(double_free) {
  void* memory = malloc(n);
  reinterpret_cast<void* volatile*>(y)[0] = memory;
  BUG(free(reinterpret_cast<void* volatile*>(y)[0]), );
  free(memory);  // fault
}

// The host has freed x.
KERNEL(use_after_free) {
  const int value = x[threadIdx.x];  // fault
  y[threadIdx.x] = value;
}

// x is ordinary host memory.
KERNEL(host_pointer) {
  const int value = x[threadIdx.x];  // fault
  y[threadIdx.x] = value;
}

KERNEL(failed_assertion) {
  assert(x[threadIdx.x] < BUG(40, n));  // fault
}

// Values that were never written

KERNEL(unwritten_decides_a_branch) {
  const int flag = BUG(blank, x)[threadIdx.x];  // fault
  if (flag > 3) atomicAdd(y, 1);
}

KERNEL(unwritten_index) {
  const int index = BUG(blank, x)[threadIdx.x];  // fault
  y[threadIdx.x] = x[index & 255];
}

KERNEL(sum_never_cleared) {
  BUG(blank, y)[threadIdx.x] += x[threadIdx.x];  // fault
  y[threadIdx.x] = BUG(blank, y)[threadIdx.x];
}

KERNEL(shared_counts_never_cleared) {
  __shared__ int counts[64];
  BUG(, counts[threadIdx.x] = 0);
  __syncthreads();
  atomicAdd(&counts[x[threadIdx.x] % 8], 1);  // fault
  __syncthreads();
  if (threadIdx.x < 8) y[threadIdx.x] = counts[threadIdx.x];
}

KERNEL(halo_never_loaded) {
  __shared__ int tile[65];
  tile[threadIdx.x] = x[threadIdx.x];
  BUG(, tile[64] = x[64]);
  __syncthreads();
  const int right = tile[threadIdx.x + 1];  // fault
  y[threadIdx.x] = right - tile[threadIdx.x];
}

KERNEL(tail_of_a_tile_of_shorts) {
  __shared__ short tile[64];
  if (threadIdx.x < BUG(61, 64)) tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  reinterpret_cast<short*>(y)[threadIdx.x] = tile[63 - threadIdx.x];  // fault
}

KERNEL(unwritten_through_a_shuffle) {
  __shared__ int of_warp[32];
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = x[threadIdx.x];
  __syncthreads();
  if (threadIdx.x >= 32) return;
  int sum = BUG(true, threadIdx.x < blockDim.x / 32) ? of_warp[threadIdx.x] : 0;  // fault
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(kWarp, sum, step);
  if (threadIdx.x == 0) y[0] = sum;
}

// Races

KERNEL(no_barrier_before_reading) {
  __shared__ int tile[64];
  tile[threadIdx.x] = x[threadIdx.x];  // fault
  BUG(, __syncthreads());
  const int mirrored = tile[63 - threadIdx.x];  // fault
  y[threadIdx.x] = mirrored;
}

KERNEL(no_barrier_before_overwriting) {
  __shared__ int tile[64];
  int sum = 0;
  for (int start = 0; start < n; start += 64) {
    tile[threadIdx.x] = x[start + threadIdx.x];  // fault
    __syncthreads();
    sum += tile[63 - threadIdx.x];  // fault
    BUG(, __syncthreads());
  }
  y[threadIdx.x] = sum;
}

KERNEL(lanes_assumed_in_step) {
  __shared__ int tile[32];
  tile[threadIdx.x] = x[threadIdx.x];  // fault
  BUG(, __syncwarp());
  const int neighbour = tile[threadIdx.x ^ 1];  // fault
  y[threadIdx.x] = neighbour;
}

KERNEL(syncwarp_between_warps) {
  __shared__ int tile[64];
  tile[threadIdx.x] = x[threadIdx.x];  // fault
  BUG(__syncwarp(), __syncthreads());
  const int other = tile[threadIdx.x ^ 32];  // fault
  y[threadIdx.x] = other;
}

KERNEL(scan_in_place) {
  __shared__ int sums[64];
  int sum = sums[threadIdx.x] = x[threadIdx.x];
  for (int step = 1; step < 64; step *= 2) {
    __syncthreads();
    if (threadIdx.x >= step) sum += sums[threadIdx.x - step];  // fault
    BUG(, __syncthreads());
    sums[threadIdx.x] = sum;  // fault
  }
  y[threadIdx.x] = sum;
}

KERNEL(shared_count_without_atomics) {
  __shared__ int counts[64];
  counts[threadIdx.x] = 0;
  __syncthreads();
  int* count = &counts[x[threadIdx.x] % 32];
  BUG(++*count, atomicAdd(count, 1));  // fault
  __syncthreads();
  y[threadIdx.x] = counts[threadIdx.x];
}

KERNEL(cleared_while_counting) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;  // fault
  BUG(, __syncthreads());
  atomicAdd(&count, x[threadIdx.x]);  // fault
  __syncthreads();
  y[threadIdx.x] = count;
}

KERNEL(copy_never_awaited) {
  __shared__ int tile[64];
  __pipeline_memcpy_async(&tile[threadIdx.x], &x[threadIdx.x], 4);  // fault
  __pipeline_commit();
  BUG(, __pipeline_wait_prior(0));
  __syncthreads();
  const int mirrored = tile[63 - threadIdx.x];
  y[threadIdx.x] = mirrored;
}

KERNEL(global_sum_without_atomics) {
  if (threadIdx.x == 0) BUG(y[0] += x[blockIdx.x + 1], atomicAdd(y, x[blockIdx.x + 1]));  // fault
}

KERNEL(block_index_forgotten) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[BUG(threadIdx.x, i)] = i;  // fault
}

KERNEL(stencil_in_place) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int next = x[(i + 1) % n];  // fault
  __syncthreads();
  BUG(x, y)[i] = next;  // fault
}

KERNEL(flag_without_a_fence) {
  if (blockIdx.x == 0) {
    x[0] = 42;  // fault
    BUG(, __threadfence());
    atomicExch(y, 1);
  } else {
    while (atomicAdd(y, 0) == 0) {
    }
    BUG(, __threadfence());
    const int message = x[0];  // fault
    y[1] = message;
  }
}

KERNEL(a_lock_for_each_block) {
  int* lock = &y[BUG(blockIdx.x, 0)];
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  ++x[0];  // fault
  __threadfence();
  atomicExch(lock, 0);
}

// Barriers and deadlocks

KERNEL(barrier_in_a_branch) {
  if (BUG(threadIdx.x < 16, true)) {
    y[threadIdx.x] = 1;
    __syncthreads();  // fault
  }
  y[64 + threadIdx.x] = 2;
  __syncthreads();
}

KERNEL(barrier_gone_around) {
  if (BUG(threadIdx.x < 16, true)) {
    y[threadIdx.x] = 1;
    __syncthreads();  // fault
  }
  y[64 + threadIdx.x] = x[threadIdx.x];  // fault
}

KERNEL(barrier_in_an_uneven_loop) {
  for (int i = BUG(threadIdx.x, 0); i < 100; i += 64) {
    y[threadIdx.x] += i;
    __syncthreads();  // fault
  }
  y[64 + threadIdx.x] = 2;
  __syncthreads();
}

KERNEL(shuffle_in_a_branch) {
  if (threadIdx.x < 16) {
    const int first = __shfl_sync(BUG(kWarp, 0xffff), x[threadIdx.x], 0);  // fault
    y[threadIdx.x] = first;
  }
  __syncthreads();
}

KERNEL(lane_missing_from_its_mask) {
  const unsigned odd = __ballot_sync(BUG(0xffff, kWarp), x[threadIdx.x] % 2);  // fault
  y[threadIdx.x] = odd;
}

KERNEL(barrier_counts_too_many) {
  if (threadIdx.x < 32) asm volatile("bar.sync 1, %0;" ::"n"(BUG(64, 32)));  // fault
  __syncthreads();
}

KERNEL(lock_never_released) {
  while (atomicCAS(y, 0, 1) != 0) continue;  // fault
  BUG(, atomicExch(y, 0));
}

KERNEL(flag_set_after_the_barrier) {
  __shared__ volatile int ready;
  ready = 0;
  __syncthreads();
  BUG(, if (threadIdx.x == 0) ready = 1);
  while (threadIdx.x == 32 && ready == 0) continue;  // fault
  __syncthreads();
  ready = 1;
}

KERNEL(block_waits_for_ever) {
  __shared__ int is_ready;
  do {
    __syncthreads();
    if (threadIdx.x == 0) is_ready = *static_cast<volatile int*>(BUG(y, x + 1));  // fault
    __syncthreads();
  } while (!is_ready);
}

KERNEL(grid_sync_in_a_branch) {
  if (BUG(blockIdx.x > 0, true)) cooperative_groups::this_grid().sync();  // fault
}

// Streams. The host's part has the bug.

KERNEL(two_streams_write) {
  y[threadIdx.x] = n;  // fault
}

KERNEL(read_before_the_copy_ends) {
  const int value = x[threadIdx.x];  // fault
  y[threadIdx.x] = value;
}
