#include "launch/encode.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstring>
#include <optional>

#include "api/driver.hpp"
#include "cupola/memory/location.hpp"
#include "cupola/support/text.hpp"
#include "launch/element_types.hpp"
#include "launch/view_parameter.hpp"

namespace cupola {
namespace {

using Given = Argument::Kind;
using Wanted = Parameter::Kind;
using Role = ParameterUse::Role;

/// No memory lies in the first page, and little below 4 GiB, where most counts and sizes are.
constexpr Int128 kLowestAddress = 4096;
constexpr Int128 kLowestLikelyAddress = Int128{1} << 32;

std::string digits(Int128 value) {
  if (value >= INT64_MIN && value <= INT64_MAX) return concat(static_cast<std::int64_t>(value));
  const int last = static_cast<int>(value % 10);
  return concat(digits(value / 10), std::abs(last));
}

std::string describe(const Argument& argument) {
  const auto named = [&](const char* otherwise) {
    return argument.type.is_known() ? argument.type.string() : otherwise;
  };
  switch (argument.kind) {
    case Given::boolean: return "a bool";
    case Given::integer: return concat("the ", named("int"), " ", digits(argument.integer));
    case Given::real: return concat("the ", named("float"), " ", argument.number.real);
    case Given::complex:
      return concat("the ", named("complex"), " (", argument.number.real, ", ", argument.number.imag, ")");
    case Given::pointer:
      if (argument.type.is_known()) return concat("an array of ", argument.type);
      return argument.address ? "a pointer" : "a null pointer";
    case Given::bytes: break;
  }
  return concat("a ", named("struct"), " of ", argument.bytes.size, " bytes");
}

/// Rounds to a 16-bit float with `mantissa` stored bits, to nearest and ties to even. Gives nothing on overflow.
std::optional<std::uint16_t> narrow(double value, int mantissa) {
  const int bias = (1 << (14 - mantissa)) - 1;
  const int infinity = (2 * bias + 1) << mantissa;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | infinity | 1 << (mantissa - 1);
  if (std::isinf(value)) return sign | infinity;
  if (value == 0) return sign;
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  // The rounded significand keeps its leading bit, which carries into the exponent field.
  const auto significand = static_cast<int>(std::nearbyint(std::ldexp(std::fabs(value), mantissa - exponent)));
  const int bits = ((exponent + bias - 1) << mantissa) + significand;
  if (bits >= infinity) return std::nullopt;
  return sign | bits;
}

/// Whether this process has memory there.
bool is_mapped(CUdeviceptr address) {
  const auto page = static_cast<CUdeviceptr>(::sysconf(_SC_PAGESIZE));
  unsigned char resident = 0;
  return ::mincore(reinterpret_cast<void*>(address / page * page), 1, &resident) == 0;
}

/// One argument meeting one parameter.
class Encoder {
 public:
  Encoder(const Signature& signature, std::size_t index, const Argument& argument, const StreamRef& target, Slot& slot)
      : signature_(signature),
        index_(index),
        parameter_(signature.parameters()[index]),
        argument_(argument),
        target_(target),
        slot_(slot) {}

  const void* encode() const {
    if (argument_.is_strided && !argument_.is_unchecked && !parameter_.view) refuse_strided();
    switch (parameter_.kind) {
      case Wanted::view: return as_view();
      case Wanted::pointer: return as_pointer();
      case Wanted::number: return as_number(parameter_.type);
      case Wanted::word: return as_word();
      case Wanted::aggregate: return as_aggregate();
      case Wanted::unknown: break;
    }
    return by_size();
  }

 private:
  template <class T>
  const void* store(T value, std::size_t offset = 0) const {
    std::memcpy(slot_.bytes + offset, &value, sizeof value);
    return slot_.bytes;
  }

  const void* as_pointer() const {
    if (argument_.kind == Given::pointer) {
      if (!argument_.is_unchecked) {
        if (!elements_agree(parameter_, argument_.type)) refuse("convert the array, or wrap it as cupola.unchecked(x)");
        // The kernel would fault, and that ends the context. A raw address is trusted.
        if (argument_.is_array() && argument_.address % parameter_.alignment != 0) refuse_alignment();
      }
      if (argument_.device != target_.device && argument_.device != Argument::kAnywhere) check_reach();
      return store(argument_.address);
    }
    if (argument_.kind != Given::integer || (argument_.type.is_known() && argument_.type.bits != 64)) refuse();
    if (argument_.integer < kLowestLikelyAddress) check_low_address();
    return as_integer(0, UINT64_MAX);
  }

