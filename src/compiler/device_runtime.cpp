#include "compiler/device_runtime.hpp"

#include <algorithm>

#include "compiler/image/object_code.hpp"
#include "compiler/options.hpp"
#include "cupola/compiler/linker.hpp"
#include "cupola/pathfinder/search.hpp"
#include "cupola/support/version.hpp"

namespace cupola::compiler {
namespace {

bool has_quiet_linker() {
  const auto found = pathfinder::locate(pathfinder::Kind::library, "nvJitLink");
  return found && found->version >= Version{13, 0};
}

}  // namespace

bool calls_device_runtime(const ObjectCode& code) {
  return std::ranges::any_of(facts_of(code).imports, [](const std::string& name) {
    return name.starts_with("__cudaCDP") || name.starts_with("cudaCG") || name.starts_with("cudaLaunchDevice");
  });
}

ObjectCode link_with_device_runtime(std::vector<ObjectCode> parts, const ProgramOptions& options) {
  if (std::ranges::any_of(parts, calls_device_runtime)) {
    const pathfinder::Search search = pathfinder::search(pathfinder::Kind::static_library, "cudadevrt");
    if (!search.found) throw Error("a kernel that launches kernels needs the device runtime.\n" + search.explain());
    parts.push_back(ObjectCode::from_file(CodeType::library, search.found->path));
  }
  LinkerOptions chosen = linker_options(options);
  chosen.link_time_optimization.reset();  // It follows from the parts.
  // The assembler's figures reach the log only with `verbose`. CUDA 12's linker would print them instead.
  if (std::erase(chosen.ptxas_options, "-v") > 0 && has_quiet_linker()) {
    chosen.ptxas_options.emplace_back("-v");
    chosen.verbose = true;
  }
  return Linker(std::move(parts), std::move(chosen)).link();
}

}  // namespace cupola::compiler
