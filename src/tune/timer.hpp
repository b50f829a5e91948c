#pragma once

#include "cupola/memory/buffer.hpp"
#include "cupola/tune/bench.hpp"

namespace cupola {

/// Times work on the first of some streams. The others start after it, and it waits for them.
class GpuTimer {
 public:
  using Work = std::function<void()>;

  GpuTimer(std::vector<Stream> streams, bool flushes_l2);

  /// Times `count` runs. `prepare`, if given, queues what comes untimed before each.
  std::vector<double> time(const Work& work, std::size_t count, const Work& prepare = {}) const;
  /// How many runs take about `duration`, with all that goes on around them. It finds out by a few.
  std::size_t runs_in(Milliseconds duration, const Work& work, const Work& prepare = {}) const;

 private:
  std::vector<Stream> streams_;
  std::optional<Buffer> flush_;
};

}  // namespace cupola
