#include "compiler/backends/tile_assembler.hpp"

#include <algorithm>

#include "api/driver.hpp"
#include "compiler/backends/tool_scope.hpp"
#include "compiler/cache/automatic.hpp"
#include "compiler/cache/digest.hpp"
#include "compiler/image/object_code.hpp"
#include "compiler/job.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/pathfinder/search.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/version.hpp"
#include "support/subprocess.hpp"
#include "support/variables.hpp"

namespace cupola::compiler {
namespace {

ObjectCode assemble(const ObjectCode& code, const Path& tool, const std::string& arch) {
  const ToolScope scope;
  RecordWriter identity;
  identity.text("tileiras").text(tool.native()).text(arch).text(sha256(code.image()));
  const CacheSlot slot(std::move(identity.number(std::filesystem::last_write_time(tool).time_since_epoch().count())));
  if (std::optional<ObjectCode> known = slot.find()) return std::move(*known);

  const TemporaryFolder folder;
  folder.write("code.tilebc", code.image());
  // It finds ptxas and NVVM through this variable alone.
  const std::string home = "CUDA_HOME=" + resolve(tool).parent_path().parent_path().native();
  const ProcessResult result = run_process({"/bin/sh", "-c", R"(export "$0"; exec "$@")", home, tool,
                                            "--gpu-name=" + arch, "-o", "code.cubin", "code.tilebc"},
                                           folder);
  if (!result.succeeded) {
    api::throw_status(CUDA_ERROR_INVALID_IMAGE, "",
                      concat(tool, " cannot assemble ", describe(code), " for ", arch, ": ", trim(result.output)));
  }
  ObjectCode cubin(CodeType::cubin, read_file(folder.path() / "code.cubin"));
  slot.keep(cubin, {});
  return cubin;
}

}  // namespace

std::optional<ObjectCode> assemble_tiles_if_too_new(const ObjectCode& code) {
  // The bytecode is numbered as the release of CUDA that brought it.
  const std::string_view number = std::string_view(code.image()).substr(kTileMagic.size());
  const Version needed{number[0], number[1]}, driver = Version::from_cuda(api::driver_version());
  if (needed <= driver) return std::nullopt;
  const auto tool = pathfinder::locate(pathfinder::Kind::binary, "tileiras");
  if (!tool) {
    api::throw_status(CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER, "",
                      concat(describe(code), " is Tile IR ", needed, ", and the driver runs CUDA ", driver,
                             "; upgrade the driver, or pip install nvidia-cuda-tileiras"));
  }
  const VariableSnapshot variables;
  std::vector<std::string> architectures;
  std::vector<ObjectCode> cubins;
  std::exception_ptr failure;
  for (const Device& device : Device::all()) {
    const std::string arch = "sm_" + device.arch();
    if (std::ranges::count(architectures, arch) > 0) continue;
    try {
      cubins.push_back(assemble(code, tool->path, arch));
      architectures.push_back(arch);
    } catch (const CudaError&) {
      failure = std::current_exception();  // It may still suit another GPU.
    }
  }
  if (cubins.empty()) std::rethrow_exception(failure);
  return cubins.size() == 1 ? cubins.front() : bundle(cubins, architectures);
}

}  // namespace cupola::compiler
