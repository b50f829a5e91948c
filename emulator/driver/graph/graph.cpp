// Graph definitions and their edges.

#include "driver/graph/graph.hpp"

#include <algorithm>
#include <fstream>
#include <set>
#include <utility>

#include "cupola/support/text.hpp"

namespace cupola::emulator::driver {
namespace {

void connect(CUgraphNode from, CUgraphNode to) {
  get<Node>(from).after.push_back(to);
  get<Node>(to).before.push_back(from);
}

CUgraphNode place(CUgraph graph, Work work) {
  const auto node = std::make_shared<Node>();
  node->graph = graph;
  node->work = std::move(work);
  const auto handle = add<CUgraphNode>(nullptr, node);
  get<Graph>(graph).nodes[handle] = node.get();
  node->local_id = get<Graph>(graph).nodes_made++;
  get<Graph>(graph).has_memory_nodes |= node->work.memory != nullptr;
  return handle;
}

CUgraph clone_graph(CUgraph source, CUgraph parent) {
  require(!is_unique(source), CUDA_ERROR_NOT_SUPPORTED);
  const Graph& original = get<Graph>(source);
  const auto handle = create_graph(parent);
  Graph& clone = get<Graph>(handle);
  clone.references = original.references;
  for (const auto& [id, node] : original.nodes) {
    Node& copy = get<Node>(clone.clones[id] = place(handle, node->work));
    for (CUgraph body : node->bodies) copy.bodies.push_back(copy.work.params.graph.graph = clone_graph(body, handle));
  }
  for (const auto& [id, node] : original.nodes) {
    for (CUgraphNode from : node->before) connect(clone.clones[from], clone.clones[id]);
  }
  return handle;
}

void remove_node(CUgraphNode handle) {
  for (CUgraph body : get<Node>(handle).bodies) destroy_graph(body);
  remove_object(handle);
}

/// With no `out` it gives the count.
void give(const std::vector<CUgraphNode>& nodes, CUgraphNode* out, CUgraphEdgeData* data, std::size_t* count) {
  const std::size_t room = deref(count);
  *count = out ? std::min(room, nodes.size()) : nodes.size();
  if (out) std::fill(std::copy_n(nodes.begin(), *count, out), out + room, nullptr);
  if (out && data) std::fill_n(data, room, CUgraphEdgeData{});
}

}  // namespace

CUgraph create_graph(CUgraph parent) {
  const auto graph = std::make_shared<Graph>();
  graph->parent = parent;
  return add<CUgraph>(parent ? nullptr : "graph", graph);
}

void destroy_graph(CUgraph handle) {
  for (const auto& entry : get<Graph>(handle).nodes) remove_node(entry.first);
  remove_object(handle);
}

bool is_unique(CUgraph handle) {
  const Graph& graph = get<Graph>(handle);
  return graph.has_memory_nodes ||
         std::ranges::any_of(graph.nodes, [](const auto& entry) { return entry.second->work.condition != nullptr; });
}

void require_plain_edges(const CUgraphEdgeData* data, std::size_t count) {
  for (std::size_t i = 0; data && i < count; ++i) {
    if (data[i].from_port || data[i].to_port || data[i].type) unsupported("programmatic dependencies in graphs");
  }
}

CUgraphNode add_node(CUgraph graph, const CUgraphNode* before, std::size_t count, CUgraphNodeParams& params,
                     std::span<const CUlaunchAttribute> attributes) {
  get<Graph>(graph);
  require((before || count == 0) && std::set(before, before + count).size() == count);
  for (std::size_t i = 0; i < count; ++i) require(before[i] && get<Node>(before[i]).graph == graph);
  Work work = make_work(params, attributes);
  std::vector<CUgraph> bodies;
  if (params.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    if (params.graph.ownership != CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE) unsupported("moving a graph into another");
    bodies = {work.params.graph.graph = clone_graph(params.graph.graph, graph)};
  }
  while (work.condition && bodies.size() < params.conditional.size) bodies.push_back(create_graph(graph));
  if (params.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) params.alloc.dptr = work.params.alloc.dptr;
  const auto handle = place(graph, std::move(work));
  Node& node = get<Node>(handle);
  node.bodies = bodies;
  if (node.work.condition)
    params.conditional.phGraph_out = node.work.params.conditional.phGraph_out = node.bodies.data();
  for (std::size_t i = 0; i < count; ++i) connect(before[i], handle);
  return handle;
}

void set_node_params(CUgraphNode handle, const CUgraphNodeParams& params) {
  Node& node = get<Node>(handle);
  require(params.type == node.work.params.type && !node.work.memory && !node.work.condition);
  Work work = make_work(params, node.work.attributes);
  if (params.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    work.params.graph.graph = clone_graph(params.graph.graph, node.graph);
    destroy_graph(std::exchange(node.bodies[0], work.params.graph.graph));
  }
  node.work = std::move(work);
}

DRIVER_FUNCTION(cuGraphCreate, 10000, CUgraph* graph, unsigned flags) {
  require(graph && flags == 0);
  *graph = create_graph();
}

DRIVER_FUNCTION(cuGraphDestroy, 10000, CUgraph graph) {
  if (get<Graph>(graph).parent || is_being_captured(graph)) misuse("the graph is not the caller's to destroy");
  destroy_graph(graph);
}

DRIVER_FUNCTION(cuGraphClone, 10000, CUgraph* clone, CUgraph graph) {
  require(clone != nullptr);
  *clone = clone_graph(graph, nullptr);
}

DRIVER_FUNCTION(cuGraphNodeFindInClone, 10000, CUgraphNode* found, CUgraphNode original, CUgraph clone) {
  get<Node>(original);
  require(get<Graph>(clone).clones.contains(original));
  deref(found) = get<Graph>(clone).clones[original];
}

DRIVER_FUNCTION(cuGraphAddNode, 12030, CUgraphNode* node, CUgraph graph, const CUgraphNode* before,
                const CUgraphEdgeData* data, std::size_t count, CUgraphNodeParams* params) {
  require(node != nullptr);
  require_plain_edges(data, count);
  *node = add_node(graph, before, count, deref(params));
}

DRIVER_FUNCTION(cuGraphAddNode, 12020, CUgraphNode* node, CUgraph graph, const CUgraphNode* before, std::size_t count,
                CUgraphNodeParams* params) {
  cuGraphAddNode_12030(node, graph, before, nullptr, count, params);
}

DRIVER_FUNCTION(cuGraphDestroyNode, 10000, CUgraphNode handle) {
  const Node& node = get<Node>(handle);
  require(!get<Graph>(node.graph).has_memory_nodes, CUDA_ERROR_NOT_SUPPORTED);
  for (CUgraphNode other : node.before) std::erase(get<Node>(other).after, handle);
  for (CUgraphNode other : node.after) std::erase(get<Node>(other).before, handle);
  get<Graph>(node.graph).nodes.erase(handle);
  remove_node(handle);
}

DRIVER_FUNCTION(cuGraphNodeGetContainingGraph, 13010, CUgraphNode node, CUgraph* graph) {
  deref(graph) = get<Node>(node).graph;
}

DRIVER_FUNCTION(cuGraphGetNodes, 10000, CUgraph graph, CUgraphNode* out, std::size_t* count) {
  std::vector<CUgraphNode> nodes;
  for (const auto& entry : get<Graph>(graph).nodes) nodes.push_back(entry.first);
  give(nodes, out, nullptr, count);
}

DRIVER_FUNCTION(cuGraphGetRootNodes, 10000, CUgraph graph, CUgraphNode* out, std::size_t* count) {
  std::vector<CUgraphNode> roots;
  for (const auto& [handle, node] : get<Graph>(graph).nodes) {
    if (node->before.empty()) roots.push_back(handle);
  }
  give(roots, out, nullptr, count);
}

DRIVER_FUNCTION(cuGraphGetEdges, 12030, CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data,
                std::size_t* count) {
  std::vector<CUgraphNode> starts;
  std::vector<CUgraphNode> ends;
  for (const auto& [handle, node] : get<Graph>(graph).nodes) {
    starts.insert(starts.end(), node->before.begin(), node->before.end());
    ends.resize(starts.size(), handle);
  }
  require((from == nullptr) == (to == nullptr));
  std::size_t room = deref(count);
  give(starts, from, nullptr, &room);
  give(ends, to, data, count);
}

DRIVER_FUNCTION(cuGraphGetEdges, 10000, CUgraph graph, CUgraphNode* from, CUgraphNode* to, std::size_t* count) {
  cuGraphGetEdges_12030(graph, from, to, nullptr, count);
}

DRIVER_FUNCTION(cuGraphNodeGetDependencies, 12030, CUgraphNode node, CUgraphNode* out, CUgraphEdgeData* data,
                std::size_t* count) {
  give(get<Node>(node).before, out, data, count);
}

DRIVER_FUNCTION(cuGraphNodeGetDependencies, 10000, CUgraphNode node, CUgraphNode* out, std::size_t* count) {
  give(get<Node>(node).before, out, nullptr, count);
}

DRIVER_FUNCTION(cuGraphNodeGetDependentNodes, 12030, CUgraphNode node, CUgraphNode* out, CUgraphEdgeData* data,
                std::size_t* count) {
  give(get<Node>(node).after, out, data, count);
}

DRIVER_FUNCTION(cuGraphNodeGetDependentNodes, 10000, CUgraphNode node, CUgraphNode* out, std::size_t* count) {
  give(get<Node>(node).after, out, nullptr, count);
}

DRIVER_FUNCTION(cuGraphAddDependencies, 12030, CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                const CUgraphEdgeData* data, std::size_t count) {
  require(count == 0 || (from && to));
  require_plain_edges(data, count);
  for (std::size_t i = 0; i < count; ++i) {
    require(from[i] && to[i] && from[i] != to[i] && get<Node>(from[i]).graph == graph);
    require(get<Node>(to[i]).graph == graph && !std::ranges::count(get<Node>(to[i]).before, from[i]));
  }
  for (std::size_t i = 0; i < count; ++i) connect(from[i], to[i]);
}

DRIVER_FUNCTION(cuGraphAddDependencies, 10000, CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                std::size_t count) {
  cuGraphAddDependencies_12030(graph, from, to, nullptr, count);
}

DRIVER_FUNCTION(cuGraphRemoveDependencies, 12030, CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                const CUgraphEdgeData*, std::size_t count) {
  require(count == 0 || (from && to));
  require(!get<Graph>(graph).has_memory_nodes, CUDA_ERROR_NOT_SUPPORTED);
  for (std::size_t i = 0; i < count; ++i) {
    require(std::erase(get<Node>(to[i]).before, from[i]) && std::erase(get<Node>(from[i]).after, to[i]));
  }
}

DRIVER_FUNCTION(cuGraphRemoveDependencies, 10000, CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                std::size_t count) {
  cuGraphRemoveDependencies_12030(graph, from, to, nullptr, count);
}

/// A handle lasts as long as the process, since a kernel of any instance may hold its number.
DRIVER_FUNCTION(cuGraphConditionalHandleCreate, 12030, CUgraphConditionalHandle* handle, CUgraph graph,
                CUcontext context, unsigned value, unsigned flags) {
  get<Graph>(graph);
  or_current(context);
  const auto condition = std::make_shared<Condition>();
  if (flags & CU_GRAPH_COND_ASSIGN_DEFAULT) condition->initial = value;
  require(handle != nullptr);
  *handle = as_number(add_object(nullptr, condition));
}

DRIVER_FUNCTION(cuGraphDebugDotPrint, 11030, CUgraph graph, const char* path, unsigned flags) {
  const Graph& own = get<Graph>(graph);
  std::ofstream file(&deref(path));
  require(file.good(), CUDA_ERROR_OPERATING_SYSTEM);
  const auto name = [](CUgraphNode node) { return concat('"', hex(as_number(node)), '"'); };
  file << "digraph dot {\n// flags " << flags << "\n";
  for (const auto& [handle, node] : own.nodes) {
    const CUgraphNodeParams& params = node->work.params;
    const Object* function = params.type == CU_GRAPH_NODE_TYPE_KERNEL ? find_object(params.kernel.func).get() : nullptr;
    file << name(handle);
    if (function) file << " [label=\"" << static_cast<const LoadedKernel*>(function)->kernel().name << "\"]";
    file << ";\n";
    for (CUgraphNode from : node->before) file << name(from) << " -> " << name(handle) << ";\n";
  }
  file << "}\n";
}

}  // namespace cupola::emulator::driver
