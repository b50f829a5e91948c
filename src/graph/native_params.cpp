#include "graph/native_params.hpp"

#include <algorithm>

#include "cupola/api/symbols.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_state.hpp"
#include "memory/overlap.hpp"
#include "memory/pool_state.hpp"
#include "memory/submission.hpp"

namespace cupola {
namespace {

/// A deleter that holds an operand, so that the owner which a node gives back still tells where its memory ends.
struct SizedOwner {
  void operator()(const void* /*unused*/) noexcept { operand.owner.reset(); }

  node::Memory operand;
};

/// The owner for a node to keep, once `reach` bytes are known to fit. The driver sees only the pool around a buffer.
std::shared_ptr<const void> checked_owner(const node::Memory& operand, std::size_t reach, const char* what) {
  std::optional<std::size_t> size = operand.size;
  const SizedOwner* earlier = std::get_deleter<SizedOwner>(operand.owner);
  if (!size && earlier && earlier->operand.address == operand.address) size = earlier->operand.size;
  if (size && reach > *size) {
    throw ValueError(concat("the node would reach ", reach, " bytes into ", what, ", a buffer of ", *size));
  }
  if (!operand.size || !operand.owner) return operand.owner;
  return {operand.owner.get(), SizedOwner{operand}};
}

/// An address that the driver does not know yet, such as an allocation node's, is left for it to place.
void place(CUdeviceptr address, CUmemorytype& type, CUdeviceptr& on_device, const void*& on_host) {
  unsigned found = 0;
  const bool known =
      api::cuPointerGetAttribute.unchecked(&found, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) == CUDA_SUCCESS && found;
  type = known ? static_cast<CUmemorytype>(found) : CU_MEMORYTYPE_UNIFIED;
  if (type == CU_MEMORYTYPE_HOST) {
    on_host = reinterpret_cast<const void*>(address);
  } else {
    on_device = address;
  }
}

void check_plain(const LaunchConfig& config) {
  if (has_results(config)) {
    throw UnsupportedNodeError(
        "a launch with an event or a device_updatable_node must be captured with a GraphBuilder");
  }
  if (config.cluster || config.is_cooperative) {
    throw UnsupportedNodeError(
        "clustered or cooperative launches cannot be added or updated as single nodes; capture them with a "
        "GraphBuilder, and update the whole graph");
  }
}

}  // namespace

void set_launch_attributes(CUgraphNode node, const NodeParams& params) {
  const auto* launch = std::get_if<node::Launch>(&params);
  if (!launch) return;
  const NativeConfig config(launch->config, nullptr);
  for (const CUlaunchAttribute& each : std::span(config.attrs, config.numAttrs)) {
    // In a graph, an early start belongs to an edge.
    if (each.id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
      api::cuGraphKernelNodeSetAttribute(node, each.id, &each.value);
  }
  // What a config leaves unset must replace an earlier config's. read_config gives these three back.
  const auto reset = [&](CUlaunchAttributeID id, const auto& is_set) {
    CUkernelNodeAttrValue value{};
    api::cuGraphKernelNodeGetAttribute(node, id, &value);
    const CUkernelNodeAttrValue unset{};
    if (is_set(value)) api::cuGraphKernelNodeSetAttribute(node, id, &unset);
  };
  const LaunchConfig& given = launch->config;
  if (given.priority == 0) reset(CU_LAUNCH_ATTRIBUTE_PRIORITY, [](const auto& now) { return now.priority != 0; });
  if (!given.access_policy_window)
    reset(CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
          [](const auto& now) { return now.accessPolicyWindow.num_bytes != 0; });
  if (!given.mem_sync_domain)
    reset(CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
          [](const auto& now) { return now.memSyncDomain == CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE; });
}

CUgraphNodeParams copy_node(const RowCopy& rows, CUcontext context) {
  CUgraphNodeParams node{};
  node.type = CU_GRAPH_NODE_TYPE_MEMCPY;
  node.memcpy.copyCtx = context;
  CUDA_MEMCPY3D& copy = node.memcpy.copyParams;
  place(rows.source, copy.srcMemoryType, copy.srcDevice, copy.srcHost);
  const void* on_host = nullptr;
  place(rows.target, copy.dstMemoryType, copy.dstDevice, on_host);
  copy.dstHost = const_cast<void*>(on_host);
  copy.srcPitch = rows.source_pitch;
  copy.dstPitch = rows.target_pitch;
  copy.WidthInBytes = rows.width;
  copy.Height = rows.height;
  copy.Depth = 1;
  return node;
}

bool has_size(const std::shared_ptr<const void>& owner) noexcept { return std::get_deleter<SizedOwner>(owner); }

NativeParams::NativeParams(const NodeParams& params, const Context& context, const GraphNode* existing)
    : params_(params), existing_(existing), target_{nullptr, context.handle(), context.device().id()}, scope_(context) {
  std::visit([this](const auto& work) { this->set(work); }, static_cast<const NodeParams::variant&>(params));
}

void NativeParams::use(std::shared_ptr<const void> owner) {
  if (owner) uses_.push_back({std::move(owner)});
}

void NativeParams::use(const node::Memory& operand, std::size_t reach, Use::Role role) {
  const bool is_written = role == Use::Role::destination;
  std::shared_ptr<const void> owner = checked_owner(operand, reach, is_written ? "dst" : "src");
  if (!owner) return;
  if (operand.is_buffer) {
    const auto buffer = std::const_pointer_cast<BufferState>(std::static_pointer_cast<const BufferState>(owner));
    check_write({.buffer = &buffer, .is_written = is_written});
    open_pool_to(*buffer, target_.device);
  }
  uses_.push_back({std::move(owner), role, operand.is_buffer ? Use::Kind::buffer : Use::Kind::other, is_written});
}

void NativeParams::set(const node::Empty& /*empty*/) { native_.type = CU_GRAPH_NODE_TYPE_EMPTY; }

void NativeParams::set(const node::Launch& launch) {
  check_plain(launch.config);
  if (existing_ && existing_->type() == NodeType::kernel) {
    CUDA_KERNEL_NODE_PARAMS present{};
    api::cuGraphKernelNodeGetParams(existing_->handle(), &present);
    check_plain(read_config(existing_->handle(), present));
  }
  if (!launch.kernel) throw ValueError("a kernel node needs a kernel");
  const LaunchConfig& config = launch.config;
  native_.type = CU_GRAPH_NODE_TYPE_KERNEL;
  native_.kernel = {.gridDimX = config.grid.x,
                    .gridDimY = config.grid.y,
                    .gridDimZ = config.grid.z,
                    .blockDimX = config.block.x,
                    .blockDimY = config.block.y,
                    .blockDimZ = config.block.z,
                    .sharedMemBytes = static_cast<unsigned>(config.shmem_size),
                    .kern = launch.kernel->handle(),
                    .ctx = target_.context};
  if (!launch.arguments) return reuse_arguments(launch);
  native_.kernel.kernelParams =
      launch_.emplace(target_, config, *launch.kernel, launch.arguments->values()).parameters();
  uses_.assign(launch.arguments->uses().begin(), launch.arguments->uses().end());
  for (const Operand& operand : launch_->operands()) {
    if (operand.buffer) open_pool_to(**operand.buffer, target_.device);
    collect_uses(operand, uses_);
  }
}

void NativeParams::reuse_arguments(const node::Launch& launch) {
  if (!existing_ || existing_->params().as<node::Launch>().kernel != launch.kernel) {
    throw ValueError(concat("giving a node the kernel ", launch.kernel->name(), " requires args as well"));
  }
  if (launch.config.shmem_size > 0)
    launch.kernel->share()->allow_shared_memory(launch.config.shmem_size, target_.device);
  CUDA_KERNEL_NODE_PARAMS present{};
  api::cuGraphKernelNodeGetParams(existing_->handle(), &present);
  // Copied, since the driver frees the node's own as it takes the new ones.
  const auto parameters = launch.kernel->signature(target_.context).parameters();
  if (!present.kernelParams && !parameters.empty()) {
    throw ValueError("another library packed this node's arguments, so its update requires args as well");
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    argument_bytes_.emplace_back(static_cast<const char*>(present.kernelParams[i]), parameters[i].size);
  }
  for (std::string& bytes : argument_bytes_) argument_pointers_.push_back(bytes.data());
  native_.kernel.kernelParams = argument_pointers_.data();
  const std::span uses = GraphAccess(existing_->graph()).state().resources.of(existing_->handle());
  uses_.assign(uses.begin(), uses.end());
}

void NativeParams::set(const node::Memset& memset) {
  const unsigned element = memset.element_size;
  if (element != 1 && element != 2 && element != 4) {
    throw ValueError(concat("a memset's value must be 1, 2, or 4 bytes, not ", element));
  }
  if (element < 4 && memset.value >> (8 * element)) {
    throw OverflowError(concat("a memset's value, ", memset.value, ", does not fit in ", format_bytes(element)));
  }
  std::size_t row = 0;
  std::size_t reach = 0;
  if (__builtin_mul_overflow(memset.width, element, &row) ||
      __builtin_mul_overflow(std::max<std::size_t>(memset.height, 1) - 1, memset.pitch, &reach) ||
      __builtin_add_overflow(reach, row, &reach)) {
    throw OverflowError(concat("a memset of ", memset.height, " rows of ", memset.width, " elements is too large"));
  }
  use(memset.dst, reach, Use::Role::destination);
  native_.type = CU_GRAPH_NODE_TYPE_MEMSET;
  native_.memset = {memset.dst.address, memset.pitch,  memset.value,   element,
                    memset.width,       memset.height, target_.context};
}

void NativeParams::set(const node::Memcpy& memcpy) {
  if (!memcpy.is_linear) throw UnsupportedNodeError("a multidimensional, pitched or array copy cannot be updated");
  use(memcpy.dst, memcpy.size, Use::Role::destination);
  use(memcpy.src, memcpy.size, Use::Role::source);
  check_apart(memcpy.dst.address, memcpy.src.address, memcpy.size);
  native_ = copy_node({memcpy.dst.address, memcpy.src.address, memcpy.size}, target_.context);
}

void NativeParams::set(const node::Allocate& allocate) {
  native_.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC;
  CUmemPoolProps& pool = native_.alloc.poolProps;
  const bool managed = allocate.memory_type == node::MemoryType::managed;
  pool.allocType = managed ? CU_MEM_ALLOCATION_TYPE_MANAGED : CU_MEM_ALLOCATION_TYPE_PINNED;
  pool.location = {CU_MEM_LOCATION_TYPE_DEVICE, {Device(allocate.device.value_or(target_.device)).id()}};
  if (allocate.memory_type == node::MemoryType::host) pool.location = {CU_MEM_LOCATION_TYPE_HOST, {0}};
  for (const int peer : allocate.peer_access) {
    access_.push_back({{CU_MEM_LOCATION_TYPE_DEVICE, {Device(peer).id()}}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
  }
  native_.alloc.accessDescs = access_.data();
  native_.alloc.accessDescCount = access_.size();
  native_.alloc.bytesize = allocate.size;
}

void NativeParams::set(const node::Free& free) {
  native_.type = CU_GRAPH_NODE_TYPE_MEM_FREE;
  native_.free.dptr = free.address;
}

void NativeParams::set(const node::Child& child) {
  native_.type = CU_GRAPH_NODE_TYPE_GRAPH;
  native_.graph.graph = GraphAccess(child.graph).finished().handle;
}

CUevent NativeParams::use_event(const std::optional<Event>& event) {
  if (!event) throw ValueError("an event node needs an event");
  use(event->share());
  return event->handle();
}

void NativeParams::set(const node::Record& record) {
  native_.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD;
  native_.eventRecord.event = use_event(record.event);
}

void NativeParams::set(const node::Wait& wait) {
  native_.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT;
  native_.eventWait.event = use_event(wait.event);
}

void NativeParams::set(const node::Callback& callback) {
  if (!callback.function) throw ValueError("a callback cannot be null");
  native_.type = CU_GRAPH_NODE_TYPE_HOST;
  native_.host = {callback.function, callback.data};
  use(callback.owner);
}

void NativeParams::set(const node::Conditional& conditional) {
  using Kind = node::Conditional::Kind;
  // The driver makes every body at once.
  constexpr unsigned kMostBranches = 1U << 16;
  const unsigned most = conditional.kind == Kind::switch_on ? kMostBranches : conditional.kind == Kind::if_then ? 2 : 1;
  if (conditional.branches < 1 || conditional.branches > most) {
    api::cuGraphAddNode.fail(CUDA_ERROR_INVALID_VALUE, concat("this conditional node takes 1 to ", most,
                                                              " branches, not ", conditional.branches));
  }
  if ((conditional.kind == Kind::switch_on || conditional.branches > 1) && api::driver_version() < 12080) {
    throw StateError("else branches and switches need a driver for CUDA 12.8 or later");
  }
  native_.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
  native_.conditional = {.handle = conditional.condition.handle,
                         .type = static_cast<CUgraphConditionalNodeType>(conditional.kind),
                         .size = conditional.branches,
                         .ctx = target_.context};
}

void NativeParams::set(const node::Opaque& /*opaque*/) {
  throw UnsupportedNodeError("this kind of node can be neither added nor updated");
}

void NativeParams::check_replaces(const NodeState& node) const {
  const auto type = static_cast<NodeType>(native_.type);
  if (type != node.type)
    throw TypeError(concat("a ", name_of(node.type), " node cannot become a ", name_of(type), " node"));
  if (type == NodeType::allocation || type == NodeType::free || type == NodeType::conditional ||
      type == NodeType::empty) {
    throw UnsupportedNodeError(concat(name_of(type), " nodes cannot be updated"));
  }
}

void NativeParams::fail(CUresult status, const api::Symbol& call) const {
  std::string cause;
  if (const auto* launch = std::get_if<node::Launch>(&params_)) {
    explain_launch(status, call.name(), target_, launch->config, *launch->kernel);
  } else if (const auto* set = std::get_if<node::Memset>(&params_)) {
    cause = concat("a memset of ", set->height, " x ", set->width, " elements of ", set->element_size, " bytes at ",
                   hex(set->dst.address), " with pitch ", set->pitch,
                   " must be aligned, not empty, and within one allocation");
  } else if (const auto* copy = std::get_if<node::Memcpy>(&params_)) {
    cause = concat("a copy of ", copy->size, " bytes from ", hex(copy->src.address), " to ", hex(copy->dst.address),
                   " must not be empty, and must stay within both allocations");
  } else if (const auto* free = std::get_if<node::Free>(&params_)) {
    cause = concat(hex(free->address), " must come from an allocation node, and be freed by one node only");
  } else if (std::holds_alternative<node::Child>(params_)) {
    cause = "a child graph can have no conditional, allocation or free nodes";
  } else if (std::holds_alternative<node::Conditional>(params_)) {
    cause = "the condition must come from this graph or one around it, and serve one conditional node only";
  }
  if (status != CUDA_ERROR_INVALID_VALUE && status != CUDA_ERROR_NOT_SUPPORTED) {
    cause.clear();
  } else if (&call == &api::cuGraphExecNodeSetParams) {
    cause += concat(cause.empty() ? "" : "; ",
                    "the node must be from the definition that was instantiated, and keep its shape and GPU");
  } else if (cause.empty() && !existing_) {
    cause = concat("this graph takes no such ", name_of(static_cast<NodeType>(native_.type)),
                   " node; a conditional's body takes only kernels, copies, memsets, child graphs and conditionals");
  }
  api::throw_status(status, call.name(), cause);
}

}  // namespace cupola
