#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>

namespace cupola::emulator {

/// For each stream, how many of its operations are known to have finished.
class VectorClock {
 public:
  std::uint64_t operator[](std::uint64_t stream) const {
    const auto found = ticks_.find(stream);
    return found == ticks_.end() ? 0 : found->second;
  }
  void tick(std::uint64_t stream) { ++ticks_[stream]; }
  void join(const VectorClock& other) {
    for (const auto& [stream, tick] : other.ticks_) ticks_[stream] = std::max(ticks_[stream], tick);
  }

 private:
  std::map<std::uint64_t, std::uint64_t> ticks_;
};

/// Where an operation stands among all others. The default is outside the check of streams.
struct Order {
  /// Not 0. A number may be used again only by a stream whose clock goes on from the old one's.
  std::uint64_t stream = 0;
  /// All that the operation is ordered after, and its own tick.
  VectorClock clock;
  /// For reports, such as "stream 0x5581" or "the default stream".
  std::string stream_name;

  bool follows(std::uint64_t other, std::uint64_t tick) const {
    return stream == 0 || other == 0 || clock[other] >= tick;
  }
};

}  // namespace cupola::emulator
