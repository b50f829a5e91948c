#include "cupola/compiler/program.hpp"

#include "compiler/compiler.hpp"
#include "cupola/compiler/program_cache.hpp"

namespace cupola::python {
namespace {

using NameExpressions = Arg<"name_expressions", Names>;
using Logs = Typed<"_typeshed.SupportsWrite[str]">;
using CacheResource = Typed<"cupola.core._program_cache.ProgramCacheResource">;

/// A ProgramCacheResource as C++ sees it. It is called with the GIL held.
class PythonCache final : public ProgramCache {
 public:
  explicit PythonCache(nb::handle cache) : cache_(cache) {
    static constinit Lazy type("cupola.core._program_cache", "ProgramCacheResource");
    if (!nb::isinstance(cache, type.get())) refuse_class(cache, "cache", type.get());
  }

  std::optional<std::string> get(std::string_view key) override {
    return from_python<std::optional<Utf8>>(cache_.attr("get")(as_bytes(key)), "a cached value");
  }
  void put(std::string_view key, const ObjectCode& code) override { cache_[as_bytes(key)] = nb::cast(code); }

 private:
  nb::handle cache_;
};

void construct(Program* self, const SourceCode& code, const nb::str& code_type, ProgramOptions options) {
  const SourceType type = to_source_type<StateError>(code_type);
  if (type == SourceType::ptx && options.numba_debug == true &&
      PyErr_WarnEx(PyExc_UserWarning, "numba_debug is ignored for PTX, which only goes to the linker", 1) < 0) {
    throw nb::python_error();
  }
  new (self) Program(to_source(code, type), type, std::move(options));
}

PyObjectCode deliver(const ObjectCode& code, const Names& names, const Logs& logs) {
  if (!logs.is_none() && !code.info().log.empty()) logs.attr("write")(to_readable(code.info().log));
  nb::dict mapping;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (code.info().symbol_mapping.contains(names[i])) mapping[names.given[i]] = as_bytes(code.symbol(names[i]));
  }
  nb::object result = nb::cast(code);
  result.attr(kGivenMapping) = mapping;
  return result;
}

PyObjectCode compile(const Program& self, std::optional<CodeType> target_type, const NameExpressions& names,
                     const Logs& logs, const CacheResource& cache) {
  const CodeType target = target_type.value_or(self.type() == SourceType::nvvm ? CodeType::ptx : CodeType::cubin);
  if (cache.is_none()) return deliver(self.compile(target, *names), names, logs);
  PythonCache adapter(cache);
  if (self.type() == SourceType::cuda && !names->empty()) {
    throw ValueError("cache= holds bare images, so it cannot keep name_expressions; the automatic cache does");
  }
  return deliver(self.compile(target, adapter), names, logs);
}

Typed<"int | cupola.bindings.nvrtc.nvrtcProgram"> program_handle(const Program& self) {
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
  type.def("__init__", construct, "code"_a, "code_type"_a = "c++", "options"_a = nb::none(),
           "`code_type` is 'c++', 'ptx' or 'nvvm'. `options` is a ProgramOptions or a dict of its fields.")
      .def_static(
          "from_file",
          [](const FilePath& path, const ProgramOptions& options) { return Program::from_file(path, options); },
          "path"_a, "options"_a = nb::none(),
          "From a file of C++, or a .ptx, .ll or .bc file. Its folder is searched for includes.")
      .def("compile", compile, "target_type"_a = nb::none(), "name_expressions"_a.none() = nb::tuple(),
           "logs"_a = nb::none(), nb::kw_only(), "cache"_a = nb::none(),
           "Compile to 'cubin', 'ptx' or 'ltoir'; by default, to what the GPU can load.\n\n"
           "`name_expressions` instantiates templates, and `logs.write` gets any warnings. `cache`, a "
           "ProgramCacheResource, takes the automatic cache's place.")
      .def(
          "compile_fatbin",
          [](const Program& self, const Arg<"architectures", Names>& architectures, const NameExpressions& names,
             const Logs& logs) { return deliver(self.compile_fatbin(*architectures, *names), names, logs); },
          "architectures"_a, "name_expressions"_a.none() = nb::tuple(), "logs"_a = nb::none(),
          "One fatbin, with a cubin for each 'sm_NN' and PTX for each 'compute_NN'.")
      .def_prop_ro("backend", &Program::backend, "The tool that compiles it.")
      .def_prop_ro("pch_status", &Program::pch_status,
                   "Whether the latest compile made the precompiled header asked for, or None.")
      .def_prop_ro("handle", program_handle, "The backend's own object, such as an nvrtcProgram.")
      .def("__repr__",
           [](const Program& self) { return concat("<Program backend='", to_string(self.backend()), "'>"); });
}

}  // namespace cupola::python
