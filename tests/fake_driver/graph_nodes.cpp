// The calls that add or read one type of node, in terms of the general ones.

#include <cstring>

#include "fake_driver/graph.hpp"

namespace fake {
namespace {

CUgraphNodeParams& params_of(CUgraphNode node, CUgraphNodeType type) {
  CUgraphNodeParams& params = get<Node>(node).work.params;
  require(params.type == type);
  return params;
}

/// The older structs are the first fields of the newer ones.
template <class To, class From>
void copy_fields(To& to, const From& from) {
  std::memcpy(&to, &from, std::min(sizeof to, sizeof from));
}

}  // namespace

/// Defines a call that adds a node of `kind`, where `fill` sets `params` from the remaining parameters.
#define FAKE_ADD(name, version, kind, fill, ...)                                   \
  FAKE(name, version, CUgraphNode* node, CUgraph graph, const CUgraphNode* before, \
       std::size_t count __VA_OPT__(, ) __VA_ARGS__) {                             \
    CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_##kind};                           \
    fill;                                                                          \
    *node = add_node(graph, before, count, params);                                \
  }

FAKE_ADD(cuGraphAddEmptyNode, 10000, EMPTY, )
FAKE_ADD(cuGraphAddMemcpyNode, 10000, MEMCPY, (params.memcpy = {0, 0, context, *given}), const CUDA_MEMCPY3D* given,
         CUcontext context)
FAKE_ADD(cuGraphAddMemsetNode, 10000, MEMSET, (copy_fields(params.memset, *given), params.memset.ctx = context),
         const CUDA_MEMSET_NODE_PARAMS* given, CUcontext context)
FAKE_ADD(cuGraphAddHostNode, 10000, HOST, copy_fields(params.host, *given), const CUDA_HOST_NODE_PARAMS* given)
FAKE_ADD(cuGraphAddChildGraphNode, 10000, GRAPH, params.graph.graph = child, CUgraph child)
FAKE_ADD(cuGraphAddEventRecordNode, 11010, EVENT_RECORD, params.eventRecord.event = event, CUevent event)
FAKE_ADD(cuGraphAddEventWaitNode, 11010, WAIT_EVENT, params.eventWait.event = event, CUevent event)
FAKE_ADD(cuGraphAddMemFreeNode, 11040, MEM_FREE, params.free.dptr = address, CUdeviceptr address)

FAKE(cuGraphAddKernelNode, 12000, CUgraphNode* node, CUgraph graph, const CUgraphNode* before, std::size_t count,
     const CUDA_KERNEL_NODE_PARAMS* given) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_KERNEL};
  copy_fields(params.kernel, *given);
  *node = add_node(graph, before, count, params);
}

FAKE(cuGraphAddMemAllocNode, 11040, CUgraphNode* node, CUgraph graph, const CUgraphNode* before, std::size_t count,
     CUDA_MEM_ALLOC_NODE_PARAMS* given) {
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_MEM_ALLOC};
  copy_fields(params.alloc, *given);
  *node = add_node(graph, before, count, params);
  given->dptr = params.alloc.dptr;
}

FAKE(cuGraphNodeGetType, 10000, CUgraphNode node, CUgraphNodeType* type) { *type = get<Node>(node).work.params.type; }

FAKE(cuGraphNodeGetParams, 13020, CUgraphNode node, CUgraphNodeParams* out) { *out = get<Node>(node).work.params; }

FAKE(cuGraphKernelNodeGetParams, 12000, CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* out) {
  copy_fields(*out, params_of(node, CU_GRAPH_NODE_TYPE_KERNEL).kernel);
}

FAKE(cuGraphKernelNodeGetAttribute, 11000, CUgraphNode node, CUkernelNodeAttrID id, CUkernelNodeAttrValue* out) {
  params_of(node, CU_GRAPH_NODE_TYPE_KERNEL);
  const auto& attributes = get<Node>(node).work.attributes;
  *out = attributes.contains(id) ? attributes.at(id) : CUkernelNodeAttrValue{};
}

FAKE(cuGraphMemcpyNodeGetParams, 10000, CUgraphNode node, CUDA_MEMCPY3D* out) {
  *out = params_of(node, CU_GRAPH_NODE_TYPE_MEMCPY).memcpy.copyParams;
}

FAKE(cuGraphMemsetNodeGetParams, 10000, CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* out) {
  copy_fields(*out, params_of(node, CU_GRAPH_NODE_TYPE_MEMSET).memset);
}

FAKE(cuGraphHostNodeGetParams, 10000, CUgraphNode node, CUDA_HOST_NODE_PARAMS* out) {
  copy_fields(*out, params_of(node, CU_GRAPH_NODE_TYPE_HOST).host);
}

FAKE(cuGraphChildGraphNodeGetGraph, 10000, CUgraphNode node, CUgraph* out) {
  *out = params_of(node, CU_GRAPH_NODE_TYPE_GRAPH).graph.graph;
}

FAKE(cuGraphEventRecordNodeGetEvent, 11010, CUgraphNode node, CUevent* out) {
  *out = params_of(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD).eventRecord.event;
}

FAKE(cuGraphEventWaitNodeGetEvent, 11010, CUgraphNode node, CUevent* out) {
  *out = params_of(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT).eventWait.event;
}

FAKE(cuGraphMemAllocNodeGetParams, 11040, CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* out) {
  copy_fields(*out, params_of(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC).alloc);
}

FAKE(cuGraphMemFreeNodeGetParams, 11040, CUgraphNode node, CUdeviceptr* out) {
  *out = params_of(node, CU_GRAPH_NODE_TYPE_MEM_FREE).free.dptr;
}

}  // namespace fake
