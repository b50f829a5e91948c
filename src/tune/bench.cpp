#include "cupola/tune/bench.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "cupola/runtime/device.hpp"
#include "cupola/runtime/recording.hpp"
#include "cupola/support/text.hpp"
#include "runtime/stream_state.hpp"
#include "runtime/stream_watch.hpp"
#include "tune/timer.hpp"

namespace cupola {
namespace {

constexpr std::size_t kFewestRuns = 5;

/// Runs the work once, to see where it goes.
std::vector<Stream> streams_of(const std::function<void()>& work, const BenchOptions& options) {
  const StreamWatch watch;
  if (options.stream) StreamWatch::note(options.stream->ref(), &*options.stream);
  work();
  if (watch.streams().empty()) {
    const Device gpu = Device::current();
    for (const std::optional<CUstream>& stream : capture::library_streams(gpu.id())) {
      if (stream) StreamWatch::note(StreamRef::on_device(*stream, gpu.id()), nullptr);
    }
    if (watch.streams().empty()) return {gpu.default_stream()};
  }
  return watch.streams();
}

}  // namespace

Timing::Timing(std::vector<double> samples) : samples_(std::move(samples)) {
  if (samples_.empty()) throw ValueError("a Timing needs at least one sample");
}

double Timing::quantile(double share) const {
  if (!(share >= 0 && share <= 1)) throw ValueError(concat("a quantile lies from 0 to 1, not at ", share));
  std::vector<double> sorted = samples_;
  std::ranges::sort(sorted);
  const double place = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - std::floor(place));
}

std::string Timing::string() const {
  return concat(format_seconds(median()), " (spread ", format_seconds(spread()), ", ", samples_.size(), " runs)");
}

std::string format_seconds(double seconds) {
  const auto [scale, unit] = seconds >= 0.9995      ? std::pair(1.0, "s")
                             : seconds >= 0.9995e-3 ? std::pair(1e-3, "ms")
                                                    : std::pair(1e-6, "µs");
  char digits[32];
  std::snprintf(digits, sizeof digits, seconds >= 999.5 ? "%.0f" : "%.3g", seconds / scale);
  return concat(digits, " ", unit);
}

Timing bench(const std::function<void()>& work, const BenchOptions& options) {
  recording::forbid("a benchmark");
  for (const Milliseconds time : {options.warmup, options.duration}) {
    if (!(time.count() >= 0)) throw ValueError("a benchmark's warmup and duration cannot be negative");
  }
  const std::vector<Stream> streams = streams_of(work, options);
  for (const Stream& stream : streams) {
    if (stream.ref().is_capturing()) throw StateError("work cannot be timed while its stream is being captured");
    if (stream.device() != streams.front().device())
      throw ValueError("bench times work on one GPU, and this uses several");
    stream.sync();
  }
  const GpuTimer timer(streams, options.flush_l2);
  timer.time(work, timer.runs_in(options.warmup, work));
  return Timing(timer.time(work, std::max(timer.runs_in(options.duration, work), kFewestRuns)));
}

}  // namespace cupola
