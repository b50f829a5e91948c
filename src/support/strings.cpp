#include "support/strings.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace cupola {

std::vector<std::string_view> words(std::string_view list) {
  return list.empty() ? std::vector<std::string_view>{} : split(list, ' ');
}

bool has_word(std::string_view list, std::string_view word) {
  return list.find(word) != std::string_view::npos && std::ranges::count(words(list), word) > 0;
}

std::string replace_all(std::string_view text, std::string_view old_text, std::string_view new_text) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(old_text)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(new_text);
    text.remove_prefix(at + old_text.size());
  }
  return result.append(text);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size() + 1);
  for (std::size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].c_str();
  return pointers;
}

std::string shell_quote(std::string_view text) {
  constexpr std::string_view safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-=+";
  const bool plain = text.find_first_not_of(safe) == std::string_view::npos;
  return plain && !text.empty() ? std::string(text) : concat('\'', replace_all(text, "'", "'\\''"), '\'');
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace cupola
