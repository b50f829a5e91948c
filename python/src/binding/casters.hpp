#pragma once

// The parts that Cupola's casters are made of.
//
// A caster that refuses an object can give no reason. So these accept any object, and convert it as the call is made,
// where an exception reaches Python. A function that takes one cannot be overloaded on it, nor can `try_cast` take one.

#include <algorithm>
#include <limits>
#include <vector>

#include "binding/binding.hpp"

namespace cupola::python {

template <class T>
using CasterOf = nb::detail::make_caster<T>;

/// A type whose caster is one of Cupola's.
template <class T>
concept Readable = requires { CasterOf<T>::read; };

template <class T>
T from_python(nb::handle object, const char* what);

/// The base of a caster. That adds `Name` for the stubs, `static T read(nb::handle, const char* what)` to take a T, and
/// `static nb::object write(const T&)` to return one.
template <class T>
struct Caster {
  /// What errors call a parameter of this type.
  static constexpr const char* kWhat = "the argument";

  template <class>
  using Cast = T;
  template <class>
  static constexpr bool can_cast() {
    return true;
  }
  bool from_python(nb::handle object, std::uint32_t /*flags*/, nb::detail::cleanup_list* /*cleanup*/) noexcept {
    source = object;
    return true;
  }
  explicit operator T() { return CasterOf<T>::read(source, CasterOf<T>::kWhat); }

  static nb::handle from_cpp(const T& value, nb::rv_policy /*policy*/, nb::detail::cleanup_list* /*cleanup*/) noexcept {
    return guarded([&] { return CasterOf<T>::write(value); });
  }

  nb::handle source;
};

/// The base of a bound class's caster. `T` and `const T&` are what `read` gives, which is a copy: another thread may
/// close the Python object while the call blocks. `T&` and `T*` are the Python object's own.
template <class T>
struct ClassCaster : Caster<T>, nb::detail::type_caster_base_tag {
  static constexpr auto Name = nb::detail::const_name<T>();

  template <class U>
  using Cast = std::conditional_t<std::is_pointer_v<U>, T*, std::conditional_t<std::is_same_v<U, T&>, T&, T>>;
  explicit operator T&() { return expect<T>(this->source, "self"); }
  explicit operator T*() { return &expect<T>(this->source, "self"); }

  static T read(nb::handle object, const char* what) { return expect<T>(object, what); }
  static nb::object write(const T& value) { return instance_in({}, value); }
};

/// A string literal as a template's argument.
template <std::size_t N>
struct Literal {
  constexpr Literal(const char (&given)[N]) { std::copy_n(given, N, text); }  // NOLINT(google-explicit-constructor)
  char text[N]{};
};

/// A parameter that `from_python` converts, and that errors call `Name`.
template <Literal Name, class T>
struct Arg {
  operator const T&() const noexcept { return value; }  // NOLINT(google-explicit-constructor)
  const T& operator*() const noexcept { return value; }
  const T* operator->() const noexcept { return &value; }
  T value;
};

/// A Python object whose type in the stubs is `Annotation`. It serves for results made in Python, and for a parameter
/// with several types that the function tells apart.
template <Literal Annotation>
struct Typed : nb::object {
  static constexpr auto Name = nb::detail::const_name(Annotation.text);
  using nb::object::object;
  Typed(nb::object object) : nb::object(std::move(object)) {}  // NOLINT(google-explicit-constructor)
};

/// An int, or a handle of either package's bindings.
struct Address {
  template <class Handle>
  Handle as() const noexcept {
    return reinterpret_cast<Handle>(value);
  }
  std::uintptr_t value;
};

/// A bool parameter that takes any object by its truth, as Python's own do.
struct Truth {
  operator bool() const noexcept { return value; }  // NOLINT(google-explicit-constructor)
  bool value;
};

template <class T>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;
template <class T>
inline constexpr bool kIsVector = false;
template <class T>
inline constexpr bool kIsVector<std::vector<T>> = true;

/// Converts `object`, or raises an error that calls it `what`. An integer must be in the range of its type.
template <class T>
T from_python(nb::handle object, const char* what) {
  if constexpr (kIsOptional<T>) {
    return object.is_none() ? T() : T(from_python<typename T::value_type>(object, what));
  } else if constexpr (Readable<T>) {
    return CasterOf<T>::read(object, what);
  } else if constexpr (std::is_same_v<T, bool>) {
    return static_cast<bool>(nb::bool_(object));
  } else if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<std::conditional_t<sizeof(T) == sizeof(long long), long long, T>>;
    return static_cast<T>(to_integer(object, what, std::is_signed_v<T> ? Limits::min() : 0, Limits::max()));
  } else if constexpr (kIsVector<T>) {
    if (object.is_none()) return {};
    if (!nb::isinstance<nb::iterable>(object) || nb::isinstance<nb::str>(object))
      refuse_type(object, what, "a sequence");
    const std::string each = concat("each of ", what);
    T items;
    for (const nb::handle item : object) items.push_back(from_python<typename T::value_type>(item, each.c_str()));
    return items;
  } else if constexpr (nb::detail::is_base_caster_v<CasterOf<T>>) {
    return expect<T>(object, what);
  } else {
    if (T value{}; nb::try_cast(object, value)) return value;
    refuse_type(object, what, concat("of type ", CasterOf<T>::Name.text));
  }
}

template <class Range>
nb::typed<nb::tuple, typename Range::value_type, nb::ellipsis> to_tuple(const Range& items) {
  nb::list list;
  for (const auto& item : items) list.append(nb::cast(item, nb::rv_policy::copy));
  return nb::tuple(list);
}

}  // namespace cupola::python

namespace nanobind::detail {

template <cupola::python::Readable T>
struct type_caster<std::optional<T>> : cupola::python::Caster<std::optional<T>> {
  static constexpr auto Name = optional_name(make_caster<T>::Name);
  static constexpr const char* kWhat = make_caster<T>::kWhat;
  static std::optional<T> read(handle source, const char* what) {
    return cupola::python::from_python<std::optional<T>>(source, what);
  }
  static object write(const std::optional<T>& value) { return value ? make_caster<T>::write(*value) : none(); }
};

template <cupola::python::Literal What, class T>
struct type_caster<cupola::python::Arg<What, T>> : cupola::python::Caster<cupola::python::Arg<What, T>> {
  static constexpr auto Name = make_caster<T>::Name;
  static cupola::python::Arg<What, T> read(handle source, const char* /*what*/) {
    return {cupola::python::from_python<T>(source, What.text)};
  }
};

/// So that it takes None, and the stubs say so once.
template <cupola::python::Literal What, class T>
struct remove_opt_mono<cupola::python::Arg<What, std::optional<T>>> {
  using type = cupola::python::Arg<What, T>;
};
template <cupola::python::Literal What, class T>
struct has_arg_defaults<cupola::python::Arg<What, std::optional<T>>> : std::true_type {};

template <>
struct type_caster<cupola::python::Address> : cupola::python::Caster<cupola::python::Address> {
  static constexpr auto Name = const_name("typing.SupportsInt");
  static constexpr const char* kWhat = "handle";
  static cupola::python::Address read(handle source, const char* what) {
    return {cupola::python::to_address(source, what)};
  }
};

template <>
struct type_caster<cupola::python::Truth> : cupola::python::Caster<cupola::python::Truth> {
  static constexpr auto Name = const_name("bool");
  static cupola::python::Truth read(handle source, const char* /*what*/) { return {static_cast<bool>(bool_(source))}; }
};

}  // namespace nanobind::detail
