#include "cupola/memory/graph_resource.hpp"

#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "memory/pool_state.hpp"

namespace cupola {
namespace {

std::uint64_t attribute(const Device& device, CUgraphMem_attribute which) {
  cuuint64_t value = 0;
  api::cuDeviceGetGraphMemAttribute(device.id(), which, &value);
  return value;
}

void reset(const Device& device, CUgraphMem_attribute which) {
  cuuint64_t zero = 0;
  api::cuDeviceSetGraphMemAttribute(device.id(), which, &zero);
}

}  // namespace

std::uint64_t GraphMemoryResourceAttributes::reserved_mem_current() const {
  return attribute(device_, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT);
}

std::uint64_t GraphMemoryResourceAttributes::reserved_mem_high() const {
  return attribute(device_, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
}

std::uint64_t GraphMemoryResourceAttributes::used_mem_current() const {
  return attribute(device_, CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT);
}

std::uint64_t GraphMemoryResourceAttributes::used_mem_high() const {
  return attribute(device_, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH);
}

void GraphMemoryResourceAttributes::reset_reserved_mem_high() const {
  reset(device_, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
}

void GraphMemoryResourceAttributes::reset_used_mem_high() const { reset(device_, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH); }

GraphMemoryResource::GraphMemoryResource(const Device& device) : device_(device) {
  require_support(device.properties().memory_pools_supported(), device, "memory pools, which graphs allocate from");
}

Buffer GraphMemoryResource::allocate(std::size_t size, const Stream& stream) {
  const StreamRef where = stream.ref();
  auto state = prepare_allocation(size, kind_of(0), stream, where);
  auto self = shared();
  if (!where.is_capturing()) {
    throw StateError(
        "GraphMemoryResource cannot allocate on a non-capturing stream; give it a GraphBuilder that is building");
  }
  if (where.device != device_.id()) {
    throw ValueError(concat("this resource is for GPU ", device_.id(), ", but the capture is on GPU ", where.device));
  }
  if (size) {
    const Blocking blocking;
    const ContextScope scope(where.context);
    const auto& call = api::cuMemAllocAsync;
    if (const CUresult status = call.unchecked(&state->pointer, size, where.handle))
      throw_allocation_error(call, status, size, kind_of(0));
  }
  state->resource = std::move(self);
  return Buffer(std::move(state));
}

void GraphMemoryResource::deallocate(CUdeviceptr pointer, std::size_t /*size*/, const Stream& stream) {
  try {
    free_async(pointer, stream);
  } catch (const CudaError& error) {
    // There is nothing to free if the graph never ran, or has freed it itself.
    if (error.code() != CUDA_ERROR_INVALID_VALUE) throw;
  }
}

void GraphMemoryResource::trim() const {
  const Blocking blocking;
  api::cuDeviceGraphMemTrim(device_.id());
}

}  // namespace cupola
