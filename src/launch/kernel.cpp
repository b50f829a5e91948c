#include "cupola/launch/kernel.hpp"

#include <algorithm>
#include <tuple>

#include "api/driver.hpp"
#include "api/recent_launches.hpp"
#include "compiler/image/loaded_code.hpp"
#include "compiler/image/object_code.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_state.hpp"
#include "memory/allocation.hpp"
#include "support/debugging.hpp"

namespace cupola {
namespace {

constexpr std::size_t kMatchesListed = 20;

[[noreturn]] void fail_with_code(CUresult status, const char* call, const std::optional<ObjectCode>& code,
                                 std::string_view name, int device) {
  if (status != CUDA_ERROR_NO_BINARY_FOR_GPU) api::throw_status(status, call);
  const std::vector<std::string> built = code ? code->architectures() : std::vector<std::string>();
  const Device gpu(device);
  api::throw_status(status, call,
                    concat(name, " was built for ", built.empty() ? "another GPU" : join(built), ", and GPU ", device,
                           " (", gpu.name(), ") is sm_", gpu.arch(), "; compile it for that, or to PTX"));
}

std::string symbol_of(CUkernel handle) {
  const char* symbol = nullptr;
  api::cuKernelGetName(&symbol, handle);
  return symbol;
}

/// Asked of the driver, which can also see into compressed code.
std::vector<std::string> kernel_symbols(const ObjectCode& code) {
  CUlibrary library = code.handle();
  unsigned count = 0;
  const CUresult status = api::cuLibraryGetKernelCount.unchecked(&count, library);
  if (status != CUDA_SUCCESS)
    fail_with_code(status, "cuLibraryGetKernelCount", code, "this code", Device::current().id());
  std::vector<CUkernel> kernels(count);
  if (count > 0) api::cuLibraryEnumerateKernels(kernels.data(), count, library);
  std::vector<std::string> symbols(count);
  std::ranges::transform(kernels, symbols.begin(), symbol_of);
  return symbols;
}

/// The one kernel that the source calls `name`. A kernel with C++ linkage has another symbol.
std::string search(const ObjectCode& code, std::string_view name) {
  std::vector<std::string> names;
  std::vector<std::string> matches;
  for (const std::string& symbol : kernel_symbols(code)) {
    names.push_back(source_name(symbol));
    if (names.back() == name || demangle(symbol) == name) matches.push_back(symbol);
  }
  if (matches.size() == 1) return matches[0];
  if (!matches.empty()) {
    for (std::string& match : matches) match = demangle(match);
    api::cuLibraryGetKernel.fail(
        CUDA_ERROR_NOT_FOUND,
        concat("several kernels are named \"", name, "\"; ask for one of: ", join(matches, "; ", kMatchesListed)));
  }
  std::ranges::sort(names);
  const std::string present = names.empty() ? "it has none; a template has to be named in name_expressions"
                                            : "it has: " + join(names, ", ", kMatchesListed);
  api::cuLibraryGetKernel.fail(CUDA_ERROR_NOT_FOUND, concat("no kernel \"", name, "\" in this code; ", present));
}

/// Null where the driver is too old to tell.
CUlibrary library_of(CUkernel handle) {
  if (!api::cuKernelGetLibrary.available()) return nullptr;
  const Blocking blocking;
  CUlibrary library = nullptr;
  return api::cuKernelGetLibrary.unchecked(&library, handle) == CUDA_SUCCESS ? library : nullptr;
}

/// The code that Cupola loaded the kernel from, if it did.
std::optional<ObjectCode> owner_of(CUkernel handle, CUlibrary library, const std::string& symbol) {
  std::optional<ObjectCode> code = library ? compiler::code_of_handle(library) : compiler::code_of_handle(handle);
  if (!code) return code;
  // Code that its user has unloaded leaves handles behind, which the driver may use again.
  const compiler::ImageFacts& facts = compiler::facts_of(*code);
  return facts.has_compressed || facts.kernels.contains(symbol) ? code : std::nullopt;
}

std::vector<Parameter> read_layout(const KernelState& kernel, const KernelTypes& types) {
  // Unless the PTX tells the count, it is found by asking until the driver refuses, which compute-sanitizer reports.
  for (std::vector<Parameter> layout;;) {
    if (!types.ptx.empty() && layout.size() == types.ptx.size()) return layout;
    Parameter next;
    const CUresult status = api::cuKernelGetParamInfo.unchecked(kernel.handle, layout.size(), &next.offset, &next.size);
    if (status == CUDA_ERROR_INVALID_VALUE) return layout;
    if (status != CUDA_SUCCESS) kernel.fail(status, "cuKernelGetParamInfo", Device::current().id());
    layout.push_back(std::move(next));
  }
}

[[gnu::noinline]] const Signature& read_signature(const std::shared_ptr<KernelState>& shared, CUcontext context) {
  const auto kernel = shared;  // NOLINT(performance-unnecessary-copy-initialization): held while the GIL is released
  const Blocking blocking;
  const ContextScope scope(context ? context : Device::current().context().handle());
  const RelaxedCapture relaxed;
  KernelTypes types = kernel->code ? kernel->code->kernel_types(kernel->symbol) : KernelTypes();
  if (types.declaration.empty()) types.declaration = demangle(kernel->symbol);
  auto read = std::make_unique<const Signature>(kernel->name, read_layout(*kernel, types), types);
  const Signature* known = nullptr;
  return kernel->signature.compare_exchange_strong(known, read.get()) ? *read.release() : *known;
}

}  // namespace

std::vector<std::string> loaded_kernel_symbols(const ObjectCode& code) {
  return compiler::facts_of(code).has_compressed ? kernel_symbols(code) : code.kernels();
}

std::shared_ptr<KernelState> find_kernel(const ObjectCode& given, std::string_view name, std::string symbol) {
  if (name.find('\0') != std::string_view::npos) throw ValueError("a kernel's name cannot contain a NUL character");
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): `given` may be closed meanwhile
  const ObjectCode code = given;
  CUlibrary library = code.handle();
  const Blocking blocking;
  const RelaxedCapture relaxed;
  CUkernel handle = nullptr;
  CUresult status = api::cuLibraryGetKernel.unchecked(&handle, library, symbol.c_str());
  if (status == CUDA_ERROR_NOT_FOUND || (status == CUDA_ERROR_INVALID_VALUE && symbol.empty())) {
    symbol = search(code, name);
    status = api::cuLibraryGetKernel.unchecked(&handle, library, symbol.c_str());
  }
  if (status != CUDA_SUCCESS) fail_with_code(status, "cuLibraryGetKernel", code, name, Device::current().id());
  compiler::note_kernel(code, handle);
  return std::make_shared<KernelState>(handle, std::move(symbol), code);
}

