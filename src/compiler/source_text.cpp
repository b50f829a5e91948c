#include "compiler/source_text.hpp"

#include <algorithm>
#include <cstdint>
#include <locale>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

/// Not with iconv, whose UTF-16 is a loadable module that slim systems leave out.
std::string from_utf16(std::string_view bytes, std::string_view name) {
  const int high = bytes[0] == '\xfe' ? 0 : 1;
  std::u16string units;
  for (std::size_t at = 2; at + 1 < bytes.size(); at += 2) {
    units += static_cast<char16_t>(std::uint8_t(bytes[at + high]) << 8 | std::uint8_t(bytes[at + 1 - high]));
  }
  std::u8string text(units.size() * 3, u8'\0');
  std::mbstate_t state{};
  const char16_t* in = nullptr;
  char8_t* out = nullptr;
  std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic())
      .out(state, units.data(), units.data() + units.size(), in, text.data(), text.data() + text.size(), out);
  const std::size_t read = 2 + 2 * (in - units.data());
  if (read != bytes.size()) throw ValueError(concat(name, " is not valid UTF-16 at byte ", read));
  return {text.data(), out};
}

}  // namespace

std::string clean_text(std::string bytes, std::string_view name) {
  if (bytes.size() > kSourceLimit) throw ValueError(concat(name, " is above ", format_bytes(kSourceLimit)));
  if (has_byte_order_mark(bytes)) bytes = bytes[0] == '\xef' ? bytes.substr(3) : from_utf16(bytes, name);
  bytes.erase(bytes.find_last_not_of('\0') + 1);

  if (bytes.find('\r') != std::string::npos) {
    std::size_t kept = 0;
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      if (bytes[at] == '\r' && bytes[at + 1] == '\n') continue;
      bytes[kept++] = bytes[at] == '\r' ? '\n' : bytes[at];
    }
    bytes.resize(kept);
  }
  if (const std::size_t nul = bytes.find('\0'); nul != std::string::npos) {
    throw ValueError(concat(name, " has a NUL character on line ", std::count(bytes.data(), &bytes[nul], '\n') + 1,
                            "; source must be UTF-8, or UTF-16 with a byte-order mark"));
  }
  return bytes;
}

}  // namespace cupola::compiler
