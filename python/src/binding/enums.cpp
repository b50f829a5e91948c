#include "binding/enums.hpp"

#include <algorithm>

namespace cupola::python {

nb::object EnumTable::member_at(std::size_t index) const {
  const std::string name(trim(split(names_, ',')[index]));
  return type_.get()[nb::str(name.c_str()).attr("upper")()];
}

nb::object EnumTable::member(long long value) const {
  const auto found = std::ranges::find(values_, value);
  if (found == values_.end()) {
    throw ValueError(concat("the driver gave ", value, ", a ", type_.name(), " newer than this release of Cupola"));
  }
  return member_at(found - values_.begin());
}

long long EnumTable::value(nb::handle object, const char* what) const {
  std::vector<std::string> choices;
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const nb::object member = member_at(i);
    if (PyUnicode_Check(object.ptr()) && member.equal(object)) return values_[i];
    choices.emplace_back(repr_of(member.attr("value")));
  }
  throw ValueError(
      concat(what, " must be a member of ", type_.name(), " (", join(choices), "), not ", repr_of(object)));
}

}  // namespace cupola::python
