#pragma once

// Facts about a call's arguments, by which what was worked out for one call is found again for the next.

#include <span>
#include <string>

#include "cupola/array/layout.hpp"
#include "cupola/launch/argument.hpp"

namespace cupola {

/// `to_argument`, with the size that a Buffer otherwise leaves out.
Argument to_sized_argument(const Buffer& buffer);

/// An array's shape and strides. A Buffer must come from `to_sized_argument`, and is its bytes.
StridedLayout layout_of(const Argument& array);

/// The bytes from an array's first to its last.
struct AddressRange {
  CUdeviceptr begin = 0;
  CUdeviceptr end = 0;

  /// A Buffer must come from `to_sized_argument`.
  static AddressRange of(const Argument& array);
  /// Whether they share a byte.
  bool overlaps(const AddressRange& other) const noexcept {
    return begin < other.end && other.begin < end && begin < end && other.begin < other.end;
  }
};

/// Appends the bytes of a value to a key.
template <class T>
void add_to_key(std::string& key, const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  key.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

/// Appends each argument's kind and type, and an array's shape and strides. It holds no address and no number.
void add_types_to_key(std::string& key, std::span<const Argument> arguments);

/// Arrays whose ranges overlap, or that are joined by others which do.
struct Overlap {
  AddressRange range;
  /// Their places among the arguments.
  std::vector<std::size_t> members;
};

/// A group for each set of two or more.
std::vector<Overlap> find_overlaps(std::span<const Argument> arguments);

}  // namespace cupola
