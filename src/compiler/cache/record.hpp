#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/image/bytes.hpp"

namespace cupola::compiler {

/// Writes fields, each with its length, so that no two lists of fields give the same bytes.
class RecordWriter {
 public:
  RecordWriter& number(std::uint64_t value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof(value));
    return *this;
  }
  RecordWriter& text(std::string_view value) {
    number(value.size()).bytes_ += value;
    return *this;
  }
  RecordWriter& texts(const std::vector<std::string>& values) {
    number(values.size());
    for (const std::string& value : values) text(value);
    return *this;
  }
  template <class Map>
  RecordWriter& map(const Map& values) {
    number(values.size());
    for (const auto& [key, value] : values) text(key).text(value);
    return *this;
  }
  const std::string& bytes() const noexcept { return bytes_; }

 private:
  std::string bytes_;
};

/// Reads what RecordWriter wrote. Throws ValueError at a field that is cut off.
class RecordReader {
 public:
  explicit RecordReader(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t number() { return read_at<std::uint64_t>(take(sizeof(std::uint64_t)), 0, "a number"); }
  std::string text() { return std::string(take(number())); }
  std::vector<std::string> texts() {
    std::vector<std::string> values;
    for (auto count = number(); count > 0; --count) values.push_back(text());
    return values;
  }
  template <class Map>
  void read_map(Map& values) {
    for (auto count = number(); count > 0; --count) {
      std::string key = text();
      values.emplace_hint(values.end(), std::move(key), text());
    }
  }

 private:
  std::string_view take(std::uint64_t size) {
    const std::string_view field = slice(rest_, 0, size, "a field");
    rest_.remove_prefix(size);
    return field;
  }

  std::string_view rest_;
};

}  // namespace cupola::compiler
