// Looking inside kernels: their PTX and SASS, their repr, and `cupola inspect`.

#include "cupola/launch/kernel_report.hpp"

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "launch/launch.hpp"

namespace cupola::python {
namespace {

constinit Lazy escape("html", "escape");

std::string cell(const char* tag, const std::string& text) {
  return concat('<', tag, " style=\"text-align: left\">", str_of(escape.get()(to_readable(text))), "</", tag, '>');
}

/// One column for each kernel.
std::string to_table(const std::vector<KernelReport>& reports) {
  std::vector<std::string> rows{"<th></th>"};
  for (const auto& [label, value] : reports.front().rows()) rows.push_back(cell("th", label));
  for (const KernelReport& each : reports) {
    rows[0] += cell("th", each.signature);
    for (std::size_t at = 1; const auto& [label, value] : each.rows()) rows[at++] += cell("td", value);
  }
  return concat("<table><tr>", join(rows, "</tr><tr>"), "</tr></table>");
}

/// None where it cannot tell. A repr must not raise for want of a GPU, or for a fault in the source.
std::vector<KernelReport> reports_of(const ModuleKernel& kernel) try {
  std::vector<Kernel> kernels = kernel.instances();
  if (kernels.empty() && !kernel.needs_arguments()) kernels.push_back(kernel.only_instance());
  std::vector<KernelReport> reports;
  reports.reserve(kernels.size());
  for (const Kernel& each : kernels) reports.push_back(report(each));
  return reports;
} catch (const Error&) {
  return {};
}

std::vector<KernelReport> reports_of(const Kernel& kernel) try { return {report(kernel)}; } catch (const Error&) {
  return {};
}

nb::str describe_module_kernel(const ModuleKernel& self) {
  std::vector<std::string> texts;
  for (const KernelReport& each : reports_of(self)) texts.push_back(each.string());
  if (!texts.empty()) return to_readable(join(texts, "\n"));
  texts = self.declarations();
  return to_readable(concat("<ModuleKernel ", texts.empty() ? self.name() : join(texts, "; "), ", not compiled yet>"));
}

nb::str describe_kernel(const Kernel& self) {
  // A kernel of an ObjectCode has cuda.core's repr.
  const std::vector<KernelReport> reports = origin_of(self) ? reports_of(self) : std::vector<KernelReport>();
  return to_readable(reports.empty() ? concat("<Kernel handle=", hex(self.id()), ">") : reports[0].string());
}

template <class T>
std::optional<std::string> to_html(const T& self) {
  const std::vector<KernelReport> reports = reports_of(self);
  return reports.empty() ? std::nullopt : std::optional(to_table(reports));
}

auto inspect_module(const Module& module, const std::string& arch, bool with_sass) {
  std::vector<std::tuple<std::string, std::string, std::string>> kernels;
  for (const auto& [figures, ptx, sass] : inspect(module, arch, with_sass))
    kernels.emplace_back(figures.string(), ptx, sass);
  return kernels;
}

}  // namespace

void bind_kernel_report(nb::module_& module) {
  extend<Kernel>()
      .def_prop_ro(
          "ptx", [](const Kernel& self) { return to_readable(ptx_of(self)); },
          "Its PTX, without the other kernels of its source.")
      .def_prop_ro(
          "sass", [](const Kernel& self) { return to_readable(sass_of(self)); },
          "Its machine code for the current GPU. That needs nvdisasm.")
      .def("__repr__", describe_kernel)
      .def("_repr_html_", to_html<Kernel>);
  extend<ModuleKernel>().def("__repr__", describe_module_kernel).def("_repr_html_", to_html<ModuleKernel>);
  module.def("_inspect", inspect_module).def("_templates", &Module::template_declarations);
}

}  // namespace cupola::python
