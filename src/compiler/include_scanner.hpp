#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cupola::compiler {

/// The headers that a text could ask for, whichever way its conditions go.
struct Includes {
  struct Header {
    std::string name;
    bool quoted;

    friend bool operator==(const Header&, const Header&) = default;
  };

  std::vector<Header> headers;
  /// Whether the text can depend on more than those: on a header named by a macro, say, or on __TIME__.
  bool in_doubt = false;
};

Includes scan_includes(std::string_view text);

}  // namespace cupola::compiler
