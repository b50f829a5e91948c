// The tables that the generator writes and the marshaller runs.
#pragma once

#include <climits>
#include <cstdint>
#include <span>

#include "cupola/support/error.hpp"

struct _object;

namespace cupola::bindings {

/// Any integer or pointer, as a register holds it. A narrower value is in its first bytes: both targets are
/// little-endian.
using Word = std::uint64_t;

/// How a C type looks from Python.
enum class Kind : std::uint8_t {
  integer,
  boolean,
  real,
  enumeration,
  handle,         ///< A typedef of an integer or a pointer, which has a class of its own.
  record,         ///< A struct or union.
  address,        ///< `void*`: an int, None or a buffer.
  string,         ///< `const char*`.
  bytes,          ///< `char[N]`, all of it.
  text,           ///< `char[N]`, up to its NUL.
  array,          ///< `T[N]`.
  list,           ///< `T*` that points to several.
  kernel_params,  ///< `void**` that points to a kernel's arguments.
  variant,        ///< A value whose type depends on an attribute. Each field is a case, with the attribute as offset.
};

enum TypeFlag : std::uint16_t {
  kSigned = 1 << 0,
  kEitherSign = 1 << 1,  ///< Takes the values of both the signed and the unsigned type.
  kOpaque = 1 << 2,      ///< A pointer to something that only the library understands.
  kCallback = 1 << 3,
  kHex = 1 << 4,      ///< Shown in hexadecimal.
  kUnicode = 1 << 5,  ///< Given as str, not bytes.
  kNumpy = 1 << 6,    ///< Given as a NumPy or record array, not a list.
  kColumns = 1 << 7,  ///< One object holds many records, and its fields are columns.
  kFilled = 1 << 8,   ///< A list that the library provides. Until then it reads as nulls.
};

struct Type;

/// An enumerator or a constant.
struct Member {
  const char* name;
  Word bits;
  bool negative;
};

/// A member of a struct.
struct Field {
  const char* name;
  const Type* type;
  std::uint32_t offset;
  /// What it starts as. For a struct, nonzero means that its own fields get their initial values.
  std::uint32_t initial;
  std::int16_t count_distance;

  /// The field beside this one that says how many of its elements are in use, or null.
  const Field* count() const noexcept { return count_distance ? this + count_distance : nullptr; }
};

/// A C type.
struct Type {
  Kind kind;
  std::uint16_t flags;
  std::uint32_t size;
  std::uint32_t alignment;
  /// The Python class, if it has one. A dotted name is a class of another module.
  const char* name;
  const char* base;
  /// Opaque handles of one family may stand for each other. For a record, the name of its dtype.
  const char* family;
  /// What an array or list holds, or the struct that a typedef stands for.
  const Type* element;
  std::span<const Field> fields;
  std::span<const Member> members;
  /// The values that an integer of this type takes, as far as a long long can say.
  long long lowest = !has(kSigned | kEitherSign) ? 0 : size < 8 ? -(1LL << (8 * size - 1)) : LLONG_MIN;
  long long highest = size < 8 ? (1LL << (8 * size - (has(kSigned) && !has(kEitherSign)))) - 1 : LLONG_MAX;
  mutable _object* python_class = nullptr;
  mutable _object* by_value = nullptr;

