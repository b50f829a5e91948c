// The CPU's side of `cupola demo`. Python would take half a minute a gigabyte, and NumPy may not be installed.

#include <nanobind/stl/array.h>

#include <string_view>

#include "binding/binding.hpp"

namespace cupola::python {

void bind_demo(nb::module_& module) {
  module.def("_count_bytes", [](const nb::bytes& bytes) {
    std::array<std::uint64_t, 256> counts{};
    for (const unsigned char byte : std::string_view(bytes.c_str(), bytes.size())) ++counts[byte];
    return counts;
  });
}

}  // namespace cupola::python
