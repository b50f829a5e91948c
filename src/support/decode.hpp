#pragma once

#include <string>
#include <string_view>

namespace cupola {

/// A text file's bytes as UTF-8. A byte-order mark, which also admits UTF-16, is removed. Bytes with no mark are kept
/// as they are, so a Latin-1 comment does no harm. Throws ValueError, naming `name`, for broken UTF-16.
std::string decode_text(std::string bytes, std::string_view name);

}  // namespace cupola
