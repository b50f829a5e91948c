#include "execute/grid.hpp"

#include <algorithm>

#include "checks/streams.hpp"
#include "cupola/support/text.hpp"

namespace cupola::emulator {
namespace {

constexpr std::uint64_t kWorkspaceBytes = 64;

std::uint64_t product(const Dim3& sizes) { return std::uint64_t{sizes[0]} * sizes[1] * sizes[2]; }

std::uint32_t stack_size(const Function& function, const Launch& launch) {
  if (!function.reaches_recursion) return function.stack_bytes;
  // A frame here takes up to 16 times what the least of a GPU's does.
  return function.stack_bytes +
         std::clamp<std::uint64_t>(round_up(launch.stack_bytes, kFrameGap) * 32, 64 << 10, 4 << 20);
}

}  // namespace

Grid::Grid(const Kernel& kernel, const Launch& launch)
    : kernel(kernel),
      launch(launch),
      program(*kernel.program),
      function(program.functions[kernel.function]),
      blocks(product(launch.grid)),
      threads(std::min<std::uint64_t>(product(launch.block), 1025)),
      rows(function.first_row + function.row_count),
      stack_bytes(stack_size(function, launch)) {
  if (blocks == 0 || threads == 0 || threads > 1024 || launch.dynamic_shared_bytes > kMaxSharedBytes) {
    throw ValueError(concat("the launch of ", kernel.name, " is empty or too large"));
  }
  if (launch.parameters.size() < kernel.parameter_bytes) {
    throw ValueError(
        concat(kernel.name, " takes ", kernel.parameter_bytes, " bytes of parameters, not ", launch.parameters.size()));
  }
  parameters.space = Space::param;
  parameters.size = kernel.parameter_bytes;
  parameters.data = const_cast<std::byte*>(launch.parameters.data());
  parameters.name = "the kernel's parameters";
  record = std::make_shared<LaunchRecord>(
      LaunchRecord{.symbol = kernel.name,
                   .grid = launch.grid,
                   .block = launch.block,
                   .sites = program.sites,
                   .blocks = static_cast<std::uint32_t>(std::min<std::uint64_t>(blocks, 1U << 31))});
  first_unordered_block = begin_launch(record, launch.order);
  if (!launch.cooperative) return;
  workspace =
      allocate(kWorkspaceBytes, {.kind = MemoryKind::variable, .name = "the grid's barrier", .device = launch.device});
  fill({workspace}, 0, 1, {kWorkspaceBytes});
}

Grid::~Grid() {
  if (workspace) release(workspace);
}

void Grid::fail(Fault first) {
  const std::lock_guard lock(mutex);
  if (!outcome) outcome = std::move(first);
  is_stopping = true;
}

void Grid::hold(const std::shared_ptr<Allocation>& allocation) {
  const std::lock_guard lock(mutex);
  if (allocations.try_emplace(allocation.get(), allocation).second) note_launch_use(*allocation, launch.order);
}

std::uint64_t nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace cupola::emulator
