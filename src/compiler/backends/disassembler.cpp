#include "compiler/backends/disassembler.hpp"

#include "cupola/pathfinder/search.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "support/subprocess.hpp"
#include "support/variables.hpp"

namespace cupola::compiler {

std::string disassemble(std::string_view cubin, const std::string& symbol) {
  const auto tool = pathfinder::locate(pathfinder::Kind::binary, "nvdisasm");
  if (!tool) throw Error("showing machine code needs nvdisasm; pip install nvidia-cuda-nvdisasm");
  const VariableSnapshot variables;
  const Blocking blocking;
  const TemporaryFolder folder;
  folder.write("kernel.cubin", cubin);
  const ProcessResult result = run_process({tool->path, "--print-code", "kernel.cubin"}, folder);
  const std::size_t start = result.output.find(concat("\n.text.", symbol, ":\n"));
  if (!result.succeeded || start == std::string::npos) {
    throw Error(concat(tool->path, " cannot show ", demangle(symbol), ": ", trim(result.output.substr(0, 500))));
  }
  return concat(trim(result.output.substr(start, result.output.find("\n//------", start) - start)), "\n");
}

}  // namespace cupola::compiler
