#pragma once

// The casters of ProgramOptions and LinkerOptions. Each takes its dataclass, a dict of its fields, or None.

#include "cupola/compiler/options.hpp"
#include "runtime/runtime.hpp"

template <>
struct nanobind::detail::type_caster<cupola::ProgramOptions> : cupola::python::Caster<cupola::ProgramOptions> {
  static constexpr auto Name = const_name("cupola.core._compiler.ProgramOptions | dict[str, typing.Any]");
  static cupola::ProgramOptions read(handle source, const char* what);
};

template <>
struct nanobind::detail::type_caster<cupola::LinkerOptions> : cupola::python::Caster<cupola::LinkerOptions> {
  static constexpr auto Name = const_name("cupola.core._compiler.LinkerOptions | dict[str, typing.Any]");
  static cupola::LinkerOptions read(handle source, const char* what);
};
