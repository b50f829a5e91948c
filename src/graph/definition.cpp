#include "cupola/graph/definition.hpp"

#include <fcntl.h>

#include <unordered_set>

#include "api/explained.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/host.hpp"
#include "graph/native_params.hpp"
#include "graph/summary.hpp"

namespace cupola {
namespace {

GraphDefinition own(CUgraph handle, std::optional<Context> context) {
  auto tree = GraphTree::create(handle, std::move(context));
  tree->owned = handle;
  return {tree, tree->root};
}

GraphDefinition create(std::optional<Context> context) {
  CUgraph handle = nullptr;
  const ContextScope scope(context ? *context : Device::current().context());
  const Blocking blocking;
  api::cuGraphCreate(&handle, 0);
  return own(handle, std::move(context));
}

}  // namespace

GraphNode GraphAccess::add(const NodeParams& params, std::span<const CUgraphNode> after,
                           const CUgraphEdgeData* data) const {
  GraphState& graph = state();
  check_independent(params);
  auto node = std::make_shared<NodeState>();
  node->context = tree().target();
  NativeParams native(params, *node->context);
  node->type = static_cast<NodeType>(native.get().type);
  tree().will_change();

  const CUresult status =
      api::cuGraphAddNode.unchecked(&node->handle, graph.handle, after.empty() ? nullptr : after.data(),
                                    after.empty() ? nullptr : data, after.size(), &native.get());
  if (status != CUDA_SUCCESS) native.fail(status, api::cuGraphAddNode);
  keep(node->handle, std::move(native.uses()));
  graph.nodes[node->handle] = node;
  set_launch_attributes(node->handle, params);

  if (const auto* child = std::get_if<node::Child>(&params)) {
    node->bodies = {adopt_clone(*child->graph.state_, read_bodies(node->handle, node->type).front())};
  } else if (const auto* conditional = std::get_if<node::Conditional>(&params)) {
    node->saved_params = std::make_unique<NodeParams>(params);
    for (CUgraph body : std::span(native.get().conditional.phGraph_out, conditional->branches)) {
      node->bodies.push_back(std::make_shared<GraphState>(body));
    }
  }
  if (!node->bodies.empty()) graph.parents[node->handle] = node.get();
  for (const auto& body : node->bodies) tree().attach_if_exposed(*body);
  return {graph_, std::move(node)};
}

GraphDefinition::GraphDefinition() : GraphDefinition(create(std::nullopt)) {}

GraphDefinition::GraphDefinition(const Device& device) : GraphDefinition(create(device.context())) {}

GraphNode GraphDefinition::add(const NodeParams& params, std::span<const GraphNode> after) const {
  const GraphAccess access(*this, &params);
  std::vector<CUgraphNode> handles;
  std::unordered_set<CUgraphNode> seen;
  for (const GraphNode& node : after) {
    if (node.graph() == *this && !GraphAccess::state_of(node).handle) continue;
    CUgraphNode handle = access.state(node).handle;
    if (after.size() == 1 || seen.insert(handle).second) handles.push_back(handle);
  }
  return access.add(params, handles, nullptr);
}

GraphNode GraphDefinition::entry() const {
  const GraphAccess access(*this);
  auto& entry = access.state().entry;
  if (!entry) entry = std::make_shared<NodeState>();
  return {*this, entry};
}

GraphCondition GraphDefinition::create_condition(std::optional<unsigned> default_value) const {
  const GraphAccess access(*this);
  const Context context = access.tree().target();
  const ContextScope scope(context);
  CUgraphConditionalHandle handle = 0;
  api::cuGraphConditionalHandleCreate(&handle, access.state().handle, context.handle(), default_value.value_or(0),
                                      default_value ? CU_GRAPH_COND_ASSIGN_DEFAULT : 0);
  return {handle};
}

GraphDefinition GraphDefinition::clone() const {
  const GraphAccess access(*this);
  const ContextScope scope(access.tree().target());
  CUgraph handle = nullptr;
  const CUresult status = api::cuGraphClone.unchecked(&handle, access.finished().handle);
  if (status == CUDA_ERROR_NOT_SUPPORTED) {
    api::cuGraphClone.fail(status, "a graph with conditional, allocation or free nodes cannot be cloned");
  }
  if (status != CUDA_SUCCESS) api::cuGraphClone.fail(status);
  GraphDefinition copy = own(handle, access.tree().context);
  copy.state_ = copy.tree_->root = adopt_clone(access.state(), handle);
  return copy;
}

std::vector<GraphNode> GraphDefinition::nodes() const {
  const GraphAccess access(*this);
  std::vector<GraphNode> nodes;
  for (CUgraphNode handle : list_nodes(access.state().handle)) nodes.push_back(access.wrap(handle));
  return nodes;
}

std::vector<std::pair<GraphNode, GraphNode>> GraphDefinition::edges() const {
  const GraphAccess access(*this);
  const Edges found = Edges::of(access.state().handle);
  std::vector<std::pair<GraphNode, GraphNode>> edges;
  edges.reserve(found.from.size());
  for (std::size_t i = 0; i < found.from.size(); ++i)
    edges.emplace_back(access.wrap(found.from[i]), access.wrap(found.to[i]));
  return edges;
}

std::string GraphDefinition::to_dot() const { return draw(GraphSummary::of(*this)); }

void GraphDefinition::debug_dot_print(const std::filesystem::path& path, unsigned flags) const {
  const GraphAccess access(*this);
  const ContextScope scope(access.tree().target());
  const CUresult status = api::cuGraphDebugDotPrint.unchecked(access.state().handle, path.c_str(), flags);
  if (status == CUDA_SUCCESS) return;
  // The driver does not say why a file cannot be written.
  try {
    FileDescriptor::open(path, O_WRONLY | O_CREAT);
  } catch (const FileError& error) {
    api::throw_explained(error, status);
  }
  api::cuGraphDebugDotPrint.fail(status);
}

bool GraphDefinition::is_valid() const noexcept { return state_->valid; }

std::uintptr_t GraphDefinition::address() const noexcept {
  return is_valid() ? reinterpret_cast<std::uintptr_t>(state_->handle) : 0;
}

unsigned GraphDefinition::driver_id() const {
  const GraphAccess access(*this);
  unsigned id = 0;
  api::cuGraphGetId(access.state().handle, &id);
  return id;
}

CUgraph GraphDefinition::handle() const {
  const GraphAccess access(*this);
  if (!is_valid()) return nullptr;
  if (!tree_->exposed) tree_->root->for_each([](GraphState& graph) { graph.resources.attach(graph.handle); });
  tree_->exposed = true;
  return state_->handle;
}

}  // namespace cupola