  const void* as_view() const {
    if (argument_.kind == Given::bytes) return as_bytes();
    if (argument_.kind != Given::pointer) refuse();
    if (argument_.axes.rank < 0) refuse("a view needs an array with a shape, such as buffer.view(dtype, shape)");
    const std::size_t size = parameter_.view->element_size;
    const DType given = argument_.type;
    // Integers may be meant for an enum, and other numbers are no struct.
    const bool is_plain = given.is_known() && given.size() == argument_.axes.itemsize;
    const bool wants_struct = !parameter_.type.is_known() && size != 1;
    const bool suits =
        elements_agree(parameter_, given) && !(wants_struct && is_plain && (size == 0 || !given.is_integer()));
    if (!suits && !argument_.is_unchecked) refuse("convert the array, or wrap it as cupola.unchecked(x)");
    // Strides count elements, so even an unchecked array must have elements of the same size.
    if (size != 0 && size != argument_.axes.itemsize) {
      refuse(concat("its elements must have ", size, " bytes each, and have ", argument_.axes.itemsize));
    }
    if (argument_.address % parameter_.alignment != 0 && !argument_.is_unchecked) refuse_alignment();
    if (argument_.device != target_.device && argument_.device != Argument::kAnywhere) check_reach();
    try {
      encode_view(parameter_, argument_, reinterpret_cast<std::byte*>(&slot_));
    } catch (const TypeError& error) {
      throw TypeError(concat(subject(), " ", error.what()));
    } catch (const OverflowError& error) {
      throw OverflowError(concat(subject(), " ", error.what()));
    } catch (const ValueError& error) {
      throw ValueError(concat(subject(), " ", error.what()));
    }
    return &slot_;
  }

  [[gnu::noinline]] void check_low_address() const {
    if (argument_.integer <= 0 || argument_.is_unchecked) return;
    if (argument_.integer >= kLowestAddress) {
      if (parameter_.role.value_or(Role::address) < Role::address_part) return;
      const auto address = static_cast<CUdeviceptr>(argument_.integer);
      const ContextScope scope(target_.context);
      if (MemoryKind::at(address).device_accessible) return;
      if (Device(target_.device).properties().pageable_memory_access() && is_mapped(address)) return;
    }
    refuse("no memory is at that address, so pass an array, a Buffer or None");
  }

  const void* as_number(DType type) const {
    if (type.is_integer()) {
      if (argument_.kind == Given::pointer) return as_declared_address();
      const Int128 half = Int128{1} << std::min(type.bits - 1, 126);
      const Int128 top = half - 1 + (type.bits == 128 || type.kind == DType::unsigned_int ? half : 0);
      return as_integer(type.kind == DType::signed_int ? -top - 1 : 0, top);
    }
    if (type.kind == DType::boolean) return as_integer(0, 1);
    // C++'s __half and __nv_bfloat16 come as bytes, as does a complex number laid out in a struct.
    if (argument_.kind == Given::bytes &&
        (argument_.type.is_known() ? argument_.type == type : type.bits == 16 || type.kind == DType::complex)) {
      return as_bytes();
    }
    if (argument_.kind == Given::pointer || argument_.kind == Given::bytes) refuse();
    const bool integral = argument_.kind == Given::integer || argument_.kind == Given::boolean;
    const double real = integral ? static_cast<double>(argument_.integer) : argument_.number.real;
    if (type.kind != DType::complex) {
      if (argument_.kind == Given::complex) refuse();
      return store_real(real, type, 0);
    }
    const DType part{DType::floating, static_cast<std::uint8_t>(type.bits / 2)};
    store_real(real, part, 0);
    return store_real(integral ? 0 : argument_.number.imag, part, part.size());
  }

  /// Both ends are little-endian, so the low bytes come first whatever the parameter's size.
  const void* as_integer(Int128 lowest, Int128 highest) const {
    if (argument_.kind != Given::integer && argument_.kind != Given::boolean) refuse();
    if (argument_.integer < lowest || argument_.integer > highest) [[unlikely]] {
      overflow(concat(", whose range is ", digits(lowest), " to ", digits(highest)));
    }
    return store(argument_.integer);
  }

  const void* store_real(double value, DType type, std::size_t offset) const {
    if (type.bits == 64) return store(value, offset);
    if (type.bits == 32) {
      const auto single = static_cast<float>(value);
      if (std::isinf(single) && !std::isinf(value)) overflow("");
      return store(single, offset);
    }
    if (type.bits != 16) refuse();
    const std::optional<std::uint16_t> bits = narrow(value, type.kind == DType::bfloat ? 7 : 10);
    if (!bits) overflow("");
    return store(*bits, offset);
  }

