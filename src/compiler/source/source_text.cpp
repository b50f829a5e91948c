#include "compiler/source/source_text.hpp"

#include <algorithm>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "support/decode.hpp"

namespace cupola::compiler {

std::string clean_text(std::string bytes, std::string_view name) {
  if (bytes.size() > kSourceLimit) throw ValueError(concat(name, " is above ", format_bytes(kSourceLimit)));
  bytes = decode_text(std::move(bytes), name);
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
