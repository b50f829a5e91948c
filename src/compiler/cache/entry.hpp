#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/cache/dependencies.hpp"
#include "cupola/compiler/object_code.hpp"

namespace cupola::compiler {

constexpr int kEntryVersion = 2;

/// What a file of the automatic cache holds. On disk it is a magic number with the format's version, a SHA-256 of the
/// rest, and the fields.
struct Entry {
  std::string key;
  Dependencies dependencies;
  ObjectCode code;
  /// Version 1 has neither the uses nor the members of its kernels' parameters.
  int version = kEntryVersion;
};

/// In the latest version.
std::string encode_entry(const Entry& entry);

/// Nothing for bytes that are damaged, or of a later version.
std::optional<Entry> decode_entry(std::string_view bytes);

/// The part of `decode_entry` that comes after the checksum. Throws ValueError.
Entry decode_fields(std::string_view fields, int version = kEntryVersion);

}  // namespace cupola::compiler
