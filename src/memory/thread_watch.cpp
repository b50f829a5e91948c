#include "memory/thread_watch.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>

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
  std::vector<ThreadWatch*> open;
};

Watches& watches = *new Watches;
thread_local int own_watches = 0;

ThreadWatch::Use use_of(const Operand& operand) {
  const BufferState* buffer = operand.buffer ? operand.buffer->get() : nullptr;
  const CUdeviceptr address = buffer ? buffer->pointer : operand.array ? operand.array->address : 0;
  return {identity_of(operand), operand.is_written, address, address + 1};
}

}  // namespace

const void* identity_of(const Operand& operand) {
  if (const ForeignArray* array = array_of(operand)) return array->storage().get();
  return operand.buffer ? operand.buffer->get() : nullptr;
}

ThreadWatch::ThreadWatch() {
  const std::lock_guard lock(watches.mutex);
  watches.open.push_back(this);
  ++own_watches;
}

ThreadWatch::~ThreadWatch() {
  const std::lock_guard lock(watches.mutex);
  std::erase(watches.open, this);
  --own_watches;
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
  uses_[key] = std::move(use);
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

void admit_beside_recording(std::string_view what, std::span<const Operand> operands) {
  using Seen = ThreadWatch::Seen;
  forbid(what);
  // Cupola's own upkeep on a thread that records.
  if (own_watches > 0) return;
  std::vector<ThreadWatch::Use> uses(operands.size());
  std::ranges::transform(operands, uses.begin(), use_of);

  const Blocking blocking;
  std::unique_lock lock(watches.mutex);
  const auto arrival = ThreadWatch::Clock::now();
  const auto outcome = [&](const ThreadWatch* watch) {
    return watch->conflicts_with(uses) ? Seen::conflict : Seen::work;
  };
  const auto holds_back = [&](const ThreadWatch* watch) {
    const Seen seen = outcome(watch);
    const auto stall = ThreadWatch::Clock::now() - std::max(watch->latest_step_, arrival);
    return seen > watch->seen_ && stall < (seen == Seen::conflict ? kLongestStallInConflict : kLongestStall);
  };
  while (std::ranges::any_of(watches.open, holds_back)) watches.ended.wait_for(lock, kLongestStall / 10);
  for (ThreadWatch* watch : watches.open) watch->seen_ = std::max(watch->seen_, outcome(watch));
}

}  // namespace cupola::recording
