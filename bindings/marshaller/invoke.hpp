// Calls a C function from an array of words. Functions that the calling convention treats alike share one instance.
#pragma once

#include <bit>
#include <cstring>
#include <type_traits>
#include <utility>

#include "tables.hpp"

namespace cupola::bindings {

static_assert(std::endian::native == std::endian::little && sizeof(void*) == sizeof(Word));

/// Stands for a struct of integers and pointers, which x86-64 and aarch64 pass by size alone.
template <std::size_t Size>
struct Blob {
  unsigned char bytes[Size];
};

/// A float is in the word, and a struct is where the word points.
template <class T>
T argument(const Word& word) {
  if constexpr (std::is_same_v<T, Word>) return word;
  T value;
  std::memcpy(&value, std::is_class_v<T> ? reinterpret_cast<const void*>(word) : &word, sizeof(T));
  return value;
}

/// A returned struct is copied to where the word after the arguments points.
template <class Return, class... Arguments>
Word invoke(void* address, const Word* words) {
  static_assert(sizeof...(Arguments) < kMaxSlots);
  const Return result = [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    return reinterpret_cast<Return (*)(Arguments...)>(address)(argument<Arguments>(words[Index])...);
  }(std::index_sequence_for<Arguments...>{});
  if constexpr (std::is_class_v<Return>) {
    std::memcpy(reinterpret_cast<void*>(words[sizeof...(Arguments)]), &result, sizeof(result));
    return 0;
  } else {
    return result;
  }
}

}  // namespace cupola::bindings
