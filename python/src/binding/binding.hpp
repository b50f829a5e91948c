#pragma once

// What the files of the _core module share.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <memory>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace nb = nanobind;

namespace cupola::python {

using namespace nb::literals;

/// A name in a Python module, imported on first use: `import cupola.core` must stay fast. Declare it constinit.
class Lazy {
 public:
  constexpr Lazy(const char* module, const char* name) noexcept : module_(module), name_(name) {}
  nb::handle get() const;
  const char* name() const noexcept { return name_; }

 private:
  const char* module_;
  const char* name_;
  mutable PyObject* value_ = nullptr;
};

/// Keeps a Python object alive from C++. It is the only thing that may: it can be dropped on any thread, and at exit.
/// `companion`, if given, lives as long.
std::shared_ptr<void> keep(nb::handle object, nb::handle companion = {});
/// The object behind a result of `keep`, or None for any other owner.
nb::object kept(const std::shared_ptr<void>& owner);

/// An instance of the option dataclass `type`, from one or from a dict of its fields. None stays None.
nb::object to_options(nb::handle options, const Lazy& type);
/// The truth of an option; None is false.
bool flag(nb::handle options, const char* name);

/// A handle of cupola.bindings.driver, such as CUstream, holding `value`.
nb::object driver_handle(const char* type, std::uintptr_t value);
/// An address from an int or a handle of either package's bindings. `what` names it in errors.
std::uintptr_t to_address(nb::handle value, const char* what);
/// An int within a range. Other types raise TypeError and other values ValueError, both naming `what`.
long long to_integer(nb::handle value, const char* what, long long lowest, long long highest);

/// The name of an object's class, for errors.
std::string class_name(nb::handle object);

/// Sets the Python error for the exception being handled. For functions that CPython calls directly.
void set_current_error() noexcept;

/// Makes calling the class raise RuntimeError, with `advice` on how to get one.
void forbid_construction(nb::handle type, const char* advice);
/// Makes pickling and copying raise TypeError, with the reason.
void forbid_pickling(nb::handle type, const char* reason);

/// A class that another file has bound, to add the methods that reach into a later room.
template <class T>
nb::class_<T> extend() {
  return nb::borrow<nb::class_<T>>(nb::type<T>());
}

/// The T in `object`, or null if it is something else.
template <class T>
T* instance_of(nb::handle object) {
  static auto* const type = reinterpret_cast<PyTypeObject*>(nb::type<T>().ptr());
  if (Py_TYPE(object.ptr()) != type && !PyType_IsSubtype(Py_TYPE(object.ptr()), type)) return nullptr;
  if (!nb::inst_ready(object)) [[unlikely]] {
    throw TypeError(concat("this ", class_name(object), " was never initialised"));
  }
  return nb::inst_ptr<T>(object);
}

/// `__eq__` for a class with operator==.
template <class T>
nb::object equals(const T& self, nb::handle other) {
  const T* peer = instance_of<T>(other);
  return peer ? nb::object(nb::bool_(self == *peer)) : nb::not_implemented();
}

/// Gives a Handle class equality and hash.
template <class T>
void def_identity(nb::class_<T>& type) {
  type.def("__eq__", equals<T>, "other"_a.none()).def("__hash__", [](const T& self) {
    return static_cast<Py_hash_t>(self.id() >> 1 ^ typeid(T).hash_code() >> 2);
  });
}

/// Gives a Handle class `close`, `is_closed` and `with`.
template <class T>
void def_closing(nb::class_<T>& type) {
  type.def(
          "close", [](T& self) { self.close(); }, "Let go of it. It is destroyed once nothing else depends on it.")
      .def_prop_ro(
          "is_closed", [](const T& self) { return self.is_closed(); }, "Whether close() has been called.")
      .def("__enter__", [](nb::handle_t<T> self) { return nb::borrow<nb::typed<nb::object, T>>(self); })
      .def("__exit__", [](T& self, const nb::args&) { self.close(); });
}

}  // namespace cupola::python
