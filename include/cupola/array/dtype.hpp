#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

// Declared as NVIDIA's headers declare them, so that dtype_of knows them without those headers.
struct __half;
struct __nv_bfloat16;

namespace cupola {

/// The type of a number or of an array's elements. The kinds have DLPack's codes.
struct DType {
  /// The family of the type. `bits` tells its members apart.
  enum Kind : std::uint8_t {
    signed_int = 0,
    unsigned_int = 1,
    floating = 2,
    /// Bytes of no known type, such as a struct.
    opaque = 3,
    bfloat = 4,
    complex = 5,
    boolean = 6,
    float8_e3m4 = 7,
    float8_e4m3 = 8,
    float8_e4m3b11fnuz = 9,
    float8_e4m3fn = 10,
    float8_e4m3fnuz = 11,
    float8_e5m2 = 12,
    float8_e5m2fnuz = 13,
    float8_e8m0fnu = 14,
    float6_e2m3fn = 15,
    float6_e3m2fn = 16,
    float4_e2m1fn = 17,
    /// Big-endian, which DLPack has no code for. A view can describe such an array, and no work takes it.
    byte_swapped = 255,
  };

  Kind kind = opaque;
  std::uint8_t bits = 0;
  std::uint16_t lanes = 1;

  /// From NumPy's name, such as "float32" or "bfloat16". An unknown name gives an opaque type.
  static DType from_name(std::string_view name);
  /// From the array interface's form, such as "<f4". An unknown or big-endian one gives an opaque type.
  static DType from_typestr(std::string_view typestr);

  /// NumPy's name.
  std::string string() const;
  /// The array interface's form, or "" where it has none.
  std::string typestr() const;
  /// Whether it says what the bytes mean. An opaque type is never checked against another.
  constexpr bool is_known() const noexcept { return kind != opaque && kind != byte_swapped; }
  /// True for signed and unsigned integers, and false for bool.
  constexpr bool is_integer() const noexcept { return kind == signed_int || kind == unsigned_int; }
  /// In bytes, rounded up.
  constexpr std::size_t size() const noexcept { return (std::size_t{bits} * lanes + 7) / 8; }

  friend constexpr bool operator==(const DType&, const DType&) = default;
};

/// Throws TypeError for big-endian elements.
void check_byte_order(DType type);

/// std::complex and its likes in libcu++ and Thrust.
template <class T>
concept ComplexNumber = requires(const T& value) {
  requires std::is_floating_point_v<typename T::value_type>;
  value.real();
  value.imag();
};

/// The DType of a C++ type; opaque for void and for structs.
template <class Type>
constexpr DType dtype_of() noexcept {
  using T = std::remove_cv_t<Type>;
  if constexpr (std::is_same_v<T, bool>) {
    return {DType::boolean, 8};
  } else if constexpr (std::is_integral_v<T>) {
    return {std::is_signed_v<T> ? DType::signed_int : DType::unsigned_int, sizeof(T) * 8};
  } else if constexpr (std::is_floating_point_v<T>) {
    return {DType::floating, sizeof(T) * 8};
  } else if constexpr (std::is_same_v<T, __half>) {
    return {DType::floating, 16};
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return {DType::bfloat, 16};
  } else if constexpr (ComplexNumber<T>) {
    return {DType::complex, sizeof(T) * 8};
  } else {
    return {};
  }
}

}  // namespace cupola
