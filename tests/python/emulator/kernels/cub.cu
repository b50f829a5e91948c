#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

constexpr int kThreads = 128, kItems = 4;
using Items = int[kItems];

struct Less {
  __device__ bool operator()(int a, int b) const { return a < b; }
};

__device__ Items& items_of(int* x) { return reinterpret_cast<Items*>(x)[threadIdx.x]; }

template <cub::BlockReduceAlgorithm kAlgorithm>
__device__ void reduce(const int* x, int n, int* total) {
  using Reduce = cub::BlockReduce<int, kThreads, kAlgorithm>;
  __shared__ typename Reduce::TempStorage storage;
  const int sum = Reduce(storage).Sum(threadIdx.x < n ? x[threadIdx.x] : 0, n);
  if (threadIdx.x == 0) *total = sum;
}

__global__ void block_reduce(const int* x, int n, int* totals) {
  reduce<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(x, n, totals);
  reduce<cub::BLOCK_REDUCE_RAKING>(x, n, totals + 1);
  reduce<cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>(x, n, totals + 2);
}

// The last tile is partial, so some items are never loaded, and are scanned all the same.
template <cub::BlockScanAlgorithm kAlgorithm>
__device__ void scan(const int* x, int n, int* sums) {
  using Load = cub::BlockLoad<int, kThreads, kItems, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<int, kThreads, kAlgorithm>;
  using Store = cub::BlockStore<int, kThreads, kItems, cub::BLOCK_STORE_TRANSPOSE>;
  __shared__ union {
    typename Load::TempStorage load;
    typename Scan::TempStorage scan;
    typename Store::TempStorage store;
  } storage;
  int total = 0;
  auto carry = [&](int aggregate) { return (total += aggregate) - aggregate; };
  for (int start = 0; start < n; start += kThreads * kItems) {
    Items items;
    Load(storage.load).Load(x + start, items, n - start);
    __syncthreads();
    Scan(storage.scan).InclusiveSum(items, items, carry);
    __syncthreads();
    Store(storage.store).Store(sums + start, items, n - start);
    __syncthreads();
  }
}

__global__ void raking_scan(const int* x, int n, int* sums) { scan<cub::BLOCK_SCAN_RAKING>(x, n, sums); }
__global__ void scan_by_warps(const int* x, int n, int* sums) { scan<cub::BLOCK_SCAN_WARP_SCANS>(x, n, sums); }

__global__ void radix_sort(int* keys, int* values) {
  using Sort = cub::BlockRadixSort<int, kThreads, kItems, int>;
  __shared__ Sort::TempStorage storage;
  Sort(storage).Sort(items_of(keys), items_of(values));
}

__global__ void merge_sort(int* keys, int* values) {
  using Sort = cub::BlockMergeSort<int, kThreads, kItems, int>;
  __shared__ Sort::TempStorage storage;
  Sort(storage).StableSort(items_of(keys), items_of(values), Less());
}

__global__ void block_histogram(int* x, unsigned* counts) {
  using Histogram = cub::BlockHistogram<int, kThreads, kItems, 64>;
  __shared__ Histogram::TempStorage storage;
  __shared__ unsigned bins[64];
  Histogram(storage).Histogram(items_of(x), bins);
  __syncthreads();
  if (threadIdx.x < 64) counts[threadIdx.x] = bins[threadIdx.x];
}

__global__ void flag_rises(int* x, int* flags) {
  using Discontinuity = cub::BlockDiscontinuity<int, kThreads>;
  __shared__ Discontinuity::TempStorage storage;
  Discontinuity(storage).FlagHeads(items_of(flags), items_of(x), Less());
}

__global__ void warp_sort(int* keys) {
  using Sort = cub::WarpMergeSort<int, kItems, 16>;
  __shared__ Sort::TempStorage storage[kThreads / 16];
  Sort(storage[threadIdx.x / 16]).Sort(items_of(keys), Less());
}

__global__ void warp_scan(const double* x, double* sums) {
  __shared__ cub::WarpScan<double>::TempStorage storage[kThreads / 32];
  cub::WarpScan<double>(storage[threadIdx.x / 32]).InclusiveSum(x[threadIdx.x], sums[threadIdx.x]);
}

// With a size that is no power of two, CUB goes through shared memory.
__global__ void odd_warp_sum(const int* x, int* totals) {
  using Reduce = cub::WarpReduce<int, 7>;
  __shared__ Reduce::TempStorage storage[kThreads / 32];
  if (threadIdx.x % 32 >= 7) return;
  const int sum = Reduce(storage[threadIdx.x / 32]).Sum(x[threadIdx.x]);
  if (threadIdx.x % 32 == 0) totals[threadIdx.x / 32] = sum;
}
