#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ptx/tokens.hpp"

namespace cupola::ptx {

/// A parameter or a result of a function.
struct Parameter {
  std::string_view name;
  /// Such as "f32" or "u64.ptr". A struct is "b8[16]", and then ".align4" where that is less than its size.
  std::string type;
};

/// A kernel or a device function that has a body.
struct Function {
  std::string_view name;
  bool is_kernel = false;
  /// A linker may put another in its place.
  bool is_weak = false;
  std::vector<Parameter> results;
  std::vector<Parameter> parameters;
  /// From after the opening brace.
  Tokens body{""};
};

/// The declarations of one PTX file. It refers to the text.
struct Module {
  /// Such as "sm_90".
  std::string_view target;
  std::vector<Function> functions;
  /// Its kernels, functions and variables that are neither weak nor local.
  std::vector<std::string_view> definitions;
  /// The variables in global and constant memory.
  std::vector<std::string_view> variables;
};

/// Throws ValueError, with a clause that says what is wrong, for text that is cut off or is not PTX.
Module read_module(std::string_view text);

}  // namespace cupola::ptx
