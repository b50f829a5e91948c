#pragma once

// The text helpers that no public header needs. The others are in cupola/support/text.hpp.

#include <cstdint>
#include <optional>

#include "cupola/support/text.hpp"

namespace cupola {

/// The items of a list that is separated by spaces.
std::vector<std::string_view> words(std::string_view list);
bool has_word(std::string_view list, std::string_view word);

std::string replace_all(std::string_view text, std::string_view old_text, std::string_view new_text);
std::string lower_case(std::string_view text);

/// Pointers into `texts`, and then a null one, as for `argv`.
std::vector<const char*> c_strings(const std::vector<std::string>& texts);

/// `text` as one word of a shell command.
std::string shell_quote(std::string_view text);

/// `text` as a whole number from 0 to 2**64 - 1, if it is nothing else.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);

}  // namespace cupola
