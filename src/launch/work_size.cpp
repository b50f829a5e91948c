#include "cupola/launch/work_size.hpp"

#include <algorithm>
#include <bit>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_state.hpp"

namespace cupola {
namespace {

using Sizes = std::array<std::uint64_t, 3>;

constexpr std::uint64_t kWarp = 32;
constexpr std::uint64_t kUsualBlock = 256;
// Every GPU has these limits.
constexpr std::uint64_t kDeepestBlock = 64;
constexpr Sizes kLargestGrid{INT32_MAX, 65535, 65535};

/// A warp runs along x, so that it reads neighbouring elements. What y and z leave of the block goes to x again.
Sizes block_for(const Sizes& wanted, std::uint64_t most) {
  const auto fit = [&](int axis, std::uint64_t limit) { return std::bit_ceil(std::min(wanted[axis], limit)); };
  const std::uint64_t width = fit(0, std::min(kWarp, most));
  const std::uint64_t height = fit(1, most / width);
  const std::uint64_t depth = fit(2, std::min(most / width / height, kDeepestBlock));
  return {std::max(fit(0, most / height / depth), std::min(kWarp, most) / height / depth), height, depth};
}

}  // namespace

void WorkSize::refuse(long long size) { throw ValueError(concat("a number of threads cannot be ", size)); }

LaunchConfig config_over(const WorkSize& size, const Kernel& kernel, const Device& device) {
  if (size.empty()) throw ValueError("empty work has no grid, so launch nothing");
  const std::uint64_t limit = kernel.share()->most_threads(device.id());
  const Sizes block = block_for(size.threads, std::bit_floor(std::min(kUsualBlock, limit)));
  Sizes grid{};
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    grid[axis] = (size.threads[axis] - 1) / block[axis] + 1;
    if (grid[axis] <= kLargestGrid[axis]) continue;
    throw ValueError(concat(size.threads[axis], " threads along ", "xyz"[axis], " need ", grid[axis],
                            " blocks, above the limit of ", kLargestGrid[axis],
                            axis == 0 ? "" : "; put the longest axis on x"));
  }
  return {.grid = {grid[0], grid[1], grid[2]}, .block = {block[0], block[1], block[2]}};
}

}  // namespace cupola
