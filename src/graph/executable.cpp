// Instantiating and updating, and keeping what the graph uses until its launches are over.

#include "graph/executable.hpp"

#include "api/lost_context.hpp"
#include "cupola/api/status.hpp"
#include "cupola/support/text.hpp"
#include "memory/allocation.hpp"
#include "runtime/release_queue.hpp"

namespace cupola {
namespace {

/// A user object that a definition has only for the one call that copies it.
class TemporaryUserObject {
 public:
  TemporaryUserObject(CUgraph graph, std::shared_ptr<const void> owner)
      : graph_(graph), object_(attach_user_object(graph, std::move(owner))) {}
  TemporaryUserObject(const TemporaryUserObject&) = delete;
  TemporaryUserObject& operator=(const TemporaryUserObject&) = delete;
  ~TemporaryUserObject() { api::cuGraphReleaseUserObject.release(graph_, object_, 1); }

 private:
  CUgraph graph_;
  CUuserObject object_;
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
  const ReleaseOnExit release;
  const Blocking blocking;
  if (handle && process::may_release()) {
    const ContextScope scope(context.handle(), std::nothrow);
    // A graph may be dropped in the middle of a global capture, which this would otherwise invalidate.
    const RelaxedCapture relaxed;
    release_after_launches(handle);
    api::cuGraphExecDestroy.release(handle);
  }
  operands.reset();
  resources.reset();
  snapshot.reset();
}

CUgraphExec ExecState::live_handle() const {
  CUgraphExec live = handle;
  if (!live) throw StateError("this Graph could not be instantiated again; call update_or_instantiate once more");
  return live;
}

const std::shared_ptr<LaunchOperands>& ExecState::launch_operands() {
  if (operands) return operands;
  std::vector<SharedUses> nodes;
  for (const auto& [node, uses] : resources->from_definition) {
    if (!resources->updated.contains(node)) nodes.push_back(uses);
  }
  for (const auto& [node, uses] : resources->updated) nodes.push_back(uses);
  return operands = std::make_shared<LaunchOperands>(nodes);
}

void ExecState::forget_operands() {
  release_later(std::move(operands));
  home_epoch = 0;
}

void ExecState::release_after_launches(CUgraphExec exec) noexcept {
  if (!resources || options.device_launch || !may_be_running || !process::may_release()) return;
  if (resources->from_definition.empty() && resources->updated.empty()) return;
  try {
    const ContextScope scope(context);
    if (!fence) fence.emplace(context);
    // An upload waits for the graph's earlier launches, whichever streams they are in.
    api::cuGraphUpload(exec, fence->handle());
    release_after_stream(fence->handle(), resources);
  } catch (const std::exception&) {
    // Waiting for the whole GPU would invalidate a capture, so during one they are kept for ever.
    if (capture::any()) {
      std::ignore = new (std::nothrow) std::shared_ptr(resources);
    } else if (const ContextScope scope(context.handle(), std::nothrow); scope) {
      api::cuCtxSynchronize.release();
    }
  }
}

void ExecState::copy_from(const GraphDefinition& definition, const std::function<bool(CUgraph)>& copy) {
  GraphState& graph = GraphAccess(definition).finished();
  auto fresh_snapshot = Snapshot::of(definition);
  auto fresh = std::make_shared<ExecResources>(graph.all_uses());
  // The host cannot wait for launches from the device, so there the driver must hold the resources too.
  std::optional<TemporaryUserObject> object;
  if (options.device_launch) object.emplace(graph.handle, fresh);
  if (!copy(graph.handle)) return;
  forget_operands();
  release_later(std::exchange(snapshot, std::move(fresh_snapshot)));
  release_later(std::exchange(resources, std::move(fresh)));
}

void ExecState::instantiate(const GraphDefinition& definition) {
  copy_from(definition, [&](CUgraph graph) {
    replace_handle(definition, graph);
    return true;
  });
}

void ExecState::replace_handle(const GraphDefinition& definition, CUgraph graph) {
  CUDA_GRAPH_INSTANTIATE_PARAMS native = to_native(options);
  CUgraphExec made = nullptr;
  CUresult status = api::cuGraphInstantiateWithParams.unchecked(&made, graph, &native);
  if (status == CUDA_ERROR_NOT_SUPPORTED && handle && origin == graph &&
      native.result_out <= CUDA_GRAPH_INSTANTIATE_ERROR) {
    // A definition with conditional or memory nodes has one instance at a time, and this is it.
    release_after_launches(handle);
    api::cuGraphExecDestroy(handle.exchange(nullptr));
    native = to_native(options);
    status = api::cuGraphInstantiateWithParams.unchecked(&made, graph, &native);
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
    release_after_launches(old);
    api::cuGraphExecDestroy.release(old);
  }
  origin = graph;
}

std::optional<CUgraphExecUpdateResultInfo> ExecState::try_update(const GraphDefinition& definition) {
  std::optional<CUgraphExecUpdateResultInfo> failure;
  copy_from(definition, [&](CUgraph graph) {
    CUgraphExecUpdateResultInfo info{};
    const CUresult status = api::cuGraphExecUpdate.unchecked(handle, graph, &info);
    if (status == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE) {
      failure = info;
      return false;
    }
    if (status != CUDA_SUCCESS) api::cuGraphExecUpdate.fail(status);
    release_after_launches(handle);
    return true;
  });
  return failure;
}

}  // namespace cupola
