#include <cub/block/block_histogram.cuh>

constexpr int kThreads = 256;
constexpr int kItems = 16;
constexpr size_t kTile = kThreads * kItems;

// Adds to counts[b] how often the byte b occurs. Launch 256 threads for each 4096 bytes.
__global__ void histogram(const unsigned char* bytes, size_t size, unsigned long long* counts) {
  using Histogram = cub::BlockHistogram<unsigned char, kThreads, kItems, 256, cub::BLOCK_HISTO_ATOMIC>;
  __shared__ Histogram::TempStorage scratch;
  __shared__ unsigned bins[256];

  const size_t start = blockIdx.x * kTile;
  unsigned char items[kItems];
  for (int i = 0; i < kItems; ++i) {
    const size_t at = start + i * kThreads + threadIdx.x;
    items[i] = at < size ? bytes[at] : 0;
  }
  Histogram(scratch).Histogram(items, bins);
  __syncthreads();

  // The last tile was padded with zeros.
  const size_t padding = threadIdx.x == 0 && start + kTile > size ? start + kTile - size : 0;
  atomicAdd(&counts[threadIdx.x], bins[threadIdx.x] - padding);
}
