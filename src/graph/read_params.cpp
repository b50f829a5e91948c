// From the driver's nodes back to Cupola's structs.

#include "cupola/memory/buffer.hpp"
#include "cupola/support/text.hpp"
#include "graph/native_params.hpp"
#include "launch/kernel_state.hpp"
#include "memory/buffer_state.hpp"
#include "runtime/event_state.hpp"

namespace cupola {
namespace {

std::shared_ptr<const void> owner_in(std::span<const Use> uses, Use::Role role) {
  for (const Use& use : uses) {
    if (use.role == role) return use.owner;
  }
  return nullptr;
}

template <class State>
std::shared_ptr<State> state_in(std::span<const Use> uses, Use::Role role) {
  return std::const_pointer_cast<State>(std::static_pointer_cast<const State>(owner_in(uses, role)));
}

/// For captured work on a buffer, with the size of the rest of its allocation.
node::Memory operand_in(std::span<const Use> uses, Use::Role role, CUdeviceptr address) {
  node::Memory operand(address, owner_in(uses, role));
  for (const Use& use : uses) {
    if (use.role != role || use.kind != Use::Kind::buffer) continue;
    operand.is_buffer = true;
    // A node that was added knows better: its buffer may be a slice.
    if (has_size(use.owner)) continue;
    const auto& buffer = *static_cast<const BufferState*>(use.owner.get());
    if (const std::size_t offset = address - buffer.pointer; offset < buffer.size) operand.size = buffer.size - offset;
  }
  return operand;
}

CUkernelNodeAttrValue attribute(CUgraphNode node, CUkernelNodeAttrID which) {
  // A GPU without clusters refuses the question, which leaves the zeros.
  CUkernelNodeAttrValue value{};
  api::cuGraphKernelNodeGetAttribute.unchecked(node, which, &value);
  return value;
}

node::Launch read_launch(CUgraphNode node, std::span<const Use> uses) {
  CUDA_KERNEL_NODE_PARAMS native{};
  api::cuGraphKernelNodeGetParams(node, &native);
  node::Launch launch{read_config(node, native)};
  if (const auto state = state_in<KernelState>(uses, Use::Role::kernel)) {
    launch.kernel = Kernel(state);
  } else if (native.kern) {
    launch.kernel = Kernel::borrow(native.kern);
  }
  return launch;
}

node::Memset read_memset(CUgraphNode node, std::span<const Use> uses) {
  CUDA_MEMSET_NODE_PARAMS set{};
  api::cuGraphMemsetNodeGetParams(node, &set);
  return {
      operand_in(uses, Use::Role::destination, set.dst), set.value, set.elementSize, set.width, set.height, set.pitch};
}

node::Memcpy read_memcpy(CUgraphNode node, std::span<const Use> uses) {
  CUDA_MEMCPY3D copy{};
  api::cuGraphMemcpyNodeGetParams(node, &copy);
  const auto address = [](CUmemorytype type, const void* on_host, CUdeviceptr on_device) {
    return type == CU_MEMORYTYPE_HOST ? reinterpret_cast<CUdeviceptr>(on_host) : on_device;
  };
  const bool offset = copy.srcXInBytes || copy.srcY || copy.srcZ || copy.dstXInBytes || copy.dstY || copy.dstZ;
  const bool array = copy.srcMemoryType == CU_MEMORYTYPE_ARRAY || copy.dstMemoryType == CU_MEMORYTYPE_ARRAY;
  return {operand_in(uses, Use::Role::destination, address(copy.dstMemoryType, copy.dstHost, copy.dstDevice)),
          operand_in(uses, Use::Role::source, address(copy.srcMemoryType, copy.srcHost, copy.srcDevice)),
          copy.WidthInBytes, copy.Height <= 1 && copy.Depth <= 1 && !offset && !array};
}

node::Allocate read_allocation(CUgraphNode node) {
  CUDA_MEM_ALLOC_NODE_PARAMS native{};
  api::cuGraphMemAllocNodeGetParams(node, &native);
  const CUmemPoolProps& pool = native.poolProps;
  node::Allocate allocate{.size = native.bytesize, .device = pool.location.id, .address = native.dptr};
  if (pool.allocType == CU_MEM_ALLOCATION_TYPE_MANAGED) {
    allocate.memory_type = node::MemoryType::managed;
  } else if (pool.location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
    allocate.memory_type = node::MemoryType::host;
  }
  for (const CUmemAccessDesc& access : std::span(native.accessDescs, native.accessDescCount)) {
    allocate.peer_access.push_back(access.location.id);
  }
  return allocate;
}

std::optional<Event> event_in(std::span<const Use> uses) {
  const auto state = state_in<EventState>(uses, Use::Role::other);
  return state ? std::optional(Event(state)) : std::nullopt;
}

/// All of a node's parameters, which only CUDA 13.2 and later give.
std::optional<CUgraphNodeParams> read_all(CUgraphNode node) {
  if (!api::cuGraphNodeGetParams.available()) return std::nullopt;
  CUgraphNodeParams native{};
  api::cuGraphNodeGetParams(node, &native);
  return native;
}

}  // namespace

LaunchConfig read_config(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& native) {
  LaunchConfig config{.grid = {native.gridDimX, native.gridDimY, native.gridDimZ},
                      .block = {native.blockDimX, native.blockDimY, native.blockDimZ},
                      .shmem_size = native.sharedMemBytes,
                      .is_cooperative = attribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative != 0,
                      .priority = attribute(node, CU_LAUNCH_ATTRIBUTE_PRIORITY).priority};
  if (const auto window = attribute(node, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW).accessPolicyWindow;
      window.num_bytes) {
    config.access_policy_window = {reinterpret_cast<CUdeviceptr>(window.base_ptr), window.num_bytes, window.hitRatio,
                                   static_cast<AccessProperty>(window.hitProp),
                                   static_cast<AccessProperty>(window.missProp)};
  }
  if (attribute(node, CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN).memSyncDomain == CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE)
    config.mem_sync_domain = MemSyncDomain::remote;
  const auto cluster = attribute(node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim;
  if (cluster.x * cluster.y * cluster.z > 1) {
    config.cluster = {cluster.x, cluster.y, cluster.z};
    config.grid = {config.grid.x / cluster.x, config.grid.y / cluster.y, config.grid.z / cluster.z};
  }
  return config;
}

NodeParams read_params(CUgraphNode node, NodeType type, std::span<const Use> uses) {
  switch (type) {
    case NodeType::empty: return node::Empty{};
    case NodeType::kernel: return read_launch(node, uses);
    case NodeType::memset: return read_memset(node, uses);
    case NodeType::memcpy: return read_memcpy(node, uses);
    case NodeType::allocation: return read_allocation(node);
    case NodeType::event_record: return node::Record{event_in(uses)};
    case NodeType::event_wait: return node::Wait{event_in(uses)};
    case NodeType::free: {
      node::Free free;
      api::cuGraphMemFreeNodeGetParams(node, &free.address);
      return free;
    }
    case NodeType::callback: {
      CUDA_HOST_NODE_PARAMS host{};
      api::cuGraphHostNodeGetParams(node, &host);
      return node::Callback{host.fn, host.userData, owner_in(uses, Use::Role::other)};
    }
    case NodeType::conditional:
      if (const auto native = read_all(node)) {
        const CUDA_CONDITIONAL_NODE_PARAMS& found = native->conditional;
        return node::Conditional{{found.handle}, static_cast<node::Conditional::Kind>(found.type), found.size};
      }
      [[fallthrough]];
    default: return node::Opaque{};
  }
}

std::vector<CUgraph> read_bodies(CUgraphNode node, NodeType type) {
  if (type == NodeType::child) {
    CUgraph body = nullptr;
    api::cuGraphChildGraphNodeGetGraph(node, &body);
    return {body};
  }
  const auto native = type == NodeType::conditional ? read_all(node) : std::nullopt;
  if (!native) return {};
  return {native->conditional.phGraph_out, native->conditional.phGraph_out + native->conditional.size};
}

Context context_of(const GraphTree& tree, const NodeState& node) {
  if (node.context) return *node.context;
  CUcontext found = nullptr;
  if (node.type == NodeType::kernel) {
    CUDA_KERNEL_NODE_PARAMS native{};
    api::cuGraphKernelNodeGetParams(node.handle, &native);
    found = native.ctx;
  } else if (node.type == NodeType::memset || node.type == NodeType::memcpy) {
    if (const auto native = read_all(node.handle)) {
      found = node.type == NodeType::memset ? native->memset.ctx : native->memcpy.copyCtx;
    }
  }
  return found ? Context::borrow(found) : tree.target();
}

std::string name_of(NodeType type) {
  switch (type) {
    case NodeType::kernel: return "kernel";
    case NodeType::memcpy: return "memcpy";
    case NodeType::memset: return "memset";
    case NodeType::callback: return "host callback";
    case NodeType::child: return "child graph";
    case NodeType::empty: return "join";
    case NodeType::event_wait: return "wait";
    case NodeType::event_record: return "record";
    case NodeType::semaphore_signal: return "semaphore signal";
    case NodeType::semaphore_wait: return "semaphore wait";
    case NodeType::allocation: return "memory allocation";
    case NodeType::free: return "free";
    case NodeType::batch_memory_operation: return "batch of memory operations";
    case NodeType::conditional: return "conditional";
  }
  return concat("type ", static_cast<int>(type));
}

}  // namespace cupola
