#pragma once

#include "cupola/array/dtype.hpp"
#include "cupola/array/layout.hpp"

namespace cupola {

/// These throw OverflowError where the result does not fit.
std::int64_t checked_product(std::int64_t a, std::int64_t b);
std::int64_t checked_sum(std::int64_t a, std::int64_t b);

/// The size of a type. Throws unless it is whole bytes.
std::size_t whole_bytes(DType dtype);

/// The number of elements. Throws for a negative extent.
std::int64_t volume_of(const Extents& shape);
/// `shape` with its -1, if it has one, replaced by what makes `volume` elements.
Extents inferred(Extents shape, std::int64_t volume);
/// `order` with negative axes resolved. Throws unless it names each of `count` axes once.
Extents permutation(const Extents& order, int count);

}  // namespace cupola