KernelState::KernelState(CUkernel handle, std::string symbol, std::optional<ObjectCode> code)
    : handle(handle),
      symbol(std::move(symbol)),
      name(source_name(this->symbol)),
      code(std::move(code)),
      lasting_name(api::intern_kernel_name(name)),
      prints(this->code && compiler::facts_of(*this->code).imports.contains("vprintf")),
      is_debugged(is_debugging()),
      devices_(Device::count()) {}

KernelState::~KernelState() {
  delete signature.load();
  for (const OnDevice& device : devices_) delete device.binding.load();
}

void KernelState::bind(const StreamRef& target) {
  std::atomic<const Binding*>& slot = devices_[target.device].binding;
  if (slot.load(std::memory_order_relaxed)) return;
  const Blocking blocking;
  auto binding = std::make_unique<Binding>(Binding{target.context});
  // A failure is left for the launch to explain.
  if (api::cuCtxGetId.unchecked(target.context, &binding->context_id) != CUDA_SUCCESS) return;
  if (api::cuKernelGetFunction.unchecked(&binding->function, handle) != CUDA_SUCCESS) return;
  if (const Binding* none = nullptr; slot.compare_exchange_strong(none, binding.get())) std::ignore = binding.release();
}

int KernelState::attribute(CUfunction_attribute which, int device) const {
  int value = 0;
  const CUresult status = api::cuKernelGetAttribute.unchecked(&value, which, handle, device);
  if (status != CUDA_SUCCESS) fail(status, "cuKernelGetAttribute", device);
  return value;
}

int KernelState::most_threads(int device) {
  std::atomic<int>& known = devices_[device].most_threads;
  if (known.load(std::memory_order_relaxed) == 0) {
    const Blocking blocking;
    const RelaxedCapture relaxed;
    known = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, device);
  }
  return known.load(std::memory_order_relaxed);
}

void KernelState::raise_shared_memory(std::size_t size, int device) {
  const Blocking blocking;
  std::size_t allowed = attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, device);
  if (size > allowed) {
    const int fixed = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, device);
    const int limit = Device(device).properties().max_shared_memory_per_block_optin();
    allowed = std::max(limit - fixed, 0);
    if (size > allowed) {
      api::cuLaunchKernel.fail(
          CUDA_ERROR_INVALID_VALUE,
          concat("launch of ", name, ": ", size, " bytes of dynamic shared memory, with the kernel's own ", fixed,
                 ", are above this GPU's limit of ", limit, " a block"));
    }
    // Straight to the limit, so that no thread ever lowers what another has raised.
    api::cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, static_cast<int>(allowed), handle,
                              device);
  }
  devices_[device].shared_memory_allowed.store(allowed, std::memory_order_release);
}

void KernelState::fail(CUresult status, const char* call, int device) const {
  fail_with_code(status, call, code, name, device);
}

Kernel::Kernel(const std::shared_ptr<KernelState>& state) noexcept : Handle(state, state->handle) {}

Kernel::Kernel(const ObjectCode& code, std::string_view name) : Kernel(find_kernel(code, name, code.symbol(name))) {}

Kernel Kernel::borrow(CUkernel handle, const std::optional<ObjectCode>& code) {
  if (!handle) api::cuKernelGetName.fail(CUDA_ERROR_INVALID_HANDLE, "a kernel's handle cannot be null");
  std::string symbol = symbol_of(handle);
  CUlibrary library = library_of(handle);
  std::optional<ObjectCode> owner = owner_of(handle, library, symbol);
  if (code && code != owner) {
    if (library ? library == code->handle() : !owner) {
      owner = code;
    } else {
      warn("this kernel does not belong to the ObjectCode given with it, so that does not keep it loaded");
    }
  }
  return Kernel(std::make_shared<KernelState>(handle, std::move(symbol), std::move(owner)));
}

const std::string& Kernel::name() const { return share()->name; }

const Signature& Kernel::signature(CUcontext context) const {
  const Signature* known = share()->signature.load(std::memory_order_acquire);
  return known ? *known : read_signature(share(), context);
}

const std::optional<ObjectCode>& Kernel::code() const { return share()->code; }

}  // namespace cupola
