// Stream capture.

#include <algorithm>
#include <set>

#include "fake_driver/graph.hpp"

namespace fake {
namespace {

struct Capture {
  cuuint64_t id;
  CUgraph graph;
  const void* origin;
  bool invalidated = false;
  bool ended = false;
};

/// Where a stream, or an event recorded in one, stands in a capture.
struct Position {
  std::shared_ptr<Capture> capture;
  std::vector<CUgraphNode> tail;
};

auto& streams = *new std::map<const void*, Position>;
auto& events = *new std::map<CUevent, Position>;

/// A destroyed stream's address may be used again, but not its handle.
const void* key_of(CUstream stream) {
  const Stream& object = stream_of(stream);
  return find_object(stream) ? static_cast<const void*>(stream) : &object;
}

Position* position_of(CUstream stream) {
  if (streams.empty()) return nullptr;
  const auto found = streams.find(key_of(stream));
  return found == streams.end() ? nullptr : &found->second;
}

bool append(CUstream stream, CUgraphNodeParams& params) {
  Position* at = position_of(stream);
  if (!at) return false;
  require(!at->capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  at->tail = {add_node(at->capture->graph, at->tail.data(), at->tail.size(), params)};
  return true;
}

void begin(CUstream stream, CUgraph graph, std::vector<CUgraphNode> tail) {
  static cuuint64_t next_id = 0;
  require(stream && stream != CU_STREAM_LEGACY, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  const void* origin = key_of(stream);
  require(!streams.contains(origin), CUDA_ERROR_ILLEGAL_STATE);
  streams[origin] = {std::make_shared<Capture>(Capture{++next_id, graph ? graph : create_graph(), origin}),
                     std::move(tail)};
}

/// Whether all the capture's work comes before the end of its first stream.
bool is_joined(const Position& origin) {
  std::set<CUgraphNode> reached;
  for (std::vector<CUgraphNode> open = origin.tail; !open.empty();) {
    const auto node = open.back();
    open.pop_back();
    if (reached.insert(node).second) std::ranges::copy(get<Node>(node).before, std::back_inserter(open));
  }
  return std::ranges::all_of(streams, [&](const auto& entry) {
    return entry.second.capture != origin.capture ||
           std::ranges::all_of(entry.second.tail, [&](CUgraphNode node) { return reached.contains(node); });
  });
}

}  // namespace

bool is_being_captured(CUgraph graph) {
  return std::ranges::any_of(streams, [&](const auto& entry) { return entry.second.capture->graph == graph; });
}

bool capture_launch(const CUlaunchConfig& config, CUfunction function, void** arguments, void** extra) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_KERNEL};
  params.kernel = {function,         config.gridDimX,  config.gridDimY,       config.gridDimZ, config.blockDimX,
                   config.blockDimY, config.blockDimZ, config.sharedMemBytes, arguments,       extra};
  if (!append(config.hStream, params)) return false;
  Work& work = get<Node>(position_of(config.hStream)->tail[0]).work;
  for (unsigned i = 0; i < config.numAttrs; ++i) work.attributes[config.attrs[i].id] = config.attrs[i].value;
  return true;
}

bool capture_copy(CUstream stream, CUdeviceptr destination, CUdeviceptr source, std::size_t size) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_MEMCPY};
  params.memcpy.copyCtx = stream_of(stream).context;
  params.memcpy.copyParams = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .srcDevice = source,
                              .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .dstDevice = destination,
                              .WidthInBytes = size,
                              .Height = 1,
                              .Depth = 1};
  return append(stream, params);
}

bool capture_fill(CUstream stream, CUdeviceptr destination, unsigned value, unsigned element_size, std::size_t count) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_MEMSET};
  params.memset = {destination, 0, value, element_size, count, 1, stream_of(stream).context};
  return append(stream, params);
}

