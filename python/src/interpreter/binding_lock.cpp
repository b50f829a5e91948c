#include "interpreter/binding_lock.hpp"

#ifdef Py_GIL_DISABLED

#include <pthread.h>

#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "interpreter/interpreter.hpp"

namespace cupola::python {
namespace {

/// An interned string is immortal, and the same object in each of the extension modules.
PyObject* const lock_object = PyUnicode_InternFromString("cupola's binding lock");

/// Python may hand a mutex straight to a waiting thread, which a forked child does not have.
[[gnu::constructor]] void unlock_in_children() {
  pthread_atfork(nullptr, nullptr, [] {
    const PyThreadState* forking = PyThreadState_GetUnchecked();
    if (!forking || !forking->critical_section) lock_object->ob_mutex = {};
  });
}

/// The functions live as long as their module, which is never unloaded.
std::unordered_map<PyObject*, vectorcallfunc>& unlocked_calls() {
  static auto& calls = *new std::unordered_map<PyObject*, vectorcallfunc>;
  return calls;
}

PyObject* call_locked(PyObject* function, PyObject* const* arguments, std::size_t count, PyObject* names) {
  const BindingLock lock;
  return unlocked_calls().find(function)->second(function, arguments, count, names);
}

void lock_within(PyObject* object, std::unordered_set<PyObject*>& seen) {
  if (!seen.insert(object).second) return;
  const auto visit = [&](PyObject* inner) {
    if (!inner) throw ErrorAlreadySet();
    lock_within(inner, seen);
    Py_DECREF(inner);
  };
  const PyTypeObject* type = Py_TYPE(object);
  if (const std::string_view name = type->tp_name; name == "nanobind.nb_func" || name == "nanobind.nb_method") {
    auto& call = *reinterpret_cast<vectorcallfunc*>(reinterpret_cast<char*>(object) + type->tp_vectorcall_offset);
    unlocked_calls()[object] = call;
    call = call_locked;
  } else if (PyObject_TypeCheck(object, &PyProperty_Type)) {
    for (const char* part : {"fget", "fset", "fdel"}) visit(PyObject_GetAttrString(object, part));
  } else if (type == &PyClassMethod_Type || type == &PyStaticMethod_Type) {
    visit(PyObject_GetAttrString(object, "__func__"));
  } else if (PyType_Check(object)) {
    visit(PyType_GetDict(reinterpret_cast<PyTypeObject*>(object)));
  } else if (PyDict_Check(object)) {
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(object, &position, nullptr, &value);) lock_within(value, seen);
  }
}

}  // namespace

BindingLock::BindingLock() noexcept { PyCriticalSection_Begin(&section_, lock_object); }

void lock_functions(PyObject* module) {
  std::unordered_set<PyObject*> seen;
  lock_within(PyModule_GetDict(module), seen);
}

}  // namespace cupola::python

#else

void cupola::python::lock_functions(PyObject* /*module*/) {}

#endif
