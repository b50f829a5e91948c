// From a node's parameters to what it does.

#include "driver/graph/graph.hpp"
#include "driver/memory/transfers.hpp"

namespace cupola::emulator::driver {
namespace {

/// Kernels call it, without the lock.
void set_condition(std::uint64_t handle, std::uint32_t value) {
  const Locked locked;
  auto* condition = dynamic_cast<Condition*>(find_object(as_handle(handle)).get());
  if (condition) {
    condition->value = value;
  } else {
    raise_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel sets a conditional handle that does not exist");
  }
}

void prepare_kernel(Work& work) {
  CUDA_KERNEL_NODE_PARAMS_v3& kernel = work.params.kernel;
  if (!kernel.func) kernel.func = reinterpret_cast<CUfunction>(kernel.kern);
  kernel.kern = reinterpret_cast<CUkernel>(kernel.func);
  const LoadedKernel& loaded = get<LoadedKernel>(kernel.func);
  kernel.ctx = or_current(loaded.context ? loaded.context : kernel.ctx);
  const auto launch = prepare_launch(kernel, work.attributes);
  launch->launch.set_conditional = set_condition;
  const auto pointers = std::make_shared<std::vector<void*>>();
  for (const KernelParameter& each : loaded.kernel().parameters) pointers->push_back(&launch->arguments[each.offset]);
  kernel.kernelParams = pointers->data();
  kernel.extra = nullptr;
  work.storage = pointers;
  work.task = launch_task(launch);
}

void prepare_allocation(Work& work) {
  auto& params = work.params.alloc;
  require(params.accessDescs || params.accessDescCount == 0);
  const auto peers =
      std::make_shared<std::vector<CUmemAccessDesc>>(params.accessDescs, params.accessDescs + params.accessDescCount);
  work.memory = std::make_shared<GraphMemory>(params.bytesize, params.poolProps, *peers);
  work.storage = peers;
  params.accessDescs = peers->data();
  params.dptr = work.memory->base();
  work.task.work = [memory = work.memory](const Order&) -> Outcome {
    memory->allocate();
    return std::nullopt;
  };
}

}  // namespace

Work make_work(const CUgraphNodeParams& params, std::span<const CUlaunchAttribute> attributes) {
  Work work{params, {attributes.begin(), attributes.end()}};
  switch (params.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: prepare_kernel(work); break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
      work.params.memset.ctx = or_current(params.memset.ctx);
      work.task = fill_task(params.memset);
      break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      work.params.memcpy.copyCtx = or_current(params.memcpy.copyCtx);
      work.task = copy_task(params.memcpy.copyParams);
      break;
    case CU_GRAPH_NODE_TYPE_HOST:
      require(params.host.fn != nullptr);
      work.task = callback_task([host = params.host] { host.fn(host.userData); }, params.host.userData);
      break;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD: work.event = share<Event>(params.eventRecord.event); break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT: work.event = share<Event>(params.eventWait.event); break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC: prepare_allocation(work); break;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      work.memory = find_graph_memory(params.free.dptr);
      if (!work.memory) fail(CUDA_ERROR_INVALID_VALUE, "a graph can free only what a graph allocates");
      work.task.work = [memory = work.memory](const Order& order) { return memory->release(order); };
      break;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: {
      const auto& [type, size] = std::tie(params.conditional.type, params.conditional.size);
      require(size > 0 && (type == CU_GRAPH_COND_TYPE_SWITCH || size <= (type == CU_GRAPH_COND_TYPE_IF ? 2U : 1U)));
      work.condition = share<Condition>(as_handle(params.conditional.handle));
      break;
    }
    case CU_GRAPH_NODE_TYPE_GRAPH:
    case CU_GRAPH_NODE_TYPE_EMPTY: break;
    default: unsupported("graph nodes of type " + std::to_string(params.type));
  }
  return work;
}

}  // namespace cupola::emulator::driver
