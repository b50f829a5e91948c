// Stream capture.

#include <algorithm>
#include <set>

#include "driver/graph/graph.hpp"

namespace cupola::emulator::driver {

struct Capture {
  cuuint64_t id;
  CUgraph graph;
  bool owns_graph;
  CUstreamCaptureMode mode;
  std::thread::id thread;
  /// The first is the one that it began on. None are left once it has ended.
  std::vector<std::shared_ptr<Stream>> streams;
  bool is_invalidated = false;
};

namespace {

auto& captures = *new std::vector<std::shared_ptr<Capture>>;
thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

void refuse_in(const std::function<bool(const Capture&)>& forbids, CUresult status) {
  bool is_forbidden = false;
  for (const auto& capture : captures) {
    if (forbids(*capture)) is_forbidden = capture->is_invalidated = true;
  }
  require(!is_forbidden, status);
}

/// Whether the legacy default stream would have to wait for the capture.
bool is_behind(const Capture& capture, const Stream& stream) {
  return stream.is_legacy && std::ranges::any_of(capture.streams, [&](const auto& other) {
           return other->context == stream.context && other->is_blocking();
         });
}

void begin(CUstream handle, CUgraph graph, std::vector<CUgraphNode> last, CUstreamCaptureMode mode) {
  static cuuint64_t last_id = 0;
  Stream& stream = stream_of(handle);
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  require(!stream.is_legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!stream.position.capture, CUDA_ERROR_ILLEGAL_STATE);
  captures.push_back(std::make_shared<Capture>(Capture{++last_id,
                                                       graph ? graph : create_graph(),
                                                       !graph,
                                                       mode,
                                                       std::this_thread::get_id(),
                                                       {stream.shared_from_this()}}));
  stream.position = {captures.back(), std::move(last)};
}

void end(const std::shared_ptr<Capture>& capture) {
  for (const auto& stream : capture->streams) stream->position = {};
  capture->streams.clear();
  std::erase(captures, capture);
}

/// The nodes and all that they follow.
std::set<CUgraphNode> ancestry(std::vector<CUgraphNode> open) {
  std::set<CUgraphNode> reached;
  while (!open.empty()) {
    const auto node = open.back();
    open.pop_back();
    if (reached.insert(node).second) std::ranges::copy(get<Node>(node).before, std::back_inserter(open));
  }
  return reached;
}

/// Whether all the capture's work comes before the end of its first stream.
bool is_joined(const Capture& capture) {
  const std::set<CUgraphNode> reached = ancestry(capture.streams[0]->position.last);
  return std::ranges::all_of(capture.streams, [&](const auto& stream) {
    return std::ranges::all_of(stream->position.last, [&](CUgraphNode node) { return reached.contains(node); });
  });
}

void extend(std::vector<CUgraphNode>& last, std::span<const CUgraphNode> nodes) {
  for (CUgraphNode node : nodes) {
    if (std::ranges::count(last, node) == 0) last.push_back(node);
  }
}

}  // namespace

bool is_being_captured(CUgraph graph) {
  return std::ranges::any_of(captures, [&](const auto& capture) { return capture->graph == graph; });
}

bool capture(Stream& stream, CUgraphNodeParams& params, std::span<const CUlaunchAttribute> attributes) {
  if (!stream.position.capture) return false;
  const auto [capture, last] = capture_position(stream);
  stream.position.last = {add_node(capture->graph, last.data(), last.size(), params, attributes)};
  return true;
}

CapturePosition capture_position(const Stream& stream) {
  require(!stream.position.capture->is_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return stream.position;
}

bool is_ongoing(const CapturePosition& position) { return position.capture && !position.capture->streams.empty(); }

void join_capture(Stream& stream, const CapturePosition& event) {
  const auto is_involved = [&](const Capture& each) {
    return &each == event.capture.get() || &each == stream.position.capture.get();
  };
  if (stream.is_legacy) refuse_in(is_involved, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (!stream.position.capture) {
    stream.position.capture = event.capture;
    event.capture->streams.push_back(stream.shared_from_this());
  }
  if (stream.position.capture != event.capture) refuse_in(is_involved, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  extend(stream.position.last, event.last);
}

void abandon_capture(Stream& stream) {
  const auto capture = stream.position.capture;
  if (!capture || capture->streams[0].get() != &stream) return;
  end(capture);
  if (capture->owns_graph) destroy_graph(capture->graph);
}

void refuse_if_capturing(const Stream& stream) {
  if (captures.empty()) return;
  refuse_in([&](const Capture& each) { return &each == stream.position.capture.get(); },
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  refuse_in([&](const Capture& each) { return is_behind(each, stream); }, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

void refuse_if_captured(const CapturePosition& event) {
  refuse_in([&](const Capture& each) { return &each == event.capture.get(); }, CUDA_ERROR_CAPTURED_EVENT);
}

void refuse_during_capture_in(const Context& context) {
  const auto is_in_context = [&](const Capture& each) {
    return std::ranges::any_of(context.streams,
                               [&](const auto& stream) { return stream->position.capture.get() == &each; });
  };
  refuse_in(is_in_context, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void refuse_unsafe_call() {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  const auto forbids = [](const Capture& each) {
    if (each.thread == std::this_thread::get_id()) return each.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return each.mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  };
  refuse_in(forbids, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

DRIVER_FUNCTION(cuThreadExchangeStreamCaptureMode, 10010, CUstreamCaptureMode* mode) {
  require(deref(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED);
  std::swap(*mode, thread_mode);
}

DRIVER_FUNCTION(cuStreamBeginCapture, 10010, CUstream stream, CUstreamCaptureMode mode) {
  begin(stream, nullptr, {}, mode);
}

DRIVER_FUNCTION(cuStreamBeginCaptureToGraph, 12030, CUstream stream, CUgraph graph, const CUgraphNode* before,
                const CUgraphEdgeData* data, std::size_t count, CUstreamCaptureMode mode) {
  get<Graph>(graph);
  require(before || count == 0);
  require_plain_edges(data, count);
  begin(stream, graph, {before, before + count}, mode);
}

DRIVER_FUNCTION(cuStreamEndCapture, 10000, CUstream handle, CUgraph* graph) {
  const Stream& stream = stream_of(handle);
  const auto capture = stream.position.capture;
  require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  require(capture->streams[0].get() == &stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  CUresult status = is_joined(*capture) ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  if (capture->is_invalidated) status = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != std::this_thread::get_id()) {
    status = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  }
  end(capture);
  if (graph) *graph = status == CUDA_SUCCESS ? capture->graph : nullptr;
  if (status == CUDA_SUCCESS) return;
  // Even a conditional's body, as a GPU's driver does, which then crashes if the graph around it is destroyed.
  destroy_graph(capture->graph);
  fail(status);
}

DRIVER_FUNCTION(cuStreamIsCapturing, 10000, CUstream handle, CUstreamCaptureStatus* status) {
  const Stream& stream = stream_of(handle);
  deref(status) = CU_STREAM_CAPTURE_STATUS_NONE;
  for (const auto& each : captures) require(!is_behind(*each, stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (const auto& capture = stream.position.capture) {
    *status = capture->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  }
}

DRIVER_FUNCTION(cuStreamGetCaptureInfo, 12030, CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                CUgraph* graph, const CUgraphNode** nodes, const CUgraphEdgeData** data, std::size_t* count) {
  cuStreamIsCapturing_10000(stream, status);
  if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return;
  Stream& own = stream_of(stream);
  const auto& [capture, last] = own.position;
  own.edges.resize(last.size());
  if (id) *id = capture->id;
  if (graph) *graph = capture->graph;
  if (nodes) *nodes = last.data();
  if (data) *data = own.edges.data();
  if (count) *count = last.size();
}

DRIVER_FUNCTION(cuStreamGetCaptureInfo, 11030, CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                CUgraph* graph, const CUgraphNode** nodes, std::size_t* count) {
  cuStreamGetCaptureInfo_12030(stream, status, id, graph, nodes, nullptr, count);
}

DRIVER_FUNCTION(cuStreamUpdateCaptureDependencies, 12030, CUstream stream, CUgraphNode* nodes,
                const CUgraphEdgeData* data, std::size_t count, unsigned flags) {
  auto& [capture, last] = stream_of(stream).position;
  require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  require(nodes || count == 0);
  require_plain_edges(data, count);
  // They may be the very array that cuStreamGetCaptureInfo gave.
  const std::vector<CUgraphNode> given(nodes, nodes + count);
  if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) last.clear();
  extend(last, given);
}

DRIVER_FUNCTION(cuStreamUpdateCaptureDependencies, 11030, CUstream stream, CUgraphNode* nodes, std::size_t count,
                unsigned flags) {
  cuStreamUpdateCaptureDependencies_12030(stream, nodes, nullptr, count, flags);
}

}  // namespace cupola::emulator::driver
