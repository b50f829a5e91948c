#include "compiler/workers/precompiled_headers.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "api/nvrtc.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

constexpr std::size_t kMostEntries = 16;
/// CUB's takes about 150 MB.
constexpr std::size_t kMostFiles = 3;
/// Growing it later would spoil the earlier headers. Only what is used takes memory.
constexpr std::size_t kHeapSize = std::size_t{1} << 30;
/// A template that is instantiated early would miss the overloads and specialisations that the source adds.
constexpr const char* kNoInstances = "--instantiate-templates-in-pch=false";

std::string without_mention(std::string log) {
  const std::size_t at = log.find("precompiled header file");
  if (at == std::string::npos) return log;
  const std::size_t start = log.rfind('\n', at) + 1, end = log.find('\n', at);
  return log.erase(start, end == std::string::npos ? end : end + 1 - start);
}

}  // namespace

ToolResult PrecompiledHeaders::compile(ToolCall call) {
  if (call.prefix.size == 0 || folder_.empty() || !api::nvrtcSetPCHHeapSize.available()) return perform_nvrtc(call);
  // Line information holds the working folder.
  std::error_code ignored;
  const std::string key = call.prefix_key() + std::filesystem::current_path(ignored).native();
  const auto found = std::ranges::find(entries_, key, &Entry::key);
  if (found == entries_.end()) {
    if (entries_.size() == kMostEntries) entries_.pop_back();
    entries_.push_front({key});
    return perform_nvrtc(call);
  }
  entries_.splice(entries_.begin(), entries_, found);
  if (!std::exchange(found->was_tried, true)) make(*found, call);
  if (!found->file) return perform_nvrtc(call);
  call.flags.insert(call.flags.end(), {kNoInstances, concat("--use-pch=/proc/self/fd/", found->file.get())});
  ToolResult result = perform_nvrtc(call);
  result.used_precompiled_header = result.log.find("using precompiled header file") != std::string::npos;
  result.log = (result.used_precompiled_header ? found->log : "") + without_mention(std::move(result.log));
  return result;
}

// In a compile of its own, since the code from one that makes a header can differ from a plain one's.
void PrecompiledHeaders::make(Entry& entry, ToolCall call) {
  [[maybe_unused]] static const nvrtcResult sized = api::nvrtcSetPCHHeapSize.unchecked(kHeapSize);
  std::size_t files = 0;
  entries_.remove_if([&](const Entry& each) { return each.file && ++files >= kMostFiles; });
  const std::filesystem::path path = folder_ / "headers.pch";
  call.inputs.front().bytes.replace(call.prefix.size, std::string::npos, "#pragma nv_hdrstop\n");
  call.name_expressions.clear();
  call.flags.insert(call.flags.end(), {kNoInstances, "--create-pch=" + path.native()});
  const ToolResult result = perform_nvrtc(call);
  if (result.status == NVRTC_SUCCESS && result.pch_status == NVRTC_SUCCESS) {
    entry.file = FileDescriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    entry.log = without_mention(result.log);
  }
  ::unlink(path.c_str());
}

}  // namespace cupola::compiler
