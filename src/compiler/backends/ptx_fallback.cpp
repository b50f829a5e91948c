#include "compiler/backends/ptx_fallback.hpp"

#include <algorithm>

#include "compiler/architecture.hpp"
#include "compiler/image/image.hpp"
#include "compiler/job.hpp"
#include "compiler/source/lexer.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/compiler/linker.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/version.hpp"

namespace cupola::compiler {
namespace {

/// CUDA 13.n brought PTX 9.n. CUDA 12.6 brought no new PTX, so its successors are one behind.
Version newest_ptx(const Version& cuda) {
  return {cuda.major - 4, cuda.major == 12 && cuda.minor >= 6 ? cuda.minor - 1 : cuda.minor};
}

/// PTX starts with `.version 9.3`, after any comments.
Version version_of(std::string_view ptx) {
  Lexer lexer(ptx);
  std::string line;
  for (std::string_view token; !(token = lexer.next()).empty() && (token != "\n" || line.empty());) {
    if (token != "\n") line += token;
  }
  constexpr std::string_view kDirective = ".version";
  return line.starts_with(kDirective) ? Version::parse(line.substr(kDirective.size())).value_or(Version{}) : Version{};
}

}  // namespace

std::optional<ObjectCode> assemble_if_too_new(const ObjectCode& code) {
  if (is_binary(code.image())) return std::nullopt;
  const Version needed = version_of(code.image());
  const Version known = newest_ptx(Version::from_cuda(api::driver_version()));
  if (needed.major != known.major || needed <= known || Linker::default_backend() != Backend::nvjitlink) {
    return std::nullopt;
  }

  // PTX for sm_90a can only be assembled for sm_90a.
  const std::vector<std::string> targets = code.architectures();
  const auto target = targets.empty() ? std::nullopt : Architecture::parse(targets.front());
  const ObjectCode ptx(CodeType::ptx, code.image(), code.info());
  std::vector<std::string> architectures;
  std::vector<ObjectCode> cubins;
  for (const Device& device : Device::all()) {
    const std::string arch = "sm_" + device.arch() + (target ? target->suffix : "");
    if (std::ranges::count(architectures, arch) > 0) continue;
    try {
      cubins.push_back(Linker({ptx}, {.arch = arch}).link());
      architectures.push_back(arch);
    } catch (const CompileError&) {
      continue;  // It may still suit another GPU. If it suits none, the driver says that it is too new.
    }
  }
  if (cubins.empty()) return std::nullopt;
  return cubins.size() == 1 ? cubins.front() : bundle(cubins, architectures);
}

}  // namespace cupola::compiler