  const void* as_word() const {
    if (argument_.kind == Given::pointer) {
      // It may be the index in `out[n]`, which PTX does not tell from the pointer.
      const bool may_be_value = argument_.has_one_element && argument_.type.is_integer() && argument_.type.bits == 64;
      if (may_be_value && parameter_.role == Role::address_part && !argument_.is_unchecked) refuse_address();
      return as_address();
    }
    if (argument_.kind == Given::bytes && !argument_.type.is_known()) return as_bytes();
    const bool is_low = argument_.kind == Given::integer && argument_.integer < kLowestLikelyAddress;
    if (is_low && parameter_.role == Role::address && parameter_.size == sizeof(void*)) check_low_address();
    const Int128 half = Int128{1} << std::min<std::size_t>(parameter_.size * 8 - 1, 125);
    return as_integer(-half, 2 * half - 1);
  }

  /// An address for a parameter that is declared as an integer.
  const void* as_declared_address() const {
    if (argument_.is_unchecked) return as_address();
    // CUdeviceptr is this type. size_t is not, and a buffer there means that two arguments were swapped.
    if (parameter_.spelling != "unsigned long long") refuse_address();
    // One integer is meant as a number even where that is an address, as a row of a table of pointers is.
    const bool may_be_value = argument_.type.is_integer() && argument_.type.bits == 64;
    if (argument_.has_one_element && (may_be_value || parameter_.role != Role::address)) refuse_address();
    return as_address();
  }

  const void* as_address() const {
    if (parameter_.size != sizeof(CUdeviceptr)) refuse_address();
    const bool has_numbers = argument_.has_one_element || (argument_.is_array() && argument_.type.is_known());
    if (parameter_.role == Role::number && has_numbers && !argument_.is_unchecked) refuse_address();
    if (argument_.device != target_.device && argument_.device != Argument::kAnywhere) check_reach();
    return store(argument_.address);
  }

  const void* as_bytes() const {
    if (argument_.bytes.size != parameter_.size) refuse(concat("it must be ", parameter_.size, " bytes"));
    if (argument_.bytes.members) check_members(*argument_.bytes.members);
    return argument_.bytes.data;
  }

  void check_members(std::span<const Argument::Member> given) const {
    if (argument_.is_unchecked) return;
    if (const auto fault = find_wrong_member(parameter_.members, given)) {
      refuse(concat(*fault, "; match the types, or wrap it as cupola.unchecked(x)"));
    }
  }

  /// For a number or a pointer that is given as the whole struct. An unsigned number stands for its bits.
  void check_only_member(DType given) const {
    if (given.size() != parameter_.size || (given.kind == DType::unsigned_int && argument_.kind != Given::pointer))
      return;
    if (given.kind != DType::complex) return check_members(std::array{Argument::Member{0, given}});
    const DType part{DType::floating, static_cast<std::uint8_t>(given.bits / 2)};
    check_members(std::array{Argument::Member{0, part}, Argument::Member{part.size(), part}});
  }

  /// float2 and the 8-bit floats: a double or an address has the size of a float2, but would give wrong numbers.
  bool suits_known_struct() const {
    if (argument_.kind == Given::pointer) return false;
    if (argument_.kind == Given::complex) return parameter_.type.kind == DType::complex;
    const DType given = argument_.type;
    return !given.is_known() || given == parameter_.type || given == DType{DType::unsigned_int, 8};
  }

  /// Whether a number or a pointer cannot be what the struct holds. An unsigned number stands for bits, and always can.
  bool is_wider_than_members() const {
    if (parameter_.alignment == 1) return false;
    if (argument_.kind == Given::pointer) return parameter_.alignment < sizeof(void*);
    const DType given = argument_.type;
    const std::size_t parts = argument_.kind == Given::complex ? 2 : 1;
    return given.kind != DType::unsigned_int && given.size() > parts * parameter_.alignment;
  }

  /// A value that has a size of its own goes as it is. A struct of one member can be given as that member.
  const void* as_aggregate() const {
    if (parameter_.type.is_known() && !suits_known_struct()) refuse();
    if (argument_.kind == Given::bytes) return as_bytes();
    if (is_wider_than_members()) refuse("it has several members, so pass a struct, from ctypes or NumPy");
    if (argument_.kind == Given::complex && parameter_.type.kind == DType::complex) return as_number(parameter_.type);
    if (argument_.kind == Given::complex && !argument_.type.is_known()) {
      check_only_member({DType::complex, static_cast<std::uint8_t>(parameter_.size * 8)});
      return guess(DType::complex);
    }
    check_only_member(argument_.kind == Given::pointer ? dtype_of<CUdeviceptr>() : argument_.type);
    if (argument_.kind == Given::pointer) return as_address();
    if (!argument_.type.is_known()) refuse("pass a struct, from ctypes or NumPy");
    if (argument_.type.size() != parameter_.size) refuse(concat("it must be ", parameter_.size, " bytes"));
    return as_number(argument_.type);
  }

