// The calls that add, read or change one type of node, in terms of the general ones.

#include <algorithm>
#include <cstring>

#include "driver/graph/graph.hpp"

namespace cupola::emulator::driver {
namespace {

Work& work_of(CUgraphNode node, CUgraphNodeType type) {
  Work& work = get<Node>(node).work;
  require(work.params.type == type);
  return work;
}

/// The older structs are the first fields of the newer ones.
template <class To, class From>
void copy_fields(To& to, const From& from) {
  std::memcpy(&to, &from, std::min(sizeof to, sizeof from));
}

CUgraphNodeParams params_for(const CUDA_KERNEL_NODE_PARAMS* given) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_KERNEL};
  copy_fields(params.kernel, deref(given));
  return params;
}

CUgraphNodeParams params_for(const CUDA_MEMCPY3D* given, CUcontext context) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_MEMCPY};
  params.memcpy.copyCtx = context;
  params.memcpy.copyParams = deref(given);
  return params;
}

CUgraphNodeParams params_for(const CUDA_MEMSET_NODE_PARAMS* given, CUcontext context) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_MEMSET};
  copy_fields(params.memset, deref(given));
  params.memset.ctx = context;
  return params;
}

CUgraphNodeParams params_for(const CUDA_HOST_NODE_PARAMS* given) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_HOST};
  copy_fields(params.host, deref(given));
  return params;
}

CUgraphNodeParams params_for(CUgraph child) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_GRAPH};
  params.graph.graph = child;
  return params;
}

CUgraphNodeParams record_of(CUevent event) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_EVENT_RECORD};
  params.eventRecord.event = event;
  return params;
}

CUgraphNodeParams wait_for_event(CUevent event) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_WAIT_EVENT};
  params.eventWait.event = event;
  return params;
}

CUgraphNodeParams free_of(CUdeviceptr address) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_MEM_FREE};
  params.free.dptr = address;
  return params;
}

void set_attributes(CUgraphNode node, const std::vector<CUlaunchAttribute>& attributes) {
  Work& work = work_of(node, CU_GRAPH_NODE_TYPE_KERNEL);
  work = make_work(work.params, attributes);
}

}  // namespace

// The macros below would expand these to the symbols of their latest versions.
#undef cuGraphAddKernelNode
#undef cuGraphKernelNodeSetParams
#undef cuGraphExecKernelNodeSetParams

// In each, `made` makes the node's parameters from those that follow.
#define ADDS(name, version, made, ...)                                                        \
  DRIVER_FUNCTION(name, version, CUgraphNode* node, CUgraph graph, const CUgraphNode* before, \
                  std::size_t count __VA_OPT__(, ) __VA_ARGS__) {                             \
    CUgraphNodeParams params = made;                                                          \
    require(node != nullptr);                                                                 \
    *node = add_node(graph, before, count, params);                                           \
  }
#define SETS(name, version, made, ...) \
  DRIVER_FUNCTION(name, version, CUgraphNode node, __VA_ARGS__) { set_node_params(node, made); }
#define UPDATES(name, version, made, ...)                                           \
  DRIVER_FUNCTION(name, version, CUgraphExec exec, CUgraphNode node, __VA_ARGS__) { \
    set_exec_node_params(exec, node, made);                                         \
  }

// clang-format off
ADDS(cuGraphAddEmptyNode, 10000, {CU_GRAPH_NODE_TYPE_EMPTY})
ADDS(cuGraphAddKernelNode, 12000, params_for(given), const CUDA_KERNEL_NODE_PARAMS* given)
ADDS(cuGraphAddMemcpyNode, 10000, params_for(given, context), const CUDA_MEMCPY3D* given, CUcontext context)
ADDS(cuGraphAddMemsetNode, 10000, params_for(given, context), const CUDA_MEMSET_NODE_PARAMS* given, CUcontext context)
ADDS(cuGraphAddHostNode, 10000, params_for(given), const CUDA_HOST_NODE_PARAMS* given)
ADDS(cuGraphAddChildGraphNode, 10000, params_for(child), CUgraph child)
ADDS(cuGraphAddEventRecordNode, 11010, record_of(event), CUevent event)
ADDS(cuGraphAddEventWaitNode, 11010, wait_for_event(event), CUevent event)
ADDS(cuGraphAddMemFreeNode, 11040, free_of(address), CUdeviceptr address)

SETS(cuGraphNodeSetParams, 12020, deref(given), CUgraphNodeParams* given)
SETS(cuGraphKernelNodeSetParams, 12000, params_for(given), const CUDA_KERNEL_NODE_PARAMS* given)
SETS(cuGraphMemcpyNodeSetParams, 10000, params_for(given, nullptr), const CUDA_MEMCPY3D* given)
SETS(cuGraphMemsetNodeSetParams, 10000, params_for(given, nullptr), const CUDA_MEMSET_NODE_PARAMS* given)
SETS(cuGraphHostNodeSetParams, 10000, params_for(given), const CUDA_HOST_NODE_PARAMS* given)
SETS(cuGraphEventRecordNodeSetEvent, 11010, record_of(event), CUevent event)
SETS(cuGraphEventWaitNodeSetEvent, 11010, wait_for_event(event), CUevent event)

UPDATES(cuGraphExecNodeSetParams, 12020, deref(given), CUgraphNodeParams* given)
UPDATES(cuGraphExecKernelNodeSetParams, 12000, params_for(given), const CUDA_KERNEL_NODE_PARAMS* given)
UPDATES(cuGraphExecMemcpyNodeSetParams, 10020, params_for(given, context), const CUDA_MEMCPY3D* given,
        CUcontext context)
