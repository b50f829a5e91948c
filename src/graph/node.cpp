#include <unordered_set>

#include "cupola/support/text.hpp"
#include "graph/native_params.hpp"
#include "graph/summary.hpp"

namespace cupola {
namespace {

/// Throws for a failure to remove a node or an edge.
void check_removal(CUresult status, const api::Symbol& call) {
  if (status == CUDA_SUCCESS) return;
  const bool refused = status == CUDA_ERROR_NOT_SUPPORTED || status == CUDA_ERROR_INVALID_VALUE;
  api::throw_status(status, call.name(),
                    refused ? "nothing can be removed from a graph with allocation or free nodes" : "");
}

std::vector<GraphNode> neighbours(const GraphNode& node, bool forward) {
  const GraphAccess access(node.graph());
  std::vector<GraphNode> nodes;
  if (!node.handle()) return nodes;
  const std::vector<CUgraphNode> handles = forward ? Edges::out_of(node.handle()).to : Edges::into(node.handle()).from;
  nodes.reserve(handles.size());
  for (CUgraphNode handle : handles) nodes.push_back(access.wrap(handle));
  return nodes;
}

void edit_edges(const GraphNode& node, bool forward, GraphNode::Edit edit, std::span<const GraphNode> others) {
  using Edit = GraphNode::Edit;
  const GraphAccess access(node.graph());
  CUgraphNode self = access.state(node).handle;
  std::vector<CUgraphNode> named;
  for (const GraphNode& other : others)
    named.push_back(edit == Edit::remove ? other.handle() : access.state(other).handle);

  // To add or remove one edge of a hub, asking the other end keeps building linear.
  const bool ask_other =
      edit != Edit::replace && others.size() == 1 && named[0] && others[0].graph() == node.graph() && forward;
  const Edges present = ask_other ? Edges::into(named[0]) : forward ? Edges::out_of(self) : Edges::into(self);
  const std::unordered_set<CUgraphNode> is_named(named.begin(), named.end());
  std::unordered_set<CUgraphNode> linked;
  Edges stale;
  for (std::size_t i = 0; i < present.from.size(); ++i) {
    if ((forward ? present.from[i] : present.to[i]) != self) continue;
    CUgraphNode other = forward ? present.to[i] : present.from[i];
    linked.insert(other);
    if (edit != Edit::add && is_named.contains(other) == (edit == Edit::remove)) {
      stale.add(present.from[i], present.to[i], present.data[i]);
    }
  }
  Edges fresh;
  for (CUgraphNode other : named) {
    if (edit == Edit::remove || !linked.insert(other).second) continue;
    if (other == self) api::cuGraphAddDependencies.fail(CUDA_ERROR_INVALID_VALUE, "a node cannot depend on itself");
    fresh.add(forward ? self : other, forward ? other : self);
  }

  // Removal goes first, as it is what the driver may refuse.
  access.tree().will_change();
  CUgraph graph = access.state().handle;
  if (!stale.from.empty()) {
    check_removal(api::cuGraphRemoveDependencies.unchecked(graph, stale.from.data(), stale.to.data(), stale.data.data(),
                                                           stale.from.size()),
                  api::cuGraphRemoveDependencies);
  }
  if (!fresh.from.empty())
    api::cuGraphAddDependencies(graph, fresh.from.data(), fresh.to.data(), nullptr, fresh.from.size());
}

/// A node's numbers, with nothing that would keep an owner or the graph alive.
NodeParams params_without_owners(const NodeState& node) {
  if (node.saved_params) return *node.saved_params;
  if (node.type != NodeType::kernel) return read_params(node.handle, node.type, {});
  CUDA_KERNEL_NODE_PARAMS native{};
  api::cuGraphKernelNodeGetParams(node.handle, &native);
  return node::Launch{read_config(node.handle, native)};
}

void forget_bodies(GraphState& graph, NodeState& node) {
  for (const auto& body : node.bodies) body->invalidate();
  graph.parents.erase(node.handle);
}

}  // namespace

GraphNode GraphNode::then(const NodeParams& params) const { return graph_.add(params, {this, 1}); }

NodeParams GraphNode::params() const {
  const GraphAccess access(graph_);
  if (state_->type == NodeType::child) return node::Child{bodies().front()};
  if (state_->saved_params) return *state_->saved_params;
  if (!state_->handle) return node::Empty{};
  return read_params(access.state(*this).handle, state_->type, access.state().resources.of(state_->handle));
}

void GraphNode::update(const NodeParams& params) const {
  const GraphAccess access(graph_, &params);
  NodeState& node = access.state(*this);
  GraphState& graph = access.state();
  const auto* child = std::get_if<node::Child>(&params);
  access.check_independent(params);
  NativeParams native(params, context_of(access.tree(), node), this);
  native.check_replaces(node);
  access.tree().will_change();

  const CUresult status = api::cuGraphNodeSetParams.unchecked(node.handle, &native.get());
  if (status != CUDA_SUCCESS) native.fail(status, api::cuGraphNodeSetParams);
  graph.resources.remove(graph.handle, node.handle);
  access.keep(node.handle, std::move(native.uses()));
  set_launch_attributes(node.handle, params);
  if (child) {
    forget_bodies(graph, node);
    node.bodies.clear();
    node.bodies = {adopt_clone(GraphAccess(child->graph).state(), read_bodies(node.handle, node.type).front())};
    graph.parents[node.handle] = &node;
    access.tree().attach_if_exposed(*node.bodies.front());
  }
}

void GraphNode::destroy() const {
  const GraphAccess access(graph_);
  if (!handle()) return;
  GraphState& graph = access.finished();
  auto saved_params = std::make_unique<NodeParams>(params_without_owners(*state_));
  access.tree().will_change();
  check_removal(api::cuGraphDestroyNode.unchecked(state_->handle), api::cuGraphDestroyNode);
  state_->destroyed = true;
  state_->saved_params = std::move(saved_params);
  forget_bodies(graph, *state_);
  graph.resources.remove(graph.handle, state_->handle);
  graph.nodes.erase(state_->handle);
}

std::vector<GraphNode> GraphNode::predecessors() const { return neighbours(*this, false); }

std::vector<GraphNode> GraphNode::successors() const { return neighbours(*this, true); }

void GraphNode::edit_predecessors(Edit edit, std::span<const GraphNode> nodes) const {
  edit_edges(*this, false, edit, nodes);
}

void GraphNode::edit_successors(Edit edit, std::span<const GraphNode> nodes) const {
  edit_edges(*this, true, edit, nodes);
}

std::vector<GraphDefinition> GraphNode::bodies() const {
  const GraphAccess access(graph_);
  if (state_->bodies.empty() && (type() == NodeType::child || type() == NodeType::conditional)) {
    for (CUgraph body : read_bodies(access.state(*this).handle, type())) {
      state_->bodies.push_back(std::make_shared<GraphState>(body));
      access.state().parents[state_->handle] = state_.get();
    }
  }
  std::vector<GraphDefinition> graphs;
  graphs.reserve(state_->bodies.size());
  for (const auto& body : state_->bodies) graphs.push_back(access.wrap(body));
  return graphs;
}

NodeType GraphNode::type() const noexcept { return state_->type; }

std::string GraphNode::describe() const {
  const GraphAccess access(graph_);
  if (!state_->handle) return "entry";
  return is_valid() ? NodeSummary::of(*this).label() : concat("destroyed ", name_of(type()));
}

bool GraphNode::is_valid() const noexcept { return !state_->destroyed && graph_.is_valid(); }

unsigned GraphNode::local_id() const {
  const GraphAccess access(graph_);
  if (!handle()) throw StateError("only a node that is in a graph has an id");
  unsigned id = 0;
  api::cuGraphNodeGetLocalId(handle(), &id);
  return id;
}

std::uint64_t GraphNode::tools_id() const {
  const GraphAccess access(graph_);
  if (!handle()) throw StateError("only a node that is in a graph has an id");
  unsigned long long id = 0;
  api::cuGraphNodeGetToolsId(handle(), &id);
  return id;
}

CUgraphNode GraphNode::handle() const noexcept { return is_valid() ? state_->handle : nullptr; }

}  // namespace cupola
