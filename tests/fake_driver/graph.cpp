// Graph definitions, their edges, and user objects.

#include "fake_driver/graph.hpp"

#include <algorithm>
#include <fstream>
#include <set>
#include <utility>

#include "fake_driver/code.hpp"
#include "fake_driver/memory.hpp"

namespace fake {
namespace {

struct UserObject : Object {
  std::weak_ptr<void> life;
  /// The references that no graph holds.
  std::vector<Reference> loose;
};

bool has_node(CUgraph graph, std::initializer_list<CUgraphNodeType> types) {
  return std::ranges::any_of(get<Graph>(graph).nodes, [&](const auto& entry) {
    return std::ranges::count(types, entry.second->work.params.type) > 0;
  });
}

/// Spares a search at each removal until there is something to find.
bool any_memory_nodes = false;
auto& graph_allocations = *new std::set<CUdeviceptr>;

void require_removable(CUgraph graph) {
  require(!any_memory_nodes || !has_node(graph, {CU_GRAPH_NODE_TYPE_MEM_ALLOC, CU_GRAPH_NODE_TYPE_MEM_FREE}),
          CUDA_ERROR_NOT_SUPPORTED);
}

void connect(CUgraphNode from, CUgraphNode to) {
  get<Node>(from).after.push_back(to);
  get<Node>(to).before.push_back(from);
}

CUgraphNode place(CUgraph graph, Work work) {
  Node node;
  node.graph = graph;
  node.work = std::move(work);
  const auto handle = add<CUgraphNode>(nullptr, node);
  get<Graph>(graph).nodes[handle] = &get<Node>(handle);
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
  remove<Node>(handle);
}

template <class T>
void give(const std::vector<T>& items, T* out, std::size_t* count) {
  if (out) std::copy_n(items.begin(), *count = std::min(*count, items.size()), out);
  if (!out) *count = items.size();
}

void give_edges(const std::vector<CUgraphNode>& nodes, CUgraphNode* out, CUgraphEdgeData* data, std::size_t* count) {
  give(nodes, out, count);
  if (data) std::fill_n(data, *count, CUgraphEdgeData{});
}

std::shared_ptr<Work::Storage> copy_arguments(CUDA_KERNEL_NODE_PARAMS_v3& kernel) {
  require(kernel.gridDimX && kernel.blockDimX && kernel.blockDimX * kernel.blockDimY * kernel.blockDimZ <= 1024);
  if (!kernel.kern) kernel.kern = reinterpret_cast<CUkernel>(kernel.func);
  kernel.func = reinterpret_cast<CUfunction>(kernel.kern);
  if (!kernel.ctx) kernel.ctx = current_context();
  auto storage = std::make_shared<Work::Storage>();
  for (const auto& [offset, size] : get<Kernel>(kernel.kern).parameters) {
    const std::size_t i = storage->arguments.size();
    require(kernel.kernelParams || kernel.extra);
    const void* value = kernel.kernelParams ? kernel.kernelParams[i] : static_cast<char*>(kernel.extra[1]) + offset;
    storage->arguments.emplace_back(static_cast<const char*>(value), size);
  }
  for (std::string& argument : storage->arguments) storage->pointers.push_back(argument.data());
  kernel.kernelParams = storage->pointers.data();
  kernel.extra = nullptr;
  return storage;
}

}  // namespace

CUgraph create_graph(CUgraph parent) {
  Graph graph;
  graph.parent = parent;
  return add<CUgraph>(parent ? nullptr : "graph", graph);
}

void destroy_graph(CUgraph handle) {
  for (const auto& entry : get<Graph>(handle).nodes) remove_node(entry.first);
  remove<Graph>(handle);
}

bool is_graph_allocation(CUdeviceptr address) { return graph_allocations.contains(address); }

bool is_unique(CUgraph graph) {
  return has_node(graph, {CU_GRAPH_NODE_TYPE_MEM_ALLOC, CU_GRAPH_NODE_TYPE_MEM_FREE, CU_GRAPH_NODE_TYPE_CONDITIONAL});
}

Work copy_work(const CUgraphNodeParams& params) {
  Work work{params};
  switch (params.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: work.storage = copy_arguments(work.params.kernel); break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
      require(params.memset.dst && params.memset.width && params.memset.height && params.memset.ctx);
      break;
    case CU_GRAPH_NODE_TYPE_MEMCPY: require(params.memcpy.copyParams.WidthInBytes && params.memcpy.copyCtx); break;
    case CU_GRAPH_NODE_TYPE_HOST: require(params.host.fn); break;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD: get<Event>(params.eventRecord.event); break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT: get<Event>(params.eventWait.event); break;
    default: break;
  }
  return work;
}

CUgraphNode add_node(CUgraph graph, const CUgraphNode* before, std::size_t count, CUgraphNodeParams& params) {
  get<Graph>(graph);
  require(std::set(before, before + count).size() == count);
  for (std::size_t i = 0; i < count; ++i) require(before[i] && get<Node>(before[i]).graph == graph);
  Work work = copy_work(params);
  std::vector<CUgraph> bodies;
  if (params.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    bodies = {work.params.graph.graph = clone_graph(params.graph.graph, graph)};
  } else if (params.type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    get<Condition>(reinterpret_cast<void*>(params.conditional.handle));
    require(params.conditional.size > 0 && params.conditional.ctx);
    while (bodies.size() < params.conditional.size) bodies.push_back(create_graph(graph));
  } else if (params.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
    require(params.alloc.bytesize);
    work.storage = std::make_shared<Work::Storage>();
    work.storage->access.assign(params.alloc.accessDescs, params.alloc.accessDescs + params.alloc.accessDescCount);
    work.params.alloc.accessDescs = work.storage->access.data();
    const int device = params.alloc.poolProps.location.id;
    work.params.alloc.dptr = params.alloc.dptr = add_allocation(params.alloc.bytesize, device, nullptr, nullptr).base;
    graph_allocations.insert(params.alloc.dptr);
    any_memory_nodes = true;
  } else if (params.type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
    require(is_graph_allocation(params.free.dptr));
    any_memory_nodes = true;
  }
  const auto handle = place(graph, work);
  Node& node = get<Node>(handle);
  node.bodies = bodies;
  if (params.type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    params.conditional.phGraph_out = node.work.params.conditional.phGraph_out = node.bodies.data();
  }
  for (std::size_t i = 0; i < count; ++i) connect(before[i], handle);
  return handle;
}

FAKE(cuGraphCreate, 10000, CUgraph* graph, unsigned /*flags*/) { *graph = create_graph(); }

FAKE(cuGraphDestroy, 10000, CUgraph graph) {
  if (get<Graph>(graph).parent || is_being_captured(graph)) misuse("the graph is not the caller's to destroy");
  destroy_graph(graph);
}

FAKE(cuGraphClone, 10000, CUgraph* clone, CUgraph graph) { *clone = clone_graph(graph, nullptr); }

FAKE(cuGraphNodeFindInClone, 10000, CUgraphNode* found, CUgraphNode original, CUgraph clone) {
  get<Node>(original);
  require(get<Graph>(clone).clones.contains(original));
  *found = get<Graph>(clone).clones[original];
}

FAKE(cuGraphAddNode, 12030, CUgraphNode* node, CUgraph graph, const CUgraphNode* before, const CUgraphEdgeData*,
     std::size_t count, CUgraphNodeParams* params) {
  *node = add_node(graph, before, count, *params);
}

FAKE(cuGraphNodeSetParams, 12020, CUgraphNode handle, CUgraphNodeParams* params) {
  Node& node = get<Node>(handle);
  require(params->type == node.work.params.type && params->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC);
  Work work = copy_work(*params);
  work.attributes = node.work.attributes;
  if (params->type == CU_GRAPH_NODE_TYPE_GRAPH) {
    work.params.graph.graph = clone_graph(params->graph.graph, node.graph);
    destroy_graph(std::exchange(node.bodies[0], work.params.graph.graph));
  }
  node.work = work;
}

FAKE(cuGraphDestroyNode, 10000, CUgraphNode handle) {
  const Node& node = get<Node>(handle);
  require_removable(node.graph);
  for (CUgraphNode other : node.before) std::erase(get<Node>(other).after, handle);
  for (CUgraphNode other : node.after) std::erase(get<Node>(other).before, handle);
  get<Graph>(node.graph).nodes.erase(handle);
  remove_node(handle);
}

FAKE(cuGraphGetNodes, 10000, CUgraph graph, CUgraphNode* out, std::size_t* count) {
  std::vector<CUgraphNode> nodes;
  for (const auto& entry : get<Graph>(graph).nodes) nodes.push_back(entry.first);
  give(nodes, out, count);
}

FAKE(cuGraphGetEdges, 12030, CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data,
     std::size_t* count) {
  std::vector<CUgraphNode> starts;
  std::vector<CUgraphNode> ends;
  for (const auto& [handle, node] : get<Graph>(graph).nodes) {
    starts.insert(starts.end(), node->before.begin(), node->before.end());
    ends.resize(starts.size(), handle);
  }
  give(starts, from, count);
  give_edges(ends, to, data, count);
}

FAKE(cuGraphNodeGetDependencies, 12030, CUgraphNode node, CUgraphNode* out, CUgraphEdgeData* data, std::size_t* count) {
  give_edges(get<Node>(node).before, out, data, count);
}

FAKE(cuGraphNodeGetDependentNodes, 12030, CUgraphNode node, CUgraphNode* out, CUgraphEdgeData* data,
     std::size_t* count) {
  give_edges(get<Node>(node).after, out, data, count);
}

FAKE(cuGraphAddDependencies, 12030, CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
     const CUgraphEdgeData*, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    require(from[i] && to[i] && from[i] != to[i] && get<Node>(from[i]).graph == graph);
    require(get<Node>(to[i]).graph == graph && !std::ranges::count(get<Node>(to[i]).before, from[i]));
  }
  for (std::size_t i = 0; i < count; ++i) connect(from[i], to[i]);
}

