#pragma once

// Pairs a C++ enum with a StrEnum whose members have the same names in capitals.

#include <initializer_list>
#include <vector>

#include "binding/casters.hpp"

namespace cupola::python {

class EnumTable {
 public:
  /// `names` lists the enumerators with commas between, in the order of `values`.
  template <class E>
  EnumTable(const char* module, const char* type, const char* names, std::initializer_list<E> values)
      : type_(module, type), names_(names) {
    for (const E value : values) values_.push_back(static_cast<long long>(value));
  }

  nb::object member(long long value) const;
  /// From a member or its string. Anything else raises ValueError, naming `what` and the choices.
  long long value(nb::handle object, const char* what) const;

 private:
  nb::object member_at(std::size_t index) const;

  Lazy type_;
  const char* names_;
  std::vector<long long> values_;
};

}  // namespace cupola::python

/// Lets functions return `Enum` as the StrEnum `module.name`, and take it as a member or its string.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CUPOLA_STR_ENUM(module, name, Enum, ...)                                                                 \
  template <>                                                                                                    \
  struct nanobind::detail::type_caster<Enum> : cupola::python::Caster<Enum> {                                    \
    static constexpr auto Name = io_name(module "." name " | str", module "." name);                             \
    static const cupola::python::EnumTable& table() {                                                            \
      using enum Enum;                                                                                           \
      static const cupola::python::EnumTable known(module, name, #__VA_ARGS__, {__VA_ARGS__});                   \
      return known;                                                                                              \
    }                                                                                                            \
    static Enum read(handle source, const char* what) { return static_cast<Enum>(table().value(source, what)); } \
    static object write(Enum value) { return table().member(static_cast<long long>(value)); }                    \
  }
// NOLINTEND(bugprone-macro-parentheses)
