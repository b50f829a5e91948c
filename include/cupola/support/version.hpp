#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

/// The release that these headers belong to. The build and the Python package take their version from here.
#define CUPOLA_VERSION "0.2.0"

namespace cupola {

/// A version that compares by number, so that 12.10 comes after 12.9.
struct Version {
  int major = 0;
  int minor = 0;
  int patch = 0;

  /// From the form that CUDA's calls return: 12040 is 12.4.
  static constexpr Version from_cuda(int number) { return {number / 1000, number % 1000 / 10, 0}; }
  /// From "13", "13.0" or "13.0.88". Further numbers are ignored; other text gives nothing.
  static std::optional<Version> parse(std::string_view text);

  /// "13.0", or "13.0.88" where there is a patch number.
  std::string string() const;

  friend auto operator<=>(const Version&, const Version&) = default;
};

/// Cupola's own version.
const char* version() noexcept;

}  // namespace cupola
