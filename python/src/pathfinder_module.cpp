// cupola._pathfinder: kept apart from the other modules and small, so that it imports fast. It hands plain values to
// cupola.pathfinder and the command line.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include "cupola/pathfinder/environment.hpp"
#include "cupola/pathfinder/libraries.hpp"
#include "cupola/system/diagnosis.hpp"
#include "interpreter/errors.hpp"
#include "interpreter/interpreter.hpp"
#include "interpreter/site.hpp"
#include "pathfinder/state.hpp"

namespace nb = nanobind;

namespace cupola::python {
namespace {

using namespace pathfinder;
using Record = nb::typed<nb::dict, nb::str, nb::any>;

/// Any of these strings may hold a path, whose bytes need not be UTF-8.
nb::str text(std::string_view bytes) {
  PyObject* decoded = PyUnicode_DecodeFSDefaultAndSize(bytes.data(), static_cast<Py_ssize_t>(bytes.size()));
  if (!decoded) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

nb::object text_or_none(std::string_view bytes) { return bytes.empty() ? nb::object(nb::none()) : text(bytes); }

/// Anything that is not a name gets the error for an unknown name.
std::string name_of(nb::handle name) {
  const auto bytes = nb::borrow<nb::bytes>(nb::str(name).attr("encode")("utf-8", "backslashreplace"));
  return {bytes.c_str(), bytes.size()};
}

Kind kind_of(const std::string& name) {
  for (const Kind kind : kKinds) {
    if (name == describe(kind)) return kind;
  }
  throw ValueError("unknown kind of component: " + name);
}

Record record(std::initializer_list<std::pair<const char*, nb::object>> fields) {
  Record result;
  for (const auto& [key, value] : fields) result[key] = value;
  return result;
}

Record record_of(const Located& found) {
  return record({{"path", text(found.path.native())},
                 {"version", text_or_none(found.version ? found.version->string() : "")},
                 {"found_via", text(found.found_via)}});
}

nb::list list_of(const std::vector<Problem>& problems) {
  nb::list list;
  for (const Problem& problem : problems) {
    list.append(record({{"severity", text(describe(problem.severity))},
                        {"message", text(problem.message)},
                        {"fix", text_or_none(problem.fix)}}));
  }
  return list;
}

Record record_of(const system::Diagnosis& diagnosis) {
  Record result = record({{"healthy", nb::bool_(diagnosis.healthy())}});
  for (const system::ReportSection& section : diagnosis.sections) {
    nb::dict facts;
    for (const auto& [key, value] : section.facts) {
      const std::string* words = std::get_if<std::string>(&value);
      const bool* flag = std::get_if<bool>(&value);
      facts[key.c_str()] = flag ? nb::bool_(*flag) : text_or_none(words ? *words : "");
    }
    result[section.key.c_str()] = facts;
  }
  nb::list gpus;
  for (const system::GpuFacts& gpu : diagnosis.machine.gpus) {
    gpus.append(record({{"name", text(gpu.name)},
                        {"compute_capability", text(gpu.compute_capability.string())},
                        {"memory", nb::int_(gpu.memory)},
                        {"integrated", nb::bool_(gpu.integrated)}}));
  }
  nb::list components;
  for (const Search& search : diagnosis.components) {
    Record component = record({{"name", text(search.name)}, {"kind", text(describe(search.kind))}});
    component.update(search.found ? record_of(*search.found)
                                  : record({{"path", nb::none()}, {"version", nb::none()}, {"found_via", nb::none()}}));
    components.append(component);
  }
  result.update(record({{"gpus", gpus}, {"components", components}, {"problems", list_of(diagnosis.problems)}}));
  return result;
}

void bind_searches(nb::module_& module) {
  module.def("known", [](const std::string& kind, bool toolkit_only) {
    nb::typed<nb::dict, nb::str, nb::str> files;
    for (const KnownComponent& row : known_components(kind_of(kind))) {
      if (row.in_toolkit || !toolkit_only) files[text(row.name)] = text(row.file);
    }
    return files;
  });
  module.def(
      "load",
      [](nb::handle name) {
        share_site_directories();
        const LoadedLibrary& library = load_library(name_of(name));
        return record({{"path", text(library.path.native())},
                       {"handle", nb::int_(reinterpret_cast<std::uintptr_t>(library.handle))},
                       {"was_already_loaded", nb::bool_(library.was_already_loaded)},
                       {"found_via", text(library.found_via)}});
      },
      nb::arg("name").none());
  module.def(
      "search",
      [](const std::string& kind, nb::handle name, bool warn) {
        share_site_directories();
        const Search result = search(kind_of(kind), name_of(name));
        if (warn) warn_once(result.problems);
        return record({{"found", result.found ? record_of(*result.found) : nb::object(nb::none())},
                       {"problems", list_of(result.problems)},
                       {"explanation", text(result.explain())}});
      },
      nb::arg("kind"), nb::arg("name").none(), nb::arg("warn"));
  module.def("toolkit", [] {
    share_site_directories();
    const Toolkit& chosen = toolkit();
    nb::list include_dirs;
    for (const auto& folder : chosen.include_dirs) include_dirs.append(text(folder.native()));
    return record({{"root", text(chosen.root.native())},
                   {"nvrtc", text(chosen.nvrtc.native())},
                   {"version", nb::make_tuple(chosen.version.major, chosen.version.minor, chosen.version.patch)},
                   {"include_dirs", nb::tuple(include_dirs)},
                   {"found_via", text(chosen.found_via)}});
  });
  module.def("cuda_path", [] {
    const CudaPath result = cuda_path();
    return record({{"path", text(result.path.native())}, {"disagreement", text(result.disagreement)}});
  });
  // Lets tests hide the machine's own CUDA.
  module.def("set_system_root", [](const nb::bytes& root) { Shared()->system_root = root.c_str(); });
}

}  // namespace
}  // namespace cupola::python

NB_MODULE(_pathfinder, module) {
  using namespace cupola;
  if (!python::attach_interpreter()) throw nb::python_error();
  nb::register_exception_translator(python::translate_error);
  python::bind_searches(module);
  module.def("diagnose", [](int width, bool color) {
    python::share_site_directories();
    const system::Diagnosis diagnosis = system::diagnose();
    return python::record(
        {{"data", python::record_of(diagnosis)}, {"text", python::text(diagnosis.text({width, color}))}});
  });
}
