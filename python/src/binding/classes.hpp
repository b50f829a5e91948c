#pragma once

// What makes a bound class behave as one written in Python would.

#include <functional>

#include "binding/casters.hpp"

namespace cupola::python {

/// A class that another file has bound, to add the methods that reach into a later layer.
template <class T>
nb::class_<T> extend() {
  return nb::borrow<nb::class_<T>>(nb::type<T>());
}

/// Makes calling the class raise RuntimeError, with `advice` on how to get one.
void forbid_construction(nb::handle type, const char* advice);
/// Makes pickling and copying raise TypeError, with the reason.
void forbid_pickling(nb::handle type, const char* reason);

/// Binds a class whose objects only Cupola makes, as `advice` says. They cannot be pickled where there is a reason.
template <class T, class... Base>
nb::class_<T, Base...> bind_class(nb::handle module, const char* name, const char* doc, const char* advice,
                                  const char* why_not_pickled = "it belongs to this process") {
  nb::class_<T, Base...> type(module, name, nb::is_weak_referenceable(), doc);
  forbid_construction(type, advice);
  if (why_not_pickled) forbid_pickling(type, why_not_pickled);
  return type;
}

/// `__eq__` for a class with operator==.
template <class T>
nb::object equals(const T* self, nb::handle other) {
  const T* peer = instance_of<T>(other);
  return peer ? nb::object(nb::bool_(*self == *peer)) : nb::not_implemented();
}

/// Gives a Handle class equality and hash.
template <class T>
void def_identity(nb::class_<T>& type) {
  type.def("__eq__", equals<T>, "other"_a.none()).def("__hash__", [](const T* self) {
    return static_cast<Py_hash_t>(self->id() >> 1 ^ typeid(T).hash_code() >> 2);
  });
}

/// Lets a class be used in a `with` block, at whose end `close` is called.
template <class T, class... Base>
void def_with(nb::class_<T, Base...>& type, std::type_identity_t<void (*)(T&)> close = [](T& self) { self.close(); }) {
  type.def(
          "__enter__", [](nb::handle_t<T> self)->Typed<"typing.Self"> { return nb::borrow(self); })
      .def("__exit__", [close](T& self, const nb::args&) { close(self); });
}

/// Gives a Handle class `close`, `is_closed` and `with`.
template <class T>
void def_closing(nb::class_<T>& type, std::type_identity_t<void (*)(T&)> close = [](T& self) { self.close(); }) {
  type.def("close", close, "Let go of it. It is destroyed once nothing else depends on it.")
      .def_prop_ro("is_closed", &T::is_closed, "Whether close() has been called.");
  def_with(type, close);
}

/// The class `Type` of cupola.bindings.driver, such as CUstream, in the stubs.
template <Literal Type>
struct DriverHandle : nb::object {
  static constexpr auto Name = nb::detail::const_name("cupola.bindings.driver.") + nb::detail::const_name(Type.text);
  using nb::object::object;
};

template <Literal Type>
DriverHandle<Type> driver_handle(std::uintptr_t value) {
  static constinit Lazy type("cupola.bindings.driver", Type.text);
  return nb::steal<DriverHandle<Type>>(type.get()(value).release());
}

/// The `handle` property of a Handle class. It is 0 once closed.
template <Literal Type, class T>
DriverHandle<Type> handle_of(const T& self) {
  return driver_handle<Type>(self.is_closed() ? 0 : self.id());
}

/// Defines a class method. `function` takes the class first.
template <class Function, class... Extra>
void def_class_method(nb::handle type, const char* name, Function function, const Extra&... extra) {
  const nb::object bound = nb::cpp_function(function, nb::name(name), "cls"_a, extra...);
  type.attr(name) = nb::steal(PyClassMethod_New(bound.ptr()));
}

/// A getter that calls `get` once for each object, and keeps the result in the object's dict under `name`.
template <class T, class Get>
auto cached(const char* name, Get get) {
  return [get, key = nb::str(name).release()](
             nb::handle_t<T> self) -> nb::typed<nb::object, std::decay_t<std::invoke_result_t<Get, const T&>>> {
    const auto known = nb::steal<nb::dict>(PyObject_GenericGetDict(self.ptr(), nullptr));
    if (!known.contains(key)) known[key] = nb::cast(std::invoke(get, expect<T>(self, "self")), nb::rv_policy::copy);
    return nb::object(known[key]);
  };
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
