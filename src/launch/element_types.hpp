#pragma once

// Which types of array elements and struct members suit which.

#include <optional>
#include <span>
#include <string>

#include "cupola/launch/argument.hpp"
#include "cupola/launch/signature.hpp"

namespace cupola {

/// Whether an array of `given` suits a pointer.
bool elements_agree(const Parameter& pointer, DType given);

/// Says which of a struct's members `given` contradicts, if any. It must be sorted by offset. An opaque member of it
/// suits whatever it covers, and what lies in the struct's padding is ignored.
std::optional<std::string> find_wrong_member(std::span<const StructMember> wanted,
                                             std::span<const Argument::Member> given);

}  // namespace cupola
