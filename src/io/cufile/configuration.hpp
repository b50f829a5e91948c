#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "cupola/io/cufile.hpp"

namespace cupola::io::cufile {

/// One of cuFile's parameters, and the other places that can set it.
struct Parameter {
  /// They follow the alternatives of Value.
  enum Kind { number, flag, text };

  std::string_view name;
  Kind kind;
  /// Its value in cuFile's enum for this kind.
  int id;
  /// Its section in cufile.json, and its name there where that differs.
  std::string_view section;
  std::string_view key;
  const char* variable = nullptr;
  Limits limits{0, 1};
  /// The default, where cuFile answers 0 or false until it has been opened.
  std::uint64_t hidden_default = 0;
};

std::span<const Parameter> parameters();
/// Throws ValueError for an unknown name.
const Parameter& parameter(std::string_view name);
/// Null for one that came with a later cuFile.
const Parameter* parameter(Parameter::Kind kind, int id);

/// Throws a ValueError that says what `subject` may be, unless it is within the limits.
void check_limits(const Limits& limits, std::uint64_t value, const std::string& subject);
/// Throws unless these are usable sizes, in KiB, and counts for a pool of buffers.
void check_slabs(std::span<const std::size_t> sizes, std::span<const std::size_t> counts, const std::string& subject);

/// What cufile.json and the environment say.
struct Configuration {
  /// Throws ValueError, naming the place, for anything that cuFile would crash or hang on.
  static Configuration read();
  static Configuration read(const char* system_file);

  const Value* find(std::string_view name) const;
  bool flag(std::string_view name) const;

  std::map<std::string_view, Value> values;
  /// Whether it sizes the GPU's bounce buffers in the way that replaces per_buffer_cache_size_kb.
  bool has_bounce_slabs = false;
  /// Whether use_pci_p2pdma is on for some file system or kind of block device.
  bool has_p2pdma_storage = false;
};

}  // namespace cupola::io::cufile
