#pragma once

// Pairs a C++ struct of options with a dataclass whose fields have the same names.

#include "binding/casters.hpp"

namespace cupola::python {

/// An instance of the dataclass `type`, from one or from a dict of its fields. None stays None.
nb::object to_options(nb::handle options, const Lazy& type);

/// Reads each of `fields` from the attribute with its name. `names` lists those with commas between.
template <class... Fields>
void read_fields(nb::handle object, const char* names, Fields&... fields) {
  const std::vector<std::string_view> all = split(names, ',');
  auto next = all.begin();
  const auto read = [&]<class Field>(Field& field) {
    const std::string name(trim(*next++));
    field = from_python<Field>(object.attr(name.c_str()), name.c_str());
  };
  (read(fields), ...);
}

}  // namespace cupola::python

/// Lets functions take `Options` as the dataclass `module.name`, or as a dict of the fields that follow. Where the
/// parameter allows None, that gives the defaults.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CUPOLA_OPTIONS(module, name, Options, ...)                                               \
  template <>                                                                                    \
  struct nanobind::detail::type_caster<Options> : cupola::python::Caster<Options> {              \
    static constexpr auto Name = const_name(module "." name " | dict[str, typing.Any]");         \
    struct Fields : Options {                                                                    \
      void read(handle given) { cupola::python::read_fields(given, #__VA_ARGS__, __VA_ARGS__); } \
    };                                                                                           \
    static Options read(handle source, const char* /*what*/) {                                   \
      static constinit cupola::python::Lazy type(module, name);                                  \
      Fields fields{};                                                                           \
      if (!source.is_none()) fields.read(cupola::python::to_options(source, type));              \
      return fields;                                                                             \
    }                                                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)
