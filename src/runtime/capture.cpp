#include "cupola/runtime/capture.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <unordered_map>

#include "api/driver_graph.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/runtime/host_callback.hpp"
#include "cupola/support/host.hpp"
#include "runtime/body_captures.hpp"
#include "runtime/captures.hpp"
#include "runtime/release_queue.hpp"
#include "runtime/stream_state.hpp"

namespace cupola {
namespace {

std::mutex bodies_mutex;

int& bodies_in(CUcontext context) {
  static auto& counts = *new std::map<CUcontext, int>;
  return counts[context];
}

}  // namespace

void count_body_capture(CUcontext context, int change) {
  const std::lock_guard lock(bodies_mutex);
  bodies_in(context) += change;
}

void refuse_during_body_capture(CUcontext context) {
  if (!capture::any()) return;
  const std::lock_guard lock(bodies_mutex);
  if (bodies_in(context) == 0) return;
  api::cuCtxSynchronize.fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                             "a GPU cannot be waited for while the body of a graph's conditional is being captured");
}

bool touches_capture(CUstream stream) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  const Blocking blocking;
  const CUresult status = api::cuStreamIsCapturing.unchecked(stream, &capture);
  // The legacy stream, while a stream that it waits for is being captured.
  if (status == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return true;
  return status == CUDA_SUCCESS && capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool touches_capture(const StreamRef& stream) {
  std::optional<ContextScope> scope;
  if (is_legacy(stream.handle) || stream.handle == CU_STREAM_PER_THREAD) scope.emplace(stream.context);
  return touches_capture(stream.handle);
}

bool is_captured(const StreamRef& stream) {
  if (is_legacy(stream.handle)) return false;
  if (stream.handle == CU_STREAM_PER_THREAD) return stream.is_capturing();
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const Blocking blocking;
  if (const CUresult result = api::cuStreamIsCapturing.unchecked(stream.handle, &status)) [[unlikely]] {
    if (result != CUDA_ERROR_INVALID_CONTEXT) api::cuStreamIsCapturing.fail(result);
    // An older driver may want the context to be current.
    return stream.is_capturing();
  }
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

unsigned long long capture_id(const StreamRef& stream) {
  if (is_legacy(stream.handle)) return 0;
  const ContextScope scope(stream.context);
  const Blocking blocking;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  api::cuStreamGetCaptureInfo(stream.handle, &status, &id, nullptr, nullptr, nullptr, nullptr);
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? id : 0;
}

}  // namespace cupola

namespace cupola::capture {
namespace {

std::atomic<BuilderHook> builder_hook;
constinit LibraryHooks libraries;
thread_local const Stream* current = nullptr;

std::mutex beginning_mutex;
std::atomic<int> beginning_count{0};

using Owners = std::unordered_map<const void*, std::shared_ptr<const void>>;

/// What other libraries' captures hold, by the capture's number. Each has one user object, since they slow launches.
struct ForeignCaptures {
  std::mutex mutex;
  std::map<cuuint64_t, std::weak_ptr<Owners>> owners;
};

void keep_in_foreign_graph(CUstream stream, std::span<const Use> uses) {
  static auto& captures = *new ForeignCaptures;
  const Blocking blocking;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  CUgraph graph = nullptr;
  api::cuStreamGetCaptureInfo(stream, &status, &id, &graph, nullptr, nullptr, nullptr);
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return;
  std::shared_ptr<Owners> owners;
  const std::lock_guard lock(captures.mutex);
  std::erase_if(captures.owners, [](const auto& entry) { return entry.second.expired(); });
  owners = captures.owners[id].lock();
  if (!owners) {
    captures.owners[id] = owners = std::make_shared<Owners>();
    try {
      attach_user_object(graph, owners);
    } catch (const CudaError&) {
      // The node is in the graph already, and nothing will say when that has gone.
      std::ignore = new std::shared_ptr(owners);
    }
  }
  for (const Use& use : uses) owners->try_emplace(use.owner.get(), use.owner);
}

}  // namespace

constinit std::atomic<int> open_count{0};

void keep(CUstream stream, std::vector<Use> uses) {
  if (!any() || !builder_hook.load()(stream, uses)) keep_in_foreign_graph(stream, uses);
}

void set_builder_hook(BuilderHook hook) noexcept { builder_hook = hook; }

const Stream* current_stream() noexcept { return current && !current->is_closed() ? current : nullptr; }

void set_current_stream(const Stream* stream) noexcept { current = stream; }

void set_library_hooks(const LibraryHooks& hooks) noexcept { libraries = hooks; }

bool can_ask_libraries() noexcept { return !libraries.can_ask || libraries.can_ask(); }

LibraryStreams library_streams(int device) {
  return libraries.current_streams && can_ask_libraries() ? libraries.current_streams(device) : LibraryStreams{};
}

bool is_under_way(const Context& context) {
  if (any()) return true;
  const ContextScope scope(context);
  const auto has_capture = [](const LibraryStreams& streams) {
    return std::ranges::any_of(streams, [](const auto& stream) { return stream && touches_capture(*stream); });
  };
  return touches_capture(CU_STREAM_LEGACY) || has_capture(library_streams(context.device().id())) ||
         (libraries.capture_streams && can_ask_libraries() && has_capture(libraries.capture_streams())) ||
         is_any_own_stream_captured();
}

Beginning::Beginning() {
  const std::lock_guard lock(beginning_mutex);
  ++beginning_count;
}

Beginning::~Beginning() { --beginning_count; }

std::unique_lock<std::mutex> hold_off() {
  std::unique_lock lock(beginning_mutex);
  if (beginning_count > 0 || any()) lock.unlock();
  return lock;
}

}  // namespace cupola::capture
