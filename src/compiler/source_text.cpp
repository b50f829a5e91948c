#include "compiler/source_text.hpp"

#include <iconv.h>

#include <algorithm>
#include <cstdint>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

std::string from_utf16(std::string& bytes, std::string_view name) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw ValueError(concat(name, " is UTF-16, which this system's iconv cannot read; save it as UTF-8"));
  }
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left) throw ValueError(concat(name, " is not valid UTF-16 at byte ", bytes.size() - in_left));
  text.resize(text.size() - out_left);
  return text;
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
