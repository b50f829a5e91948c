// The memory behind structs, records and arrays.
#include <cstdlib>
#include <memory>

#include "convert.hpp"

namespace cupola::bindings {

PyTypeObject *storage_class, *struct_class;

namespace {

/// No array or struct that the libraries take comes near this. It stops a wild count before the allocator sees it.
constexpr std::size_t kMaxBytes = std::size_t{1} << 32;

Storage& self_of(PyObject* object) { return *reinterpret_cast<Storage*>(object); }

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(self_of(self).owner);
  if (self_of(self).kept) {
    for (const Kept& kept : *self_of(self).kept) Py_VISIT(kept.objects.get());
  }
  return 0;
}

int clear(PyObject* self) {
  delete std::exchange(self_of(self).kept, nullptr);
  return 0;
}

void destroy(PyObject* self) {
  PyTypeObject* cls = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  clear(self);
  Py_XDECREF(self_of(self).owner);
  std::free(self_of(self).memory);
  cls->tp_free(self);
  Py_DECREF(cls);
}

int export_buffer(PyObject* self, Py_buffer* view, int flags) {
  const Storage& storage = self_of(self);
  const auto size = static_cast<Py_ssize_t>(storage.count * storage.type->size);
  if (PyBuffer_FillInfo(view, self, storage.data, size, storage.readonly, flags) < 0) return -1;
  if (view->format) view->format = const_cast<char*>("b");
  return 0;
}

PyObject* create_struct(PyTypeObject* cls, PyObject* arguments, PyObject* keywords) {
  PyObject* address = keywords ? PyDict_GetItemString(keywords, "_ptr") : nullptr;
  if (!PyArg_UnpackTuple(arguments, cls->tp_name, 0, 1, &address)) return nullptr;
  return guarded("the argument '_ptr'", [&] {
    const Type& type = require_type(cls);
    auto* data = reinterpret_cast<std::byte*>(address ? to_word(kAddress, address) : 0);
    Ref object = data ? view_storage(type, data, 1, nullptr, cls) : new_storage(type, 1, cls);
    PyObject *name = nullptr, *value = nullptr;
    for (Py_ssize_t position = 0; keywords && PyDict_Next(keywords, &position, &name, &value);) {
      if (PyUnicode_CompareWithASCIIString(name, "_ptr") != 0) check(PyObject_SetAttr(object.get(), name, value));
    }
    return object;
  });
}

void set_initial_fields(const Type& record, std::byte* data) {
  for (const Field& field : record.root().fields) {
    if (!field.initial) continue;
    if (field.type->kind == Kind::record) {
      set_initial_fields(*field.type, data + field.offset);
    } else {
      write_word(*field.type, data + field.offset, field.initial);
    }
  }
}

PyObject* get_ptr(PyObject* self, PyObject* /*unused*/) { return PyLong_FromVoidPtr(self_of(self).data); }

PyTypeObject* make_base(const char* name, unsigned flags, PyType_Slot* slots, PyTypeObject* base) {
  PyType_Spec spec{name, sizeof(Storage), 0, flags | unsigned{Py_TPFLAGS_BASETYPE}, slots};
  return reinterpret_cast<PyTypeObject*>(
      Ref(PyType_FromSpecWithBases(&spec, reinterpret_cast<PyObject*>(base))).release());
}

}  // namespace

Storage& Storage::holder() noexcept {
  Storage* outer = owner ? as_storage(owner) : nullptr;
  return outer ? outer->holder() : *this;
}

void make_storage_bases() {
  static PyMemberDef members[] = {{"_address", T_ULONGLONG, offsetof(Storage, data), READONLY, nullptr},
                                  {"_count", T_ULONGLONG, offsetof(Storage, count), READONLY, nullptr},
                                  {}};
  PyType_Slot storage[] = {{Py_tp_doc, const_cast<char*>("The memory of a struct or an array, as a buffer.")},
                           {Py_tp_dealloc, slot(destroy)},
                           {Py_tp_traverse, slot(traverse)},
                           {Py_tp_clear, slot(clear)},
                           {Py_bf_getbuffer, slot(export_buffer)},
                           {Py_tp_members, members},
                           {}};
  storage_class = make_base("cupola.bindings._native.Storage", Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                            storage, nullptr);

  static PyMethodDef methods[] = {{"getPtr", get_ptr, METH_NOARGS, "getPtr($self, /)\n--\n\nThe struct's address."},
                                  {}};
  PyType_Slot structs[] = {{Py_tp_doc, const_cast<char*>("The base of the structs of the driver, runtime and NVRTC.")},
                           {Py_tp_new, slot(create_struct)},
                           {Py_tp_repr, slot(show_struct)},
                           {Py_tp_methods, methods},
                           {}};
  struct_class = make_base("cupola.bindings._native.Struct", 0, structs, storage_class);
}

Ref view_storage(const Type& type, std::byte* data, std::size_t count, PyObject* owner, PyTypeObject* cls) {
  if (!cls) cls = type.kind == Kind::record ? reinterpret_cast<PyTypeObject*>(type.python_class) : storage_class;
  Ref object(cls->tp_alloc(cls, 0));
  Storage& storage = storage_of(object);
  storage.type = &type;
  storage.data = data;
  storage.count = count;
  storage.owner = Py_XNewRef(owner);
  storage.readonly = owner && as_storage(owner) && self_of(owner).readonly;
  return object;
}

Ref new_storage(const Type& type, std::size_t count, PyTypeObject* cls) {
  if (count > kMaxBytes / type.size) {
    refuse_size("would have " + std::to_string(static_cast<std::int64_t>(count)) +
                " elements; the limit is 0 to 4 GiB");
  }
  Ref object = view_storage(type, nullptr, count, nullptr, cls);
  Storage& storage = storage_of(object);
  const std::size_t size = count * type.size;
  std::size_t capacity = size + type.alignment;
  void* start = storage.memory = std::calloc(capacity, 1);
  if (!start) throw std::bad_alloc();
  storage.data = static_cast<std::byte*>(std::align(type.alignment, size, start, capacity));
  for (std::size_t index = 0; type.kind == Kind::record && index < count; ++index) {
    set_initial_fields(type, storage.data + index * type.size);
  }
  return object;
}

}  // namespace cupola::bindings
