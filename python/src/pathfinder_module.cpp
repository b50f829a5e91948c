// cupola._pathfinder: kept apart from the other modules and small, so that it imports fast. It hands plain tuples to
// cupola.pathfinder and the command line.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "cupola/pathfinder/emulator.hpp"
#include "cupola/pathfinder/environment.hpp"
#include "cupola/pathfinder/libraries.hpp"
#include "cupola/support/version.hpp"
#include "cupola/system/diagnosis.hpp"
#include "interpreter/errors.hpp"
#include "interpreter/interpreter.hpp"
#include "interpreter/site.hpp"

namespace nb = nanobind;
using namespace cupola;
using namespace cupola::pathfinder;

/// Any string here may hold a path, whose bytes need not be UTF-8.
template <>
struct nb::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))
  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const auto encoded = steal<bytes>(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "backslashreplace"));
    encoded ? void(value.assign(encoded.c_str(), encoded.size())) : PyErr_Clear();
    return encoded.is_valid();
  }
  static handle from_cpp(const std::string& text, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeFSDefaultAndSize(text.data(), std::ssize(text));
  }
};

namespace {

/// Makes a call search the folders of `sys.path`, as they are now.
struct SearchSysPath {
  SearchSysPath() { python::share_site_directories(); }
};

auto known(const std::string& kind, bool toolkit_only) {
  std::vector<std::tuple<std::string, std::string>> files;
  for (const KnownComponent& row : known_components(kind_named(kind))) {
    if (row.in_toolkit || !toolkit_only) files.emplace_back(row.name, row.file);
  }
  return files;
}

auto load(const std::string& name) {
  const auto& [path, handle, was_already_loaded, found_via] = load_library(name);
  return std::tuple(path.native(), was_already_loaded, reinterpret_cast<std::uintptr_t>(handle), found_via);
}

auto locate_by_name(const std::string& kind, const std::string& name) {
  const std::optional<Located> found = locate(kind_named(kind), name);
  return found ? std::optional(std::tuple(found->path.native(), found->found_via)) : std::nullopt;
}

auto search_by_name(const std::string& kind, const std::string& name) {
  const Search result = search(kind_named(kind), name);
  std::vector<std::string> warnings;
  for (const Problem& problem : result.problems) {
    if (problem.severity != Severity::note) warnings.push_back(problem.string());
  }
  return std::tuple(result.found ? result.found->path.native() : "", result.explain(), warnings);
}

auto chosen_toolkit() {
  const auto& [root, nvrtc, version, include_dirs, found_via] = toolkit();
  return std::tuple(root.native(), nvrtc.native(), std::tuple(version.major, version.minor, version.patch),
                    std::vector<std::string>(include_dirs.begin(), include_dirs.end()), found_via);
}

auto diagnose(bool as_json, int width, bool color) {
  const system::Diagnosis diagnosis = system::diagnose();
  return std::tuple(diagnosis.healthy(), as_json ? diagnosis.json() : diagnosis.text({width, color}));
}

/// Gives the variables that it has set.
auto choose_emulator(std::optional<int> devices, std::optional<bool> checks) {
  emulate({devices, checks});
  std::vector<std::tuple<std::string, std::string>> variables;
  for (const char* name : {"CUPOLA_DRIVER", "CUPOLA_EMULATOR_DEVICES", "CUPOLA_EMULATOR_CHECKS", "LD_LIBRARY_PATH"}) {
    if (const char* value = std::getenv(name)) variables.emplace_back(name, value);
  }
  return variables;
}

}  // namespace

NB_MODULE(_pathfinder, module) {
  if (!python::attach_interpreter()) throw nb::python_error();
  nb::register_exception_translator(python::translate_error);
  module.attr("__version__") = version();
  const nb::call_guard<SearchSysPath> searches;
  module.def("known", known, "(name, file) of each component of a kind.")
      .def("load", load, searches, "The fields of a LoadedDL.")
      .def("locate", locate_by_name, searches, "(path, found_via) of a component. It warns of each problem.")
      .def("search", search_by_name, searches, "(the path or '', the explanation, the warnings) of a search.")
      .def("toolkit", chosen_toolkit, searches, "The fields of a Toolkit.")
      .def("diagnose", diagnose, searches, "(whether the machine is healthy, the report).")
      .def("emulate", choose_emulator, nb::arg("devices").none(), nb::arg("checks").none())
      .def("is_emulated", is_emulated)
      .def("finish_emulated_work", finish_emulated_work)
      .def("clear_emulator_fault", clear_emulator_fault)
      .def("explain_emulator_status", explain_emulator_status)
      .def("cuda_path",
           [] {
             const CudaPath found = cuda_path();
             return std::tuple(found.path.native(), found.disagreement);
           })
      .def("set_system_root", [](const nb::bytes& root) { set_system_root(root.c_str()); });
  python::lock_functions(module.ptr());
}
