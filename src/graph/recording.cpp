#include "graph/recording.hpp"

#include <algorithm>

#include "cupola/memory/buffer.hpp"

namespace cupola {
namespace {

/// Nothing that can block is done under its lock, so a launch may take it with the GIL held.
struct Running {
  std::mutex mutex;
  std::vector<Recording*> recordings;
};

Running& running() {
  static Running& instance = *new Running;
  return instance;
}

const char* cause_of(CUresult status) {
  switch (status) {
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED:
      return "an earlier error spoiled the capture, such as waiting for the stream; the graph is lost, and the stream "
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
  api::cuStreamGetCaptureInfo(stream, &at.status, &at.id, &at.graph, &at.tail, &at.tail_data, &at.tail_size);
  return at;
}

Recording::Recording(Stream stream, std::optional<GraphDefinition> body)
    : stream_(std::move(stream)), is_body_(body.has_value()), graph_(std::move(body)) {}

void Recording::keep(CUstream stream, std::span<Use> uses) {
  // The legacy stream is never captured, and asking about it meanwhile can be an error.
  if (!stream || stream == CU_STREAM_LEGACY) return;
  const CapturePoint at = CapturePoint::of(stream);
  if (at.status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return;
  CUgraphNode node = at.tail_size == 1 ? at.tail[0] : nullptr;
  const std::lock_guard lock(running().mutex);
  for (Recording* recording : running().recordings) {
    if (recording->id_ != at.id) continue;
    for (Use& use : uses) {
      if (use.owner) recording->uses_.push_back({node, std::move(use)});
    }
  }
}

void Recording::begin(CaptureMode mode) {
  const StreamRef stream = stream_.ref();
  if (!stream.handle || stream.handle == CU_STREAM_LEGACY) {
    api::cuStreamBeginCapture.fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                   "the legacy default stream cannot be captured; use one from create_stream()");
  }
  const Context context = stream_.context();
  const ContextScope scope(context);
  if (stream.is_capturing()) throw StateError("this stream is already being captured by another builder");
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
      const auto tree = std::make_shared<GraphTree>(at.graph, context);
      graph_ = GraphDefinition(tree, tree->root);
    }
  } catch (...) {
    CUgraph graph = nullptr;
    api::cuStreamEndCapture.unchecked(stream.handle, &graph);
    if (graph && !is_body_) api::cuGraphDestroy.release(graph);
    throw;
  }
  ++GraphAccess::tree_of(*graph_).open_captures;
  capture::set_keeper(keep);
  const std::lock_guard lock(running().mutex);
  running().recordings.push_back(this);
  ++capture::open_count;
  phase_ = Phase::running;
}

bool Recording::stop(std::vector<NodeUse>& uses) {
  const std::lock_guard lock(running().mutex);
  if (std::erase(running().recordings, this) == 0) return false;
  --capture::open_count;
  phase_ = Phase::failed;
  uses.swap(uses_);
  return true;
}

void Recording::note_end(GraphTree& tree, CUresult status, CUgraph graph) const {
  --tree.open_captures;
  if (status == CUDA_SUCCESS && !is_body_) tree.owned = graph;
  // The driver has destroyed a graph whose capture failed, and a graph with such a body is of no use.
  if (status != CUDA_SUCCESS) tree.root->invalidate();
}

void Recording::end() {
  const StreamRef stream = stream_.ref();
  std::vector<NodeUse> uses;
  CUresult status = CUDA_SUCCESS;
  {
    const GraphAccess access(*graph_);
    const ContextScope scope(stream.context);
    // A failure would destroy the graph under the captures of its bodies.
    CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;
    api::cuStreamIsCapturing.unchecked(stream.handle, &state);
    if (state != CU_STREAM_CAPTURE_STATUS_ACTIVE) abandon_bodies();
    if (phase_ != Phase::running) throw StateError("this builder is not building");
    CUgraph graph = nullptr;
    status = api::cuStreamEndCapture.unchecked(stream.handle, &graph);
    // Where the driver has not ended it, as on the wrong thread, it can still be ended or abandoned.
    if (status != CUDA_SUCCESS && stream.is_capturing()) api::cuStreamEndCapture.fail(status, cause_of(status));
    stop(uses);
    note_end(access.tree(), status, graph);
    if (status == CUDA_SUCCESS && graph_->is_valid()) hand_over(access, uses);
  }
  if (status != CUDA_SUCCESS) abandon_bodies();
  free_deferred_buffers();
  if (status != CUDA_SUCCESS) api::cuStreamEndCapture.fail(status, cause_of(status));
  if (!graph_->is_valid())
    throw StateError("the graph is lost: the capture of another part of it failed or was abandoned");
  phase_ = Phase::ended;
}

void Recording::hand_over(const GraphAccess& access, std::vector<NodeUse>& uses) {
  GraphState& graph = access.state();
  try {
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (i == 0 || uses[i].node != uses[i - 1].node) graph.holdings.reserve(graph.handle);
      graph.holdings.add(uses[i].node, std::move(uses[i].use));
    }
  } catch (...) {
    access.tree().root->invalidate();
    throw;
  }
}

void Recording::abandon() noexcept {
  if (phase_ != Phase::running || process::forked()) return;
  abandon_bodies();
  std::vector<NodeUse> uses;
  if (!stop(uses) || !process::may_release()) return;
  try {
    const GraphAccess access(*graph_);
    const ContextScope scope(stream_.ref().context);
    join_forks();
    CUgraph graph = nullptr;
    const CUresult status = api::cuStreamEndCapture.unchecked(stream_.handle(), &graph);
    note_end(access.tree(), status, graph);
    // Half a body must never run.
    access.tree().root->invalidate();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the context is gone, and the capture with it
  }
  free_deferred_buffers();
}

void Recording::abandon_bodies() noexcept {
  std::unique_lock lock(running().mutex);
  const auto bodies = std::exchange(bodies_, {});
  lock.unlock();
  for (const auto& each : bodies) {
    if (const auto body = each.lock()) body->abandon();
  }
}

void Recording::join_forks() noexcept {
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

void Recording::add_fork(Stream fork) {
  const std::lock_guard lock(running().mutex);
  forks_.push_back(std::move(fork));
}

void Recording::add_body(const std::shared_ptr<Recording>& body) {
  const std::lock_guard lock(running().mutex);
  bodies_.push_back(body);
}

}  // namespace cupola
