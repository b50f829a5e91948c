#include "cupola/runtime/host_callback.hpp"

#include "cupola/support/handle.hpp"

namespace cupola {
namespace {

thread_local int depth = 0;

}  // namespace

HostCallback::HostCallback() noexcept {
  ++depth;
  handle_release_hook.store(drop, std::memory_order_relaxed);
}

HostCallback::~HostCallback() { --depth; }

bool HostCallback::is_running() noexcept { return depth > 0; }

void HostCallback::drop(std::shared_ptr<const void> owner) {
  if (is_running()) release_later(std::move(owner));
}

}  // namespace cupola
