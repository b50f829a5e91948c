#include "cupola/graph/graph.hpp"

#include <cstring>

#include "cupola/memory/buffer.hpp"
#include "cupola/support/text.hpp"
#include "graph/executable.hpp"
#include "graph/native_params.hpp"
#include "memory/home_streams.hpp"
#include "runtime/stream_state.hpp"

namespace cupola {
namespace {

/// How many replaced parameter sets may gather before a launch takes the trouble to release them.
constexpr std::size_t kMostSuperseded = 16;

/// Sole use of an executable graph for a scope, with its context current.
class ExecAccess {
 public:
  explicit ExecAccess(const Graph& graph) : state_(graph.share()), scope_(state_->context), lock_(state_->mutex) {}

  ExecState* operator->() const noexcept { return state_.get(); }

 private:
  std::shared_ptr<ExecState> state_;
  ReleaseAfter release_;
  Blocking blocking_;
  // It refuses a forked child, where the lock may belong to a thread that is gone.
  ContextScope scope_;
  std::lock_guard<std::mutex> lock_;
};

std::shared_ptr<ExecState> create(const GraphDefinition& definition, const GraphCompleteOptions& options) {
  if (options.upload_stream) options.upload_stream->share();
  auto state = std::make_shared<ExecState>(GraphAccess::tree_of(definition).target(), options);
  const GraphAccess access(definition);
  const ContextScope scope(state->context);
  state->instantiate(definition);
  return state;
}

/// Each launch of a graph waits for the one before, so once this launch is over nothing uses what was replaced.
[[gnu::noinline]] void release_superseded(Owned& owned, CUstream stream) {
  auto batches = std::make_shared<std::vector<std::shared_ptr<Batch>>>();
  auto parcel = std::make_unique<Parcel>(batches);
  batches->swap(owned.superseded);
  if (api::cuLaunchHostFunc.unchecked(stream, queue_release, parcel.get()) == CUDA_SUCCESS) {
    std::ignore = parcel.release();
  } else {
    batches->swap(owned.superseded);
  }
}

/// Outside the graph's lock and with the GIL, since other libraries are asked for their streams.
[[gnu::noinline]] void order_launch(const Graph& graph, const Stream& stream) {
  const StreamRef target = stream.ref();
  const auto state = graph.share();
  const std::shared_ptr<LaunchOperands> operands = ExecAccess(graph)->launch_operands();
  const std::uint64_t exports = export_count;
  if (operands->order_launch(target)) return;
  const Blocking blocking;
  const std::lock_guard lock(state->mutex);
  if (state->operands == operands) state->unordered_at = exports;
}

[[noreturn, gnu::cold, gnu::noinline]] void refuse_launch(CUresult status) {
  const char* cause = "";
  if (status == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
    cause = "a Graph cannot be launched into a capture; embed its builder";
  if (status == CUDA_ERROR_INVALID_VALUE) {
    cause = "if the graph allocates, what its last launch left must be freed first, or set auto_free_on_launch";
  }
  api::cuGraphLaunch.fail(status, cause);
}

[[noreturn]] void refuse_node(CUresult status, const api::Symbol& call) {
  api::throw_status(status, call.name(),
                    status == CUDA_ERROR_INVALID_VALUE
                        ? "the node must be a kernel, memcpy or memset of the definition that was instantiated"
                        : "");
}

}  // namespace

Graph::Graph(const GraphDefinition& definition, const GraphCompleteOptions& options)
    : Graph(create(definition, options)) {}

Graph::Graph(const std::shared_ptr<ExecState>& state) noexcept : Handle(state, state.get()) {}

void Graph::launch(const Stream& stream) const {
  // Not copied: the Python face pins it, which costs less.
  ExecState* state = share().get();
  const StreamHome* home = stream.share()->direct();
  const StreamRef target = home ? home->ref : stream.ref();
  if (state->unordered_at != export_count) [[unlikely]] {
    order_launch(*this, stream);
  }
  const Blocking blocking;
  std::optional<ContextScope> scope;
  if (!home) scope.emplace(target.context);
  const std::lock_guard lock(state->mutex);
  Contents& contents = *state->contents;
  state->may_be_running.store(true, std::memory_order_relaxed);
  CUgraphExec exec = state->handle;
  if (const CUresult status = api::cuGraphLaunch.unchecked(exec ? exec : state->live_handle(), target.handle))
    refuse_launch(status);
  // Launches from the device are not ordered after this one.
  if (contents.owned->superseded.size() >= kMostSuperseded && !state->options.device_launch) [[unlikely]] {
    const ContextScope for_callback(target.context);
    release_superseded(*contents.owned, target.handle);
  }
}

void Graph::upload(const Stream& stream) const {
  const StreamRef target = stream.ref();
  const ExecAccess exec(*this);
  const ContextScope scope(target.context);
  api::cuGraphUpload(exec->live_handle(), target.handle);
}

void Graph::update(const GraphDefinition& definition) const {
  const ExecAccess exec(*this);
  exec->live_handle();
  std::optional<CUgraphExecUpdateResultInfo> refusal;
  {
    const GraphAccess access(definition);
    refusal = exec->try_update(definition);
  }
  if (!refusal) return;
  // A newer driver's reason may lie outside the enum.
  int reason = 0;
  std::memcpy(&reason, &refusal->result, sizeof reason);
  const auto old = exec->contents->snapshot->shape();
  throw GraphUpdateError(static_cast<GraphUpdateReason>(reason),
                         old ? first_difference(*old, Shape::of(definition), refusal->errorNode) : "",
                         find_node(definition, refusal->errorNode), find_node(definition, refusal->errorFromNode));
}

GraphUpdateOutcome Graph::update_or_instantiate(const GraphDefinition& definition) const {
  const ExecAccess exec(*this);
  const GraphAccess access(definition);
  if (exec->handle && !exec->try_update(definition)) return GraphUpdateOutcome::updated;
  exec->instantiate(definition);
  return GraphUpdateOutcome::reinstantiated;
}

void Graph::update(const GraphNode& node, const NodeParams& params) const {
  const ExecAccess exec(*this);
  const GraphAccess access(node.graph(), &params);
  const NodeState& state = access.state(node);
  NativeParams native(params, context_of(access.tree(), state), &node);
  native.check_replaces(state);
  auto batch = std::make_shared<Batch>(std::move(native.uses()));
  if (const auto* child = std::get_if<node::Child>(&params)) {
    std::vector<std::shared_ptr<const Batch>> inner;
    GraphAccess(child->graph).state().for_each([&](GraphState& graph) { graph.holdings.list_batches(inner); });
    for (const auto& each : inner) batch->insert(batch->end(), each->begin(), each->end());
  }

  const CUresult status = api::cuGraphExecNodeSetParams.unchecked(exec->live_handle(), state.handle, &native.get());
  if (status != CUDA_SUCCESS) native.fail(status, api::cuGraphExecNodeSetParams);
  Owned& owned = *exec->contents->owned;
  if (auto replaced = std::exchange(owned.current[state.handle], batch))
    owned.superseded.push_back(std::move(replaced));
  exec->forget_operands();
}

void Graph::set_enabled(const GraphNode& node, bool enabled) const {
  const ExecAccess exec(*this);
  const GraphAccess access(node.graph());
  const CUresult status = api::cuGraphNodeSetEnabled.unchecked(exec->live_handle(), access.state(node).handle, enabled);
  if (status != CUDA_SUCCESS) refuse_node(status, api::cuGraphNodeSetEnabled);
}

bool Graph::is_enabled(const GraphNode& node) const {
  const ExecAccess exec(*this);
  const GraphAccess access(node.graph());
  unsigned enabled = 0;
  const CUresult status =
      api::cuGraphNodeGetEnabled.unchecked(exec->live_handle(), access.state(node).handle, &enabled);
  if (status != CUDA_SUCCESS) refuse_node(status, api::cuGraphNodeGetEnabled);
  return enabled != 0;
}

std::string Graph::to_dot() const {
  const ExecAccess exec(*this);
  const auto shape = exec->contents->snapshot->shape();
  return draw(shape ? *shape : Shape());
}

CUgraphExec Graph::handle() const noexcept {
  if (is_closed()) return nullptr;
  share()->may_be_running = true;
  return share()->handle;
}

Argument to_argument(const Graph& graph) {
  if (!graph.share()->options.device_launch) {
    throw ValueError("a kernel can launch only a Graph that was completed with device_launch");
  }
  Argument argument = Argument::of_pointer(reinterpret_cast<std::uintptr_t>(graph.handle()));
  argument.operand.keep(graph);
  return argument;
}

}  // namespace cupola
