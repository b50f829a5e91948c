#include "cupola/support/version.hpp"

#include <charconv>

#include "cupola/support/text.hpp"

namespace cupola {

std::optional<Version> Version::parse(std::string_view text) {
  std::vector<int> numbers;
  for (const std::string_view piece : split(text, '.')) {
    int number = 0;
    const auto [end, error] = std::from_chars(piece.begin(), piece.end(), number);
    if (error != std::errc() || end != piece.end() || number < 0) return std::nullopt;
    numbers.push_back(number);
  }
  numbers.resize(3);
  return Version{numbers[0], numbers[1], numbers[2]};
}

std::string Version::string() const {
  return patch ? concat(major, '.', minor, '.', patch) : concat(major, '.', minor);
}

const char* version() noexcept { return CUPOLA_VERSION; }

}  // namespace cupola
