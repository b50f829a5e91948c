// Calls of the compilers and linkers, which crash if the process exits under them, and hang a child forked meanwhile.
#include "call.hpp"
#include "compiler/backends/tool_scope.hpp"
#include "cupola/compiler/exit.hpp"
#include "interpreter/shutdown.hpp"

namespace cupola::bindings {

Word call_tool(const Function& function, void* address, const Word* words) {
  // cupola.core does the same, but may never be imported.
  [[maybe_unused]] static const int registered = Py_AtExit([] {
    if (!python::ends_by_interrupt()) stop_compilers();
  });
  const compiler::ToolScope scope;
  return function.invoke(address, words);
}

}  // namespace cupola::bindings
