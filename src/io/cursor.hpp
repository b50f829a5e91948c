#pragma once

#include <unistd.h>

#include <cstdint>
#include <optional>

namespace cupola::io {

/// Where a transfer without an offset starts.
struct Cursor {
  /// Empty for the end of the file, wherever appends under way will leave it.
  std::optional<std::uint64_t> position = 0;
  /// Where the last write ended, if there has been one since the last seek.
  std::optional<std::uint64_t> write_end;
  /// Whether a read has since jumped elsewhere. A write could then be meant to follow either of the two.
  bool ambiguous = false;
  /// The process that put it there. Python's files share their position with a forked child, which here gets a copy.
  pid_t process = getpid();

  /// The cursor after a transfer of the bytes from `start` to `end`.
  Cursor after(bool write, std::uint64_t start, std::uint64_t end) const {
    if (write) return {end, end};
    return {end, write_end, write_end && write_end != end && (ambiguous || position != start)};
  }

  friend bool operator==(const Cursor&, const Cursor&) = default;
};

}  // namespace cupola::io
