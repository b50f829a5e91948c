#pragma once

#include <memory>
#include <string>
#include <vector>

#include "checks/fault.hpp"
#include "checks/shadow.hpp"

namespace cupola::emulator {

/// A line of source. Site 0 stands for one that is not known.
struct Site {
  std::shared_ptr<const std::string> file;
  std::uint32_t line = 0;
  /// It is in one of the toolkit's headers, so a report names the line that called it.
  bool is_in_toolkit = false;
  /// It is in a function that the compiler supplied, such as one of libdevice.
  bool is_builtin = false;

  std::string string() const;
};

/// What reports need of a launch, also after its module has gone.
struct LaunchRecord {
  std::string symbol;
  Dim3 grid{};
  Dim3 block{};
  std::shared_ptr<const std::vector<Site>> sites;
  /// Its blocks have the numbers from this one on.
  std::uint32_t first_block = 0;
  std::uint32_t blocks = 0;
  std::uint64_t stream = 0;
  std::uint64_t tick = 0;
  std::string stream_name;

  bool has_block(std::uint32_t number) const { return number - first_block < blocks; }
  /// A fault at one of its threads, whose message is "<problem>\n  at <where>".
  Fault fault(Fault::Kind kind, const std::string& problem, std::uint32_t site, std::uint64_t block_index,
              unsigned thread) const;
  Fault fault(Fault::Kind kind, const std::string& problem, const Record& record) const {
    return fault(kind, problem, record.site(), record.block - first_block, record.thread());
  }
};

/// Demangled, and without ABI tags, which are long in numba's names.
std::string readable_name(const std::string& symbol);
bool is_toolkit_header(std::string_view path);
/// "a.cu:3 in kernel k, block (0, 0, 0), thread (1, 0, 0)".
std::string where(const Fault& fault);
/// "read", "atomic write" and so on.
const char* to_string(AccessKind kind);
Dim3 coordinates(std::uint64_t index, const Dim3& sizes);

}  // namespace cupola::emulator