FAKE(cuGraphRemoveDependencies, 12030, CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
     const CUgraphEdgeData*, std::size_t count) {
  require_removable(graph);
  for (std::size_t i = 0; i < count; ++i) {
    require(std::erase(get<Node>(to[i]).before, from[i]) && std::erase(get<Node>(from[i]).after, to[i]));
  }
}

/// No kernel runs, so a condition keeps its default value.
FAKE(cuGraphConditionalHandleCreate, 12030, CUgraphConditionalHandle* handle, CUgraph graph, CUcontext context,
     unsigned value, unsigned flags) {
  get<Graph>(graph);
  get<Context>(context);
  Condition condition;
  condition.value = flags & CU_GRAPH_COND_ASSIGN_DEFAULT ? value : 0;
  *handle = reinterpret_cast<CUgraphConditionalHandle>(add<void*>(nullptr, condition));
}

FAKE(cuGraphDebugDotPrint, 11030, CUgraph graph, const char* path, unsigned flags) {
  std::ofstream file(path);
  require(file.good(), CUDA_ERROR_OPERATING_SYSTEM);
  file << "digraph dot {\n// flags " << flags << "\n";
  for (const auto& entry : get<Graph>(graph).nodes) file << '"' << hex(entry.first) << "\";\n";
  file << "}\n";
}