  /// With nothing but a size to go by, a Python number is taken to be of the kind that the kernel wants.
  const void* by_size() const {
    // A flag is as often declared int as bool, and a count that NumPy has made 64 bits wide is often taken as an int.
    const bool integral =
        argument_.kind == Given::boolean ||
        (argument_.kind == Given::integer && (!argument_.type.is_known() || argument_.type.size() > parameter_.size));
    const bool has_size =
        argument_.type.is_known() || argument_.kind == Given::bytes || argument_.kind == Given::pointer;
    if (has_size && !integral) return as_aggregate();
    if (!integral) return guess(argument_.kind == Given::real ? DType::floating : DType::complex);
    if (parameter_.size > 8 || (parameter_.size & (parameter_.size - 1)) != 0)
      refuse("pass a struct, from ctypes or NumPy");
    return as_word();
  }

  const void* guess(DType::Kind kind) const {
    const std::size_t part = kind == DType::complex ? parameter_.size / 2 : parameter_.size;
    if ((part != 2 && part != 4 && part != 8) || parameter_.size % part != 0)
      refuse("pass a struct, from ctypes or NumPy");
    return as_number({kind, static_cast<std::uint8_t>(parameter_.size * 8)});
  }

  [[gnu::noinline]] void check_reach() const {
    if (!argument_.address) return;
    const ContextScope scope(target_.context);
    const MemoryKind memory = MemoryKind::at(argument_.address);
    if (!memory.device_accessible && !Device(target_.device).properties().pageable_memory_access()) {
      throw ValueError(concat(subject(), " is in ordinary host memory, which GPU ", target_.device,
                              " cannot reach; copy it to the GPU, or pin it"));
    }
    if (memory.host_accessible || memory.device == target_.device) return;
    unsigned access = CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE;
    api::cuPointerGetAttribute.unchecked(&access, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, argument_.address);
    if (access == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE) {
      throw ValueError(concat(subject(), " is on GPU ", memory.device, ", which the launch on GPU ", target_.device,
                              " cannot reach; copy it over, or enable peer access"));
    }
  }

  std::string subject() const { return concat(signature_, ": argument ", index_ + 1); }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse(std::string_view advice = {}) const {
    throw TypeError(concat(subject(), " must be ", parameter_.spelling, ", not ", describe(argument_),
                           advice.empty() ? "" : "; ", advice));
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse_address() const {
    if (!argument_.is_array()) refuse();
    const char* value = argument_.has_one_element ? "pass its value, with .item()" : "pass a number";
    if (parameter_.size != sizeof(CUdeviceptr)) refuse(value);
    refuse(concat(value, "; if its address is meant, wrap it as cupola.unchecked(x)"));
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse_strided() const {
    throw ValueError(concat(subject(), " is not contiguous: ", argument_.axes.describe(),
                            "; pass a contiguous copy, or declare the parameter as cupola::view<T, ",
                            argument_.axes.rank,
                            "> from <cupola/kernel.cuh>, a cuda::std::mdspan that takes any strides; ",
                            "cupola.unchecked(x) passes only its address"));
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse_alignment() const {
    throw ValueError(concat(subject(), " starts at ", hex(argument_.address), ", but ", parameter_.spelling,
                            " needs a multiple of ", int{parameter_.alignment},
                            "; slice it elsewhere, or wrap it as cupola.unchecked(x)"));
  }

  [[noreturn, gnu::cold, gnu::noinline]] void overflow(std::string_view range) const {
    throw OverflowError(concat(subject(), ", ", describe(argument_), ", does not fit ", parameter_.spelling, range));
  }

  const Signature& signature_;
  std::size_t index_;
  const Parameter& parameter_;
  const Argument& argument_;
  const StreamRef& target_;
  Slot& slot_;
};

}  // namespace

const void* check_and_convert(const Signature& signature, std::size_t index, const Argument& argument,
                              const StreamRef& target, Slot& slot) {
  return Encoder(signature, index, argument, target, slot).encode();
}

}  // namespace cupola
