#include "graph/state.hpp"

#include "api/explained.hpp"
#include "cupola/runtime/host_callback.hpp"
#include "cupola/support/text.hpp"
#include "graph/summary.hpp"

namespace cupola {
namespace {

template <class Query>
void list_neighbours(const Query& query, CUgraphNode node, std::vector<CUgraphNode>& nodes,
                     std::vector<CUgraphEdgeData>& data) {
  std::size_t count = 0;
  query(node, nullptr, nullptr, &count);
  nodes.resize(count);
  data.resize(count);
  if (count > 0) query(node, nodes.data(), data.data(), &count);
}

}  // namespace

void GraphState::for_each(const std::function<void(GraphState&)>& visit) {
  visit(*this);
  for (const auto& entry : parents) {
    for (const auto& body : entry.second->bodies) body->for_each(visit);
  }
}

UsesByNode GraphState::all_uses() {
  UsesByNode all;
  for_each([&](const GraphState& graph) { graph.resources.append_to(all); });
  return all;
}

void GraphState::invalidate() {
  for_each([](GraphState& graph) {
    graph.valid = false;
    graph.resources.clear();
  });
}

std::shared_ptr<GraphTree> GraphTree::create(CUgraph handle, std::optional<Context> context) {
  return {new GraphTree(handle, std::move(context)),
          [](GraphTree* tree) { HostCallback::drop(std::shared_ptr<GraphTree>(tree)); }};
}

GraphTree::GraphTree(CUgraph handle, std::optional<Context> context)
    : root(std::make_shared<GraphState>(handle)), context(std::move(context)) {}

GraphTree::~GraphTree() {
  const ReleaseOnExit release;
  root->invalidate();
  if (!owned || must_leak) return;
  const Blocking blocking;
  api::cuGraphDestroy.release(owned);
}

Context GraphTree::target() const { return context ? *context : Device::current().context(); }

void GraphTree::attach_if_exposed(GraphState& graph) const {
  if (exposed) graph.for_each([](GraphState& each) { each.resources.attach(each.handle); });
}

void GraphTree::discard() {
  root->for_each([](GraphState& graph) { graph.resources.detach(graph.handle); });
  root->invalidate();
}

void GraphTree::will_change() {
  for (; !snapshots.empty(); snapshots.pop_back()) {
    if (const auto snapshot = snapshots.back().lock()) snapshot->summary();
  }
}

GraphAccess::GraphAccess(const GraphDefinition& graph, const NodeParams* params)
    : graph_(graph), lock_(graph_.tree_->mutex, std::defer_lock) {
  // The lock may belong to a thread that did not come along.
  if (process::forked()) api::cuCtxGetCurrent.fail(CUDA_ERROR_NOT_INITIALIZED);
  const auto* child = params ? std::get_if<node::Child>(params) : nullptr;
  if (child && child->graph.tree_ != graph_.tree_) {
    child_lock_ = {child->graph.tree_->mutex, std::defer_lock};
    std::lock(lock_, child_lock_);
  } else {
    lock_.lock();
  }
}

GraphState& GraphAccess::state() const {
  if (!graph_.is_valid()) {
    throw StateError(
        "this GraphDefinition is no longer valid: its node was destroyed or replaced, or its capture failed");
  }
  return *graph_.state_;
}

NodeState& GraphAccess::state(const GraphNode& node) const {
  state();
  if (node.state_->destroyed) throw StateError("this GraphNode has been destroyed");
  if (node.graph_ != graph_) api::throw_explained(ValueError("the nodes must belong to the same graph"));
  if (!node.state_->handle) throw ValueError("a graph's entry is not one of its nodes");
  return *node.state_;
}

GraphState& GraphAccess::finished() const {
  GraphState& graph = state();
  if (tree().open_captures > 0) {
    throw StateError("part of this graph is still being captured; call end_building() on each of its builders");
  }
  return graph;
}

void GraphAccess::check_independent(const NodeParams& params) const {
  const auto* child = std::get_if<node::Child>(&params);
  if (!child || child->graph.tree_ != graph_.tree_) return;
  api::cuGraphAddNode.fail(
      CUDA_ERROR_INVALID_VALUE,
      "a child graph cannot come from the graph that it goes into, or from around or within that; pass a clone()");
}

void GraphAccess::keep(CUgraphNode node, std::vector<Use> uses) const {
  GraphState& graph = state();
  graph.resources.add(node, std::move(uses), tree().exposed ? graph.handle : nullptr);
}

GraphNode GraphAccess::wrap(CUgraphNode handle) const {
  auto& nodes = state().nodes;
  if (const auto known = nodes.find(handle); known != nodes.end()) return {graph_, known->second};
  auto node = std::make_shared<NodeState>();
  node->handle = handle;
  node->type = type_of(handle);
  return {graph_, nodes[handle] = std::move(node)};
}

std::shared_ptr<GraphState> adopt_clone(GraphState& source, CUgraph clone) {
  auto state = std::make_shared<GraphState>(clone);
  state->resources = source.resources.for_clone(clone);
  for (const auto& [handle, parent] : source.parents) {
    // Where the driver cannot match a node, the clone still holds what it uses, but only as a whole.
    auto node = std::make_shared<NodeState>();
    CUgraph body = nullptr;
    if (api::cuGraphNodeFindInClone.unchecked(&node->handle, handle, clone) != CUDA_SUCCESS ||
        api::cuGraphChildGraphNodeGetGraph.unchecked(node->handle, &body) != CUDA_SUCCESS) {
      continue;
    }
    node->type = NodeType::child;
    node->bodies = {adopt_clone(*parent->bodies.front(), body)};
    state->parents[node->handle] = node.get();
    state->nodes[node->handle] = node;
  }
  return state;
}

std::vector<CUgraphNode> list_nodes(CUgraph graph) {
  std::size_t count = 0;
  api::cuGraphGetNodes(graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) api::cuGraphGetNodes(graph, nodes.data(), &count);
  return nodes;
}

NodeType type_of(CUgraphNode node) {
  CUgraphNodeType type{};
  api::cuGraphNodeGetType(node, &type);
  return static_cast<NodeType>(type);
}

Edges Edges::of(CUgraph graph) {
  std::size_t count = 0;
  api::cuGraphGetEdges(graph, nullptr, nullptr, nullptr, &count);
  Edges edges{std::vector<CUgraphNode>(count), std::vector<CUgraphNode>(count), std::vector<CUgraphEdgeData>(count)};
  if (count > 0) api::cuGraphGetEdges(graph, edges.from.data(), edges.to.data(), edges.data.data(), &count);
  return edges;
}

Edges Edges::into(CUgraphNode node) {
  Edges edges;
  list_neighbours(api::cuGraphNodeGetDependencies, node, edges.from, edges.data);
  edges.to.assign(edges.from.size(), node);
  return edges;
}

Edges Edges::out_of(CUgraphNode node) {
  Edges edges;
  list_neighbours(api::cuGraphNodeGetDependentNodes, node, edges.to, edges.data);
  edges.from.assign(edges.to.size(), node);
  return edges;
}

void Edges::add(CUgraphNode start, CUgraphNode end, CUgraphEdgeData kind) {
  from.push_back(start);
  to.push_back(end);
  data.push_back(kind);
}

}  // namespace cupola
