#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cupola::io {

/// A JSON value, for cufile.json and for safetensors.
struct Json {
  enum Kind : std::uint8_t { null, boolean, number, string, array, object };
  enum class Dialect : std::uint8_t {
    strict,
    /// As cuFile reads it: with comments, and ignoring what follows the value.
    commented,
  };
  static constexpr int kMostDepth = 64;
  static constexpr std::size_t kMostValues = 4'000'000;

  /// `source` is in UTF-8. Throws a ValueError that starts with `origin`, and names the place or the limit at fault.
  static Json parse(std::string_view source, const std::string& origin, Dialect dialect = Dialect::strict);

  /// The last member called `name`, or null.
  const Json* member(std::string_view name) const;
  /// The member at a path such as "logging.level". Null where it is absent, or is JSON's null.
  const Json* find(std::string_view path) const;
  /// The value, where it is written as a whole number from 0 to 2**64 - 1.
  std::optional<std::uint64_t> to_unsigned() const;
  /// A short form for errors.
  std::string describe() const;

  Kind kind = null;
  /// Its name in the object that holds it.
  std::string key;
  /// A string's content, or the source of any other scalar.
  std::string text;
  /// The elements or members, in order.
  std::vector<Json> items;
};

}  // namespace cupola::io
