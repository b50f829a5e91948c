#include "support/decode.hpp"

#include <cstdint>
#include <locale>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola {

std::string decode_text(std::string bytes, std::string_view name) {
  if (bytes.starts_with("\xef\xbb\xbf")) return std::move(bytes.erase(0, 3));
  if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return bytes;

  const int high = bytes[0] == '\xfe' ? 0 : 1;
  std::u16string units;
  for (std::size_t at = 2; at + 1 < bytes.size(); at += 2) {
    units += static_cast<char16_t>(std::uint8_t(bytes[at + high]) << 8 | std::uint8_t(bytes[at + 1 - high]));
  }
  // Not iconv, whose UTF-16 is a loadable module that slim systems leave out. Nor the facet for char8_t, which the
  // libstdc++ of manylinux_2_28 lacks.
  std::string text(units.size() * 3, '\0');
  std::mbstate_t state{};
  const char16_t* in = nullptr;
  char* out = nullptr;
  std::use_facet<std::codecvt<char16_t, char, std::mbstate_t>>(std::locale::classic())
      .out(state, units.data(), units.data() + units.size(), in, text.data(), text.data() + text.size(), out);
  const std::size_t read = 2 + 2 * (in - units.data());
  if (read != bytes.size()) throw ValueError(concat(name, " is not valid UTF-16 at byte ", read));
  return {text.data(), out};
}

}  // namespace cupola
