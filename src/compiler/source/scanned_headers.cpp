#include "compiler/source/scanned_headers.hpp"

#include <mutex>
#include <unordered_map>

namespace cupola::compiler {
namespace {

/// Several times the toolkit's headers.
constexpr std::size_t kMostRemembered = 20000;

// Nobody waits for it: a forked child may find it taken for ever, and then only reads the files again.
constinit std::mutex mutex;
auto& remembered = *new std::unordered_map<std::string, std::shared_ptr<const ScannedHeader>>;

}  // namespace

std::shared_ptr<const ScannedHeader> recall_header(const std::string& path) {
  const std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) return nullptr;
  const auto found = remembered.find(path);
  return found == remembered.end() ? nullptr : found->second;
}

void remember_header(const std::string& path, std::shared_ptr<const ScannedHeader> header) {
  const std::unique_lock lock(mutex, std::try_to_lock);
  if (lock && remembered.size() < kMostRemembered) remembered[path] = std::move(header);
}

}  // namespace cupola::compiler
