#include "cupola/compiler/program_cache.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <unordered_map>

#include "compiler/architecture.hpp"
#include "compiler/backends/tools.hpp"
#include "compiler/cache/digest.hpp"
#include "compiler/cache/size_limit.hpp"
#include "compiler/job.hpp"
#include "compiler/options.hpp"
#include "compiler/source/fixups.hpp"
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

void refuse_what_a_key_misses(const compiler::Job& job, bool has_digest) {
  const SourceType type = job.type;
  const ProgramOptions& options = job.options;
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
    if (job.origin.is_file && options.no_source_include != true) reading.emplace_back("a source from a file");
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

std::string compiler::explicit_key_of(const Job& job, const std::optional<std::string>& extra_digest) {
  check_options(job.type, job.options);
  check_target(job.type, job.target);
  refuse_what_a_key_misses(job, extra_digest.has_value());
  Job as_compiled = job;
  add_debugging_options(as_compiled);
  RecordWriter key = identity_of(as_compiled);
  key.text(tool_of(backend_of(job.type)).release);
  if (extra_digest) key.text(*extra_digest);
  if (job.type == SourceType::cuda && (depends_on_folders(job) || !job.options.include_path.empty())) {
    for (const std::string& digest : read_translation_unit(job, {}, nullptr).header_digests) key.text(digest);
  }
  return sha256(key.bytes());
}

std::string program_cache_key(std::string_view source, SourceType type, const ProgramOptions& options, CodeType target,
                              std::vector<std::string> name_expressions,
                              const std::optional<std::string>& extra_digest) {
  std::ranges::sort(name_expressions);
  return compiler::explicit_key_of({source, type, compiler::with_defaults(options), target, std::move(name_expressions),
                                    compiler::Origin::of(options.name.value_or(compiler::kDefaultName))},
                                   extra_digest);
}

}  // namespace cupola
