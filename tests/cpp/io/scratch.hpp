#pragma once

#include <filesystem>
#include <fstream>
#include <random>
#include <string>

namespace cupola::io {

/// A folder that goes when the test ends.
class Scratch {
 public:
  Scratch() {
    std::string name = std::filesystem::temp_directory_path() / "cupola-io-XXXXXX";
    root_ = mkdtemp(name.data());
  }
  ~Scratch() { std::filesystem::remove_all(root_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  const std::filesystem::path& root() const { return root_; }

  std::filesystem::path put(const std::string& name, const std::string& bytes) const {
    const std::filesystem::path path = root_ / name;
    create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << bytes;
    return path;
  }

 private:
  std::filesystem::path root_;
};

inline std::string random_bytes(std::size_t size, unsigned seed = 1) {
  std::mt19937_64 random(seed);
  std::string bytes((size + 7) / 8 * 8, '\0');
  for (std::size_t at = 0; at < size; at += 8) *reinterpret_cast<std::uint64_t*>(bytes.data() + at) = random();
  bytes.resize(size);
  return bytes;
}

}  // namespace cupola::io
