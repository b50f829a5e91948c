#pragma once

#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "cupola/api/handles.hpp"
#include "cupola/array/dtype.hpp"
#include "cupola/memory/buffer.hpp"

namespace cupola {

struct ArrayInfo;
class StridedMemoryView;
class SurfaceObject;
class TensorMapDescriptor;
class TextureObject;
template <class T>
class Span;

__extension__ using Int128 = __int128;

/// A value on its way to a kernel, before it is checked against the parameter. It refers to its source, owning nothing.
struct Argument {
  /// Which member of the union holds the value. Booleans are in `integer`, and reals in `number`.
  enum class Kind : std::uint8_t { boolean, integer, real, complex, pointer, bytes };

  /// Values of `device` for memory that every GPU reaches or that is not to be checked, and for memory that the driver
  /// must be asked about.
  static constexpr int kAnywhere = -1;
  static constexpr int kUnlocated = -2;

  /// A real or complex number, before it is rounded to the parameter's type.
  struct Complex {
    double real;
    double imag;
  };
  /// A number inside a struct. Nested structs and arrays are flattened.
  struct Member {
    std::size_t offset;
    DType type;

    friend bool operator==(const Member&, const Member&) = default;
  };
  /// A value to copy as it is, which stays where its owner has it.
  struct Bytes {
    const void* data;
    std::size_t size;
    /// Its members, or null where they are not known. The list must last until the process ends.
    const std::vector<Member>* members;
  };
  /// An array's shape, which stays where its owner has it.
  struct Axes {
    /// -1 for a pointer or a Buffer, which have no shape.
    int rank = -1;
    /// The bytes of one element.
    std::uint32_t itemsize = 0;
    /// The number of elements.
    std::int64_t count = 0;
    /// Null for a single axis of `count` elements.
    const std::int64_t* shape = nullptr;
    /// In elements. Null means C order.
    const std::int64_t* strides = nullptr;

    /// "its shape is (2, 3) and its strides are (1, 2)".
    std::string describe() const;
  };

  Kind kind;
  /// Its type and layout are not checked. See `unchecked`.
  bool is_unchecked = false;
  /// It is an array of one element, which may well have been meant as a number.
  bool has_one_element = false;
  /// It is an array that is not contiguous in C order, so only a view takes it.
  bool is_strided = false;
  /// The number's own type, or what the pointer points to. Opaque for Python's numbers, which have no size.
  DType type;
  /// The GPU that holds what a pointer points to.
  int device = kAnywhere;
  /// Not 0 for a number that a graphed function was given, which a replay then replaces.
  std::uint32_t stand_in = 0;
  union {
    Int128 integer;
    Complex number;
    CUdeviceptr address;
    Bytes bytes;
  };
  /// What the launch must be ordered against, and keep alive.
  Operand operand;
  Axes axes;

  /// Whether a pointer comes from a buffer or an array, and is not a raw address.
  bool is_array() const noexcept { return operand.buffer || operand.array; }

