// Packs a kernel's arguments from a pair of tuples: the values, and a ctypes type or None for each.
#include <algorithm>
#include <array>

#include "convert.hpp"
#include "interpreter/buffer_protocol.hpp"

namespace cupola::bindings {
namespace {

constinit const Type kPointerType{.kind = Kind::address, .size = 8, .alignment = 8};

constexpr Type integer(std::uint32_t size) { return {.kind = Kind::integer, .flags = kEitherSign, .size = size}; }

/// The ctypes types that are converted here, the commonest first. Any other makes its own value, which is slower.
constexpr std::array kKnownNames = {"c_void_p", "c_int32", "c_float",  "c_uint64", "c_int64", "c_uint32",
                                    "c_double", "c_int16", "c_uint16", "c_int8",   "c_uint8"};
constinit const std::array<Type, kKnownNames.size()> kKnownTypes = {{{.kind = Kind::address, .size = 8},
                                                                     integer(4),
                                                                     {.kind = Kind::real, .size = 4},
                                                                     integer(8),
                                                                     integer(8),
                                                                     integer(4),
                                                                     {.kind = Kind::real, .size = 8},
                                                                     integer(2),
                                                                     integer(2),
                                                                     integer(1),
                                                                     integer(1)}};

/// Classes of ctypes, found when first needed.
struct {
  std::array<PyObject*, kKnownNames.size()> known;
  PyObject* text;
  PyObject* scalar;
} classes;

void find_classes() {
  std::ranges::transform(kKnownNames, classes.known.begin(), ctypes_attribute);
  classes.text = ctypes_attribute("c_char_p");
  classes.scalar = ctypes_attribute("_SimpleCData");
}

/// Where the object's own value is stored, or 0.
Word own_address(PyObject* value, Scratch& scratch) {
  if (const Handle* handle = as_handle(value)) return address_of(handle->data);
  if (const Storage* storage = as_storage(value)) return address_of(storage->data);
  if (PyObject_HasAttrString(value, "getPtr"))
    return to_word(kAddress, Ref(PyObject_CallMethod(value, "getPtr", nullptr)).get());
  if (!PyObject_CheckBuffer(value)) return 0;
  // A ctypes object or a NumPy scalar. An array would be meant as a pointer, and its memory is not the GPU's.
  const Py_buffer& view = python::held_buffer(scratch.keep(Ref(python::hold_buffer(value))));
  return view.ndim == 0 ? address_of(view.buf) : 0;
}

Word pack_untyped(PyObject* value, std::byte* cell, Scratch& scratch) {
  if (const Word address = own_address(value, scratch)) return address;
  if (!PyLong_Check(value) || !PyObject_HasAttrString(value, "name"))
    refuse_type(value, "a handle, a struct or an enum, or be given a type");
  write_word(kPointerType, cell, to_word(integer(4), value));
  return address_of(cell);
}

/// The value of a pointer parameter. A handle, of any package, means its value, and a struct its address.
Word to_pointer(PyObject* value, Scratch& scratch) {
  // An integer that was made with `_ptr=` stands for the memory there.
  if (const Handle* handle = as_handle(value); handle && !handle->owner && !handle->type->has(kOpaque | kCallback)) {
    if (address_of(handle->data) != address_of(&handle->word)) return address_of(handle->data);
  }
  const bool is_struct = !PyNumber_Check(value) && PyObject_HasAttrString(value, "getPtr");
  return is_struct ? own_address(scratch.keep(Ref::borrow(value)), scratch) : to_word(kAddress, value);
}

void pack_known(const Type& type, PyObject* value, std::byte* cell, Scratch& scratch) {
  const Ref plain =
      is_instance(value, classes.scalar) ? Ref(PyObject_GetAttrString(value, "value")) : Ref::borrow(value);
  if (type.kind == Kind::address) {
    write_word(type, cell, to_pointer(plain.get(), scratch));
  } else {
    store(type, cell, plain.get(), scratch);
  }
}

Word pack_other(PyObject* value, PyObject* ctype, Scratch& scratch) {
  if (!PyType_Check(ctype) || !PyObject_HasAttrString(ctype, "from_address")) {
    refuse_type(ctype, "typed by a ctypes class or None");
  }
  const Ref instance = is_instance(value, ctype) ? Ref::borrow(value) : Ref(PyObject_CallOneArg(ctype, value));
  if (is_instance(instance.get(), classes.text)) refuse_type(instance.get(), "something that the GPU can read");
  return to_memory(instance.get(), scratch).address;
}

/// Where the argument's bytes are: in `cell`, or in an object that `scratch` keeps.
Word pack_one(PyObject* value, PyObject* ctype, std::byte* cell, Scratch& scratch) {
  if (ctype == Py_None) return pack_untyped(scratch.keep(Ref::borrow(value)), cell, scratch);
  std::size_t index = 0;
  while (index < kKnownTypes.size() && classes.known[index] != ctype) ++index;
  if (index == kKnownTypes.size()) return pack_other(value, ctype, scratch);
  const Type& type = kKnownTypes[index];
  if (PyLong_CheckExact(value) && type.kind != Kind::real) [[likely]] {
    write_word(kPointerType, cell, to_word(type, value));
  } else {
    pack_known(type, value, cell, scratch);
  }
  return address_of(cell);
}

bool is_list(PyObject* value) { return PyTuple_Check(value) || PyList_Check(value); }

Ref as_tuple(PyObject* list) { return PyTuple_CheckExact(list) ? Ref::borrow(list) : Ref(PySequence_Tuple(list)); }

}  // namespace

Word pack_kernel_params(PyObject* value, Scratch& scratch) {
  if (PyLong_CheckExact(value)) return to_word(kAddress, value);
  if (!is_list(value)) return to_memory(value, scratch).address;
  const Ref whole = as_tuple(value);
  PyObject** pair = PySequence_Fast_ITEMS(whole.get());
  if (Py_SIZE(whole.get()) != 2 || !is_list(pair[0]) || !is_list(pair[1]))
    refuse_type(value, "a pair of tuples (values, types), a buffer or an address");
  const Ref items = as_tuple(pair[0]), types = as_tuple(pair[1]);
  PyObject* values = items.get();
  const Py_ssize_t count = PyTuple_GET_SIZE(values);
  if (count != PyTuple_GET_SIZE(types.get())) {
    refuse_size("has " + std::to_string(count) + " values and " + std::to_string(PyTuple_GET_SIZE(types.get())) +
                " types");
  }
  if (!classes.scalar) find_classes();
  // The pointers, then a cell for each value.
  std::byte* pointers = scratch.allocate(kPointerType, 2 * count);
  for (Py_ssize_t index = 0; index < count; ++index) {
    try {
      std::byte* cell = pointers + (count + index) * sizeof(Word);
      const Word address =
          pack_one(PyTuple_GET_ITEM(values, index), PyTuple_GET_ITEM(types.get(), index), cell, scratch);
      std::memcpy(pointers + index * sizeof(Word), &address, sizeof(Word));
    } catch (ArgumentError& error) {
      error.problem = "at index " + std::to_string(index) + " " + error.problem;
      throw;
    }
  }
  return address_of(pointers);
}

}  // namespace cupola::bindings