FAKE(cuUserObjectCreate, 11030, CUuserObject* handle, void* data, CUhostFn destroy, unsigned count, unsigned flags) {
  require(count > 0 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  *handle = add<CUuserObject>("user object", UserObject());
  const Reference life(*handle, [=](void* self) {
    remove_object(self);
    call_back_later(destroy, data);
  });
  hand_over(data);
  get<UserObject>(*handle).life = life;
  get<UserObject>(*handle).loose.assign(count, life);
}

FAKE(cuUserObjectRelease, 11030, CUuserObject handle, unsigned count) {
  UserObject& object = get<UserObject>(handle);
  if (count > object.loose.size()) misuse("released a user object too often");
  const Reference last = object.life.lock();
  object.loose.resize(object.loose.size() - count);
}

FAKE(cuGraphRetainUserObject, 11030, CUgraph graph, CUuserObject handle, unsigned count, unsigned flags) {
  for (unsigned i = 0; i < count; ++i)
    get<Graph>(graph).references.emplace(handle, get<UserObject>(handle).life.lock());
  if (flags & CU_GRAPH_USER_OBJECT_MOVE) cuUserObjectRelease_11030(handle, count);
}

FAKE(cuGraphReleaseUserObject, 11030, CUgraph graph, CUuserObject handle, unsigned count) {
  auto& references = get<Graph>(graph).references;
  if (references.count(handle) < count) misuse("the graph does not hold this user object");
  for (unsigned i = 0; i < count; ++i) references.erase(references.find(handle));
}

}  // namespace fake
