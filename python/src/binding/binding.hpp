#pragma once

// What all bindings share: Python objects as C++ holds, names and checks them.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <memory>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "interpreter/binding_lock.hpp"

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

/// The truth of an option; None is false.
bool flag(nb::handle options, const char* name);

/// An address from an int or a handle of either package's bindings. `what` names it in errors.
std::uintptr_t to_address(nb::handle value, const char* what);
/// An int within a range. Other types raise TypeError and other values ValueError, both naming `what`.
long long to_integer(nb::handle value, const char* what, long long lowest, long long highest);

/// Takes the new reference that CPython has returned, or throws its error.
nb::object checked(PyObject* result);

/// `str(object)` and `repr(object)` in UTF-8, with lone surrogates as escapes. For those `nb::str::c_str` gives null.
std::string str_of(nb::handle object);
inline std::string repr_of(nb::handle object) { return str_of(nb::repr(object)); }

/// For logs and errors: bytes that are not UTF-8 are shown as escapes.
nb::str to_readable(std::string_view text);

/// The name of an object's class, for errors.
std::string class_name(nb::handle object);

/// Sets the Python error for the exception being handled. For functions that CPython calls directly.
void set_current_error() noexcept;

/// Runs `action` where no exception may pass. Gives its result as a new reference, or null with a Python error set.
template <class Action>
PyObject* guarded(Action action) noexcept try {
  const BindingLock lock;
  return nb::object(action()).release().ptr();
} catch (...) {
  set_current_error();
  return nullptr;
}

/// Throws the TypeError that `what` must be `wanted`, such as "a str", and is not.
[[noreturn, gnu::cold]] void refuse_type(nb::handle object, const char* what, std::string_view wanted);
[[noreturn, gnu::cold]] void refuse_class(nb::handle object, const char* what, nb::handle wanted);

/// The T in `object`, or null if it is something else.
template <class T>
T* instance_of(nb::handle object) {
  static auto* const type = reinterpret_cast<PyTypeObject*>(nb::type<T>().ptr());
  if (!PyObject_TypeCheck(object.ptr(), type)) return nullptr;
  if (!nb::inst_ready(object)) [[unlikely]] {
    throw TypeError(concat("this ", class_name(object), " was never initialised"));
  }
  return nb::inst_ptr<T>(object);
}

/// The T in `object`. Anything else raises TypeError, naming `what`.
template <class T>
T& expect(nb::handle object, const char* what) {
  if (T* value = instance_of<T>(object)) return *value;
  refuse_class(object, what, nb::type<T>());
}

/// An empty instance of `type`, which must be `base` or a subclass of it that is written in Python.
nb::object allocate_instance(nb::handle type, nb::handle base);

/// An instance that holds `value`, of a subclass `type` or, given null, of T's class. No `__init__` is called.
template <class T>
nb::typed<nb::object, T> instance_in(nb::handle type, T value) {
  static const nb::handle own = nb::type<T>();
  nb::object instance = type && !type.is(own) ? allocate_instance(type, own) : nb::inst_alloc(own);
  new (nb::inst_ptr<T>(instance)) T(std::move(value));
  nb::inst_mark_ready(instance);
  return instance;
}

}  // namespace cupola::python
