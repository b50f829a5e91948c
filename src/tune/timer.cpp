#include "tune/timer.hpp"

#include <algorithm>

#include "cupola/runtime/device.hpp"
#include "cupola/support/host.hpp"

namespace cupola {
namespace {

constexpr std::size_t kMostRuns = 1000;
/// Filling so much also takes long enough for the host to queue the work meanwhile, so its launch is not timed.
constexpr std::size_t kCachesToFill = 4;

}  // namespace

GpuTimer::GpuTimer(std::vector<Stream> streams, bool flushes_l2) : streams_(std::move(streams)) {
  const Stream& own = streams_.front();
  if (flushes_l2) flush_ = allocate(kCachesToFill * own.device().properties().l2_cache_size(), own);
}

std::vector<double> GpuTimer::time(const Work& work, std::size_t count, const Work& prepare) const {
  const Stream& own = streams_.front();
  const std::span others = std::span(streams_).subspan(1);
  const EventOptions timed{.timing_enabled = true};
  std::vector<std::pair<Event, Event>> events;
  events.reserve(count);
  while (events.size() < count) events.emplace_back(Event(own.context(), timed), Event(own.context(), timed));
  for (const auto& [start, end] : events) {
    check_interrupt();
    if (prepare) prepare();
    if (flush_) flush_->fill(0, own);
    own.record(start);
    for (const Stream& other : others) other.wait(start);
    work();
    for (const Stream& other : others) own.wait(other);
    own.record(end);
  }
  own.sync();
  std::vector<double> seconds;
  seconds.reserve(count);
  for (const auto& [start, end] : events) seconds.push_back(std::chrono::duration<double>(end - start).count());
  return seconds;
}

std::size_t GpuTimer::runs_in(Milliseconds duration, const Work& work, const Work& prepare) const {
  // Short work needs several runs to show through the cost of waiting for it.
  for (std::size_t count = 1;; count *= 4) {
    const auto start = std::chrono::steady_clock::now();
    time(work, count, prepare);
    const Milliseconds taken = std::chrono::steady_clock::now() - start;
    if (taken < Milliseconds(1) && count < kMostRuns) continue;
    return static_cast<std::size_t>(std::min<double>(duration / taken * static_cast<double>(count), kMostRuns));
  }
}

}  // namespace cupola
