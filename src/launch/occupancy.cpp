#include "cupola/launch/occupancy.hpp"

#include "api/driver.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/host.hpp"
#include "launch/kernel_state.hpp"
#include "launch/native_config.hpp"

namespace cupola {
namespace {

/// The kernel in one context, which is current for as long as this lasts.
class Question {
 public:
  Question(const Kernel& kernel, const Context& context, std::size_t shared_memory)
      : kernel_(*kernel.share()), device_(context.device()), scope_(context) {
    check(api::cuKernelGetFunction, &function_, kernel_.handle);
    // More than the GPU has is no error here: the answer is that nothing fits.
    if (shared_memory > 0 && shared_memory <= shared_memory_limit())
      kernel_.allow_shared_memory(shared_memory, device_.id());
  }

  template <class Call, class... Args>
  void check(const Call& call, Args... args) const {
    if (const CUresult status = call.unchecked(args...); status != CUDA_SUCCESS)
      kernel_.fail(status, call.name(), device_.id());
  }

  CUfunction function() const noexcept { return function_; }
  void allow_all_shared_memory() const { kernel_.allow_shared_memory(shared_memory_limit(), device_.id()); }

 private:
  std::size_t shared_memory_limit() const {
    return device_.properties().max_shared_memory_per_block_optin() -
           kernel_.attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, device_.id());
  }

  Blocking blocking_;
  KernelState& kernel_;
  Device device_;
  ContextScope scope_;
  CUfunction function_ = nullptr;
};

template <class Call>
int ask_of_clusters(const Call& call, const Kernel& kernel, const LaunchConfig& config, const Stream& stream) {
  const std::shared_ptr<const void> held = stream.share();
  const NativeConfig native(config, stream.handle());
  const Question question(kernel, stream.context(), config.shmem_size);
  int answer = 0;
  question.check(call, &answer, question.function(), &native);
  return answer;
}

}  // namespace

int KernelOccupancy::max_active_blocks_per_multiprocessor(int block_size,
                                                          std::size_t dynamic_shared_memory_size) const {
  const Question question(kernel_, Device::current().context(), dynamic_shared_memory_size);
  int blocks = 0;
  question.check(api::cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, question.function(), block_size,
                 dynamic_shared_memory_size);
  return blocks;
}

BlockSizeSuggestion KernelOccupancy::max_potential_block_size(std::size_t dynamic_shared_memory_needed,
                                                              int block_size_limit) const {
  const Question question(kernel_, Device::current().context(), dynamic_shared_memory_needed);
  BlockSizeSuggestion best;
  question.check(api::cuOccupancyMaxPotentialBlockSize, &best.min_grid_size, &best.max_block_size, question.function(),
                 nullptr, dynamic_shared_memory_needed, block_size_limit);
  return best;
}

BlockSizeSuggestion KernelOccupancy::max_potential_block_size_with(SharedMemoryOfBlock needed,
                                                                   int block_size_limit) const {
  const Question question(kernel_, Device::current().context(), 0);
  question.allow_all_shared_memory();
  BlockSizeSuggestion best;
  question.check(api::cuOccupancyMaxPotentialBlockSize, &best.min_grid_size, &best.max_block_size, question.function(),
                 needed, 0, block_size_limit);
  return best;
}

std::size_t KernelOccupancy::available_dynamic_shared_memory_per_block(int num_blocks_per_multiprocessor,
                                                                       int block_size) const {
  const Question question(kernel_, Device::current().context(), 0);
  std::size_t size = 0;
  question.check(api::cuOccupancyAvailableDynamicSMemPerBlock, &size, question.function(),
                 num_blocks_per_multiprocessor, block_size);
  return size;
}

int KernelOccupancy::max_potential_cluster_size(const LaunchConfig& config, const Stream& stream) const {
  return ask_of_clusters(api::cuOccupancyMaxPotentialClusterSize, kernel_, config, stream);
}

int KernelOccupancy::max_active_clusters(const LaunchConfig& config, const Stream& stream) const {
  return ask_of_clusters(api::cuOccupancyMaxActiveClusters, kernel_, config, stream);
}

}  // namespace cupola
