#include "compiler/workers/nvjitlink_call.hpp"

#include <map>
#include <mutex>

#include "compiler/backends/log.hpp"
#include "compiler/emulation/linked_ptx.hpp"
#include "compiler/image/image.hpp"
#include "compiler/options.hpp"
#include "support/strings.hpp"

namespace cupola::compiler {
namespace {

using Step = ToolResult::Step;

/// Until a link is complete, its thread points into it, and crashes in its next link if another thread has ended this
/// one. So unfinished links that other threads drop wait here for their own.
class DroppedLinks {
 public:
  void add(std::thread::id thread, nvJitLinkHandle handle) {
    const std::lock_guard lock(mutex_);
    handles_.emplace(thread, handle);
  }

  void destroy_own() {
    while (auto entry = take_own()) api::nvJitLinkDestroy.release(&entry.mapped());
  }

 private:
  using Handles = std::multimap<std::thread::id, nvJitLinkHandle>;

  Handles::node_type take_own() {
    const std::lock_guard lock(mutex_);
    return handles_.extract(std::this_thread::get_id());
  }

  std::mutex mutex_;
  Handles handles_;
};

DroppedLinks& dropped_links() {
  static auto& instance = *new DroppedLinks;
  return instance;
}

}  // namespace

NativeLink::NativeLink(std::vector<std::string> flags) {
  dropped_links().destroy_own();
  turn_linker_cache_off(flags);
  note(Step::create, api::nvJitLinkCreate.unchecked(&handle_, flags.size(), c_strings(flags).data()));
  // A failure leaves a handle that holds the log. Destroying it crashes 12.4, so it is left.
  if (result_.status != NVJITLINK_SUCCESS) handle_ = nullptr;
}

NativeLink::~NativeLink() {
  if (!handle_) return;
  const bool is_anothers = result_.image.empty() && thread_ != std::this_thread::get_id();
  is_anothers ? dropped_links().add(thread_, handle_) : void(api::nvJitLinkDestroy.release(&handle_));
}

void NativeLink::add(ToolInput input) {
  if (result_.status != NVJITLINK_SUCCESS) return;
  const auto& [name, image, type] = inputs_.emplace_back(std::move(input));
  note(Step::add, api::nvJitLinkAddData.unchecked(handle_, static_cast<nvJitLinkInputType>(type), image.c_str(),
                                                  image.size() + (is_binary(image) ? 0 : 1), name.c_str()));
  if (result_.status == NVJITLINK_SUCCESS) ++result_.inputs_taken;
}

void NativeLink::complete(CodeType target) {
  if (result_.status != NVJITLINK_SUCCESS) return;
  note(Step::compile, api::nvJitLinkComplete.unchecked(handle_));
  // It can log this and still report success.
  if (result_.status == NVJITLINK_SUCCESS && result_.log.find("Multiple definition") != std::string::npos) {
    result_.status = NVJITLINK_ERROR_INVALID_INPUT;
  }
  if (result_.status != NVJITLINK_SUCCESS) return;
  if (target == CodeType::ltoir) {
    result_.image = fetch(api::nvJitLinkGetLinkedLTOIRSize, api::nvJitLinkGetLinkedLTOIR, handle_);
    return;
  }
  result_.image = target == CodeType::ptx
                      ? fetch(api::nvJitLinkGetLinkedPtxSize, api::nvJitLinkGetLinkedPtx, handle_)
                      : fetch(api::nvJitLinkGetLinkedCubinSize, api::nvJitLinkGetLinkedCubin, handle_);
}

void NativeLink::note(Step step, nvJitLinkResult status) {
  result_.status = status;
  result_.step = step;
  if (!handle_) return;
  result_.log = fetch_text(api::nvJitLinkGetErrorLogSize, api::nvJitLinkGetErrorLog, handle_);
  if (step != Step::create)
    result_.info_log = fetch_text(api::nvJitLinkGetInfoLogSize, api::nvJitLinkGetInfoLog, handle_);
}

ToolResult perform_nvjitlink(const ToolCall& call) {
  NativeLink link(call.flags);
  for (const ToolInput& input : call.inputs) link.add(input);
  if (call.target) link.complete(*call.target);
  return link.result();
}

}  // namespace cupola::compiler
