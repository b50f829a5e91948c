#include "cupola/compiler/program.hpp"

#include "compiler/compiler.hpp"
#include "compiler/options.hpp"
#include "cupola/compiler/program_cache.hpp"

namespace cupola::python {
namespace {

constinit Lazy cache_type("cupola.core._program_cache", "ProgramCacheResource");

/// A ProgramCacheResource as C++ sees it. It is called with the GIL held.
class PythonCache final : public ProgramCache {
 public:
  explicit PythonCache(nb::handle cache) : cache_(cache) {
    if (!nb::isinstance(cache, cache_type.get())) {
      throw TypeError(concat("cache must be a ProgramCacheResource, not ", class_name(cache)));
    }
  }

  std::optional<std::string> get(std::string_view key) override {
    const nb::object value = cache_.attr("get")(as_bytes(key));
    if (value.is_none()) return std::nullopt;
    return to_bytes(value, "a cached value");
  }

  void put(std::string_view key, const ObjectCode& code) override { cache_[as_bytes(key)] = nb::cast(code); }

 private:
  nb::handle cache_;
};

void construct(Program* self, nb::handle code, nb::handle code_type, nb::handle options) {
  const std::optional<SourceType> type = to_source_type(code_type);
  if (!type)
    throw StateError(concat("Unsupported code_type ", nb::repr(code_type).c_str(), ": it must be c++, ptx or nvvm"));
  ProgramOptions converted = program_options(options);
  if (type == SourceType::ptx && converted.numba_debug == true &&
      PyErr_WarnEx(PyExc_UserWarning, "numba_debug is ignored for PTX, which only goes to the linker", 1) < 0) {
    throw nb::python_error();
  }
  new (self) Program(to_source(code, *type), *type, std::move(converted));
}

/// A tuple of the names, each str or bytes as it was given.
nb::tuple to_names(nb::handle names) {
  if (names.is_none()) return {};
  return nb::isinstance<nb::str>(names) || nb::isinstance<nb::bytes>(names) ? nb::make_tuple(names) : nb::tuple(names);
}

PyObjectCode deliver(const ObjectCode& code, const nb::tuple& names, nb::handle logs) {
  if (!logs.is_none() && !code.info().log.empty()) logs.attr("write")(to_readable(code.info().log));
  nb::object result = nb::cast(code);
  nb::dict mapping;
  const auto& symbols = code.info().symbol_mapping;
  for (const nb::handle name : names) {
    if (const auto found = symbols.find(to_bytes(name, "a name")); found != symbols.end())
      mapping[name] = as_bytes(found->second);
  }
  result.attr(kGivenMapping) = mapping;
  return result;
}

PyObjectCode compile(const Program& self, nb::handle target_type, nb::handle name_expressions, nb::handle logs,
                     nb::handle cache) {
  const CodeType usual = self.type() == SourceType::nvvm ? CodeType::ptx : CodeType::cubin;
  const CodeType target = target_type.is_none() ? usual : to_code_type(target_type);
  const nb::tuple names = to_names(name_expressions);
  if (cache.is_none()) return deliver(self.compile(target, to_texts(names, "name_expressions")), names, logs);
  PythonCache adapter(cache);
  if (self.type() == SourceType::cuda && !names.empty()) {
    throw ValueError("cache= holds bare images, so it cannot keep name_expressions; the automatic cache does");
  }
  return deliver(self.compile(target, adapter), names, logs);
}

nb::object pch_status(const Program& self) {
  constexpr const char* kNames[] = {"created", "not_attempted", "failed"};
  const std::optional<PchStatus> status = self.pch_status();
  return status ? typing_enum("PCHStatusType", kNames[static_cast<int>(*status)]) : nb::none();
}

nb::object program_handle(const Program& self) {
  static constinit Lazy nvrtc_program("cupola.bindings.nvrtc", "nvrtcProgram");
  const nb::int_ address(reinterpret_cast<std::uintptr_t>(self.handle()));
  return self.type() == SourceType::cuda ? nvrtc_program.get()(address) : nb::object(address);
}

}  // namespace

void bind_program(nb::module_& module) {
  nb::class_<Program> type(module, "Program", nb::is_weak_referenceable(),
                           "Source code with its options. Compiles are cached, and need no GPU once `arch` is set.");
  def_closing(type);
  forbid_pickling(type, "pickle its source and options, or its ObjectCode");
  type.def("__init__", construct, "code"_a.none(), "code_type"_a.none() = "c++", "options"_a = nb::none(),
           "`code_type` is 'c++', 'ptx' or 'nvvm'. `options` is a ProgramOptions or a dict of its fields.")
      .def_static(
          "from_file",
          [](nb::handle path, nb::handle options) {
            return Program::from_file(to_path(path, "path"), program_options(options));
          },
          "path"_a, "options"_a = nb::none(),
          "From a file of C++, or a .ptx, .ll or .bc file. Its folder is searched for includes.")
      .def("compile", compile, "target_type"_a = nb::none(), "name_expressions"_a.none() = nb::tuple(),
           "logs"_a = nb::none(), nb::kw_only(), "cache"_a = nb::none(),
           "Compile to 'cubin', 'ptx' or 'ltoir'; by default, to what the GPU can load.\n\n"
           "`name_expressions` instantiates templates, and `logs.write` gets any warnings. `cache`, a "
           "ProgramCacheResource, takes the automatic cache's place.")
      .def(
          "compile_fatbin",
          [](const Program& self, nb::handle architectures, nb::handle name_expressions, nb::handle logs) {
            const nb::tuple names = to_names(name_expressions);
            return deliver(
                self.compile_fatbin(to_texts(architectures, "architectures"), to_texts(names, "name_expressions")),
                names, logs);
          },
          "architectures"_a, "name_expressions"_a.none() = nb::tuple(), "logs"_a = nb::none(),
          "One fatbin, with a cubin for each 'sm_NN' and PTX for each 'compute_NN'.")
      .def_prop_ro(
          "backend", [](const Program& self) { return typing_enum("CompilerBackendType", to_string(self.backend())); },
          "The tool that compiles it.")
      .def_prop_ro("pch_status", pch_status,
                   "Whether the latest compile made the precompiled header asked for, or None.")
      .def_prop_ro("handle", program_handle, "The backend's own object, such as an nvrtcProgram.")
      .def("__repr__",
           [](const Program& self) { return concat("<Program backend='", to_string(self.backend()), "'>"); });
}

}  // namespace cupola::python
