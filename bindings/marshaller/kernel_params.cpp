// Packs a kernel's arguments from a pair of tuples: the values, and a ctypes type or None for each.
#include <array>

#include "convert.hpp"

namespace cupola::bindings {
namespace {

constinit const Type kPointerType{.kind = Kind::address, .size = 8, .alignment = 8};

/// The ctypes types that are converted here. Any other makes its own value, which is slower.
struct KnownType {
  const char* name;
  Type type;
};

constexpr Type integer(std::uint32_t size) { return {.kind = Kind::integer, .flags = kEitherSign, .size = size}; }

const Type* known_type(PyObject* ctype) {
  static constinit const std::array<KnownType, 11> known = {{{"c_void_p", {.kind = Kind::address, .size = 8}},
                                                             {"c_int32", integer(4)},
                                                             {"c_float", {.kind = Kind::real, .size = 4}},
                                                             {"c_uint64", integer(8)},
                                                             {"c_int64", integer(8)},
                                                             {"c_uint32", integer(4)},
                                                             {"c_double", {.kind = Kind::real, .size = 8}},
                                                             {"c_int16", integer(2)},
                                                             {"c_uint16", integer(2)},
                                                             {"c_int8", integer(1)},
                                                             {"c_uint8", integer(1)}}};
  static std::array<PyObject*, known.size()> classes;
  if (!classes.back()) {
    const Ref ctypes(PyImport_ImportModule("ctypes"));
    for (std::size_t index = 0; index < known.size(); ++index) {
      classes[index] = Ref(PyObject_GetAttrString(ctypes.get(), known[index].name)).release();
    }
  }
  for (std::size_t index = 0; index < known.size(); ++index) {
    if (classes[index] == ctype) return &known[index].type;
  }
  return nullptr;
}

bool is_ctypes(PyObject* object, const char* base) {
  const Ref ctypes(PyImport_ImportModule("ctypes"));
  return PyObject_IsInstance(object, Ref(PyObject_GetAttrString(ctypes.get(), base)).get()) == 1;
}

/// Where the object's own value is stored, or 0.
Word own_address(PyObject* value, Scratch& scratch) {
  if (const Handle* handle = as_handle(value)) return address_of(handle->data);
  if (const Storage* storage = as_storage(value)) return address_of(storage->data);
  if (PyObject_HasAttrString(value, "getPtr"))
    return to_word(kAddress, Ref(PyObject_CallMethod(value, "getPtr", nullptr)).get());
  if (!PyObject_CheckBuffer(value)) return 0;
  // A ctypes object or a NumPy scalar. An array would be meant as a pointer, and its memory is not the GPU's.
  const Py_buffer& view = *PyMemoryView_GET_BUFFER(scratch.keep(Ref(PyMemoryView_FromObject(value))));
  return view.ndim == 0 ? address_of(view.buf) : 0;
}

Word pack_untyped(PyObject* value, std::byte* cell, Scratch& scratch) {
  if (const Word address = own_address(value, scratch)) return address;
  if (!PyLong_Check(value) || !PyObject_HasAttrString(value, "name"))
    refuse_type(value, "a handle, a struct or an enum, or be given a type");
  write_word(kPointerType, cell, to_word(integer(4), value));
  return address_of(cell);
}

Word pack_known(const Type& type, PyObject* value, std::byte* cell, Scratch& scratch) {
  if (PyLong_CheckExact(value) && type.kind != Kind::real) {
    write_word(type, cell, to_word(type.kind == Kind::address ? kAddress : type, value));
  } else if (PyLong_CheckExact(value) || PyFloat_CheckExact(value)) {
    store(type, cell, value, scratch);
  } else if (type.kind == Kind::address && !as_handle(value) && PyObject_HasAttrString(value, "getPtr")) {
    scratch.keep(Ref::borrow(value));
    // A handle of another package means its value, and a struct its address.
    write_word(type, cell,
               Py_TYPE(value)->tp_as_number && Py_TYPE(value)->tp_as_number->nb_int ? to_word(kAddress, value)
                                                                                    : own_address(value, scratch));
  } else if (type.kind == Kind::address && (as_handle(value) || !is_ctypes(value, "_SimpleCData"))) {
    write_word(type, cell, to_word(kAddress, value));
  } else {
    const bool wrapped = !as_handle(value) && is_ctypes(value, "_SimpleCData");
    store(type, cell, wrapped ? Ref(PyObject_GetAttrString(value, "value")).get() : value, scratch);
  }
  return address_of(cell);
}

Word pack_one(PyObject* value, PyObject* ctype, std::byte* cell, Scratch& scratch) {
  if (ctype == Py_None) return pack_untyped(scratch.keep(Ref::borrow(value)), cell, scratch);
  const Type* type = known_type(ctype);
  const bool is_instance = reinterpret_cast<PyObject*>(Py_TYPE(value)) == ctype;
  if (type && !is_instance) return pack_known(*type, value, cell, scratch);
  if (!PyType_Check(ctype) || !PyObject_HasAttrString(ctype, "from_address"))
    refuse_type(ctype, "typed by a ctypes class or None");
  const Ref instance = is_instance ? Ref::borrow(value) : Ref(PyObject_CallOneArg(ctype, value));
  if (is_ctypes(instance.get(), "c_char_p")) refuse_type(instance.get(), "something that the GPU can read");
  return to_memory(instance.get(), scratch).address;
}

bool is_list(PyObject* value) { return PyTuple_Check(value) || PyList_Check(value); }

}  // namespace

Word pack_kernel_params(PyObject* value, Scratch& scratch) {
  if (!is_list(value)) return to_memory(value, scratch).address;
  PyObject** pair = PySequence_Fast_ITEMS(value);
  if (Py_SIZE(value) != 2 || !is_list(pair[0]) || !is_list(pair[1]))
    refuse_type(value, "a pair of tuples (values, types), a buffer or an address");
  const Ref types(PySequence_Tuple(pair[1]));
  const Ref items(PySequence_Tuple(pair[0]));
  PyObject* values = items.get();
  const Py_ssize_t count = PyTuple_GET_SIZE(values);
  if (count != PyTuple_GET_SIZE(types.get())) {
    refuse_size("has " + std::to_string(count) + " values and " + std::to_string(PyTuple_GET_SIZE(types.get())) +
                " types");
  }
  // The pointers, then a cell for each value.
  std::byte* pointers = scratch.allocate(kPointerType, 2 * count);
  for (Py_ssize_t index = 0; index < count; ++index) {
    try {
      std::byte* cell = pointers + (count + index) * sizeof(Word);
      const Word address =
          pack_one(PyTuple_GET_ITEM(values, index), PyTuple_GET_ITEM(types.get(), index), cell, scratch);
      std::memcpy(pointers + index * sizeof(Word), &address, sizeof(Word));
    } catch (Refusal& refusal) {
      refusal.problem = "at index " + std::to_string(index) + " " + refusal.problem;
      throw;
    }
  }
  return address_of(pointers);
}

}  // namespace cupola::bindings
