#pragma once

#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cupola::compiler {

/// A stretch of a text, in bytes.
struct Span {
  std::size_t start = 0;
  std::size_t end = 0;
};

/// What a text asks of the preprocessor, whichever way its conditions go.
struct Includes {
  struct Header {
    enum class Use {
      include,
      test,       ///< __has_include.
      wrapped,    ///< The <name> that a condition gives a macro, which can only be for __has_include.
      computed,   ///< An include whose `name` is still to be expanded.
      candidate,  ///< One of the headers that a macro may name. It has no span.
    };

    std::string name;
    bool quoted = false;
    Use use = Use::include;
    /// Whether it is #include_next or __has_include_next.
    bool is_next = false;
    /// From the word `include` or `__has_include` to the end of the name. For a wrapped one, only the name.
    Span span{};
  };

  std::vector<Header> headers;
  /// Whether the text can depend on more than those: on __TIME__, say.
  bool in_doubt = false;

  /// The `std` of each `using namespace std`.
  std::vector<Span> std_directives;
  /// The name in each `using std::name`, and what stands before its last `::`.
  std::vector<std::pair<std::string, Span>> std_usings;
  /// The blanks between a backslash and the line end that it escapes. nvcc allows them, and NVRTC does not.
  std::vector<Span> stray_blanks;
  /// The names that conditions mention, and those that are defined as macros.
  std::set<std::string> tested;
  std::set<std::string> defined;
};

/// `text` has LF line ends.
Includes scan_includes(std::string_view text);

}  // namespace cupola::compiler
