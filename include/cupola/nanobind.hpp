#pragma once

// Lets functions bound with nanobind take and return the classes of python.hpp. Include it in each file that binds one.

#include <nanobind/nanobind.h>

#include "cupola/python.hpp"

namespace cupola {

/// Call it first in NB_MODULE. It does what `init_python` does, and makes Cupola's exceptions into Python's.
[[gnu::visibility("hidden")]] inline void init_nanobind() {
  if (!init_python()) throw nanobind::python_error();
  nanobind::register_exception_translator([](const std::exception_ptr& error, void*) { translate_exception(error); });
}

}  // namespace cupola

NAMESPACE_BEGIN(NB_NAMESPACE)
namespace detail {

template <cupola::PythonClass T>
struct type_caster<T> {
  using Value = T;
  static constexpr auto Name = const_name(cupola::python_detail::kName<T>);
  template <class U>
  using Cast = movable_cast_t<U>;
  /// Containers ask this, since they cannot pass an exception on.
  template <class U>
  bool can_cast() const noexcept {
    return !error_;
  }

  bool from_python(handle object, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    error_.reset();
    value_ = cupola::from_python<T>(object.ptr());
    if (value_) return true;
    if (PyErr_ExceptionMatches(PyExc_TypeError)) {
      PyErr_Clear();
      return false;
    }
    // The class is right, so this is the overload. Nothing may be thrown here; it is when the value is asked for.
    error_.emplace();
    return true;
  }

  static handle from_cpp(const T& value, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return cupola::to_python(value);
  }
  static handle from_cpp(const T* value, rv_policy policy, cleanup_list* cleanup) noexcept {
    return value ? from_cpp(*value, policy, cleanup) : none().release();
  }

  explicit operator T*() { return &get(); }
  explicit operator T&() { return get(); }
  explicit operator T&&() { return std::move(get()); }

 private:
  T& get() {
    if (error_) throw python_error(std::move(*error_));
    return *value_;
  }

  std::optional<T> value_;
  std::optional<python_error> error_;
};

}  // namespace detail
NAMESPACE_END(NB_NAMESPACE)
