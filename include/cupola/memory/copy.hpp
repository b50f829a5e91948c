#pragma once

#include <optional>
#include <span>

#include "cupola/memory/location.hpp"

namespace cupola {

class Buffer;

/// When a copy may read its source.
enum class MemcpySrcAccessOrder {
  /// After the stream's earlier work.
  stream = 1,
  /// At once, finishing before the call returns, so the source may then be reused.
  during_api_call = 2,
  /// At any time until the copy is done.
  any = 3,
};

/// Whether a copy should keep out of the way of kernels, even if it is slower for it.
enum class MemcpyOverlapMode { standard = 0, prefer_overlap_with_compute = 1 };

/// Hints for a copy. A driver too old for them ignores them, except `during_api_call`, which is then refused.
struct CopyOptions {
  MemcpySrcAccessOrder src_access_order = MemcpySrcAccessOrder::stream;
  /// Where managed or pageable memory probably is.
  std::optional<Location> src_location_hint;
  std::optional<Location> dst_location_hint;
  MemcpyOverlapMode overlap_mode = MemcpyOverlapMode::standard;

  friend bool operator==(const CopyOptions&, const CopyOptions&) = default;
};

/// Copies each source to its target, in any order. `options` is empty, one for all, or one for each.
/// The stream may be neither the legacy default one nor in a capture.
void copy_batch(const Stream& stream, std::span<const Buffer> sources, std::span<const Buffer> targets,
                std::span<const CopyOptions> options = {});

}  // namespace cupola
