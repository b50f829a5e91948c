#include "memory/thread_watch.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "cupola/support/host.hpp"
#include "memory/home_streams.hpp"

namespace cupola::recording {
namespace {

/// Longer than a step or a wait for the GIL takes, and short enough for the thread that waits.
constexpr std::chrono::milliseconds kLongestStall(100);
/// Going ahead makes the recording fail, so such work also waits out a compile.
constexpr std::chrono::milliseconds kLongestStallInConflict(5000);

struct Watches {
  std::mutex mutex;
  std::condition_variable ended;
  /// The oldest comes first.
  std::vector<ThreadWatch*> open;
};

Watches& watches = *new Watches;
thread_local int unfinished_watches = 0;

}  // namespace

const void* identity_of(const Operand& operand) {
  if (const ForeignArray* array = array_of(operand)) return array->storage().get();
  return operand.buffer ? operand.buffer->get() : nullptr;
}

ThreadWatch::Use ThreadWatch::Use::of(const Operand& operand) {
  Use use{identity_of(operand), operand.is_written};
  if (const BufferState* buffer = operand.buffer ? operand.buffer->get() : nullptr) {
    use.begin = buffer->pointer;
    use.end = use.begin + std::max<std::size_t>(buffer->size, 1);
  } else if (const ForeignArray* array = operand.array) {
    use.begin = array->begin < array->end ? array->begin : array->address;
    use.end = std::max(array->end, use.begin + 1);
  }
  return use;
}

ThreadWatch::ThreadWatch() {
  const std::lock_guard lock(watches.mutex);
  watches.open.push_back(this);
  ++unfinished_watches;
  ++open_count;
}

ThreadWatch::~ThreadWatch() {
  const std::lock_guard lock(watches.mutex);
  std::erase(watches.open, this);
  if (!is_finished_) --unfinished_watches;
  --open_count;
  watches.ended.notify_all();
}

void ThreadWatch::finish() {
  const std::lock_guard lock(watches.mutex);
  if (!std::exchange(is_finished_, true)) --unfinished_watches;
  latest_step_ = Clock::now();
  watches.ended.notify_all();
}

void ThreadWatch::note_step() {
  const std::lock_guard lock(watches.mutex);
  latest_step_ = Clock::now();
}

void ThreadWatch::note_use(Use use) {
  if (!use.identity) return;
  const std::pair key(use.identity, use.is_written);
  const std::lock_guard lock(watches.mutex);
  Use& known = uses_[key];
  if (known.identity && !known.owner && !use.owner) {
    use.begin = std::min(use.begin, known.begin);
    use.end = std::max(use.end, known.end);
  }
  known = std::move(use);
}

ThreadWatch::Seen ThreadWatch::seen() const {
  const std::lock_guard lock(watches.mutex);
  return seen_;
}

bool ThreadWatch::conflicts_with(std::span<const Use> others) const {
  // Work that names no array, such as a call of the bindings, may use any.
  if (std::ranges::none_of(others, &Use::identity)) return !uses_.empty();
  return std::ranges::any_of(uses_, [&](const auto& entry) {
    const Use& own = entry.second;
    return !(own.owner && own.owner->expired()) && std::ranges::any_of(others, [&](const Use& other) {
      const bool overlaps = own.identity == other.identity || (own.begin < other.end && other.begin < own.end);
      return overlaps && (own.is_written || other.is_written);
    });
  });
}

void ThreadWatch::wait_for_others(std::span<const Operand> operands, Seen least) {
  // Cupola's own upkeep on a thread that records.
  if (unfinished_watches > 0) return;
  std::vector<Use> uses(operands.size());
  std::ranges::transform(operands, uses.begin(), Use::of);

  const Blocking blocking;
  std::unique_lock lock(watches.mutex);
  const auto arrival = Clock::now();
  const auto own = [] { return std::ranges::find(watches.open, std::this_thread::get_id(), &ThreadWatch::thread_); };
  const auto outcome = [&](ThreadWatch* watch) {
    // Finished recordings are queued in the order in which they began, so no two wait for each other.
    if (watch->is_finished_ && std::ranges::find(watches.open, watch) >= own()) return Seen::nothing;
    if (watch->conflicts_with(uses)) return Seen::conflict;
    return watch->is_finished_ || least == Seen::conflict ? Seen::nothing : Seen::work;
  };
  const auto holds_back = [&](ThreadWatch* watch) {
    const Seen seen = outcome(watch);
    const auto stall = Clock::now() - std::max(watch->latest_step_, arrival);
    return seen > watch->seen_ && stall < (seen == Seen::conflict ? kLongestStallInConflict : kLongestStall);
  };
  while (std::ranges::any_of(watches.open, holds_back)) {
    watches.ended.wait_for(lock, kLongestStall / 10);
    // Waiting for its turn is no stall.
    if (own() != watches.open.end()) (*own())->latest_step_ = Clock::now();
  }
  for (ThreadWatch* watch : watches.open) watch->seen_ = std::max(watch->seen_, outcome(watch));
}

}  // namespace cupola::recording
