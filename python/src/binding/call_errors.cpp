// For a call that fits no signature nanobind lists the signatures. This says what is wrong with the call instead.

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "binding/shortcut.hpp"

namespace cupola::python {
namespace {

/// nanobind has a few dispatchers, and each shortcut is one more.
constexpr std::size_t kMostDispatchers = 24;
std::array<vectorcallfunc, kMostDispatchers> dispatchers;
/// CPython and nanobind keep flags above the count of arguments.
constexpr std::size_t kCountBits = 0xffffffff;

[[gnu::cold, gnu::noinline]] void explain(nb::handle function, Py_ssize_t positional, nb::handle names) noexcept {
  if (!PyErr_ExceptionMatches(PyExc_TypeError)) return;
  nb::python_error original;
  try {
    if (std::strstr(nb::str(original.value()).c_str(), "incompatible function arguments")) {
      static constinit Lazy misfit("cupola._call_errors", "misfit");
      const nb::object cause = misfit.get()(function, positional, names ? nb::borrow(names) : nb::tuple());
      if (!cause.is_none()) return PyErr_SetObject(PyExc_TypeError, cause.ptr());
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nanobind's own words are still true
  }
  original.restore();
}

template <std::size_t Index>
PyObject* dispatch(PyObject* function, PyObject* const* arguments, std::size_t flags, PyObject* names) {
  PyObject* result = dispatchers[Index](function, arguments, flags, names);
  if (!result) explain(function, static_cast<Py_ssize_t>(flags & kCountBits), names);
  return result;
}

void wrap(nb::handle object) {
  static constexpr auto kWrappers = []<std::size_t... Index>(std::index_sequence<Index...>) {
    return std::array<vectorcallfunc, kMostDispatchers>{dispatch<Index>...};
  }(std::make_index_sequence<kMostDispatchers>());
  const std::string_view type = Py_TYPE(object.ptr())->tp_name;
  if (type != "nanobind.nb_func" && type != "nanobind.nb_method") return;
  vectorcallfunc& slot = vectorcall_of(object);
  if (std::ranges::count(kWrappers, slot) > 0) return;
  auto* entry = std::ranges::find_if(dispatchers, [&](vectorcallfunc known) { return !known || known == slot; });
  if (entry != dispatchers.end()) *entry = std::exchange(slot, kWrappers[entry - dispatchers.begin()]);
}

void explain_calls(nb::handle module) {
  for (const auto [name, value] : nb::borrow<nb::dict>(PyModule_GetDict(module.ptr()))) {
    wrap(value);
    if (!PyType_Check(value.ptr()) || !nb::type_check(value)) continue;
    for (const auto [key, member] : nb::borrow<nb::dict>(reinterpret_cast<PyTypeObject*>(value.ptr())->tp_dict))
      wrap(member);
  }
}

}  // namespace

void bind_call_errors(nb::module_& module) {
  explain_calls(module);
  module.def("_explain_calls", explain_calls, "module"_a);
}

}  // namespace cupola::python