  /// A truth value.
  static Argument of_bool(bool value) noexcept {
    return {.kind = Kind::boolean, .type = dtype_of<bool>(), .integer = value};
  }
  /// An integer, which must fit the parameter. `type` is its own, where it has one.
  static Argument of_integer(Int128 value, DType type = {}) noexcept {
    return {.kind = Kind::integer, .type = type, .integer = value};
  }
  /// A floating-point number, which an integer parameter refuses.
  static Argument of_real(double value, DType type = {}) noexcept {
    return {.kind = Kind::real, .type = type, .number = {value, 0}};
  }
  /// A complex number, for a complex parameter, float2 or double2.
  static Argument of_complex(double real, double imag, DType type = {}) noexcept {
    return {.kind = Kind::complex, .type = type, .number = {real, imag}};
  }
  /// An address. `element` and `device`, where given, are checked against the parameter and the stream.
  static Argument of_pointer(CUdeviceptr address, DType element = {}, int device = kAnywhere) noexcept {
    return {.kind = Kind::pointer, .type = element, .device = device, .address = address};
  }
  /// A struct by value. `data` must last until the launch returns.
  static Argument of_bytes(const void* data, std::size_t size, DType type = {}) noexcept {
    return {.kind = Kind::bytes, .type = type, .bytes = {data, size}};
  }
};

/// What `launch` makes of each argument. Overload it beside a type of your own to make that type launchable.
inline Argument to_argument(const Buffer& buffer) {
  const MemoryKind memory = buffer.kind();
  int device = Argument::kUnlocated;
  if (memory.device_accessible) device = memory.host_accessible ? Argument::kAnywhere : memory.device;
  Argument argument = Argument::of_pointer(buffer.handle(), {}, device);
  argument.operand.buffer = &buffer.share();
  return argument;
}

/// For a pointer it must be contiguous. Its element type is checked against the parameter's, as a Span's is.
Argument to_argument(const StridedMemoryView& view);
/// The same for an array that `import_array` gave, which `source` orders and keeps alive. Both must outlive the launch.
Argument to_argument(const ArrayInfo& array, const ForeignArray& source, bool is_unchecked = false);
/// For a `cudaTextureObject_t` parameter.
Argument to_argument(const TextureObject& texture);
/// For a `cudaSurfaceObject_t` parameter.
Argument to_argument(const SurfaceObject& surface);
/// For a `const __grid_constant__ CUtensorMap` parameter.
Argument to_argument(const TensorMapDescriptor& map);

/// A pointer whose element type is checked against the parameter's.
template <class T>
Argument to_argument(const Span<T>& span) {
  Argument argument = to_argument(span.buffer());
  argument.type = dtype_of<T>();
  argument.has_one_element = span.size() == 1;
  argument.axes = {1, sizeof(T), static_cast<std::int64_t>(span.size())};
  argument.operand.is_read_only = std::is_const_v<T>;
  return argument;
}

/// Numbers, enums, pointers and structs that can be copied as bytes. A raw pointer is trusted to be within the GPU's
/// reach; the elements of a span or vector are checked.
template <class T>
  requires(!std::is_base_of_v<Buffer, T>)
Argument to_argument(const T& value) {
  if constexpr (std::is_same_v<T, Argument>) {
    return value;
  } else if constexpr (std::is_same_v<T, bool>) {
    return Argument::of_bool(value);
  } else if constexpr (std::is_enum_v<T>) {
    return to_argument(static_cast<std::underlying_type_t<T>>(value));
  } else if constexpr (std::is_integral_v<T>) {
    return Argument::of_integer(value, dtype_of<T>());
  } else if constexpr (std::is_floating_point_v<T>) {
    return Argument::of_real(static_cast<double>(value), dtype_of<T>());
  } else if constexpr (ComplexNumber<T>) {
    return Argument::of_complex(value.real(), value.imag(), dtype_of<T>());
  } else if constexpr (std::is_null_pointer_v<T>) {
    return Argument::of_pointer(0);
  } else if constexpr (std::is_pointer_v<T>) {
    return Argument::of_pointer(reinterpret_cast<std::uintptr_t>(value), dtype_of<std::remove_pointer_t<T>>());
  } else if constexpr (std::ranges::contiguous_range<T> &&
                       (std::ranges::borrowed_range<T> || std::is_array_v<T> || !std::is_trivially_copyable_v<T>)) {
    return Argument::of_pointer(reinterpret_cast<std::uintptr_t>(std::ranges::data(value)),
                                dtype_of<std::ranges::range_value_t<T>>(),
                                std::ranges::empty(value) ? Argument::kAnywhere : Argument::kUnlocated);
  } else {
    static_assert(std::is_trivially_copyable_v<T> || dtype_of<T>().is_known(),
                  "a kernel's argument must be a Buffer, a number, a pointer, or a struct that can be copied as bytes");
    return Argument::of_bytes(&value, sizeof(T), dtype_of<T>());
  }
}

/// Passes a buffer, span or view whatever its element type, layout and alignment. Unlike its raw address, it is still
/// ordered and kept alive.
Argument unchecked(const StridedMemoryView& view);
template <class T>
Argument unchecked(const T& array) {
  Argument argument = to_argument(array);
  argument.is_unchecked = true;
  return argument;
}

}  // namespace cupola
