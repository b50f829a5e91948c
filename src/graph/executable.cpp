// Instantiating and updating, with the hand-over of what the graph owns.

#include "graph/executable.hpp"

#include "api/lost_context.hpp"
#include "cupola/api/status.hpp"
#include "cupola/support/text.hpp"
#include "memory/allocation.hpp"

namespace cupola {
namespace {

/// Gathers a definition's Contents. Where they need a user object, lends it that for the one call that copies it.
class Handover {
 public:
  Handover(const GraphDefinition& definition, const GraphCompleteOptions& options) {
    GraphState& state = GraphAccess(definition).finished();
    graph_ = state.handle;
    contents_.snapshot = Snapshot::of(definition);
    contents_.owned = std::make_shared<Owned>();
    state.for_each([this](GraphState& graph) {
      graph.holdings.seal();
      graph.holdings.list_batches(contents_.owned->batches);
    });
    contents_.attached = options.device_launch;
    if (contents_.attached) object_ = attach(graph_, contents_.owned);
  }
  Handover(const Handover&) = delete;
  Handover& operator=(const Handover&) = delete;
  ~Handover() {
    if (object_) api::cuGraphReleaseUserObject.release(graph_, object_, 1);
  }

  CUgraph graph() const noexcept { return graph_; }
  Contents take() { return std::move(contents_); }

