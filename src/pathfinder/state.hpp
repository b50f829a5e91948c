#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cupola/pathfinder/search.hpp"
#include "pathfinder/patterns.hpp"

namespace cupola::pathfinder {

/// The little that searches share. Each search otherwise works on its own copy of the environment, with no lock.
struct SharedState {
  std::optional<std::vector<Path>> site_directories;
  Path system_root = "/";
  /// How each library that Cupola opened was found. It is noted before the library appears in the process, so that
  /// another thread does not take it for someone else's.
  std::map<Path, std::string> opened;
  std::set<std::string> warned;
};

/// Holds the shared state for one short statement. Never load, warn or read a file meanwhile.
class Shared {
 public:
  Shared();
  SharedState* operator->() const;

 private:
  std::lock_guard<std::mutex> lock_;
};

/// Stores `value` in `slot` for the life of the process, unless another thread was first. Returns what is there.
template <class T>
const T& publish(std::atomic<const T*>& slot, const T& value) {
  auto copy = std::make_unique<const T>(value);
  const T* first = nullptr;
  return slot.compare_exchange_strong(first, copy.get(), std::memory_order_acq_rel) ? *copy.release() : *first;
}

/// Warns of each problem above a note, unless this process has been warned of it already.
void warn_once(const std::vector<Problem>& problems);

}  // namespace cupola::pathfinder
