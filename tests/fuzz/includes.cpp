#include "compiler/backends/log.hpp"
#include "compiler/source/include_scanner.hpp"
#include "compiler/source/preprocessor.hpp"
#include "compiler/source/probe.hpp"
#include "fuzz.hpp"

void fuzz(std::string_view input) {
  using namespace cupola::compiler;
  // Everything that reads C++, or the compiler's quotes of it.
  scan_includes(input);
  preprocess({.source = std::string(input)});
  Declarations declarations;
  declarations.scan(input);
  Probes(declarations, {std::string(input.substr(0, 40))}).header();
  if (summarize_log(input).size() > 8000) __builtin_trap();
}
