#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/semaphore>

// In the first five, each thread adds one to a plain counter while it holds a lock.

__global__ void spin_lock(int* lock, int* counter) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  ++*counter;
  __threadfence();
  atomicExch(lock, 0);
}

__global__ void ticket_lock(int* tickets, int* counter) {
  cuda::atomic_ref<int, cuda::thread_scope_device> next(tickets[0]), served(tickets[1]);
  const int mine = next.fetch_add(1, cuda::memory_order_relaxed);
  while (served.load(cuda::memory_order_acquire) != mine) __nanosleep(20);
  ++*counter;
  served.store(mine + 1, cuda::memory_order_release);
}

__global__ void shared_lock(int*, int* counter) {
  __shared__ int lock, count;
  if (threadIdx.x == 0) lock = count = 0;
  __syncthreads();
  for (bool done = false; !done;) {
    if (atomicExch_block(&lock, 1) != 0) continue;
    __threadfence_block();
    ++count;
    __threadfence_block();
    atomicExch_block(&lock, 0);
    done = true;
  }
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(counter, count);
}

// One thread takes the lock for its block, whose threads then take turns.
__global__ void block_lock(int* lock, int* counter) {
  if (threadIdx.x == 0) {
    while (atomicCAS(lock, 0, 1) != 0) {
    }
    __threadfence();
  }
  for (int turn = 0; turn < blockDim.x; ++turn) {
    __syncthreads();
    if (turn == threadIdx.x) ++*counter;
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicExch(lock, 0);
  }
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> semaphore(1);

__global__ void semaphore_lock(int*, int* counter) {
  semaphore.acquire();
  ++*counter;
  semaphore.release();
}

// Open addressing, where a key of 0 marks a free slot.
__global__ void count_keys(const unsigned* keys, unsigned* slots, int* counts, unsigned size) {
  const unsigned key = keys[blockIdx.x * blockDim.x + threadIdx.x];
  for (unsigned slot = key * 2654435761u % size;; slot = (slot + 1) % size) {
    const unsigned held = atomicCAS(&slots[slot], 0, key);
    if (held != 0 && held != key) continue;
    atomicAdd(&counts[slot], 1);
    return;
  }
}

// Node i of a heap has the children 2i and 2i + 1. The thread that reaches a node second fills it in.
__global__ void sum_tree(int* nodes, int* visits) {
  for (int node = (gridDim.x * blockDim.x + blockIdx.x * blockDim.x + threadIdx.x) / 2; node > 0; node /= 2) {
    if (cuda::atomic_ref<int, cuda::thread_scope_device>(visits[node]).fetch_add(1, cuda::memory_order_acq_rel) == 0) {
      return;
    }
    nodes[node] = nodes[2 * node] + nodes[2 * node + 1];
  }
}

// In the next three, one warp hands rows of 32 to another, which adds them up.

__global__ void hand_over_by_named_barriers(const int* x, int rows, int* sums) {
  __shared__ int slot[32];
  const int lane = threadIdx.x % 32;
  int sum = 0;
  for (int row = 0; row < rows; ++row) {
    if (threadIdx.x < 32) {
      slot[lane] = x[row * 32 + lane];
      asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      sum += slot[lane];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
  if (threadIdx.x >= 32) sums[lane] = sum;
}

using Barrier = cuda::barrier<cuda::thread_scope_block>;
#pragma nv_diag_suppress static_var_with_dynamic_init

__global__ void hand_over_by_mbarriers(const int* x, int rows, int* sums) {
  __shared__ int slot[32];
  __shared__ Barrier filled, emptied;
  const int lane = threadIdx.x % 32;
  if (threadIdx.x == 0) {
    init(&filled, 64);
    init(&emptied, 64);
  }
  __syncthreads();
  int sum = 0;
  for (int row = 0; row < rows; ++row) {
    if (threadIdx.x < 32) {
      cuda::memcpy_async(&slot[lane], &x[row * 32 + lane], cuda::aligned_size_t<4>(4), filled);
      (void)filled.arrive();
      emptied.arrive_and_wait();
    } else {
      filled.arrive_and_wait();
      sum += slot[lane];
      (void)emptied.arrive();
    }
  }
  if (threadIdx.x >= 32) sums[lane] = sum;
}

__global__ void hand_over_by_flag(const int* x, int rows, int* sums) {
  __shared__ int slot[32];
  __shared__ volatile int turn;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  turn = 0;
  __syncthreads();
  int sum = 0;
  for (int row = 0; row < rows; ++row) {
    while (turn != warp) {
    }
    __threadfence_block();
    if (warp == 0) slot[lane] = x[row * 32 + lane];
    if (warp == 1) sum += slot[lane];
    __threadfence_block();
    __syncwarp();
    if (lane == 0) turn = 1 - warp;
    __syncwarp();
  }
  if (warp == 1) sums[lane] = sum;
}

// The first block waits for the last, so all must run at once.
__global__ void rotate_over_own_barrier(int* x, unsigned* arrivals) {
  const int n = gridDim.x * blockDim.x, i = blockIdx.x * blockDim.x + threadIdx.x;
  const int next = x[(i + blockDim.x) % n];
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicAdd(arrivals, 1);
    while (atomicAdd(arrivals, 0) < gridDim.x) {
    }
    __threadfence();
  }
  __syncthreads();
  x[i] = next;
}

__global__ void answer_the_host(volatile int* mailbox) {
  mailbox[0] = 1;
  __threadfence_system();
  while (mailbox[1] == 0) {
  }
  mailbox[2] = 2 * mailbox[1];
}
