// Instantiating and updating, with the hand-over of what the graph owns.

#include "graph/executable.hpp"

#include "cupola/api/status.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

/// Gathers a definition's Contents, and lends it their user object for the one call that copies it.
class Handover {
 public:
  explicit Handover(const GraphDefinition& definition) {
    GraphState& state = GraphAccess(definition).finished();
    graph_ = state.handle;
    contents_.snapshot = Snapshot::of(definition);
    contents_.overrides = std::make_shared<Overrides>();
    state.for_each([this](GraphState& graph) {
      graph.holdings.seal();
      graph.holdings.list_batches(contents_.batches);
    });
    object_ = attach(graph_, contents_.overrides);
  }
  Handover(const Handover&) = delete;
  Handover& operator=(const Handover&) = delete;
  ~Handover() { api::cuGraphReleaseUserObject.release(graph_, object_, 1); }

  CUgraph graph() const noexcept { return graph_; }
  Contents take() { return std::move(contents_); }

 private:
  CUgraph graph_;
  CUuserObject object_;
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
  if (handle) {
    const Blocking blocking;
    const ContextScope scope(context.handle(), std::nothrow);
    api::cuGraphExecDestroy.release(handle);
  }
  contents.reset();
}

CUgraphExec ExecState::live_handle() const {
  CUgraphExec live = handle;
  if (!live) throw StateError("this Graph could not be instantiated again; call update_or_instantiate once more");
  return live;
}

void Contents::stop_checking() {
  if (!batches.empty()) release_later(std::make_shared<decltype(batches)>(std::exchange(batches, {})));
}

void ExecState::take(Contents fresh) {
  release_later(std::exchange(contents, std::make_shared<Contents>(std::move(fresh))));
}

void ExecState::instantiate(const GraphDefinition& definition) {
  Handover handover(definition);
  CUDA_GRAPH_INSTANTIATE_PARAMS native = to_native(options);
  CUgraphExec made = nullptr;
  CUresult status = api::cuGraphInstantiateWithParams.unchecked(&made, handover.graph(), &native);
  if (status == CUDA_ERROR_NOT_SUPPORTED && handle && origin == handover.graph() &&
      native.result_out <= CUDA_GRAPH_INSTANTIATE_ERROR) {
    // A definition with conditional or memory nodes has one instance at a time, and this is it.
    api::cuGraphExecDestroy(handle.exchange(nullptr));
    native = to_native(options);
    status = api::cuGraphInstantiateWithParams.unchecked(&made, handover.graph(), &native);
  }
  if (status != CUDA_SUCCESS) {
    const bool explained = native.result_out != CUDA_GRAPH_INSTANTIATE_SUCCESS || status == CUDA_ERROR_INVALID_VALUE;
    if (!explained) api::cuGraphInstantiateWithParams.fail(status);
    std::string cause = concat("the graph cannot be instantiated: ", cause_of(status, native.result_out, options));
    if (const auto node = find_node(definition, native.hErrNode_out)) cause += concat(" (at ", node->describe(), ")");
    throw InstantiationError(concat(api::describe_driver_status(status).name, ": ", cause), Library::driver, status,
                             api::cuGraphInstantiateWithParams.name());
  }
  if (CUgraphExec old = handle.exchange(made)) api::cuGraphExecDestroy.release(old);
  origin = handover.graph();
  take(handover.take());
}

std::optional<CUgraphExecUpdateResultInfo> ExecState::try_update(const GraphDefinition& definition) {
  Handover handover(definition);
  CUgraphExecUpdateResultInfo info{};
  const CUresult status = api::cuGraphExecUpdate.unchecked(handle, handover.graph(), &info);
  if (status == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE) return info;
  if (status != CUDA_SUCCESS) api::cuGraphExecUpdate.fail(status);
  take(handover.take());
  return std::nullopt;
}

}  // namespace cupola
