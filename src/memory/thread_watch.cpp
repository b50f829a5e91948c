#include "memory/thread_watch.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "cupola/support/host.hpp"
#include "memory/home_streams.hpp"

namespace cupola::recording {
namespace {

/// Far longer than a step takes to record, and short enough for the thread that waits.
constexpr auto kLongestStall = std::chrono::milliseconds(20);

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

bool ThreadWatch::conflicts_with(const Use& other) const {
  return std::ranges::any_of(uses_, [&](const auto& entry) {
    const Use& own = entry.second;
    const bool overlaps = own.identity == other.identity || (own.begin < other.end && other.begin < own.end);
    return overlaps && (own.is_written || other.is_written) && !(own.owner && own.owner->expired());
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
  const auto holds_back = [](const ThreadWatch* watch) {
    return watch->seen_ == Seen::nothing && ThreadWatch::Clock::now() < watch->latest_step_ + kLongestStall;
  };
  while (std::ranges::any_of(watches.open, holds_back)) watches.ended.wait_for(lock, kLongestStall / 10);
  for (ThreadWatch* watch : watches.open) {
    const bool conflicts = std::ranges::any_of(uses, [&](const auto& use) { return watch->conflicts_with(use); });
    watch->seen_ = std::max(watch->seen_, conflicts ? Seen::conflict : Seen::work);
  }
}

}  // namespace cupola::recording
