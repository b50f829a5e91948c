// Converts single values between Python and C.
#pragma once

#include <cstring>
#include <limits>

#include "objects.hpp"

namespace cupola::bindings {

/// An address as a plain number, and a byte.
inline constinit const Type kAddress{.kind = Kind::integer, .flags = kOpaque, .size = 8, .alignment = 8};
inline constinit const Type kByte{.kind = Kind::integer, .flags = kEitherSign, .size = 1, .alignment = 16};

/// Holds whatever the converted values point to.
class Scratch {
 public:
  /// Takes memory from `stack` while that lasts. Without it, what `release` returns may outlive this object.
  explicit Scratch(std::span<std::byte> stack = {}) noexcept : stack_(stack) {}

  /// Zeroed room for `count` values.
  std::byte* allocate(const Type& type, std::size_t count);
  /// Keeps an object alive, and returns it.
  PyObject* keep(Ref object) { return objects_.emplace_back(std::move(object)).get(); }
  /// All that is kept, as one object.
  Ref release();

 private:
  std::span<std::byte> stack_;
  std::vector<Ref> objects_;
};

/// Reads an integer of any width, and extends its sign.
inline Word read_word(const Type& type, const void* data) noexcept {
  Word word = 0;
  switch (type.size) {
    case 8: std::memcpy(&word, data, 8); return word;
    case 4: std::memcpy(&word, data, 4); break;
    default: std::memcpy(&word, data, type.size);
  }
  const Word sign = type.has(kSigned) ? Word{1} << (8 * type.size - 1) : 0;
  return (word ^ sign) - sign;
}

inline void write_word(const Type& type, void* data, Word word) noexcept {
  switch (type.size) {
    case 8: std::memcpy(data, &word, 8); break;
    case 4: std::memcpy(data, &word, 4); break;
    default: std::memcpy(data, &word, type.size);
  }
}

inline Word address_of(const void* pointer) noexcept { return reinterpret_cast<Word>(pointer); }

inline std::byte* pointer_to(Word address) noexcept { return reinterpret_cast<std::byte*>(address); }

/// Whether the integer type can hold the value.
inline bool fits(const Type& type, long long value) noexcept { return value >= type.lowest && value <= type.highest; }

/// The value of an int. One of up to two digits, which covers every address, is read in place.
inline long long read_int(PyObject* value, int& overflow) noexcept {
  const auto* number = reinterpret_cast<PyLongObject*>(value);
#if PY_VERSION_HEX >= 0x030C0000
  const digit* digits = number->long_value.ob_digit;
  const auto tag = number->long_value.lv_tag;
  const auto count = (tag & _PyLong_SIGN_MASK) > 1 ? -1 : static_cast<Py_ssize_t>(tag >> _PyLong_NON_SIZE_BITS);
#else
  const digit* digits = number->ob_digit;
  const Py_ssize_t count = Py_SIZE(value);
#endif
  if (count == 1) return digits[0];
  if (count == 2) return static_cast<long long>(digits[1]) << PyLong_SHIFT | digits[0];
  return count == 0 ? 0 : PyLong_AsLongLongAndOverflow(value, &overflow);
}

/// `to_word` without its shortcuts.
Word to_word_slowly(const Type& type, PyObject* value);

/// The value for an integer, an enum or a handle.
[[gnu::always_inline]] inline Word to_word(const Type& type, PyObject* value) {
  if (PyLong_Check(value)) {
    int overflow = 0;
    const long long number = read_int(value, overflow);
    if (!overflow && fits(type, number)) [[likely]] {
      return static_cast<Word>(number);
    }
  } else if (reinterpret_cast<PyObject*>(Py_TYPE(value)) == type.python_class) {
    return read_word(type, reinterpret_cast<Handle*>(value)->data);
  }
  return to_word_slowly(type, value);
}

/// The int that a word of this type means.
inline Ref from_word(const Type& type, Word word) {
  return Ref(type.has(kSigned) ? PyLong_FromLongLong(static_cast<long long>(word)) : PyLong_FromUnsignedLongLong(word));
}

/// Reads an integer, an enum or a handle.
inline Ref load_word(const Type& type, const void* data) {
  const Word word = read_word(type, data);
  if (type.kind == Kind::handle) return new_handle(type, word);
  return type.kind == Kind::enumeration ? enum_member(type, from_word(type, word)) : from_word(type, word);
}

/// Where an address points, and what is known of the memory there.
struct Memory {
  Word address = 0;
  std::size_t size = std::numeric_limits<std::size_t>::max();
  bool readonly = false;
};

/// The memory that None, an int, a handle or a contiguous buffer stands for.
Memory to_memory(PyObject* value, Scratch& scratch);

/// The struct or record array that `value` must be.
Storage& to_record(const Type& type, PyObject* value);

/// The items of a list, tuple or other sequence, as a tuple that nothing can change while we read it.
Ref to_items(PyObject* value);

/// Copies a tuple's items to `data`.
void store_items(const Type& element, std::byte* data, const Ref& items, Scratch& scratch);

/// Writes `value` as a `type` at `data`.
void store(const Type& type, std::byte* data, PyObject* value, Scratch& scratch);

/// Reads a `type` at `data`. A handle or struct is a view that keeps `owner` alive, or with no owner a copy.
Ref load(const Type& type, std::byte* data, PyObject* owner = nullptr);

/// Reads `count` values into a list.
Ref load_list(const Type& element, std::byte* data, std::size_t count, PyObject* owner = nullptr);

/// The array of pointers that a launch takes, from any of the accepted forms.
Word pack_kernel_params(PyObject* value, Scratch& scratch);

/// What `numpy.dtype` takes to describe the type.
Ref dtype_spec(const Type& type);

}  // namespace cupola::bindings
