#include "cupola/compiler/program_cache.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <unordered_map>

#include "compiler/architecture.hpp"
#include "compiler/cache/digest.hpp"
#include "compiler/cache/size_limit.hpp"
#include "compiler/job.hpp"
#include "compiler/options.hpp"
#include "compiler/tools.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

class MemoryCache final : public ManagedProgramCache {
 public:
  explicit MemoryCache(std::uint64_t limit) : limit_(limit) {}

  std::optional<std::string> get(std::string_view key) override {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return std::nullopt;
    entries_.splice(entries_.end(), entries_, found->second);
    return found->second->second;
  }

  void put(std::string_view key, const ObjectCode& code) override {
    const std::string& value = code.code();
    const std::lock_guard lock(mutex_);
    remove(key);
    const auto entry = entries_.emplace(entries_.end(), key, value);
    index_[entry->first] = entry;
    bytes_ += value.size();
    while (bytes_ > limit_) remove(entries_.front().first);
  }

  bool erase(std::string_view key) override {
    const std::lock_guard lock(mutex_);
    return remove(key);
  }

  std::size_t size() const override {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }

  void clear() override {
    const std::lock_guard lock(mutex_);
    while (!entries_.empty()) remove(entries_.front().first);
  }

 private:
  using Entries = std::list<std::pair<std::string, std::string>>;

  bool remove(std::string_view key) {
    const auto node = index_.extract(key);
    if (!node) return false;
    bytes_ -= node.mapped()->second.size();
    entries_.erase(node.mapped());
    return true;
  }

  mutable std::mutex mutex_;
  /// The one used longest ago comes first.
  Entries entries_;
  std::unordered_map<std::string_view, Entries::iterator> index_;
  std::uint64_t bytes_ = 0;
  std::uint64_t limit_;
};

void refuse_what_a_key_misses(SourceType type, const ProgramOptions& options, bool has_digest) {
  std::vector<std::string> reading;
  if (type == SourceType::cuda) {
    if (const auto writing = compiler::options_with(OptionInfo::Effect::writes_files, options); !writing.empty()) {
      throw ValueError(
          concat("a cache hit would skip the side effects of ", join(writing), "; compile without the cache"));
    }
    reading = compiler::options_with(OptionInfo::Effect::reads_files, options);
    if (options.name.value_or("").find_first_of("/\\") != std::string::npos) {
      reading.emplace_back("a name with a directory component");
    }
  }
  if (type == SourceType::nvvm && options.use_libdevice == true) reading.emplace_back("use_libdevice");
  if (!reading.empty() && !has_digest) {
    throw ValueError(concat("with ", join(reading),
                            " the compile reads other files, so its key needs an extra_digest "
                            "of them; the automatic cache watches them by itself"));
  }
}

}  // namespace

std::unique_ptr<ManagedProgramCache> make_memory_cache(std::optional<std::uint64_t> max_size_bytes) {
  return std::make_unique<MemoryCache>(compiler::checked_limit(max_size_bytes));
}

std::string program_cache_key(std::string_view source, SourceType type, const ProgramOptions& options, CodeType target,
                              std::vector<std::string> name_expressions,
                              const std::optional<std::string>& extra_digest) {
  compiler::check_options(type, options);
  compiler::check_target(type, target);
  refuse_what_a_key_misses(type, options, extra_digest.has_value());
  std::ranges::sort(name_expressions);
  const compiler::Job job{source, type, compiler::with_defaults(options), target, std::move(name_expressions)};
  compiler::RecordWriter key = compiler::identity_of(job);
  key.text(compiler::tool_of(compiler::backend_of(type)).release);
  if (extra_digest) key.text(*extra_digest);
  return compiler::sha256(key.bytes());
}

}  // namespace cupola
