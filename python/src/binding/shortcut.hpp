#pragma once

#include "binding/binding.hpp"

namespace cupola::python {

/// The arguments of a call as CPython passes them: `self` and the positional ones, then those in `names`.
struct RawCall {
  PyObject* const* arguments;
  Py_ssize_t positional;
  PyObject* names;
};

/// The function through which CPython calls a bound function.
inline vectorcallfunc& vectorcall_of(nb::handle function) {
  auto* bytes = reinterpret_cast<char*>(function.ptr());
  return *reinterpret_cast<vectorcallfunc*>(bytes + Py_TYPE(function.ptr())->tp_vectorcall_offset);
}

/// Puts `Fast` in front of a bound method that programs call so often that nanobind's dispatch shows. It handles the
/// usual form of the call, and returns a null object for any other, which then goes to the method as it was bound.
template <nb::object (*Fast)(const RawCall&)>
void add_shortcut(nb::handle type, const char* name) {
  vectorcallfunc& slot = vectorcall_of(nb::getattr(type, name));
  static const vectorcallfunc bound = slot;
  slot = [](PyObject* self, PyObject* const* arguments, std::size_t flags, PyObject* names) -> PyObject* {
    try {
      if (nb::object result = Fast({arguments, PyVectorcall_NARGS(flags), names}); result.is_valid())
        return result.release().ptr();
    } catch (...) {
      set_current_error();
      return nullptr;
    }
    return bound(self, arguments, flags, names);
  };
}

/// A new Python object that holds `value`, without nb::cast's look-up of the class.
template <class T>
nb::object new_instance(T value) {
  static const nb::handle type = nb::type<T>();
  nb::object instance = nb::inst_alloc(type);
  new (nb::inst_ptr<T>(instance)) T(std::move(value));
  nb::inst_mark_ready(instance);
  return instance;
}

}  // namespace cupola::python
