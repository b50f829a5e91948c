#pragma once

// NVIDIA's cuFile, made safe to open and to configure. Most programs want io::File instead.

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cupola/support/version.hpp"

namespace cupola::io::cufile {

/// The library's version, which has no patch number. It loads cuFile but does not open it.
Version version();

/// Opens cuFile, or counts one more use of it. Throws CudaError where the platform, cufile.json or the environment
/// would make it crash or hang.
void open();
/// Undoes one `open`. It refuses to take cuFile away from a File or any other object that is using it.
void close();
/// How many opens have not been closed, whoever made them.
long use_count();

/// A parameter's value: a number, a flag or a text.
using Value = std::variant<std::uint64_t, bool, std::string>;

/// The numbers that a parameter may be: the multiples of `step` from `lowest` to `highest`.
struct Limits {
  std::uint64_t lowest;
  std::uint64_t highest;
  std::uint64_t step = 1;
};

/// The names of the parameters, such as "per_buffer_cache_size_kb".
std::vector<std::string> parameter_names();
/// The value in force or, while cuFile is closed, the one that the next open will use. It is always safe to set again.
Value get(std::string_view name);
/// Sets a parameter for the next open. Throws ValueError with the range, or CudaError while cuFile is open.
void set(std::string_view name, const Value& value);
/// The range of a numeric parameter.
Limits limits(std::string_view name);

/// The size of a GPU's BAR in bytes. It is 0 on integrated GPUs and on GH200, which says nothing about support.
std::uint64_t bar_size(int device);

/// Numbers by cuFile's names for them, such as "read_bytes". A pair of counts is "read_ops_ok" and "read_ops_err".
using Counters = std::map<std::string, std::uint64_t>;

/// What cuFile has counted.
struct Statistics {
  Counters totals;
  /// From level 2: how many reads and writes fell in each power of two of KiB.
  std::array<std::uint64_t, 32> read_sizes{};
  std::array<std::uint64_t, 32> write_sizes{};
  /// At level 3: one entry for each GPU.
  std::vector<Counters> gpus;
};

/// Starts counting, at a level from 1 to 3. cuFile must be open.
void start_statistics(int level = 1);
/// Stops counting, and keeps the counts.
void stop_statistics();
/// Sets the counts to zero.
void reset_statistics();
/// The counts so far, in as much detail as the level gives.
Statistics statistics();

}  // namespace cupola::io::cufile
