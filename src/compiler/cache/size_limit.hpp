#pragma once

#include <cstdint>
#include <optional>

#include "cupola/support/error.hpp"

namespace cupola::compiler {

/// A cache's `max_size_bytes` as a number.
inline std::uint64_t checked_limit(std::optional<std::uint64_t> limit) {
  if (limit == 0) throw ValueError("max_size_bytes must be positive, or else left out");
  return limit.value_or(UINT64_MAX);
}

}  // namespace cupola::compiler
