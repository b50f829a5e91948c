#include <algorithm>
#include "cupola/graph/recorder.hpp"
#include "cupola/runtime/device.hpp"
#include "support/debugging.hpp"

namespace cupola {

RecordingCache::RecordingCache(std::size_t max_size) : info_{.max_size = max_size} {
  if (max_size == 0) throw ValueError("a graphed function keeps at least one recording");
}

bool RecordingCache::is_bypassed() { return recording::current() || is_debugging(); }

void RecordingCache::add_to_key(std::string& key, std::span<const Argument> arguments) {
  add_types_to_key(key, arguments);
  cupola::add_to_key(key, Device::current().id());
  for (const Argument& argument : arguments) {
    if (!argument.is_array()) continue;
    cupola::add_to_key(key, argument.device);
    if (argument.device >= 0 || argument.axes.count == 0) continue;
    const MemoryKind kind = MemoryKind::at(argument.address);
    cupola::add_to_key(key,
                       std::array<int, 4>{kind.device, kind.device_accessible, kind.host_accessible, kind.managed});
  }
  for (const auto& [range, members] : find_overlaps(arguments)) {
    for (const std::size_t index : members) {
      cupola::add_to_key(key,
                         std::array<std::uint64_t, 3>{members.front(), index, arguments[index].address - range.begin});
    }
  }
}

std::shared_ptr<const Recording> RecordingCache::find(const std::string& key, std::span<const Argument> arguments) {
  // `accepts` may ask other libraries, which is not done under the lock.
  std::vector<std::shared_ptr<const Recording>> candidates;
  std::unique_lock lock(mutex_);
  for (const auto& [known, recording] : entries_) {
    if (known == key) candidates.push_back(recording);
  }
  lock.unlock();
  const auto found = std::ranges::find_if(candidates, [&](const auto& each) { return each->accepts(arguments); });
  lock.lock();
  ++(found == candidates.end() ? info_.misses : info_.hits);
  if (found == candidates.end()) return nullptr;
  const auto entry = std::ranges::find(entries_, *found, &Entries::value_type::second);
  if (entry != entries_.end()) entries_.splice(entries_.begin(), entries_, entry);
  return *found;
}

std::shared_ptr<const Recording> RecordingCache::add(std::string key, Recording recording) {
  auto kept = std::make_shared<const Recording>(std::move(recording));
  if (!kept->is_repeatable()) return kept;
  Entries dropped;
  const std::lock_guard lock(mutex_);
  entries_.emplace_front(std::move(key), kept);
  if (entries_.size() > info_.max_size) dropped.splice(dropped.end(), entries_, std::prev(entries_.end()));
  return kept;
}

void RecordingCache::for_each(const std::function<void(const Recording&)>& visit) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, recording] : entries_) visit(*recording);
}

RecordingCache::Info RecordingCache::info() const {
  const std::lock_guard lock(mutex_);
  return {info_.hits, info_.misses, entries_.size(), info_.max_size};
}

void RecordingCache::clear() {
  Entries dropped;
  const std::lock_guard lock(mutex_);
  dropped.swap(entries_);
  info_ = {.max_size = info_.max_size};
}

}  // namespace cupola