bool capture_allocation(CUstream stream, CUdeviceptr* address, std::size_t size) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_MEM_ALLOC};
  params.alloc.bytesize = size;
  params.alloc.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  params.alloc.poolProps.location = {CU_MEM_LOCATION_TYPE_DEVICE, {get<Context>(stream_of(stream).context).device}};
  if (!append(stream, params)) return false;
  *address = params.alloc.dptr;
  return true;
}

bool capture_free(CUstream stream, CUdeviceptr address) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_MEM_FREE};
  params.free.dptr = address;
  return append(stream, params);
}

bool capture_callback(CUstream stream, CUhostFn function, void* data) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_HOST};
  params.host = {function, data};
  return append(stream, params);
}

void capture_record(CUevent event, CUstream stream) {
  events.erase(event);
  if (const Position* at = position_of(stream)) {
    require(!at->capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    events[event] = *at;
  }
}

void capture_wait(CUstream stream, CUevent event) {
  const auto found = events.find(event);
  if (found == events.end() || found->second.capture->ended) return;
  Position& at = streams.try_emplace(key_of(stream), Position{found->second.capture}).first->second;
  require(at.capture == found->second.capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  for (CUgraphNode node : found->second.tail) {
    if (!std::ranges::count(at.tail, node)) at.tail.push_back(node);
  }
}

void refuse_if_capturing(CUstream stream) {
  if (const Position* at = position_of(stream)) {
    at->capture->invalidated = true;
    fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

void refuse_during_any_capture() {
  for (auto& [stream, at] : streams) at.capture->invalidated = true;
  require(streams.empty(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

FAKE(cuStreamBeginCapture, 10010, CUstream stream, CUstreamCaptureMode mode) {
  trace(std::to_string(mode));
  begin(stream, nullptr, {});
}

FAKE(cuStreamBeginCaptureToGraph, 12030, CUstream stream, CUgraph graph, const CUgraphNode* before,
     const CUgraphEdgeData*, std::size_t count, CUstreamCaptureMode) {
  get<Graph>(graph);
  begin(stream, graph, {before, before + count});
}

FAKE(cuStreamEndCapture, 10000, CUstream stream, CUgraph* graph) {
  const Position* at = position_of(stream);
  require(at, CUDA_ERROR_ILLEGAL_STATE);
  const auto capture = at->capture;
  require(capture->origin == key_of(stream), CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  const bool good = !capture->invalidated && is_joined(*at);
  capture->ended = true;
  std::erase_if(streams, [&](const auto& entry) { return entry.second.capture == capture; });
  std::erase_if(events, [&](const auto& entry) { return entry.second.capture == capture; });
  if (graph) *graph = good ? capture->graph : nullptr;
  if (good) return;
  // Even a conditional's body, as the real driver does, which then crashes if the graph around it is destroyed.
  destroy_graph(capture->graph);
  fail(capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
}

FAKE(cuStreamIsCapturing, 10000, CUstream stream, CUstreamCaptureStatus* status) {
  stream_of(stream);
  const Position* at = position_of(stream);
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (at) *status = at->capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

FAKE(cuStreamGetCaptureInfo, 12030, CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
     const CUgraphNode** tail, const CUgraphEdgeData** data, std::size_t* count) {
  cuStreamIsCapturing_10000(stream, status);
  if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return;
  const Position& at = *position_of(stream);
  if (id) *id = at.capture->id;
  if (graph) *graph = at.capture->graph;
  if (tail) *tail = at.tail.data();
  if (count) *count = at.tail.size();
  if (data) {
    static auto& plain = *new std::vector<CUgraphEdgeData>;
    plain.resize(std::max(plain.size(), at.tail.size()));
    *data = plain.data();
  }
}

FAKE(cuStreamUpdateCaptureDependencies, 12030, CUstream stream, CUgraphNode* nodes, const CUgraphEdgeData*,
     std::size_t count, unsigned flags) {
  Position* at = position_of(stream);
  require(at, CUDA_ERROR_ILLEGAL_STATE);
  if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) at->tail.clear();
  at->tail.insert(at->tail.end(), nodes, nodes + count);
}

}  // namespace fake
