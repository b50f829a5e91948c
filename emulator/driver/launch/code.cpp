#include "driver/launch/code.hpp"

#include <algorithm>

#include "cupola/support/text.hpp"
#include "driver/memory/allocations.hpp"

namespace cupola::emulator::driver {
namespace {

/// There is no register allocator. This many limit no block.
constexpr int kRegisters = 32;

Module link(const std::vector<PtxSource>& sources, int device) {
  try {
    return Module(sources, device);
  } catch (const LoadError& error) {
    fail(error.kind() == LoadError::Kind::unsupported ? CUDA_ERROR_NOT_SUPPORTED : CUDA_ERROR_INVALID_PTX,
         error.what());
  }
}

}  // namespace

Instance::~Instance() {
  for (const void* handle : allocations) remove_object(handle);
}

std::shared_ptr<Code> Code::from(std::vector<PtxSource> sources) {
  const Unlocked unlocked;
  auto code = std::make_shared<Code>(Code{std::move(sources)});
  code->spare = link(code->sources, 0);
  code->kernels = code->spare->kernels();
  for (const Kernel& kernel : code->kernels) code->target = std::max(code->target, static_cast<int>(kernel.target));
  return code;
}

void Code::require_for(int device) const {
  const int own = architecture(device);
  if (target <= own && (!is_binary || target / 10 == own / 10)) return;
  fail(CUDA_ERROR_NO_BINARY_FOR_GPU, concat("the code is for sm_", target, ", and the emulated GPU is sm_", own));
}

std::shared_ptr<const Instance> Code::instance(CUcontext context) {
  const int device = active(context).device;
  require_for(device);
  if (sources.empty()) return nullptr;
  if (const auto found = instances.find(context); found != instances.end()) return found->second;
  const auto made = std::make_shared<Instance>(spare && device == 0 ? *spare : link(sources, device));
  if (device == 0) spare.reset();
  for (const Global& global : made->module.globals()) {
    Allocation& allocation = add_allocation(nullptr, global.address, global.size, device, Allocation::Source::module);
    allocation.needs_release = false;
    allocation.is_managed = global.is_managed;
    allocation.context = context;
    made->allocations.push_back(allocation.handle);
  }
  return instances[context] = made;
}

Library::~Library() {
  for (CUkernel kernel : kernels) remove_object(kernel);
}

int LoadedKernel::attribute(CUfunction_attribute which, int device) const {
  code->require_for(device);
  if (const auto set = attributes.find({device, which}); set != attributes.end()) return set->second;
  const Kernel& own = kernel();
  switch (which) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return static_cast<int>(own.max_threads);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return static_cast<int>(own.shared_bytes);
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: return static_cast<int>(own.constant_bytes);
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return static_cast<int>(own.local_bytes);
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return (48 << 10) - static_cast<int>(own.shared_bytes);
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
      return own.max_registers ? std::min(kRegisters, static_cast<int>(own.max_registers)) : kRegisters;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return code->target;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return code->is_binary ? code->target : architecture(device);
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return -1;
    default: require(which >= 0 && which < CU_FUNC_ATTRIBUTE_MAX); return 0;
  }
}

int LoadedKernel::resident_blocks(int device, int threads, std::size_t dynamic_shared_bytes) const {
  require(threads > 0);
  const std::size_t allowed = attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, device);
  if (dynamic_shared_bytes > allowed || threads > attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, device)) return 0;
  const auto limit = [&](CUdevice_attribute which) { return driver::attribute(device, which); };
  const int shared = static_cast<int>(round_up_to(dynamic_shared_bytes + kernel().shared_bytes, 128)) +
                     limit(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
  return std::min(
      {limit(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
       limit(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / static_cast<int>(round_up_to(threads, 32)),
       limit(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / shared});
}

}  // namespace cupola::emulator::driver
