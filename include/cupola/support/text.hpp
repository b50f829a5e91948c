#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace cupola {
namespace detail {

/// One argument of `concat`. The conversions are compiled once, which keeps each message cheap to compile.
class Piece {
 public:
  Piece(const char* text);
  Piece(std::string_view text);
  Piece(const std::string& text);
  Piece(char letter);
  Piece(double number);
  Piece(const void* address);
  template <std::signed_integral T>
  Piece(T number) : Piece(std::to_string(number)) {}
  template <std::unsigned_integral T>
  Piece(T number) : Piece(std::to_string(number)) {}
  /// Paths, versions and the like.
  template <class T>
    requires requires(const T& value) { value.string(); }
  Piece(const T& value) : Piece(value.string()) {}
  ~Piece();

  static std::string join(std::initializer_list<Piece> pieces);

 private:
  std::string text_;
};

}  // namespace detail

/// Joins strings, numbers, addresses, and anything with a `string()` method.
template <class... Parts>
std::string concat(const Parts&... parts) {
  return detail::Piece::join({detail::Piece(parts)...});
}

/// Joins `items`; past `limit` of them, says how many more there are.
std::string join(const std::vector<std::string>& items, std::string_view separator = ", ",
                 std::size_t limit = SIZE_MAX);

/// The pieces between separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);

/// `text` without the white space at its ends.
std::string_view trim(std::string_view text);

/// "0x7f00".
std::string hex(std::uint64_t value);

/// "512 bytes", "1.5 GiB".
std::string format_bytes(std::uint64_t size);

/// The C++ spelling of a symbol, or the symbol itself where it is not mangled.
std::string demangle(const std::string& symbol);

}  // namespace cupola
