#pragma once

#include <sys/types.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "support/paths.hpp"

namespace cupola::io {

/// A set of offsets or addresses.
class Intervals {
 public:
  /// The first number, and the one after the last.
  using Interval = std::pair<std::uint64_t, std::uint64_t>;

  Intervals() = default;
  explicit Intervals(std::vector<Interval> parts);

  /// Whether two of the parts that it was made from overlap.
  bool has_overlap() const noexcept { return has_overlap_; }
  bool intersects(const Intervals& other) const;

 private:
  /// Sorted and disjoint.
  std::vector<Interval> parts_;
  bool has_overlap_ = false;
};

/// The bytes that a transfer touches, in its file and in memory.
struct Footprint {
  /// Whether one of the two changes bytes that the other touches, so that their order matters.
  bool conflicts_with(const Footprint& other) const {
    return ((write || other.write) && file == other.file && offsets.intersects(other.offsets)) ||
           ((!write || !other.write) && addresses.intersects(other.addresses));
  }

  bool write = false;
  FileId file;
  Intervals offsets;
  Intervals addresses;
};

}  // namespace cupola::io
