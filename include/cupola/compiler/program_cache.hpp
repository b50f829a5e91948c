#pragma once

// Caches that a program manages itself. They hold bare images, and know nothing of headers: see cache.hpp for the
// automatic cache, which does.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cupola/compiler/program.hpp"

namespace cupola {

/// Where `Program::compile` can look code up and leave it.
class ProgramCache {
 public:
  virtual ~ProgramCache() = default;

  /// The bytes stored under `key`, which counts as a use of them.
  virtual std::optional<std::string> get(std::string_view key) = 0;
  /// Stores the code's bytes, in place of any under the same key.
  virtual void put(std::string_view key, const ObjectCode& code) = 0;
};

/// A cache that can also be counted and emptied. Any thread may use it.
class ManagedProgramCache : public ProgramCache {
 public:
  /// Returns whether the key was there.
  virtual bool erase(std::string_view key) = 0;
  /// The number of entries.
  virtual std::size_t size() const = 0;
  /// Removes every entry.
  virtual void clear() = 0;
};

/// A cache in this process's memory. Above `max_size_bytes`, the entries used longest ago are dropped.
std::unique_ptr<ManagedProgramCache> make_memory_cache(std::optional<std::uint64_t> max_size_bytes = {});

/// A cache of one file an entry, which processes may share. An empty path means cuda.core's own default folder.
std::unique_ptr<ManagedProgramCache> make_file_cache(std::filesystem::path folder = {},
                                                     std::optional<std::uint64_t> max_size_bytes = {});

/// 32 bytes that stand for a compile, the compiler's version included. Options that read other files need an
/// `extra_digest` of those files, and options that write files cannot be cached: both throw ValueError.
std::string program_cache_key(std::string_view source, SourceType type, const ProgramOptions& options, CodeType target,
                              std::vector<std::string> name_expressions = {},
                              const std::optional<std::string>& extra_digest = {});

}  // namespace cupola
