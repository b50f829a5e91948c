#pragma once

// The casters of what files move, and of their options.

#include "array/import.hpp"
#include "compiler/compiler.hpp"
#include "cupola/io/file.hpp"
#include "memory/memory.hpp"

namespace cupola::python {

/// The bytes of a Buffer, or of any contiguous array on a GPU or on the host, which they keep alive.
Buffer to_file_memory(const Array& array, bool is_written);

void bind_file(nb::module_& module);
void bind_safetensors(nb::module_& module);
void bind_cufile(nb::module_& module);

}  // namespace cupola::python

template <>
struct nanobind::detail::type_caster<cupola::io::Backend> : cupola::python::Caster<cupola::io::Backend> {
  static constexpr auto Name = const_name("str");
  static cupola::io::Backend read(handle source, const char* /*what*/) {
    return cupola::io::parse_backend(cupola::python::from_python<std::string>(source, "backend"));
  }
  static object write(cupola::io::Backend backend) { return str(describe(backend)); }
};

/// It borrows the callback, so it must not outlive the call.
template <>
struct nanobind::detail::type_caster<cupola::io::Progress> : cupola::python::Caster<cupola::io::Progress> {
  static constexpr auto Name = const_name("collections.abc.Callable[[int, int], object]");
  static cupola::io::Progress read(handle source, const char* /*what*/) {
    if (source.is_none()) return {};
    if (!PyCallable_Check(source.ptr())) cupola::python::refuse_type(source, "progress", "a function of (done, total)");
    return source;
  }
};