  constexpr bool has(unsigned flag) const noexcept { return flags & flag; }
  const Type& root() const noexcept { return kind == Kind::record && element ? *element : *this; }
};

/// What the marshaller does for a parameter.
enum class Role : std::uint8_t {
  value,         ///< Passes the input by value.
  constant,      ///< Passes `constant`.
  cell,          ///< Points to a scalar that starts as the input or `constant`, and may be an output.
  pointer,       ///< Points into the caller's struct or handle.
  buffer,        ///< An address. If it is a buffer's, that must hold the length, or `key` rows of it `extra` apart.
  array_in,      ///< Points to a copy of the caller's sequence.
  array_out,     ///< Points to room for the length's worth of results.
  record_out,    ///< Points to a new struct.
  text_out,      ///< Points to room for text.
  lent,          ///< Receives a pointer to an array that the library owns.
  variant,       ///< Points to a value of the type that slot `key` picks. Slot `extra` is told its size.
  variants_out,  ///< The same for an array of attributes, with the sizes in the array at slot `extra`.
  options,       ///< An array of values held in pointers, for the array of options at slot `key`.
  field,         ///< The field `constant` bytes into the struct at slot `key`.
  returned,      ///< The function's own return value.
};

enum ParamFlag : std::uint16_t {
  kOptional = 1 << 0,  ///< May be null, whatever the length says.
  kRaw = 1 << 1,       ///< An int is taken as the address itself.
  kDefault = 1 << 2,   ///< Is 0 if left out.
  kWritten = 1 << 3,   ///< The library writes through it.
  kStrict = 1 << 4,    ///< Refuses None, and a read-only buffer if it is written.
  kQueried = 1 << 5,   ///< Its size is asked for in a first call.
  kKept = 1 << 6,      ///< This output keeps the memory of all the arguments alive.
  kHeld = 1 << 7,      ///< The library keeps this text's address, for as long as the handle in the first slot lives.
  kReleases = 1 << 8,  ///< The call destroys this handle, so its held texts can go.
  kPerPart = 1 << 9,   ///< It has `constant` bytes for each part of slot `length`, whose size is in slot `key`.
  kUsed = 1 << 10,     ///< Only as many elements are given back as the length says after the call.
};

struct Function;

/// A C parameter, or a field of one. Its length is the value in slot `length` plus `constant`, or what `sizer` says.
struct Param {
  const char* name;
  const Type* type;
  const Function* sizer;
  std::int32_t constant;
  Role role;
  std::uint16_t flags;
  /// Its place among the C arguments. After those come the return value and the fields.
  std::int8_t slot;
  /// Its places among the Python arguments and results, or -1.
  std::int8_t input, output;
  std::int8_t length, key, extra;

  bool has(unsigned flag) const noexcept { return flags & flag; }
};

/// The most slots that a function may use.
inline constexpr int kMaxSlots = 20;

/// What a function returns.
enum class Result : std::uint8_t {
  status,
  status_pair,  ///< cuFile's status, and the driver's.
  transferred,  ///< A count of bytes, or a failure in one of cuFile's three ways.
  value,        ///< It cannot fail. A status is still given where the library's other functions have one.
  bare,         ///< Just the value.
  none,
};

enum FunctionFlag : std::uint8_t {
  kQuick = 1 << 0,    ///< Never blocks, so it keeps the GIL.
  kQueries = 1 << 1,  ///< Has a queried parameter.
  kKeeps = 1 << 2,    ///< Has a kept output.
  kSimple = 1 << 3,   ///< Has only integers, enums, handles, addresses and a kernel's parameters, and returns a status.
};

/// A library function.
struct Function {
  const char* name;
  const char* symbol;
  /// The CUDA release that brought this signature, where that matters.
  int version;
  /// The last release that changed the driver's function and kept that signature.
  int newest_version;
  Result result;
  std::uint8_t flags, arity, inputs, outputs;
  Word (*invoke)(void* address, const Word* words);
  /// In the order in which they must be prepared.
  std::span<const Param> params;
  const char* prototype;
  const char* output_hints;
  /// Gives a function of ours to call instead of the library's, or is null.
  void* (*implementation)();
  mutable void* address = nullptr;
};

/// One of NVIDIA's libraries.
struct Module {
  const char* name;
  Library library;
  /// Whether failure raises. If not, every call returns its status first.
  bool raises;
  const Type* status;
  std::span<const Type> types;
  std::span<const Function> functions;
  std::span<const Member> constants;
};

extern const Module driver_module, runtime_module, nvrtc_module, nvjitlink_module, nvvm_module, nvfatbin_module,
    cudla_module, cufile_module, nvml_module;

}  // namespace cupola::bindings
