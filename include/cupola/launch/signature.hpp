#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cupola/array/dtype.hpp"
#include "cupola/compiler/object_code.hpp"

namespace cupola {

/// The type of a `cuda::std::mdspan`.
struct ViewType {
  /// C order, Fortran order, or any strides.
  enum class Layout : std::uint8_t { right, left, stride };
  /// An extent that the type does not fix.
  static constexpr std::int64_t kDynamic = -1;

  /// As C++ spells it.
  std::string element;
  /// In bytes, or 0 where it is not known.
  std::size_t element_size = 0;
  /// The type of its extents and strides.
  DType index;
  /// One for each axis.
  std::vector<std::int64_t> extents;
  Layout layout = Layout::stride;
};

/// One parameter of a kernel, as far as its code tells.
struct Parameter {
  /// What it accepts, which decides how an argument is checked and converted.
  enum class Kind : std::uint8_t {
    /// Only the size is known.
    unknown,
    pointer,
    /// An integer, float, complex number or bool of `type`.
    number,
    /// An integer of unknown sign: a char, an enum, or any that only PTX describes. At 64 bits it may be a pointer.
    word,
    /// A struct. `type` is complex for float2 and double2.
    aggregate,
    /// An mdspan, which takes an array with its shape and strides. `type` is that of the elements.
    view,
  };

  /// Whether the kernel stores through it.
  enum class Access : std::uint8_t {
    /// The code does not tell, so it counts as written.
    unknown,
    /// It points to const, or the PTX stores nothing through it.
    read,
    /// The PTX may store through it, or there is no PTX and it does not point to const.
    write,
  };

  std::size_t offset = 0;
  std::size_t size = 0;
  Kind kind = Kind::unknown;
  /// The number's type, or that of the elements pointed to. Opaque where anything goes, as for `void*` and `char*`.
  DType type;
  /// As C++ spells it, or a description such as "<4 bytes>".
  std::string spelling;
  /// What a pointer's address must be a multiple of; the widest that a struct's member can be. 1 where not known.
  std::uint8_t alignment = 1;
  /// For a pointer to one of CUDA's vectors, how many elements that has.
  std::uint8_t lanes = 1;
  Access access = Access::unknown;
  /// What the kernel does with the value, where its PTX tells.
  std::optional<ParameterUse::Role> role;
  /// A struct's members, in order, as far as they are known.
  std::vector<StructMember> members;
  std::optional<ViewType> view;
};

/// What a kernel takes.
class Signature {
 public:
  /// Types the parameters in `layout`, which has the driver's offsets and sizes. `declaration` is demangled text that
  /// ends in the parameter list; `ptx` has a type such as "f32" for each. Either is ignored where it does not fit.
  Signature(std::string name, std::vector<Parameter> layout, std::string_view declaration = {},
            std::span<const std::string> ptx = {});
  /// The same with all that is known of the kernel.
  Signature(std::string name, std::vector<Parameter> layout, const KernelTypes& types);

  /// The kernel's name in its source.
  const std::string& name() const noexcept { return name_; }
  /// In the order of the declaration.
  std::span<const Parameter> parameters() const noexcept { return parameters_; }
  /// "fill(float*, float, int)".
  std::string string() const;
  /// The size of all its views together.
  std::size_t view_bytes() const noexcept { return view_bytes_; }

 private:
  std::string name_;
  std::vector<Parameter> parameters_;
  std::size_t view_bytes_ = 0;
};

/// A kernel's name as its source has it: "saxpy<float>" for "_Z5saxpyIfEvT_PKS0_PS0_m".
std::string source_name(const std::string& symbol);

}  // namespace cupola
