#include "graph/stream_capture.hpp"

#include <algorithm>
#include <cstdio>

#include "api/explained.hpp"
#include "cupola/memory/buffer.hpp"
#include "cupola/runtime/recording.hpp"
#include "cupola/support/host.hpp"
#include "runtime/body_captures.hpp"
#include "runtime/captures.hpp"

namespace cupola {
namespace {

/// Nothing that can block is done under its lock, so a launch may take it with the GIL held.
struct Running {
  std::mutex mutex;
  std::vector<StreamCapture*> captures;
};

Running& running() {
  static Running& instance = *new Running;
  return instance;
}

const char* cause_of(CUresult status) {
  switch (status) {
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED:
      return "an earlier error invalidated the capture, such as waiting for the stream; the graph is lost, and the "
             "stream "
             "can be used again";
    case CUDA_ERROR_STREAM_CAPTURE_UNJOINED:
      return "every builder from split() must be joined before the capture ends; the graph is lost, and the streams "
             "can be used again";
    case CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD:
      return "unless its mode is relaxed, a capture must end on the thread that began it";
    default: return "";
  }
}

}  // namespace

CapturePoint CapturePoint::of(CUstream stream) {
  CapturePoint at;
  const Blocking blocking;
  api::cuStreamGetCaptureInfo(stream, &at.status, &at.id, &at.graph, &at.tail, &at.tail_data, &at.tail_size);
  return at;
}

StreamCapture::StreamCapture(Stream stream, std::optional<GraphDefinition> body, std::shared_ptr<StreamCapture> parent)
    : stream_(std::move(stream)), is_body_(body.has_value()), parent_(std::move(parent)), graph_(std::move(body)) {}

bool StreamCapture::keep(CUstream stream, std::vector<Use>& uses) {
  const CapturePoint at = CapturePoint::of(stream);
  if (at.status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return true;
  CUgraphNode node = at.tail_size == 1 ? at.tail[0] : nullptr;
  const std::lock_guard lock(running().mutex);
  const auto found = std::ranges::find(running().captures, at.id, &StreamCapture::id_);
  if (found == running().captures.end()) return false;
  (*found)->uses_.add(node, std::move(uses));
  return true;
}

void StreamCapture::begin(CaptureMode mode) {
  recording::forbid("a capture");
  const StreamRef stream = stream_.ref();
  if (!stream.handle || stream.handle == CU_STREAM_LEGACY) {
    api::cuStreamBeginCapture.fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                   "the legacy default stream cannot be captured; use one from create_stream()");
  }
  // It queues behind any thread's call that waits for a stream's full queue.
  const Blocking blocking;
  const Context context = stream_.context();
  const ContextScope scope(context);
  if (stream.is_capturing())
    api::throw_explained(StateError("this stream is already being captured by another builder"),
                         CUDA_ERROR_ILLEGAL_STATE);
  const capture::Beginning beginning;
  const auto native_mode = static_cast<CUstreamCaptureMode>(mode);
  if (is_body_) {
    const GraphAccess access(*graph_);
    access.tree().will_change();
    api::cuStreamBeginCaptureToGraph(stream.handle, access.state().handle, nullptr, nullptr, 0, native_mode);
  } else {
    api::cuStreamBeginCapture(stream.handle, native_mode);
  }
  try {
    const CapturePoint at = CapturePoint::of(stream.handle);
    id_ = at.id;
    if (!is_body_) {
      const auto tree = GraphTree::create(at.graph, context);
      graph_ = GraphDefinition(tree, tree->root);
    }
  } catch (...) {
    CUgraph graph = nullptr;
    api::cuStreamEndCapture.unchecked(stream.handle, &graph);
    if (graph && !is_body_) api::cuGraphDestroy.release(graph);
    throw;
  }
  ++GraphAccess::tree_of(*graph_).open_captures;
  context_ = stream.context;
  if (is_body_) count_body_capture(context_, 1);
  capture::set_builder_hook(keep);
  const std::lock_guard lock(running().mutex);
  running().captures.push_back(this);
  ++capture::open_count;
  phase_ = Phase::running;
}

bool StreamCapture::stop(NodeResources& uses) {
  const std::lock_guard lock(running().mutex);
  if (std::erase(running().captures, this) == 0) return false;
  --capture::open_count;
  if (is_body_) count_body_capture(context_, -1);
  phase_ = Phase::failed;
  std::swap(uses, uses_);
  return true;
}

void StreamCapture::note_end(const GraphAccess& access, CUresult status, CUgraph graph) const {
  GraphTree& tree = access.tree();
  --tree.open_captures;
  if (status == CUDA_SUCCESS) {
    if (!is_body_) tree.owned = graph;
    return;
  }
  // The driver has destroyed the graph that it was filling.
  if (graph_->is_valid()) access.state().invalidate();
  if (is_body_) tree.must_leak = true;
  for (StreamCapture* outer = parent_.get(); outer; outer = outer->parent_.get()) outer->has_freed_body_ = true;
  tree.discard();
}

bool StreamCapture::is_invalidated() const noexcept {
  const Blocking blocking;
  if (phase_ != Phase::running) return false;
  CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;
  api::cuStreamIsCapturing.release(stream_.handle(), &state);
  return state == CU_STREAM_CAPTURE_STATUS_INVALIDATED;
}

void StreamCapture::end() {
  const StreamRef stream = stream_.ref();
  const ContextScope scope(stream.context);
  if (is_invalidated()) {
    abandon();
    api::cuStreamEndCapture.fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
                                 cause_of(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED));
  }
  NodeResources uses;
  CUresult status = CUDA_SUCCESS;
  {
    const GraphAccess access(*graph_);
    if (phase_ != Phase::running) throw StateError("this builder is not building");
    CUgraph graph = nullptr;
    status = api::cuStreamEndCapture.unchecked(stream.handle, &graph);
    // Where the driver has not ended it, as on the wrong thread, it can still be ended or abandoned.
    if (status != CUDA_SUCCESS && stream.is_capturing()) api::cuStreamEndCapture.fail(status, cause_of(status));
    stop(uses);
    note_end(access, status, graph);
    if (status == CUDA_SUCCESS && graph_->is_valid()) give_to_graph(access, std::move(uses));
  }
  if (status != CUDA_SUCCESS) {
    abandon_bodies();
    abandon_parents();
  }
  free_deferred_buffers();
  if (status != CUDA_SUCCESS) api::cuStreamEndCapture.fail(status, cause_of(status));
  if (!graph_->is_valid())
    throw StateError("the graph is lost: the capture of another part of it failed or was abandoned");
  phase_ = Phase::ended;
}

