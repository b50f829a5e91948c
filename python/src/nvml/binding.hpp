#pragma once

// What the files of the _system module share.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "binding/classes.hpp"
#include "cupola/nvml/events.hpp"
#include "nvml/enums.hpp"

namespace cupola::python {

/// A class whose objects only other objects make.
template <class T, class... Base>
nb::class_<T, Base...> part_class(nb::module_& module, const char* name, const char* doc) {
  nb::class_<T, Base...> type(module, name, nb::is_weak_referenceable(), doc);
  forbid_construction(type, "it comes from a system.Device");
  forbid_pickling(type, "read its values and pickle those");
  return type;
}

/// Gives a class a repr of the properties in `names`, which has spaces between them. None of them may ask NVML.
void def_repr(nb::handle type, const char* names);

/// A list that has a Python class of its own.
template <class T>
struct Items {
  std::vector<T> items;
};

/// The place of `index` in a list, counting from the end where it is negative.
std::size_t to_position(Py_ssize_t index, std::size_t size);

template <class T>
nb::class_<Items<T>> list_class(nb::module_& module, const char* name, const char* doc) {
  return part_class<Items<T>>(module, name, doc)
      .def("__len__", [](const Items<T>& self) { return self.items.size(); })
      .def("__getitem__",
           [](const Items<T>& self, Py_ssize_t index) { return self.items[to_position(index, self.items.size())]; })
      .def("__repr__", [name](nb::handle self) { return concat(name, "(", nb::repr(nb::list(self)).c_str(), ")"); });
}

template <class T>
nb::typed<nb::iterator, T> iterate(std::vector<T> items) {
  return nb::iter(nb::cast(std::move(items)));
}

/// A count or an index. A negative or huge one raises OverflowError, naming `what`.
unsigned to_unsigned(nb::handle value, const char* what);

/// Throws the NvmlError that NVML's own call would.
[[noreturn]] void throw_unsupported(const std::string& why);
[[noreturn]] void throw_timeout(unsigned milliseconds);

void bind_readings(nb::module_& module);
void bind_parts(nb::module_& module);
void bind_device(nb::module_& module, nb::class_<system::Device>& type);
void bind_events(nb::module_& module, nb::class_<system::Device>& device);
void bind_checkpoint(nb::module_& module);

}  // namespace cupola::python