UPDATES(cuGraphExecMemsetNodeSetParams, 10020, params_for(given, context), const CUDA_MEMSET_NODE_PARAMS* given,
        CUcontext context)
UPDATES(cuGraphExecHostNodeSetParams, 10020, params_for(given), const CUDA_HOST_NODE_PARAMS* given)
UPDATES(cuGraphExecChildGraphNodeSetParams, 11010, params_for(child), CUgraph child)
UPDATES(cuGraphExecEventRecordNodeSetEvent, 11010, record_of(event), CUevent event)
UPDATES(cuGraphExecEventWaitNodeSetEvent, 11010, wait_for_event(event), CUevent event)
// clang-format on

DRIVER_FUNCTION(cuGraphAddMemAllocNode, 11040, CUgraphNode* node, CUgraph graph, const CUgraphNode* before,
                std::size_t count, CUDA_MEM_ALLOC_NODE_PARAMS* given) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_MEM_ALLOC};
  copy_fields(params.alloc, deref(given));
  require(node != nullptr);
  *node = add_node(graph, before, count, params);
  given->dptr = params.alloc.dptr;
}

DRIVER_FUNCTION(cuGraphNodeGetType, 10000, CUgraphNode node, CUgraphNodeType* type) {
  deref(type) = get<Node>(node).work.params.type;
}

DRIVER_FUNCTION(cuGraphGetId, 13010, CUgraph graph, unsigned* id) { deref(id) = get<Graph>(graph).id; }

DRIVER_FUNCTION(cuGraphNodeGetLocalId, 13010, CUgraphNode node, unsigned* id) { deref(id) = get<Node>(node).local_id; }

DRIVER_FUNCTION(cuGraphNodeGetToolsId, 13010, CUgraphNode handle, unsigned long long* id) {
  const Node& node = get<Node>(handle);
  deref(id) = std::uint64_t{get<Graph>(node.graph).id} << 32 | node.local_id;
}

DRIVER_FUNCTION(cuGraphNodeGetParams, 13020, CUgraphNode node, CUgraphNodeParams* out) {
  deref(out) = get<Node>(node).work.params;
}

DRIVER_FUNCTION(cuGraphKernelNodeGetParams, 12000, CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* out) {
  copy_fields(deref(out), work_of(node, CU_GRAPH_NODE_TYPE_KERNEL).params.kernel);
}

DRIVER_FUNCTION(cuGraphKernelNodeGetAttribute, 11000, CUgraphNode node, CUkernelNodeAttrID id,
                CUkernelNodeAttrValue* out) {
  const auto& attributes = work_of(node, CU_GRAPH_NODE_TYPE_KERNEL).attributes;
  const auto found = std::ranges::find(attributes, id, &CUlaunchAttribute::id);
  deref(out) = found == attributes.end() ? CUkernelNodeAttrValue{} : found->value;
}

DRIVER_FUNCTION(cuGraphKernelNodeSetAttribute, 11000, CUgraphNode node, CUkernelNodeAttrID id,
                const CUkernelNodeAttrValue* value) {
  auto attributes = work_of(node, CU_GRAPH_NODE_TYPE_KERNEL).attributes;
  std::erase_if(attributes, [&](const CUlaunchAttribute& each) { return each.id == id; });
  attributes.push_back({.id = id, .value = deref(value)});
  set_attributes(node, attributes);
}

DRIVER_FUNCTION(cuGraphKernelNodeCopyAttributes, 11000, CUgraphNode to, CUgraphNode from) {
  set_attributes(to, work_of(from, CU_GRAPH_NODE_TYPE_KERNEL).attributes);
}

DRIVER_FUNCTION(cuGraphMemcpyNodeGetParams, 10000, CUgraphNode node, CUDA_MEMCPY3D* out) {
  deref(out) = work_of(node, CU_GRAPH_NODE_TYPE_MEMCPY).params.memcpy.copyParams;
}

DRIVER_FUNCTION(cuGraphMemsetNodeGetParams, 10000, CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* out) {
  copy_fields(deref(out), work_of(node, CU_GRAPH_NODE_TYPE_MEMSET).params.memset);
}

DRIVER_FUNCTION(cuGraphHostNodeGetParams, 10000, CUgraphNode node, CUDA_HOST_NODE_PARAMS* out) {
  copy_fields(deref(out), work_of(node, CU_GRAPH_NODE_TYPE_HOST).params.host);
}

DRIVER_FUNCTION(cuGraphChildGraphNodeGetGraph, 10000, CUgraphNode node, CUgraph* out) {
  deref(out) = work_of(node, CU_GRAPH_NODE_TYPE_GRAPH).params.graph.graph;
}

DRIVER_FUNCTION(cuGraphEventRecordNodeGetEvent, 11010, CUgraphNode node, CUevent* out) {
  deref(out) = work_of(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD).params.eventRecord.event;
}

DRIVER_FUNCTION(cuGraphEventWaitNodeGetEvent, 11010, CUgraphNode node, CUevent* out) {
  deref(out) = work_of(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT).params.eventWait.event;
}

DRIVER_FUNCTION(cuGraphMemAllocNodeGetParams, 11040, CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* out) {
  copy_fields(deref(out), work_of(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC).params.alloc);
}

DRIVER_FUNCTION(cuGraphMemFreeNodeGetParams, 11040, CUgraphNode node, CUdeviceptr* out) {
  deref(out) = work_of(node, CU_GRAPH_NODE_TYPE_MEM_FREE).params.free.dptr;
}

}  // namespace cupola::emulator::driver