void StreamCapture::give_to_graph(const GraphAccess& access, NodeResources uses) {
  GraphState& graph = access.state();
  try {
    graph.resources.merge(std::move(uses));
    access.tree().attach_if_exposed(graph);
  } catch (...) {
    access.tree().discard();
    throw;
  }
}

void StreamCapture::abandon() noexcept {
  if (phase_ != Phase::running || process::forked()) return;
  abandon_bodies();
  const bool stuck = has_freed_body_ && is_invalidated();
  NodeResources uses;
  if (!stop(uses) || !process::may_release()) return;
  CUresult status = CUDA_SUCCESS;
  try {
    const GraphAccess access(*graph_);
    if (stuck) {
      // Ending it, or destroying its stream, would have the driver free that body again, and crash.
      std::ignore = new (std::nothrow) Stream(stream_);
      std::fputs(
          "cupola: warning: one error invalidated the captures of a graph and of a conditional's body in it; the "
          "driver "
          "cannot end both, so the graph's stream is lost\n",
          stderr);
      return;
    }
    const ContextScope scope(stream_.ref().context);
    join_forks();
    CUgraph graph = nullptr;
    status = api::cuStreamEndCapture.unchecked(stream_.handle(), &graph);
    note_end(access, status, graph);
    // Half a body must never run.
    access.tree().discard();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the context is gone, and the capture with it
  }
  if (status != CUDA_SUCCESS) abandon_parents();
  free_deferred_buffers();
}

/// They are ended while they are sound: were one to fail later, the driver would destroy its graph, and crash.
void StreamCapture::abandon_parents() noexcept {
  for (StreamCapture* outer = parent_.get(); outer; outer = outer->parent_.get()) outer->abandon();
}

void StreamCapture::abandon_bodies() noexcept {
  std::unique_lock lock(running().mutex);
  const auto bodies = std::exchange(bodies_, {});
  lock.unlock();
  for (const auto& each : bodies) {
    if (const auto body = each.lock()) body->abandon();
  }
}

void StreamCapture::join_forks() noexcept {
  std::unique_lock lock(running().mutex);
  const auto forks = std::exchange(forks_, {});
  lock.unlock();
  for (const Stream& fork : forks) {
    try {
      stream_.wait(fork);
    } catch (const Error&) {
      return;
    }
  }
}

void StreamCapture::add_fork(Stream fork) {
  const std::lock_guard lock(running().mutex);
  forks_.push_back(std::move(fork));
}

void StreamCapture::add_body(const std::shared_ptr<StreamCapture>& body) {
  const std::lock_guard lock(running().mutex);
  bodies_.push_back(body);
}

}  // namespace cupola
