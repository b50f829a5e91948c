#pragma once

#include <memory>
#include <string>

#include "checks/order.hpp"
#include "checks/report.hpp"
#include "memory/region.hpp"

/// The check that two streams do not use the same bytes, one writing, with nothing to order them.
/// Copies, fills and frees are kept as ranges. What kernels did is in the cells, where kernels check each other.
namespace cupola::emulator {

/// Rows of bytes, from an offset into an allocation. Those outside it do not count.
struct Rows {
  std::int64_t offset = 0;
  std::uint64_t row_pitch = 0;
  std::uint64_t slice_pitch = 0;
  Extent extent;
};

struct StreamUse {
  /// Such as "a copy". Null for the latest launch on a stream.
  const char* what = nullptr;
  bool writes = false;
  Rows rows;
  std::uint64_t stream = 0;
  std::uint64_t tick = 0;
  std::string stream_name;
};

/// Checks a copy, a fill or a free against earlier uses, and remembers it.
Outcome note_stream_use(Allocation& allocation, StreamUse use, const Order& order);

/// Numbers the launch's blocks and remembers it. Blocks below the number returned are all ordered before it.
std::uint32_t begin_launch(const std::shared_ptr<LaunchRecord>& launch, const Order& order);
/// Null if it has been forgotten.
std::shared_ptr<const LaunchRecord> launch_of_block(std::uint32_t block);
/// Call it before a launch first touches an allocation.
void note_launch_use(Allocation& allocation, const Order& order);
/// Checks what a finished launch did to an allocation against the copies and fills that it does not follow.
Outcome check_launch_use(Allocation& allocation, const LaunchRecord& launch, const Order& order);

/// The first line of every such report.
std::string stream_race_problem(const Region& region, std::uint64_t offset);

}  // namespace cupola::emulator
