#pragma once

#include <functional>
#include <vector>

#include "cupola/runtime/timing.hpp"

namespace cupola {

/// The times of several runs of the same work, in seconds.
class Timing {
 public:
  /// Throws ValueError if there are none.
  explicit Timing(std::vector<double> samples);

  /// In the order in which they were taken.
  const std::vector<double>& samples() const noexcept { return samples_; }
  /// The time that this share of the runs stayed within, from 0 to 1.
  double quantile(double share) const;
  /// The time of a usual run.
  double median() const { return quantile(0.5); }
  /// The interquartile range, within which the middle half of the runs lie.
  double spread() const { return quantile(0.75) - quantile(0.25); }
  /// "12.3 µs (spread 0.2 µs, 100 runs)".
  std::string string() const;

 private:
  std::vector<double> samples_;
};

/// "12.3 µs", with three digits and the unit that suits.
std::string format_seconds(double seconds);

/// How `bench` measures.
struct BenchOptions {
  /// Where the work runs, if another library queues it on a stream that is not its current one.
  std::optional<Stream> stream;
  /// About how long the work runs untimed, and then timed. It is timed 5 to 1,000 times.
  Milliseconds warmup{25};
  Milliseconds duration{100};
  /// Each run starts with none of its data in the L2 cache.
  bool flush_l2 = true;
};

/// Calls `work` many times, and times what it queues on the GPU between two events. The first call, which may compile,
/// is never timed. Cupola's work is followed into whichever streams of one GPU it uses.
Timing bench(const std::function<void()>& work, const BenchOptions& options = {});

}  // namespace cupola