 private:
  CUgraph graph_;
  CUuserObject object_ = nullptr;
  Contents contents_;
};

CUDA_GRAPH_INSTANTIATE_PARAMS to_native(const GraphCompleteOptions& options) {
  CUDA_GRAPH_INSTANTIATE_PARAMS native{};
  if (options.auto_free_on_launch) native.flags |= CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
  if (options.device_launch) native.flags |= CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
  if (options.use_node_priority) native.flags |= CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
  if (options.upload_stream) {
    native.flags |= CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    native.hUploadStream = options.upload_stream->handle();
  }
  return native;
}

const char* cause_of(CUresult status, CUgraphInstantiateResult result, const GraphCompleteOptions& options) {
  switch (result) {
    case CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE:
      return "its structure is invalid, most likely because its edges form a cycle";
    case CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED:
      return "it has a node that is not supported here; device_launch allows only kernels, copies, memsets and child "
             "graphs";
    case CUDA_GRAPH_INSTANTIATE_MULTIPLE_CTXS_NOT_SUPPORTED: return "its nodes must all be in one context";
    case CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED:
      return "one of its conditions is used by no conditional node";
    default: break;
  }
  if (options.device_launch && options.auto_free_on_launch) return "device_launch rules out auto_free_on_launch";
  if (status == CUDA_ERROR_NOT_SUPPORTED) {
    return "a definition with conditional, allocation or free nodes has one Graph at a time; close the earlier one";
  }
  if (options.device_launch)
    return "device_launch needs at least one kernel, copy or memset, and no other kinds of work";
  return "the driver does not say why";
}

}  // namespace

std::optional<GraphNode> find_node(const GraphDefinition& graph, CUgraphNode handle) {
  if (!handle) return std::nullopt;
  for (const GraphNode& node : graph.nodes()) {
    if (node.handle() == handle) return node;
    for (const GraphDefinition& body : node.bodies()) {
      if (auto found = find_node(body, handle)) return found;
    }
  }
  return std::nullopt;
}

ExecState::~ExecState() {
  const ReleaseAfter release;
  const Blocking blocking;
  if (handle && process::may_release()) {
    const ContextScope scope(context.handle(), std::nothrow);
    // A graph may be dropped in the middle of a global capture, which this would otherwise spoil.
    const RelaxedCapture relaxed;
    outlast_launches(handle);
    api::cuGraphExecDestroy.release(handle);
  }
  operands.reset();
  contents.reset();
}

CUgraphExec ExecState::live_handle() const {
  CUgraphExec live = handle;
  if (!live) throw StateError("this Graph could not be instantiated again; call update_or_instantiate once more");
  return live;
}

std::shared_ptr<LaunchOperands> ExecState::launch_operands() {
  if (operands) return operands;
  std::vector<std::shared_ptr<const Batch>> batches = contents->owned->batches;
  for (const auto& [node, batch] : contents->owned->current) batches.push_back(batch);
  return operands = std::make_shared<LaunchOperands>(batches);
}

void ExecState::forget_operands() {
  release_later(std::move(operands));
  unordered_at = 0;
}

void ExecState::outlast_launches(CUgraphExec exec) noexcept {
  if (!contents || contents->attached || !may_be_running || !process::may_release()) return;
  if (contents->owned->batches.empty() && contents->owned->current.empty()) return;
  // An upload waits for the graph's earlier launches, whichever streams they are in.
  std::unique_ptr<Parcel> parcel;
  try {
    parcel = std::make_unique<Parcel>(contents->owned);
    const ContextScope scope(context);
    if (!fence) fence.emplace(context);
    api::cuGraphUpload(exec, fence->handle());
    api::cuLaunchHostFunc(fence->handle(), queue_release, parcel.get());
  } catch (const std::exception&) {
    // The blunt way, unless it would spoil a capture. Then they are kept for ever.
    if (!capture::any()) {
      if (const ContextScope scope(context.handle(), std::nothrow); scope) api::cuCtxSynchronize.release();
      return;
    }
  }
  std::ignore = parcel.release();
}

void ExecState::take(Contents fresh) {
  forget_operands();
  release_later(std::exchange(contents, std::make_shared<Contents>(std::move(fresh))));
}

void ExecState::instantiate(const GraphDefinition& definition) {
  Handover handover(definition, options);
  CUDA_GRAPH_INSTANTIATE_PARAMS native = to_native(options);
  CUgraphExec made = nullptr;
  CUresult status = api::cuGraphInstantiateWithParams.unchecked(&made, handover.graph(), &native);
  if (status == CUDA_ERROR_NOT_SUPPORTED && handle && origin == handover.graph() &&
      native.result_out <= CUDA_GRAPH_INSTANTIATE_ERROR) {
    // A definition with conditional or memory nodes has one instance at a time, and this is it.
    outlast_launches(handle);
    api::cuGraphExecDestroy(handle.exchange(nullptr));
    native = to_native(options);
    status = api::cuGraphInstantiateWithParams.unchecked(&made, handover.graph(), &native);
  }
  if (status != CUDA_SUCCESS) {
    const bool explained = native.result_out != CUDA_GRAPH_INSTANTIATE_SUCCESS || status == CUDA_ERROR_INVALID_VALUE;
    if (!explained || api::loses_context(status)) api::cuGraphInstantiateWithParams.fail(status);
    std::string cause = concat("the graph cannot be instantiated: ", cause_of(status, native.result_out, options));
    if (const auto node = find_node(definition, native.hErrNode_out)) cause += concat(" (at ", node->describe(), ")");
    throw InstantiationError(concat(api::describe_driver_status(status).name, ": ", cause), Library::driver, status,
                             api::cuGraphInstantiateWithParams.name());
  }
  if (CUgraphExec old = handle.exchange(made)) {
    outlast_launches(old);
    api::cuGraphExecDestroy.release(old);
  }
  origin = handover.graph();
  take(handover.take());
}

std::optional<CUgraphExecUpdateResultInfo> ExecState::try_update(const GraphDefinition& definition) {
  Handover handover(definition, options);
  CUgraphExecUpdateResultInfo info{};
  const CUresult status = api::cuGraphExecUpdate.unchecked(handle, handover.graph(), &info);
  if (status == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE) return info;
  if (status != CUDA_SUCCESS) api::cuGraphExecUpdate.fail(status);
  outlast_launches(handle);
  take(handover.take());
  return std::nullopt;
}

}  // namespace cupola
