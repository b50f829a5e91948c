#pragma once

// What the bindings of NVML's classes share.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "binding/classes.hpp"
#include "binding/enums.hpp"
#include "cupola/nvml/events.hpp"

// Written by nvml_enums.py, from the header above.
#include "nvml_enums.inc"

namespace cupola::python {

/// Gives a class a repr of the properties in `names`, which has spaces between them. None of them may ask NVML.
void def_repr(nb::handle type, const char* names);

/// A class whose objects only a system.Device makes. Its repr shows the properties in `shown`, unless that is null.
template <class T, class... Base>
nb::class_<T, Base...> part_class(nb::module_& module, const char* name, const char* doc, const char* shown = "") {
  auto type = bind_class<T, Base...>(module, name, doc, "it comes from a system.Device", "pickle its values instead");
  if (shown) def_repr(type, shown);
  return type;
}

/// A list that has a Python class of its own.
template <class T>
struct Items {
  const T& at(Py_ssize_t index) const {
    const std::size_t size = items.size(), position = index < 0 ? size + index : index;
    if (position >= size) throw nb::index_error(concat("index ", index, " is out of range: there are ", size).c_str());
    return items[position];
  }
  std::vector<T> items;
};

template <class T>
nb::class_<Items<T>> list_class(nb::module_& module, const char* name, const char* doc) {
  return part_class<Items<T>>(module, name, doc, nullptr)
      .def("__len__", [](const Items<T>& self) { return self.items.size(); })
      .def("__getitem__", &Items<T>::at, nb::rv_policy::copy)
      .def("__repr__", [name](nb::handle self) { return concat(name, "(", repr_of(nb::list(self)), ")"); });
}

template <class T>
nb::typed<nb::iterator, T> iterate(std::vector<T> items) {
  return nb::iter(nb::cast(std::move(items)));
}

/// A negative or huge number raises a plain OverflowError, as in cuda.core.
unsigned to_unsigned(nb::handle value, const char* what);

/// A parameter that is a count or an index, and that errors call `Name`.
template <Literal Name>
struct Unsigned {
  operator unsigned() const noexcept { return value; }  // NOLINT(google-explicit-constructor)
  unsigned value;
};

void bind_readings(nb::module_& module);
void bind_parts(nb::module_& module);
void bind_device(nb::module_& module, nb::class_<system::Device>& type);
void bind_events(nb::module_& module, nb::class_<system::Device>& device);

}  // namespace cupola::python

template <cupola::python::Literal What>
struct nanobind::detail::type_caster<cupola::python::Unsigned<What>>
    : cupola::python::Caster<cupola::python::Unsigned<What>> {
  static constexpr auto Name = const_name("int");
  static cupola::python::Unsigned<What> read(handle source, const char* /*what*/) {
    return {cupola::python::to_unsigned(source, What.text)};
  }
};

template <>
struct nanobind::detail::type_caster<cupola::Version> : cupola::python::Caster<cupola::Version> {
  static constexpr auto Name = const_name("tuple[int, int]");
  static object write(cupola::Version version) { return make_tuple(version.major, version.minor); }
};
