// Makes Python classes from the table of types.
#include <cstring>
#include <unordered_map>

#include "objects.hpp"

namespace cupola::bindings {
namespace {

auto& registry() {
  static auto& types = *new std::unordered_map<PyTypeObject*, const Type*>;
  return types;
}

Ref new_member(PyObject* cls, const Ref& value, const Ref& name) {
  static PyObject* const name_key = PyUnicode_InternFromString("name");
  const Ref arguments(PyTuple_Pack(1, value.get()));
  Ref member(PyLong_Type.tp_new(reinterpret_cast<PyTypeObject*>(cls), arguments.get(), nullptr));
  check(PyObject_SetAttr(member.get(), name_key, name.get()));
  return member;
}

/// A subclass, made from a spec. Calling `type` would look up every slot by name, which is ten times the work.
Ref derive(const Ref& base, const std::string& name, const char* doc, PyType_Slot extra = {}) {
  PyType_Slot slots[] = {{Py_tp_doc, const_cast<char*>(doc)}, extra, {}};
  PyType_Spec spec{name.c_str(), 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  Ref cls(PyType_FromSpecWithBases(&spec, base.get()));
  // Before Python 3.12 a spec does not inherit its base's metaclass.
  if (PyTypeObject* metaclass = Py_TYPE(base.get()); !Py_IS_TYPE(cls.get(), metaclass)) {
    Py_INCREF(metaclass);
    Py_SET_TYPE(cls.get(), metaclass);
  }
  return cls;
}

Ref make_enum(const Type& type, const std::string& name) {
  static PyObject* const base = package_attribute("_base", "Enum").release();
  const Ref by_name(PyDict_New()), by_value(PyDict_New());
  Ref cls = derive(Ref::borrow(base), name, "An enum of the C library.");
  for (const Member& entry : type.members) {
    const Ref key(PyUnicode_InternFromString(entry.name)), value = member_value(entry);
    // A later name for a value is an alias of the first.
    PyObject* const first = PyDict_GetItem(by_value.get(), value.get());
    const Ref member = first ? Ref::borrow(first) : new_member(cls.get(), value, key);
    check(PyDict_SetItem(by_name.get(), key.get(), member.get()));
    check(PyDict_SetItem(by_value.get(), value.get(), member.get()));
  }
  auto* created = reinterpret_cast<PyTypeObject*>(cls.get());
  check(PyDict_Update(created->tp_dict, by_name.get()));
  check(PyDict_SetItemString(created->tp_dict, "__members__", by_name.get()));
  check(PyDict_SetItemString(created->tp_dict, "_by_value", by_value.get()));
  PyType_Modified(created);
  type.by_value = Py_NewRef(by_value.get());
  return cls;
}

Ref find_class(const char* name, PyObject* scope) {
  const char* dot = std::strchr(name, '.');
  if (dot) return package_attribute(std::string(name, dot).c_str(), dot + 1);
  return Ref(PyMapping_GetItemString(scope, name));
}

Ref base_class(const Module& module, const Type& type, PyObject* scope) {
  if (type.base) return find_class(type.base, scope);
  if (module.raises) return package_attribute("_records", type.has(kColumns) ? "RecordArray" : "Record");
  return Ref::borrow(reinterpret_cast<PyObject*>(type.kind == Kind::handle ? handle_class : struct_class));
}

Ref make_value_class(const Type& type, const std::string& name, const Ref& base) {
  Ref cls =
      type.kind == Kind::handle
          ? derive(base, name, "A handle of the C library. int() gives its value, and getPtr() that value's address.",
                   {Py_tp_dealloc, slot(delete_handle)})
          : derive(base, name, "A struct of the C library. Its fields are attributes.",
                   {Py_tp_getset, field_attributes(type)});
  registry()[reinterpret_cast<PyTypeObject*>(cls.get())] = &type;
  return cls;
}

}  // namespace

const Type* type_of_class(PyTypeObject* cls) noexcept {
  for (; cls; cls = cls->tp_base) {
    if (const auto found = registry().find(cls); found != registry().end()) return found->second;
  }
  return nullptr;
}

const Type& require_type(PyTypeObject* cls) {
  if (const Type* type = type_of_class(cls)) return *type;
  throw ArgumentError{PyExc_TypeError, std::string("needs a class that stands for a C type, not ") + cls->tp_name};
}

void make_class(const Module& module, const Type& type, PyObject* scope) {
  if (std::strchr(type.name, '.')) {
    type.python_class = find_class(type.name, scope).release();
    return;
  }
  // A reloaded module keeps its classes, since objects of them are about.
  if (!type.python_class) {
    const std::string name = std::string("cupola.bindings.") + module.name + "." + type.name;
    Ref cls = type.kind == Kind::enumeration ? make_enum(type, name)
                                             : make_value_class(type, name, base_class(module, type, scope));
    // numba-cuda-mlir knows a tensor map by this name, which only C sees.
    if (name == "cupola.bindings.driver.CUtensorMap")
      reinterpret_cast<PyTypeObject*>(cls.get())->tp_name = "cuda.bindings.driver.CUtensorMap";
    type.python_class = cls.release();
  }
  check(PyDict_SetItemString(scope, type.name, type.python_class));
}

Ref enum_member(const Type& type, const Ref& value) {
  if (PyObject* member = PyDict_GetItem(type.by_value, value.get())) return Ref::borrow(member);
  return Ref(PyObject_CallMethod(type.python_class, "_unknown", "O", value.get()));
}

Ref member_value(const Member& member) {
  return Ref(member.negative ? PyLong_FromLongLong(static_cast<long long>(member.bits))
                             : PyLong_FromUnsignedLongLong(member.bits));
}

}  // namespace cupola::bindings
