#pragma once

// What makes a bound class behave as one written in Python would.

#include "binding/binding.hpp"

namespace cupola::python {

/// A bool parameter that takes any object by its truth, as Python's own do.
struct Truth {
  bool value = false;

  operator bool() const noexcept { return value; }  // NOLINT(google-explicit-constructor)
};

/// Defines a class method. `function` takes the class first.
template <class Function, class... Extra>
void def_class_method(nb::handle type, const char* name, Function function, const Extra&... extra) {
  const nb::object bound = nb::cpp_function(function, nb::name(name), "cls"_a, extra...);
  type.attr(name) = nb::steal(PyClassMethod_New(bound.ptr()));
}

/// An empty instance of `type`, which must be `base` or a subclass of it that is written in Python.
nb::object allocate_instance(nb::handle type, nb::handle base);

/// An instance of `type`, which is T's class or a subclass, that holds `value`. No `__init__` is called.
template <class T>
nb::typed<nb::object, T> instance_in(nb::handle type, T value) {
  nb::object instance = allocate_instance(type, nb::type<T>());
  new (nb::inst_ptr<T>(instance)) T(std::move(value));
  nb::inst_mark_ready(instance);
  return instance;
}

/// The living, open object that was last passed here with `key`; or else `fresh`.
nb::object first_living(const nb::tuple& key, nb::handle fresh);

/// An object of `value` that is the same one for as long as anyone holds it, so that `a.b is a.b`. `key` tells it from
/// the others of its class.
template <class T, class... Key>
nb::typed<nb::object, T> the_same(T value, const Key&... key) {
  return first_living(nb::make_tuple(nb::type<T>(), key...), nb::cast(std::move(value)));
}

}  // namespace cupola::python

template <>
struct nanobind::detail::type_caster<cupola::python::Truth> {
  NB_TYPE_CASTER(cupola::python::Truth, const_name("bool"))

  bool from_python(handle source, std::uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const int truth = PyObject_IsTrue(source.ptr());
    if (truth < 0) PyErr_Clear();
    value = {truth > 0};
    return truth >= 0;
  }
};
