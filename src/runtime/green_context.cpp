#include <map>
#include <mutex>

#include "api/driver_green.hpp"
#include "cupola/runtime/resources.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "runtime/context_state.hpp"

namespace cupola {
namespace {

/// The driver names a context only by its handle, and whatever is made in a green one must keep it alive.
struct Registry {
  std::mutex mutex;
  std::map<CUcontext, std::weak_ptr<const ContextState>> contexts;
};

Registry& registry() {
  static auto& instance = *new Registry;
  return instance;
}

void destroy(void* green) {
  const Blocking blocking;
  api::cuGreenCtxDestroy.release(static_cast<CUgreenCtx>(green));
}

CUdevResourceDesc describe(const ContextOptions& options, const Device& device) {
  if (options.resources.empty()) throw ValueError("a green context needs resources, such as a group from a split");
  std::vector<CUdevResource> resources;
  for (const auto& entry : options.resources) {
    if (const auto* sms = std::get_if<SMResource>(&entry)) {
      if (sms->is_dry_run()) throw ValueError("an SMResource from a dry-run split cannot make a context");
      if (!sms->sm_count()) throw ValueError("an SMResource with no SMs cannot make a context");
    }
    if (const Device home = std::visit([](const auto& r) { return r.device(); }, entry); home != device) {
      throw ValueError(concat("a resource of GPU ", home.id(), " cannot make a context on GPU ", device.id()));
    }
    resources.push_back(*std::visit([](const auto& r) { return r.handle(); }, entry));
  }
  CUdevResourceDesc description = nullptr;
  const CUresult status = api::cuDevResourceGenerateDesc.unchecked(&description, resources.data(), resources.size());
  if (status == CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION) {
    api::cuDevResourceGenerateDesc.fail(status, "a context's SMs must come from one split, with one alignment");
  }
  if (status != CUDA_SUCCESS) api::cuDevResourceGenerateDesc.fail(status);
  return description;
}

}  // namespace

std::shared_ptr<const ContextState> known_green(CUcontext handle) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().contexts.find(handle);
  return found == registry().contexts.end() ? nullptr : found->second.lock();
}

Context Device::create_context(const ContextOptions& options) const {
  // Otherwise each green context would start and stop the primary one, which takes a large part of a second.
  primary_context(id_);
  CUdevResourceDesc description = describe(options, *this);
  const Blocking blocking;
  ContextState state{.device = id_};
  api::cuGreenCtxCreate(&state.green, description, id_, CU_GREEN_CTX_DEFAULT_STREAM);
  state.owner = std::shared_ptr<void>(state.green, destroy);
  api::cuCtxFromGreenCtx(&state.handle, state.green);

  const auto shared = std::make_shared<const ContextState>(std::move(state));
  const std::lock_guard lock(registry().mutex);
  std::erase_if(registry().contexts, [](const auto& entry) { return entry.second.expired(); });
  registry().contexts[shared->handle] = shared;
  return Context(shared);
}

CUgreenCtx Context::green_handle() const noexcept { return is_closed() ? nullptr : share()->green; }

Stream Context::create_stream(const StreamOptions& options) const { return Stream(*this, options); }

Stream Context::create_stream() const { return Stream(*this); }

}  // namespace cupola
