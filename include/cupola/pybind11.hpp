#pragma once

// Lets functions bound with pybind11 take and return the classes of python.hpp. Include it in each file that binds one.

#include <pybind11/pybind11.h>

#include "cupola/python.hpp"

namespace cupola {

/// Call it first in PYBIND11_MODULE. It does what `init_python` does, and makes Cupola's exceptions into Python's.
[[gnu::visibility("hidden")]] inline void init_pybind11() {
  if (!init_python()) throw pybind11::error_already_set();
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
  pybind11::register_local_exception_translator([](std::exception_ptr error) { translate_exception(error); });
}

}  // namespace cupola

PYBIND11_NAMESPACE_BEGIN(PYBIND11_NAMESPACE)
namespace detail {

template <cupola::PythonClass T>
class type_caster<T> {
 public:
  static constexpr auto name = const_name(cupola::python_detail::kName<T>);
  template <class U>
  using cast_op_type = movable_cast_op_type<U>;

  bool load(handle object, bool /*convert*/) {
    value_ = cupola::from_python<T>(object.ptr());
    if (value_) return true;
    // Any other error means that the class is right, so this is the overload.
    if (!PyErr_ExceptionMatches(PyExc_TypeError)) throw error_already_set();
    PyErr_Clear();
    return false;
  }

  static handle cast(const T& value, return_value_policy /*policy*/, handle /*parent*/) {
    PyObject* object = cupola::to_python(value);
    if (!object) throw error_already_set();
    return object;
  }
  static handle cast(const T* value, return_value_policy policy, handle parent) {
    return value ? cast(*value, policy, parent) : none().release();
  }

  operator T*() { return &*value_; }
  operator T&() { return *value_; }
  operator T&&() && { return std::move(*value_); }

 private:
  std::optional<T> value_;
};

}  // namespace detail
PYBIND11_NAMESPACE_END(PYBIND11_NAMESPACE)
