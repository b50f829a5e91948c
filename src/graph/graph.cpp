#include "cupola/graph/graph.hpp"

#include <cstring>

#include "api/recent_launches.hpp"
#include "cupola/memory/buffer.hpp"
#include "cupola/runtime/recording.hpp"
#include "cupola/support/text.hpp"
#include "graph/executable.hpp"
#include "graph/native_params.hpp"
#include "memory/home_streams.hpp"
#include "memory/thread_watch.hpp"
#include "runtime/release_queue.hpp"
#include "runtime/stream_state.hpp"
#include "runtime/stream_watch.hpp"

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
  ReleaseOnExit release_;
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
void release_superseded(ExecResources& resources, const StreamRef& stream) {
  auto old = std::make_shared<std::vector<SharedUses>>(std::exchange(resources.superseded, {}));
  try {
    const ContextScope scope(stream.context);
    release_after_stream(stream.handle, old);
  } catch (const Error&) {
    // The launch is queued, and the next one tries again.
    resources.superseded.swap(*old);
  }
  // This may be the last reference by now, and the graph is locked.
  release_later(std::move(old));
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

/// Launches and returns null, unless the graph has operands other than `ordered` that the stream must be ordered
/// against first. That needs the GIL and so cannot be done under the lock, since other libraries are asked.
std::shared_ptr<LaunchOperands> try_launch(ExecState& state, const StreamRef& stream, bool needs_context,
                                           const LaunchOperands* ordered) {
  const Blocking blocking;
  std::optional<ContextScope> scope;
  if (needs_context) scope.emplace(stream.context);
  const std::lock_guard lock(state.mutex);
  if (state.home_epoch != ordering_epoch || !is_same_stream(state.home, stream)) {
    const auto& operands = state.launch_operands();
    if (operands.get() != ordered && !operands->empty()) return operands;
  }
  state.may_be_running.store(true, std::memory_order_relaxed);
  if (const CUresult status = api::cuGraphLaunch.unchecked(state.live_handle(), stream.handle)) refuse_launch(status);
  api::note_launch("a graph");
  // Launches from the device are not ordered after this one.
  if (state.resources->superseded.size() >= kMostSuperseded && !state.options.device_launch) {
    release_superseded(*state.resources, stream);
  }
  return nullptr;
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
  recording::admit("the launch of another graph");
  const auto state = share();
  const StreamHome* direct = stream.share()->direct();
  const StreamRef target = direct ? direct->ref : stream.ref();
  StreamWatch::note(target, &stream);
  const std::uint64_t epoch = ordering_epoch;
  std::shared_ptr<LaunchOperands> operands;
  // It goes round again where another thread has updated the graph meanwhile.
  while (auto pending = try_launch(*state, target, !direct, operands.get())) {
    operands = std::move(pending);
    operands->before_launch(target);
  }
  if (!operands || !operands->after_launch(stream, target)) return;
  const Blocking blocking;
  const std::lock_guard lock(state->mutex);
  if (state->operands != operands) return;
  state->home = target;
  state->home_epoch = epoch;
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
  std::optional<CUgraphExecUpdateResultInfo> failure;
  {
    const GraphAccess access(definition);
    failure = exec->try_update(definition);
  }
  if (!failure) return;
  // A newer driver's reason may lie outside the enum.
  int reason = 0;
  std::memcpy(&reason, &failure->result, sizeof reason);
  const auto old = exec->snapshot->summary();
  throw GraphUpdateError(static_cast<GraphUpdateReason>(reason),
                         old ? first_difference(*old, GraphSummary::of(definition), failure->errorNode) : "",
                         find_node(definition, failure->errorNode), find_node(definition, failure->errorFromNode));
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
  auto uses = std::make_shared<std::vector<Use>>(std::move(native.uses()));
  if (const auto* child = std::get_if<node::Child>(&params)) {
    for (const auto& [inner, each] : GraphAccess(child->graph).state().all_uses()) {
      uses->insert(uses->end(), each->begin(), each->end());
    }
  }

  const CUresult status = api::cuGraphExecNodeSetParams.unchecked(exec->live_handle(), state.handle, &native.get());
  if (status != CUDA_SUCCESS) native.fail(status, api::cuGraphExecNodeSetParams);
  ExecResources& resources = *exec->resources;
  if (auto replaced = std::exchange(resources.updated[state.handle], std::move(uses)))
    resources.superseded.push_back(std::move(replaced));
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
  const auto summary = exec->snapshot->summary();
  return draw(summary ? *summary : GraphSummary());
}

unsigned Graph::driver_id() const {
  unsigned id = 0;
  api::cuGraphExecGetId(share()->handle, &id);
  return id;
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
