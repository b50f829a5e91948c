#include "api/nvfatbin.hpp"
#include "compiler/backends/log.hpp"
#include "compiler/backends/tool_scope.hpp"
#include "compiler/image/object_code.hpp"
#include "compiler/job.hpp"

namespace cupola::compiler {

ObjectCode bundle(const std::vector<ObjectCode>& images, const std::vector<std::string>& architectures) {
  api::nvFatbinCreate.available();  // Before the scope, since loading it can warn.
  const ToolScope scope;
  // Uncompressed, every image can be checked when it is loaded, and the PTX still gives the kernels' types.
  const char* options[] = {"-compress=false"};
  nvFatbinHandle fatbin = nullptr;
  api::nvFatbinCreate(&fatbin, options, std::size(options));
  const std::shared_ptr<void> owner(fatbin, [](nvFatbinHandle done) { api::nvFatbinDestroy.release(&done); });

  CodeInfo info = merge_info(images);
  info.name = images.front().name();
  info.log = images.front().info().log;
  for (std::size_t index = 0; index < images.size(); ++index) {
    const std::string& image = images[index].image();
    const std::string number = architectures[index].substr(architectures[index].find('_') + 1);
    if (images[index].type() == CodeType::ptx) {
      api::nvFatbinAddPTX(fatbin, image.c_str(), image.size() + 1, number.c_str(), info.name.c_str(), "");
    } else {
      api::nvFatbinAddCubin(fatbin, image.data(), image.size(), number.c_str(), info.name.c_str());
    }
  }
  return {CodeType::fatbin, fetch(api::nvFatbinSize, api::nvFatbinGet, fatbin), std::move(info)};
}

}  // namespace cupola::compiler
