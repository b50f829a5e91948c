#include <mutex>

#include "compiler/backends/tool_scope.hpp"
#include "compiler/cache/folder.hpp"
#include "compiler/cache/size_limit.hpp"
#include "compiler/cache/store.hpp"
#include "cupola/compiler/program_cache.hpp"

namespace cupola {
namespace {

using compiler::Store;

/// Listing every entry at each write would be slow. So one listing serves for the evictions of many writes.
class FileCache final : public ManagedProgramCache {
 public:
  FileCache(const std::filesystem::path& folder, std::uint64_t limit)
      : store_(std::filesystem::absolute(folder), Store::Access::shared), limit_(limit) {
    store_.create();
    store_.remove_abandoned();
    if (limit_ != UINT64_MAX) bytes_ = store_.usage().bytes;
  }

  std::optional<std::string> get(std::string_view key) override {
    const Blocking blocking;
    return store_.get(key);
  }

  void put(std::string_view key, const ObjectCode& code) override {
    const compiler::ToolScope scope;  // A fork must not find the mutex taken.
    const std::uint64_t replaced = store_.size_of(key);
    store_.put(key, code.code());
    const std::lock_guard lock(mutex_);
    bytes_ += code.code().size();
    bytes_ -= std::min(bytes_, replaced);
    written_ += code.code().size();
    if (bytes_ <= limit_) return;
    if (written_ <= limit_ / kListingsPerTurnover) evict();
    if (bytes_ <= limit_) return;
    list();
    evict();
  }

  bool erase(std::string_view key) override {
    const compiler::ToolScope scope;
    const std::uint64_t size = store_.size_of(key);
    if (!store_.erase(key)) return false;
    const std::lock_guard lock(mutex_);
    bytes_ -= std::min(bytes_, size);
    return true;
  }

  std::size_t size() const override { return store_.usage().entries; }
  void clear() override { store_.clear(); }

 private:
  /// Only a listing shows what other processes have written, so this bounds how long that goes unseen.
  static constexpr std::uint64_t kListingsPerTurnover = 10;

  void list() {
    store_.remove_abandoned();
    candidates_ = store_.newest_first();
    bytes_ = written_ = 0;
    for (const Store::File& file : candidates_) bytes_ += file.size;
  }

  void evict() {
    for (; bytes_ > limit_ && !candidates_.empty(); candidates_.pop_back()) {
      if (Store::remove_if_unused(candidates_.back())) bytes_ -= std::min(bytes_, candidates_.back().size);
    }
  }

  Store store_;
  std::uint64_t limit_;

  /// Guards the members below.
  std::mutex mutex_;
  /// What this object knows to be there, and what it has written since the last listing.
  std::uint64_t bytes_ = 0;
  std::uint64_t written_ = 0;
  std::vector<Store::File> candidates_;
};

}  // namespace

std::unique_ptr<ManagedProgramCache> make_file_cache(std::filesystem::path folder,
                                                     std::optional<std::uint64_t> max_size_bytes) {
  if (folder.empty()) {
    const std::filesystem::path home = compiler::cache_home();
    if (home.empty()) throw ValueError("neither XDG_CACHE_HOME nor HOME is set, so the cache needs a path");
    folder = home / "cuda-python" / "program-cache";
  }
  return std::make_unique<FileCache>(folder, compiler::checked_limit(max_size_bytes));
}

}  // namespace cupola
