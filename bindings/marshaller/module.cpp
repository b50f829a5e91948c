// The extension module cupola.bindings._native. Its stubs say what each function does.
#include "call.hpp"
#include "cupola/api/status.hpp"
#include "cupola/io/cufile_symbols.hpp"

namespace cupola::bindings {
namespace {

const Module& find_module(const char* name) {
  if (std::strcmp(name, driver_module.name) == 0) return driver_module;
  const auto* others = static_cast<const Module* const*>(
      PyCapsule_GetPointer(package_attribute("_libraries", "modules").get(), nullptr));
  for (; others && *others; ++others) {
    if (std::strcmp(name, (*others)->name) == 0) return **others;
  }
  throw ArgumentError{PyExc_ValueError, std::string("knows no library called ") + name};
}

void add_functions(const Module& module, PyObject* scope) {
  Ref success, checked;
  if (!module.raises) {
    success = Ref(PyTuple_Pack(1, enum_member(*module.status, Ref(PyLong_FromLong(0))).get()));
    checked = Ref(PyModule_New((std::string("cupola.bindings.") + module.name + ".checked").c_str()));
    check(PyModule_SetDocString(checked.get(), "The same functions, which raise on failure and return no status."));
    check(PyDict_SetItemString(scope, "checked", checked.get()));
  }
  for (const Function& function : module.functions) {
    const Ref name(PyUnicode_InternFromString(function.name));
    check(PyDict_SetItem(scope, name.get(), new_function(module, function, success).get()));
    if (module.raises) continue;
    check(PyDict_SetItem(PyModule_GetDict(checked.get()), name.get(), new_function(module, function, {}).get()));
  }
}

void populate_scope(const Module& module, PyObject* scope) {
  const Ref dtypes(PyDict_New());
  for (const Type& type : module.types) {
    if (type.name && type.kind != Kind::variant) make_class(module, type, scope);
    if (type.kind == Kind::record && type.family)
      check(PyDict_SetItemString(dtypes.get(), type.family, type.python_class));
  }
  for (const Member& constant : module.constants) {
    check(PyDict_SetItemString(scope, constant.name, member_value(constant).get()));
  }
  add_functions(module, scope);
  if (module.raises) check(PyDict_SetItemString(scope, "_dtype_classes", dtypes.get()));
}

PyObject* populate(PyObject* /*self*/, PyObject* arguments) {
  const char* name = nullptr;
  PyObject* scope = nullptr;
  if (!PyArg_ParseTuple(arguments, "sO!", &name, &PyDict_Type, &scope)) return nullptr;
  // Thousands of objects are made and none is garbage, so collecting meanwhile would only slow the import.
  const bool collecting = PyGC_Disable();
  PyObject* result = guarded("populate()", [&] {
    populate_scope(find_module(name), scope);
    return Ref::borrow(Py_None);
  });
  if (collecting) PyGC_Enable();
  return result;
}

PyObject* size_of(PyObject* /*self*/, PyObject* arguments, PyObject* keywords) {
  static const char* names[] = {"objType", nullptr};
  PyTypeObject* cls = nullptr;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O!:sizeof", const_cast<char**>(names), &PyType_Type, &cls))
    return nullptr;
  return guarded("sizeof()", [&] { return Ref(PyLong_FromSize_t(require_type(cls).size)); });
}

const Type& record_type(PyTypeObject* cls) {
  const Type& type = require_type(cls);
  if (type.kind != Kind::record) refuse_type(reinterpret_cast<PyObject*>(cls), "the class of a struct");
  return type;
}

PyObject* allocate(PyObject* /*self*/, PyObject* arguments) {
  PyTypeObject* cls = nullptr;
  Py_ssize_t count = 0;
  if (!PyArg_ParseTuple(arguments, "O!n", &PyType_Type, &cls, &count)) return nullptr;
  return guarded(cls->tp_name, [&] { return new_storage(record_type(cls), count, cls); });
}

PyObject* view(PyObject* /*self*/, PyObject* arguments) {
  PyTypeObject* cls = nullptr;
  PyObject *address = nullptr, *count = nullptr, *owner = nullptr;
  int readonly = 0;
  if (!PyArg_ParseTuple(arguments, "O!OOOp", &PyType_Type, &cls, &address, &count, &owner, &readonly)) return nullptr;
  return guarded("the address or size", [&] {
    Ref object = view_storage(record_type(cls), pointer_to(to_word(kAddress, address)), to_word(kAddress, count),
                              owner == Py_None ? nullptr : owner, cls);
    storage_of(object).readonly |= readonly != 0;
    return object;
  });
}

PyObject* buffer_address(PyObject* /*self*/, PyObject* buffer) {
  return guarded("the buffer", [&] {
    Scratch scratch;
    return from_word(kAddress, to_memory(buffer, scratch).address);
  });
}

PyObject* layout(PyObject* /*self*/, PyObject* arguments) {
  PyTypeObject* cls = nullptr;
  if (!PyArg_ParseTuple(arguments, "O!", &PyType_Type, &cls)) return nullptr;
  return guarded("layout()", [&] { return dtype_spec(record_type(cls)); });
}

PyObject* is_opaque(PyObject* /*self*/, PyObject* object) {
  return PyBool_FromLong(as_handle(object) && as_handle(object)->type->has(kOpaque));
}

PyObject* address(PyObject* /*self*/, PyObject* function) {
  return guarded("the function", [&] {
    const auto [module, entry] = entries_of(function);
    return from_word(kAddress, address_of(find_address(*module, *entry)));
  });
}

PyObject* prototype(PyObject* /*self*/, PyObject* function) {
  return guarded("the function", [&] { return Ref(PyUnicode_FromString(entries_of(function).second->prototype)); });
}

PyObject* substitute(PyObject* /*self*/, PyObject* arguments) {
  PyObject *function = nullptr, *address = nullptr;
  if (!PyArg_ParseTuple(arguments, "OO", &function, &address)) return nullptr;
  return guarded("the function or address", [&] {
    entries_of(function).second->address = pointer_to(to_word(kAddress, address));
    return Ref::borrow(Py_None);
  });
}

PyObject* meaning(PyObject* /*self*/, PyObject* arguments) {
  const char* library = nullptr;
  int status = 0;
  if (!PyArg_ParseTuple(arguments, "si", &library, &status)) return nullptr;
  return guarded("meaning()", [&] {
    const bool nvrtc = find_module(library).library == Library::nvrtc;
    const std::string text = nvrtc ? api::describe_nvrtc_status(status).meaning : api::explain_driver_status(status);
    return Ref(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
  });
}

PyObject* explain_cufile(PyObject* /*self*/, PyObject* /*unused*/) {
  return guarded("explain_cufile()",
                 [] { return Ref(PyUnicode_DecodeFSDefault(io::cufile::explain_failure().c_str())); });
}

Ref create_module() {
  static PyMethodDef methods[] = {
      {"populate", populate, METH_VARARGS, nullptr},
      {"sizeof", reinterpret_cast<PyCFunction>(slot(size_of)), METH_VARARGS | METH_KEYWORDS,
       "sizeof(objType)\n--\n\nThe size in bytes of the C type that a handle's or struct's class stands for."},
      {"allocate", allocate, METH_VARARGS, nullptr},
      {"view", view, METH_VARARGS, nullptr},
      {"buffer_address", buffer_address, METH_O, nullptr},
      {"layout", layout, METH_VARARGS, nullptr},
      {"is_opaque", is_opaque, METH_O, nullptr},
      {"address", address, METH_O, nullptr},
      {"prototype", prototype, METH_O, nullptr},
      {"substitute", substitute, METH_VARARGS, nullptr},
      {"meaning", meaning, METH_VARARGS, nullptr},
      {"explain_cufile", explain_cufile, METH_NOARGS, nullptr},
      {}};
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "cupola.bindings._native", "The tables and their marshaller.",
                                -1, methods};
  Ref module(PyModule_Create(&definition));
#ifdef Py_GIL_DISABLED
  check(PyUnstable_Module_SetGIL(module.get(), Py_MOD_GIL_NOT_USED));
#endif
  if (!python::attach_interpreter()) throw ErrorAlreadySet();
  make_handle_base();
  make_storage_bases();
  make_function_class();
  for (PyTypeObject* cls : {handle_class, storage_class, struct_class}) check(PyModule_AddType(module.get(), cls));
  return module;
}

}  // namespace
}  // namespace cupola::bindings

PyMODINIT_FUNC PyInit__native() { return cupola::bindings::guarded("", cupola::bindings::create_module); }
