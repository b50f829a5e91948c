#include "cupola/runtime/host_callback.hpp"

namespace cupola {
namespace {

thread_local int depth = 0;

}  // namespace

HostCallback::HostCallback() noexcept { ++depth; }

HostCallback::~HostCallback() { --depth; }

bool HostCallback::is_running() noexcept { return depth > 0; }

void HostCallback::drop(std::shared_ptr<const void> owner) {
  if (is_running()) queue_release(new Parcel{std::move(owner)});
}

}  // namespace cupola
