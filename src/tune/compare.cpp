#include "tune/compare.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

/// It holds every integer of 64 bits.
using Number = long double;

/// The type of one real number in an element, or an opaque one if it is not made of those.
DType part_of(DType type) {
  if (type.kind == DType::complex) type = {DType::floating, static_cast<std::uint8_t>(type.bits / 2)};
  const bool is_number =
      type.is_integer() || type.kind == DType::floating || type.kind == DType::bfloat || type.kind == DType::boolean;
  return is_number && type.bits >= 8 && type.bits <= 64 ? DType{type.kind, type.bits} : DType();
}

Number from_half(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31), mantissa = static_cast<int>(bits & 1023);
  const double size = exponent == 31 ? (mantissa ? NAN : INFINITY)
                                     : std::ldexp(mantissa + (exponent ? 1024 : 0), std::max(exponent, 1) - 25);
  return bits >> 15 ? -size : size;
}

Number number_at(const std::string& bytes, DType part, std::size_t index) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes.data() + index * part.size(), part.size());
  if (part.kind == DType::signed_int) return static_cast<std::int64_t>(bits << (64 - part.bits)) >> (64 - part.bits);
  if (part.kind == DType::bfloat) return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16));
  if (part.kind != DType::floating) return bits;
  if (part.bits == 16) return from_half(bits);
  return part.bits == 32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
}

/// Wide enough for sums that are taken in another order.
double usual_tolerance(DType part) {
  if (part.kind == DType::bfloat) return 5e-2;
  if (part.kind != DType::floating) return 0;
  return part.bits == 16 ? 1e-2 : part.bits == 32 ? 1e-3 : 1e-9;
}

Number root_mean_square(const std::string& bytes, DType part) {
  Number sum = 0;
  const std::size_t count = bytes.size() / part.size();
  for (std::size_t index = 0; index < count; ++index) {
    if (const Number value = number_at(bytes, part, index); std::isfinite(value)) sum += value * value;
  }
  return std::sqrt(sum / count);
}

}  // namespace

HostArray HostArray::of(const StridedMemoryView& view) {
  const std::size_t itemsize = view.layout().itemsize();
  HostArray array{view.dtype(), itemsize, std::string(view.size() * itemsize, '\0')};
  view.copy_to_host(std::as_writable_bytes(std::span(array.bytes)));
  return array;
}

std::string find_difference(const HostArray& found, const HostArray& expected, const TuningOptions& options) {
  // Plain bytes are taken for elements like the other's.
  DType own = part_of(found.dtype), theirs = part_of(expected.dtype);
  if (!found.dtype.is_known()) own = theirs;
  if (!expected.dtype.is_known()) theirs = own;
  if (!own.is_known() || !theirs.is_known()) own = theirs = dtype_of<std::uint8_t>();
  const std::size_t count = found.bytes.size() / own.size();
  if (found.bytes.size() * theirs.size() != expected.bytes.size() * own.size()) {
    throw ValueError(concat("the reference has ", expected.bytes.size() / expected.itemsize, " elements of ",
                            expected.dtype, " for an array with ", found.bytes.size() / found.itemsize, " of ",
                            found.dtype));
  }
  if (own == theirs && found.bytes == expected.bytes) return {};
  const bool is_exact = usual_tolerance(own) == 0;
  const Number rtol = is_exact ? 0 : options.rtol.value_or(std::max(usual_tolerance(own), usual_tolerance(theirs)));
  const Number atol = is_exact ? 0 : options.atol ? *options.atol : rtol * root_mean_square(expected.bytes, theirs);
  for (std::size_t index = 0; index < count; ++index) {
    const Number value = number_at(found.bytes, own, index), wanted = number_at(expected.bytes, theirs, index);
    if (value == wanted || (std::isnan(value) && std::isnan(wanted))) continue;
    if (std::isfinite(wanted) && std::abs(value - wanted) <= atol + rtol * std::abs(wanted)) continue;
    return concat("has ", static_cast<double>(value), " in element ",
                  index / std::max<std::size_t>(found.itemsize / own.size(), 1), ", not ", static_cast<double>(wanted));
  }
  return {};
}

}  // namespace cupola
