#include "io/engine/scheduler.hpp"

#include <algorithm>

#include "io/engine/transfer_state.hpp"
#include "io/engine/workers.hpp"

namespace cupola::io {
namespace {

/// Not one of the Scheduler's own, so that a forked child's numbers differ from those that it inherits.
std::atomic<std::uint64_t> last_number;

}  // namespace

Scheduler& Scheduler::instance() { return per_process<Scheduler>(); }

void Scheduler::add(const std::shared_ptr<TransferState>& transfer, Footprint footprint, Reporting reporting) {
  const std::lock_guard lock(mutex_);
  transfer->number = ++last_number;
  entries_.emplace_hint(entries_.end(), transfer->number, Entry{transfer, std::move(footprint), reporting});
}

std::shared_ptr<TransferState> Scheduler::follow_latest(Entries::iterator entry, Entries::iterator limit) {
  const Entry& waiting = entry->second;
  while (limit != entries_.begin() && !waiting.transfer->is_stopped()) {
    Entry& earlier = (--limit)->second;
    if (earlier.ended || (waiting.joins && waiting.joins == earlier.sequence)) continue;
    if (!earlier.footprint.conflicts_with(waiting.footprint)) continue;
    earlier.followers.push_back(entry->first);
    return earlier.transfer;
  }
  return nullptr;
}

bool Scheduler::defer(const TransferState& transfer, std::function<void()> start, const void* sequence) {
  std::unique_lock lock(mutex_);
  const auto entry = entries_.find(transfer.number);
  entry->second.joins = sequence;
  const std::shared_ptr<TransferState> awaited = follow_latest(entry, entry);
  if (!awaited) return false;
  entry->second.start = std::move(start);
  lock.unlock();
  awaited->watch_in_background();
  return true;
}

void Scheduler::note_queued(const TransferState& transfer, const void* sequence) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = entries_.find(transfer.number); entry != entries_.end()) entry->second.sequence = sequence;
}

void Scheduler::note_cancelled(const TransferState& transfer) {
  std::unique_lock lock(mutex_);
  const auto entry = entries_.find(transfer.number);
  if (entry == entries_.end()) return;
  const std::function<void()> start = std::exchange(entry->second.start, {});
  lock.unlock();
  if (start) start();
}

void Scheduler::note_ended(const TransferState& transfer) {
  std::vector<std::function<void()>> ready;
  Transfers awaited;
  {
    const std::lock_guard lock(mutex_);
    const auto entry = entries_.find(transfer.number);
    if (entry == entries_.end()) return;
    entry->second.ended = true;
    for (const std::uint64_t number : entry->second.followers) {
      const auto follower = entries_.find(number);
      if (follower == entries_.end() || follower->second.ended || !follower->second.start) continue;
      if (auto next = follow_latest(follower, entry)) {
        awaited.push_back(std::move(next));
      } else {
        ready.push_back(std::exchange(follower->second.start, {}));
      }
    }
  }
  for (const auto& start : ready) start();
  for (const auto& next : awaited) next->watch_in_background();
}

void Scheduler::remove(const TransferState& transfer, bool failed) {
  Entries::node_type removed;
  const std::lock_guard lock(mutex_);
  removed = entries_.extract(transfer.number);
  if (!removed || !failed) return;
  const Entry& entry = removed.mapped();
  failures_[transfer.number] = {entry.transfer, entry.reporting.file ? entry.transfer : nullptr, entry.reporting};
}

Scheduler::Transfers Scheduler::take_reported() {
  Transfers taken;
  std::erase_if(failures_, [&](const auto& failure) {
    const auto& transfer = taken.emplace_back(failure.second.transfer.lock());
    return !transfer || transfer->is_reported();
  });
  return taken;
}

Scheduler::Transfers Scheduler::on(FileId file, bool writes_only) {
  Transfers found;
  const std::lock_guard lock(mutex_);
  for (const auto& [number, entry] : entries_) {
    const Footprint& footprint = entry.footprint;
    if (!entry.ended && footprint.file == file && (footprint.write || !writes_only)) found.push_back(entry.transfer);
  }
  return found;
}

Scheduler::Transfers Scheduler::started_by(const void* file) {
  Transfers found;
  const std::lock_guard lock(mutex_);
  for (const auto& [number, failure] : failures_) {
    if (failure.reporting.file == file) found.push_back(failure.kept);
  }
  for (const auto& [number, entry] : entries_) {
    if (entry.reporting.file == file) found.push_back(entry.transfer);
  }
  std::ranges::sort(found, {}, &TransferState::number);
  return found;
}

Scheduler::Transfers Scheduler::unattended_failures(const void* file) {
  Transfers found;
  Transfers dropped;
  const std::lock_guard lock(mutex_);
  dropped = take_reported();
  for (const auto& [number, failure] : failures_) {
    if (failure.reporting.file == file && failure.reporting.unattended) found.push_back(failure.kept);
  }
  return found;
}

Scheduler::Transfers Scheduler::detached() {
  Transfers found;
  const std::lock_guard lock(mutex_);
  for (const auto& [number, failure] : failures_) {
    if (auto transfer = failure.transfer.lock()) found.push_back(std::move(transfer));
  }
  for (const auto& [number, entry] : entries_) {
    if (entry.transfer->is_detached()) found.push_back(entry.transfer);
  }
  return found;
}

void Scheduler::forget(const void* file) {
  Transfers dropped;
  const std::lock_guard lock(mutex_);
  for (auto& [number, entry] : entries_) {
    if (entry.reporting.file == file) entry.reporting = {};
  }
  for (auto& [number, failure] : failures_) {
    if (failure.reporting.file != file) continue;
    failure.reporting = {};
    dropped.push_back(std::move(failure.kept));
  }
}

}  // namespace cupola::io
