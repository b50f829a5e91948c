#pragma once

// C++'s and CUDA's own types, as the demangler spells them.

#include <optional>
#include <string>
#include <string_view>

#include "cupola/launch/signature.hpp"

namespace cupola {

struct KnownType {
  std::string_view spelling;
  Parameter::Kind kind;
  DType type;
};

/// One of CUDA's vectors, such as float4 or __half2.
struct VectorType {
  DType element;
  std::uint8_t lanes;
  std::uint8_t alignment;
};

std::string_view without_qualifiers(std::string_view type);
/// Null for any type but a number.
const KnownType* look_up_type(std::string_view type);
std::optional<VectorType> vector_of(std::string_view type);

/// What a kernel's source calls an element type, or "".
std::string cuda_name_of(DType type);

}  // namespace cupola
