#include "cupola/graph/host_launch.hpp"

#include <cstring>

#include "api/driver.hpp"
#include "cupola/runtime/context.hpp"
#include "cupola/runtime/recording.hpp"
#include "cupola/runtime/release_queue.hpp"
#include "cupola/support/host.hpp"
#include "memory/thread_watch.hpp"
#include "runtime/captures.hpp"

namespace cupola {
namespace {

/// Its owner may hold what only a thread that can call the driver may free.
void call_once(void* data) noexcept {
  const std::unique_ptr<node::Callback> callback(static_cast<node::Callback*>(data));
  callback->function(callback->data);
  release_later(std::move(callback->owner));
}

}  // namespace

void host_launch(const Stream& stream, node::Callback callback) {
  if (!callback.function) throw ValueError("a callback cannot be null");
  recording::admit("a call on the host");
  const auto held = stream.share();
  const StreamRef where = stream.ref();
  auto queued = std::make_unique<node::Callback>(std::move(callback));
  const Blocking blocking;
  const ContextScope scope(where.context);
  if (touches_capture(where)) throw StateError("the stream is being captured; give the call to its GraphBuilder");
  api::cuLaunchHostFunc(where.handle, call_once, queued.get());
  std::ignore = queued.release();
}

void copy_on_host(void* copy) noexcept {
  HostCopy own{};
  std::memcpy(&own, copy, sizeof own);
  if (own.size > 0) std::memmove(own.target, own.source, own.size);
}

}  // namespace cupola
