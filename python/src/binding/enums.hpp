#pragma once

// Pairs a C++ enum with a StrEnum whose members have the same names in capitals.

#include <initializer_list>
#include <vector>

#include "binding/binding.hpp"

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

template <class E>
E to_enum(nb::handle object, const char* what) {
  return static_cast<E>(nb::detail::type_caster<E>::table().value(object, what));
}

/// The member, or null with a Python error set.
nb::handle cast_enum(const EnumTable& table, long long value) noexcept;

}  // namespace cupola::python

/// Lets functions return `Enum`. Taking one goes through `to_enum`, which can say what is wrong with it.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CUPOLA_STR_ENUM(module, name, Enum, ...)                                               \
  template <>                                                                                  \
  struct nanobind::detail::type_caster<Enum> {                                                 \
    NB_TYPE_CASTER(Enum, const_name(module "." name))                                          \
    static const cupola::python::EnumTable& table() {                                          \
      using enum Enum;                                                                         \
      static const cupola::python::EnumTable known(module, name, #__VA_ARGS__, {__VA_ARGS__}); \
      return known;                                                                            \
    }                                                                                          \
    static handle from_cpp(Enum given, rv_policy, cleanup_list*) noexcept {                    \
      return cupola::python::cast_enum(table(), static_cast<long long>(given));                \
    }                                                                                          \
  }
// NOLINTEND(bugprone-macro-parentheses)
