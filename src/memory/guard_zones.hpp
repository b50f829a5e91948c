#pragma once

// Under CUPOLA_DEBUG each allocation from a GPU's pool lies between two zones of known bytes. A kernel that overruns
// then changes those, and not a neighbour.

#include <optional>
#include <span>
#include <string>

#include "cupola/runtime/stream.hpp"

namespace cupola::guard_zones {

/// The size of each zone, or 0 where there are none.
std::size_t size();

/// Fills the zones of an allocation that has room for them, and gives the address between them. The stream's context
/// must be current.
CUdeviceptr add(CUdeviceptr allocation, std::size_t inner_size, const StreamRef& stream);
/// Gives the allocation that `address` came from, which is itself if it has no zones.
CUdeviceptr remove(CUdeviceptr address);

/// An overrun of one buffer.
struct Damage {
  CUdeviceptr address;
  std::size_t size;
  /// Of the changed byte nearest to the buffer, from its start.
  std::int64_t offset;
};

/// Looks for a changed zone on the stream's GPU, and fills it again. Where there are very many buffers, it looks only
/// at those that hold one of `addresses`. The stream's context must be current.
std::optional<Damage> find_damage(const StreamRef& stream, std::span<const CUdeviceptr> addresses);

}  // namespace cupola::guard_zones
