#pragma once

// The names that nvcc gives with no include, and NVRTC does not.

#include <string>
#include <string_view>
#include <vector>

namespace cupola::compiler {

/// The texts that may declare a global name, in the order to try them. None if nvcc does not give it either.
std::vector<std::string> global_declarations(std::string_view name);
/// The same for a name in namespace std.
std::vector<std::string> std_declarations(std::string_view name);

/// Whether it is a macro among those names, which a condition could test with no error to show that it is missing.
bool is_implicit_macro(std::string_view name);

/// What a program's own text does with int_fast16_t, int_fast32_t, their unsigned forms and their limits.
struct FastIntegerUse {
  bool is_used = false;
  bool is_declared = false;

  void scan(std::string_view text);
};

}  // namespace cupola::compiler
