#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <cuda/pipeline>

namespace cg = cooperative_groups;

__global__ void tile_scans(const int* x, int* sums) {
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  sums[threadIdx.x] = cg::inclusive_scan(tile, x[threadIdx.x]);
}

// A tile of two warps.
__global__ void wide_tile_maxima(const int* x, int* maxima) {
  const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  const int maximum = cg::reduce(tile, x[threadIdx.x], cg::greater<int>());
  if (tile.thread_rank() == 0) maxima[tile.meta_group_rank()] = maximum;
}

__global__ void sums_by_label(const int* labels, const float* x, float* sums) {
  const int label = labels[threadIdx.x];
  if (label < 0) return;
  const auto peers = cg::labeled_partition(cg::coalesced_threads(), label);
  const float sum = cg::reduce(peers, x[threadIdx.x], cg::plus<float>());
  if (peers.thread_rank() == 0) atomicAdd(&sums[label], sum);
}

__global__ void diffuse(int* x, int steps) {
  const auto grid = cg::this_grid();
  const int i = grid.thread_rank(), n = grid.size();
  while (steps-- > 0) {
    const int sum = x[(i + 1) % n] + x[(i + n - 1) % n];
    grid.sync();
    x[i] = sum;
    grid.sync();
  }
}

// In the last two, each thread adds up the mirror image of its column.

__global__ void staged_sums(const int* x, int rows, int* sums) {
  __shared__ int stage[128];
  const auto block = cg::this_thread_block();
  int sum = 0;
  for (int row = 0; row < rows; ++row) {
    cg::memcpy_async(block, stage, x + row * 128, sizeof stage);
    cg::wait(block);
    sum += stage[127 - threadIdx.x];
    block.sync();
  }
  sums[threadIdx.x] = sum;
}

#pragma nv_diag_suppress static_var_with_dynamic_init

__global__ void pipelined_sums(const int* x, int rows, int* sums) {
  __shared__ __align__(16) int stages[2][128];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  const auto block = cg::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  int sum = 0;
  for (int row = 0, fetched = 0; row < rows; ++row) {
    for (; fetched < min(rows, row + 2); ++fetched) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, stages[fetched % 2], x + fetched * 128, cuda::aligned_size_t<16>(512), pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    sum += stages[row % 2][127 - threadIdx.x];
    pipeline.consumer_release();
  }
  sums[threadIdx.x] = sum;
}
