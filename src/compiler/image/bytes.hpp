#pragma once

#include <cstdint>
#include <string_view>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {

/// `size` bytes at `offset`. Throws ValueError, naming `what`, if they are not all there.
inline std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size, const char* what) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    throw ValueError(concat("it is cut off or damaged: ", what, " needs ", size, " bytes at offset ", offset,
                            ", and there are ", bytes.size(), " in all"));
  }
  return bytes.substr(offset, size);
}

/// The little-endian T at `offset`.
template <class T>
T read_at(std::string_view bytes, std::uint64_t offset, const char* what) {
  T value{};
  slice(bytes, offset, sizeof(T), what).copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

}  // namespace cupola::compiler
