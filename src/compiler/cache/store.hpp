#pragma once

#include <cstdint>
#include <ctime>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cupola::compiler {

/// Values on disk, one file each, for any number of threads and processes and with no locks. A value is written under
/// tmp/ and renamed to entries/<ab>/<cd...>, the SHA-256 of its key. Files with other names are left alone.
class Store {
 public:
  struct Usage {
    std::uint64_t entries = 0;
    std::uint64_t bytes = 0;
  };

  /// A value's file, as a listing found it.
  struct File {
    std::pair<std::time_t, long> used;
    std::uint64_t size;
    std::filesystem::path path;
  };

  /// Whether its folders are for their owner alone, or follow the umask.
  enum class Access { owner, shared };

  Store(std::filesystem::path root, Access access) : root_(std::move(root)), access_(access) {}

  const std::filesystem::path& root() const noexcept { return root_; }
  /// Makes the folders. This and the rest throw FileError.
  void create() const;

  /// Marks the value as just used.
  std::optional<std::string> get(std::string_view key) const;
  /// A shared store's values have no checksum, so they reach the disk before they are renamed.
  void put(std::string_view key, std::string_view value) const;
  bool erase(std::string_view key) const;
  /// 0 where there is no value.
  std::uint64_t size_of(std::string_view key) const;

  Usage usage() const;
  /// Every value, by when it was last used.
  std::vector<File> newest_first() const;
  /// Removes the value, unless it has been used, replaced or removed since it was listed.
  static bool remove_if_unused(const File& file);
  /// Removes the values used longest ago until at most `bytes` are left, and whatever killed writers left behind.
  Usage trim(std::uint64_t bytes) const;
  /// Returns how many values it removed.
  std::uint64_t clear() const;
  void remove_abandoned() const;

 private:
  std::filesystem::path path_of(std::string_view key) const;

  std::filesystem::path root_;
  Access access_;
};

/// Writes all of `bytes`. Throws FileError, naming `path`.
void write_all(int file, std::string_view bytes, const std::filesystem::path& path);

}  // namespace cupola::compiler
