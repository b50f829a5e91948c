#pragma once

// C++ cannot list a struct's members. But an aggregate can be initialised, at compile time, from values that convert
// to anything and note what they were converted to.

#include <string>
#include <string_view>
#include <vector>

#include "cupola/compiler/object_code.hpp"

namespace cupola::compiler {

/// The templates that `member_probe` needs, to follow the user's source.
std::string member_probe_header();

/// A type whose mangled name lists the members of the struct parameters of the function type `function`. Any other type
/// counts as one parameter, and an array as one of its elements.
std::string member_probe(std::string_view function);

/// Reads that name. There is a list for each parameter up to the last one that has members.
std::vector<std::vector<StructMember>> probed_members(std::string_view mangled);

}  // namespace cupola::compiler
