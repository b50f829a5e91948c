#include "cupola/compiler/program.hpp"

#include "core/compiler/compiler.hpp"
#include "core/compiler/options.hpp"

namespace cupola::python {

void bind_program(nb::module_& module) {
  nb::class_<Program> type(module, "Program", nb::is_weak_referenceable(), "Source code with its options.");
  def_closing(type);
  type.def(
          "__init__",
          [](Program* self, nb::handle code, const std::string& code_type, nb::handle options) {
            if (code_type != "c++") throw StateError(concat("unsupported code_type \"", code_type, "\""));
            new (self) Program(to_bytes(code, "code"), program_options(options));
          },
          "code"_a, "code_type"_a = "c++", "options"_a = nb::none())
      .def(
          "compile",
          [](const Program& self, const std::string& target, nb::handle names) {
            return self.compile(parse_code_type(target), to_texts(names, "name_expressions"));
          },
          "target_type"_a = "cubin", "name_expressions"_a = nb::tuple(), "Compile it.");
}

}  // namespace cupola::python
