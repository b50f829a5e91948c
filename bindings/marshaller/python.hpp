// The little that the marshaller needs on top of the CPython API: references and errors.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#include <string>
#include <utility>

#include "interpreter/interpreter.hpp"

namespace cupola::bindings {

using python::ErrorAlreadySet;

/// An owned reference.
class Ref {
 public:
  Ref() noexcept = default;
  /// Takes over the new reference that a CPython call returned, and throws if the call failed.
  explicit Ref(PyObject* object) : object_(object) {
    if (!object) throw ErrorAlreadySet();
  }
  Ref(const Ref& other) noexcept : object_(Py_XNewRef(other.object_)) {}
  Ref(Ref&& other) noexcept : object_(other.release()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() { Py_XDECREF(object_); }

  static Ref borrow(PyObject* object) { return Ref(Py_NewRef(object)); }
  PyObject* get() const noexcept { return object_; }
  PyObject* release() noexcept { return std::exchange(object_, nullptr); }

 private:
  PyObject* object_ = nullptr;
};

/// Throws if a CPython call returned its failure value, -1.
inline void check(int status) {
  if (status < 0) throw ErrorAlreadySet();
}

/// A value cannot be used. Whoever knows which parameter or field it was for puts that name in front of `problem`.
struct ArgumentError {
  PyObject* type;
  std::string problem;
};

/// Refuses with "must be <wanted>, not <its type>". It is a TypeError unless `error` names a class of _base.
[[noreturn]] void refuse_type(PyObject* value, const std::string& wanted, const char* error = nullptr);

/// Refuses with a SizeError.
[[noreturn]] void refuse_size(std::string problem);

/// An attribute of a module of this package, which is imported if need be.
Ref package_attribute(const char* module, const char* name);

/// An attribute of the ctypes module, as a reference that is never given back.
PyObject* ctypes_attribute(const char* name);

/// Whether `object` is of the class `cls` or a subclass.
inline bool is_instance(PyObject* object, PyObject* cls) noexcept {
  return PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(cls));
}

/// Turns the exception being handled into a Python error. An ArgumentError is said to be about `subject`.
void set_python_error(const std::string& subject) noexcept;

/// Runs the body of a function that CPython calls, where no C++ exception may escape.
template <class Body>
PyObject* guarded(const char* subject, Body body) noexcept {
  const python::BindingLock lock;
  try {
    return body().release();
  } catch (...) {
    set_python_error(subject);
    return nullptr;
  }
}

/// A function pointer in the form that type slots want.
template <class Function>
void* slot(Function* function) {
  return reinterpret_cast<void*>(function);
}

}  // namespace cupola::bindings
