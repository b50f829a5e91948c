#pragma once

#include <atomic>
#include <vector>

#include "api/driver.hpp"
#include "cupola/launch/kernel.hpp"
#include "runtime/stream_state.hpp"

namespace cupola {

class ModuleVariables;
struct ModuleImage;
struct ModuleState;

/// One bit for each GPU that has been given a kernel with a printf.
extern std::atomic<std::uint64_t> printing_devices;

struct KernelState {
  /// Where a module's kernel came from. Each Kernel that the module gives out keeps it alive.
  struct Origin {
    std::weak_ptr<ModuleState> module;
    std::string name;
    const ModuleImage* image = nullptr;
  };

  KernelState(CUkernel handle, std::string symbol, std::optional<ObjectCode> code);
  KernelState(const KernelState&) = delete;
  KernelState& operator=(const KernelState&) = delete;
  ~KernelState();

  /// The kernel's function in `target`'s context, provided that this is current and is the one bound. Else null.
  CUfunction bound_function(const StreamRef& target) const {
    const Binding* binding = devices_[target.device].binding.load(std::memory_order_acquire);
    unsigned long long current = 0;
    // By number, since a context that is reset keeps its handle and loses its functions.
    const bool valid = binding && binding->context == target.context && !process::forked() &&
                       api::cuCtxGetId.unchecked(nullptr, &current) == CUDA_SUCCESS && current == binding->context_id;
    return valid ? binding->function : nullptr;
  }
  /// The same for a stream that needs no context to be current. A reset ends the stream along with the function.
  CUfunction bound_function(const StreamHome& home) const {
    const Binding* binding = devices_[home.ref.device].binding.load(std::memory_order_acquire);
    return binding && binding->context_id == home.direct_context_id ? binding->function : nullptr;
  }
  /// Binds the kernel to `target`'s context, which must be current, if that is its first on this GPU. The driver then
  /// need not look the function up at each launch, which takes it longer than all of Cupola's checks.
  void bind(const StreamRef& target);

  /// An attribute of the kernel on one GPU.
  int attribute(CUfunction_attribute which, int device) const;
  /// The most threads that a block can have, asked once.
  int most_threads(int device);
  /// Opts in to `size` bytes of dynamic shared memory where that is needed, or says why the GPU cannot give them.
  void allow_shared_memory(std::size_t size, int device) {
    if (size > devices_[device].shared_memory_allowed.load(std::memory_order_acquire))
      raise_shared_memory(size, device);
  }
  /// Throws for a status from `call`. Where the code does not suit the GPU, says what it was built for.
  [[noreturn]] void fail(CUresult status, const char* call, int device) const;

  CUkernel handle;
  std::string symbol;
  std::string name;
  std::optional<ObjectCode> code;
  std::atomic<const Signature*> signature{nullptr};
  /// The name, for errors that come after the kernel has gone.
  const char* lasting_name;
  /// Whether its code calls printf.
  bool prints;
  bool is_debugged;
  /// Its module's, if its code has any.
  ModuleVariables* variables = nullptr;
  Origin origin;

 private:
  struct Binding {
    CUcontext context;
    unsigned long long context_id;
    CUfunction function;
  };
  struct OnDevice {
    std::atomic<const Binding*> binding{nullptr};
    std::atomic<std::size_t> shared_memory_allowed{0};
    std::atomic<int> most_threads{0};
  };

  void raise_shared_memory(std::size_t size, int device);

  std::vector<OnDevice> devices_;
};

/// The symbols of all its kernels. Where the image does not show them, it is loaded and the driver is asked.
std::vector<std::string> loaded_kernel_symbols(const ObjectCode& code);

/// Loads `code` and finds the kernel `symbol`, or else the only one that the source calls `name`.
std::shared_ptr<KernelState> find_kernel(const ObjectCode& code, std::string_view name, std::string symbol);

}  // namespace cupola
