#pragma once

// A cuda::std::mdspan as a kernel's parameter. In every release of CCCL it is the pointer, then the extents that are
// not fixed, and then for layout_stride the strides.

#include "cupola/launch/argument.hpp"
#include "cupola/launch/signature.hpp"

namespace cupola {

/// Reads a type as the demangler spells it. Gives nothing unless it is an mdspan of `size` bytes, with a standard
/// layout and a plain accessor.
std::optional<ViewType> parse_view(std::string_view type, std::size_t size);

/// A short spelling, such as "view<float const, 2>".
std::string describe_view(const ViewType& view);

/// Whether it has no gaps, with the first axis varying fastest.
bool is_column_major(const Argument::Axes& axes) noexcept;

/// Writes the parameter's bytes. Throws, with a clause about the argument, unless the array's rank and layout suit.
void encode_view(const Parameter& parameter, const Argument& argument, std::byte* bytes);

}  // namespace cupola
