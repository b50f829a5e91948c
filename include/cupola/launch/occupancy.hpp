#pragma once

#include <cstddef>
#include <utility>

#include "cupola/launch/kernel.hpp"
#include "cupola/launch/launch_config.hpp"
#include "cupola/runtime/stream.hpp"

namespace cupola {

/// A launch that fills the GPU.
struct BlockSizeSuggestion {
  /// The fewest blocks that do so.
  int min_grid_size = 0;
  int max_block_size = 0;
};

/// How much of a kernel fits on the current GPU, or on a stream's. As for a launch, dynamic shared memory above 48 KiB
/// needs no opt-in.
class KernelOccupancy {
 public:
  /// Gives the dynamic shared memory, in bytes, for a size of block.
  using SharedMemoryOfBlock = std::size_t (*)(int block_size);

  /// Keeps the kernel loaded. Nothing is asked of the driver yet.
  explicit KernelOccupancy(Kernel kernel) : kernel_(std::move(kernel)) {}

  /// How many such blocks one multiprocessor can hold at once; 0 if not even one fits.
  int max_active_blocks_per_multiprocessor(int block_size, std::size_t dynamic_shared_memory_size) const;
  /// The size of block with the highest occupancy. A `block_size_limit` of 0 means the kernel's own.
  BlockSizeSuggestion max_potential_block_size(std::size_t dynamic_shared_memory_needed = 0,
                                               int block_size_limit = 0) const;
  /// The same, where the shared memory depends on the size of block.
  BlockSizeSuggestion max_potential_block_size_with(SharedMemoryOfBlock needed, int block_size_limit = 0) const;
  /// What each block can have with that many on a multiprocessor, up to `max_dynamic_shared_size_bytes`.
  std::size_t available_dynamic_shared_memory_per_block(int num_blocks_per_multiprocessor, int block_size) const;

  /// The most blocks that a cluster of this launch could have.
  int max_potential_cluster_size(const LaunchConfig& config, const Stream& stream) const;
  /// How many of this launch's clusters can run at once.
  int max_active_clusters(const LaunchConfig& config, const Stream& stream) const;

 private:
  Kernel kernel_;
};

}  // namespace cupola
