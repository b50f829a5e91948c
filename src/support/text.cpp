#include "cupola/support/text.hpp"

#include <cxxabi.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <memory>

#include "support/demangle.hpp"

namespace cupola {
namespace {

template <class T, class... Format>
std::string digits(T value, Format... format) {
  std::array<char, 64> buffer{};
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value, format...).ptr};
}

}  // namespace

namespace detail {

Piece::Piece(const char* text) : text_(text ? text : "(null)") {}
Piece::Piece(std::string_view text) : text_(text) {}
Piece::Piece(const std::string& text) : text_(text) {}
Piece::Piece(char letter) : text_(1, letter) {}
Piece::Piece(double number) : text_(digits(number)) {}
Piece::Piece(const void* address) : text_(hex(reinterpret_cast<std::uintptr_t>(address))) {}
Piece::~Piece() = default;

std::string Piece::join(std::initializer_list<Piece> pieces) {
  std::string result;
  for (const Piece& piece : pieces) result += piece.text_;
  return result;
}

}  // namespace detail

std::string join(const std::vector<std::string>& items, std::string_view separator, std::size_t limit) {
  std::string result;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i == limit) return concat(result, " and ", items.size() - limit, " more");
    if (i > 0) result += separator;
    result += items[i];
  }
  return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1)) {
    pieces.push_back(text.substr(0, end));
  }
  pieces.push_back(text);
  return pieces;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n\f\v";
  const std::size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::string hex(std::uint64_t value) { return "0x" + digits(value, 16); }

std::string format_bytes(std::uint64_t size) {
  if (size < 1024) return concat(size, size == 1 ? " byte" : " bytes");
  constexpr std::array units{" KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
  double scaled = static_cast<double>(size) / 1024;
  std::size_t unit = 0;
  for (; scaled >= 1024; ++unit) scaled /= 1024;
  return digits(scaled, std::chars_format::fixed, 1) + units[unit];
}

std::string demangle(const std::string& symbol) {
  // Without this test a kernel named "f" would read as the type "float".
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                    std::free);
  return name ? name.get() : demangle_long(symbol).value_or(symbol);
}

}  // namespace cupola
