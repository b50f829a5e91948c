// Handles: CUstream, CUdeviceptr and the other typedefs of a pointer or an integer.
#include "convert.hpp"

namespace cupola::bindings {

PyTypeObject* handle_class;

namespace {

Handle& self_of(PyObject* object) { return *reinterpret_cast<Handle*>(object); }

Word value_of(PyObject* object) { return read_word(*self_of(object).type, self_of(object).data); }

void initialise(Handle& handle, const Type& type, Word value) {
  handle.type = &type;
  handle.data = reinterpret_cast<std::byte*>(&handle.word);
  handle.owner = nullptr;
  handle.word = value;
}

PyObject* create(PyTypeObject* cls, PyObject* arguments, PyObject* keywords) {
  static const char* names[] = {"init_value", "_ptr", nullptr};
  PyObject *value = nullptr, *address = nullptr;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|OO", const_cast<char**>(names), &value, &address)) {
    return nullptr;
  }
  return guarded("the value of a handle", [&] {
    const Type& type = require_type(cls);
    Ref object(cls->tp_alloc(cls, 0));
    Handle& handle = self_of(object.get());
    initialise(handle, type, 0);
    if (const Word at = address ? to_word(kAddress, address) : 0) handle.data = reinterpret_cast<std::byte*>(at);
    // This is how a program converts one handle to another on purpose, so no family is checked.
    Handle* other = value ? as_handle(value) : nullptr;
    if (const Word word = other ? value_of(value) : value ? to_word(type, value) : 0)
      write_word(type, handle.data, word);
    return object;
  });
}

PyObject* to_int(PyObject* self) {
  return guarded("", [&] { return from_word(*self_of(self).type, value_of(self)); });
}

/// The class under Handle that `self` derives from: CUstream for a cudaStream_t.
PyTypeObject* first_class(PyObject* self) {
  auto* cls = reinterpret_cast<PyTypeObject*>(self_of(self).type->python_class);
  while (cls->tp_base != handle_class) cls = cls->tp_base;
  return cls;
}

PyObject* show(PyObject* self) {
  return guarded("", [&] {
    const Ref name(PyType_GetName(first_class(self))), number(to_int(self));
    const Ref digits(PyNumber_ToBase(number.get(), self_of(self).type->has(kHex) ? 16 : 10));
    return Ref(PyUnicode_FromFormat("<%U %U>", name.get(), digits.get()));
  });
}

PyObject* compare(PyObject* self, PyObject* other, int operation) {
  if ((operation != Py_EQ && operation != Py_NE) || !as_handle(other)) Py_RETURN_NOTIMPLEMENTED;
  const bool equal = first_class(self) == first_class(other) && value_of(self) == value_of(other);
  return PyBool_FromLong(equal == (operation == Py_EQ));
}

Py_hash_t hash(PyObject* self) { return static_cast<Py_hash_t>(value_of(self) % _PyHASH_MODULUS); }

PyObject* get_ptr(PyObject* self, PyObject* /*unused*/) { return PyLong_FromVoidPtr(self_of(self).data); }

}  // namespace

void delete_handle(PyObject* self) {
  PyTypeObject* cls = Py_TYPE(self);
  Py_XDECREF(self_of(self).owner);
  cls->tp_free(self);
  Py_DECREF(cls);
}

void make_handle_base() {
  static PyMethodDef methods[] = {
      {"getPtr", get_ptr, METH_NOARGS, "getPtr($self, /)\n--\n\nThe address at which the value is stored."}, {}};
  PyType_Slot slots[] = {{Py_tp_doc, const_cast<char*>("The base of all handles.")},
                         {Py_tp_new, slot(create)},
                         {Py_tp_dealloc, slot(delete_handle)},
                         {Py_tp_repr, slot(show)},
                         {Py_tp_richcompare, slot(compare)},
                         {Py_tp_hash, slot(hash)},
                         {Py_nb_int, slot(to_int)},
                         {Py_nb_index, slot(to_int)},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec{"cupola.bindings._native.Handle", sizeof(Handle), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                   slots};
  handle_class = reinterpret_cast<PyTypeObject*>(Ref(PyType_FromSpec(&spec)).release());
}

Ref new_handle(const Type& type, Word value) {
  // Our own classes add nothing to the object, so they can skip the general allocator.
  Ref object(PyObject_New(PyObject, reinterpret_cast<PyTypeObject*>(type.python_class)));
  initialise(self_of(object.get()), type, value);
  return object;
}

Ref view_handle(const Type& type, std::byte* data, PyObject* owner) {
  Ref object = new_handle(type, 0);
  self_of(object.get()).data = data;
  self_of(object.get()).owner = Py_NewRef(owner);
  return object;
}

}  // namespace cupola::bindings
