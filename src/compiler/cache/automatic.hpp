#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "compiler/cache/dependencies.hpp"
#include "compiler/cache/entry.hpp"
#include "compiler/cache/record.hpp"
#include "compiler/cache/store.hpp"
#include "cupola/compiler/object_code.hpp"

namespace cupola::compiler {

/// One compile's place in the automatic cache. Trouble with the disk is never an error: it only loses the caching.
class CacheSlot {
 public:
  /// Says, until it is dropped, that this entry is being compiled.
  using Claim = std::shared_ptr<void>;

  /// A slot that holds nothing, for a compile that must run.
  CacheSlot() = default;
  /// `identity` is all that the result depends on, other than files.
  explicit CacheSlot(RecordWriter identity);

  explicit operator bool() const noexcept { return store_.has_value(); }

  /// What was stored, if its files are unchanged. An entry of an older version tells less about its kernels, so it is
  /// given only to a caller that names that version.
  std::optional<ObjectCode> find(int oldest_version = kEntryVersion) const;
  /// Claims the entry, or else waits until the thread or process that has claimed it is done. Call it in a ToolScope.
  Claim claim() const;
  /// Stores `code`, unless its files are in doubt or have changed since they were read.
  void keep(const ObjectCode& code, Dependencies dependencies) const;

 private:
  std::optional<Store> store_;
  std::string key_;
};

/// What lies beside the compiled code, each under a bound of the same size.
enum class CachePart : std::uint8_t { emulator_ptx, tuning };
/// A read gives "" where there is nothing.
std::string read_cached(CachePart part, std::string_view key);
void write_cached(CachePart part, std::string_view key, std::string_view bytes);

/// Count towards CacheInfo.
void note_hit() noexcept;
void note_miss() noexcept;

/// The folder that CUPOLA_CACHE names or, without one, the default; empty if the user has no home.
std::filesystem::path cache_folder();

}  // namespace cupola::compiler
