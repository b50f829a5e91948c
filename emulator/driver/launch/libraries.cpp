// Libraries and modules, and what can be asked of their kernels.

#include <algorithm>

#include "driver/launch/code.hpp"
#include "driver/launch/image.hpp"

namespace cupola::emulator::driver {
namespace {

/// `context` is a module's, and null for a library.
void* load(const void* image, const std::string& name, const JitLogs& logs, CUcontext context) {
  require(image != nullptr);
  const auto library = std::make_shared<Library>();
  logs.around([&] {
    library->code = layer().load(image, [&] { return Code::from(sources_of(image, name)); });
    if (context) library->code->instance(context);
  });
  library->context = context;
  const auto handle = add<CUlibrary>("library", library);
  for (std::size_t index = 0; index < library->code->kernels.size(); ++index) {
    const auto kernel = std::make_shared<LoadedKernel>();
    kernel->context = context;
    kernel->code = library->code;
    kernel->index = index;
    kernel->library = handle;
    library->kernels.push_back(add<CUkernel>(nullptr, kernel));
  }
  return handle;
}

CUkernel find_kernel(const void* library, const char* name) {
  require(name != nullptr);
  for (CUkernel kernel : get<Library>(library).kernels) {
    if (get<LoadedKernel>(kernel).kernel().name == name) return kernel;
  }
  fail(CUDA_ERROR_NOT_FOUND);
}

const Global& find_global(const void* handle, const char* name, CUdeviceptr* address, size_t* size) {
  const Library& library = get<Library>(handle);
  require(name && (address || size));
  const auto instance = library.code->instance(or_current(library.context));
  const Global* global = instance ? instance->module.find_global(name) : nullptr;
  require(global != nullptr, CUDA_ERROR_NOT_FOUND);
  if (address) *address = global->address;
  if (size) *size = global->size;
  return *global;
}

template <class Handle>
void list_kernels(Handle* out, unsigned room, const void* library) {
  const std::vector<CUkernel>& all = get<Library>(library).kernels;
  require(out != nullptr);
  for (std::size_t i = 0; i < std::min<std::size_t>(room, all.size()); ++i) out[i] = reinterpret_cast<Handle>(all[i]);
}

void describe_parameter(const void* handle, size_t index, size_t* offset, size_t* size) {
  const LoadedKernel& loaded = get<LoadedKernel>(handle);
  loaded.code->require_for(current_device());
  require(index < loaded.kernel().parameters.size());
  if (offset) *offset = loaded.kernel().parameters[index].offset;
  if (size) *size = loaded.kernel().parameters[index].size;
}

void set_attribute(const void* handle, CUfunction_attribute which, int value, int device) {
  LoadedKernel& loaded = get<LoadedKernel>(handle);
  const int room = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) -
                   static_cast<int>(loaded.kernel().shared_bytes);
  require(which >= CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && which < CU_FUNC_ATTRIBUTE_MAX);
  require(which != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || (value >= 0 && value <= room));
  require(which != CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT || (value >= -1 && value <= 100));
  loaded.attributes[{device, which}] = value;
}

const JitLogs kNoLogs(0, nullptr, nullptr);

}  // namespace

DRIVER_FUNCTION(cuLibraryLoadData, 12000, CUlibrary* handle, const void* image, CUjit_option* keys, void** values,
                unsigned count, CUlibraryOption*, void**, unsigned) {
  require(handle != nullptr);
  *handle = static_cast<CUlibrary>(load(image, "ptx", JitLogs(count, keys, values), nullptr));
}

DRIVER_FUNCTION(cuLibraryLoadFromFile, 12000, CUlibrary* handle, const char* path, CUjit_option* keys, void** values,
                unsigned count, CUlibraryOption*, void**, unsigned) {
  require(handle && path);
  *handle = static_cast<CUlibrary>(load(read_file(path).c_str(), path, JitLogs(count, keys, values), nullptr));
}

DRIVER_FUNCTION(cuModuleLoadDataEx, 2010, CUmodule* handle, const void* image, unsigned count, CUjit_option* keys,
                void** values) {
  require(handle != nullptr);
  *handle = static_cast<CUmodule>(load(image, "ptx", JitLogs(count, keys, values), current_context()));
}

DRIVER_FUNCTION(cuModuleLoadData, 2000, CUmodule* handle, const void* image) {
  cuModuleLoadDataEx_2010(handle, image, 0, nullptr, nullptr);
}

DRIVER_FUNCTION(cuModuleLoadFatBinary, 2000, CUmodule* handle, const void* image) {
  cuModuleLoadData_2000(handle, image);
}

DRIVER_FUNCTION(cuModuleLoad, 2000, CUmodule* handle, const char* path) {
  require(handle && path);
  *handle = static_cast<CUmodule>(load(read_file(path).c_str(), path, kNoLogs, current_context()));
}

// Launches that are queued keep the code.
DRIVER_FUNCTION(cuLibraryUnload, 12000, CUlibrary handle) { remove<Library>(handle); }

DRIVER_FUNCTION(cuModuleUnload, 2000, CUmodule handle) {
  require(get<Library>(handle).context != nullptr, CUDA_ERROR_NOT_PERMITTED);
  remove_object(handle);
}

DRIVER_FUNCTION(cuModuleGetLoadingMode, 11070, CUmoduleLoadingMode* mode) { deref(mode) = CU_MODULE_EAGER_LOADING; }

DRIVER_FUNCTION(cuLibraryGetModule, 12000, CUmodule* module, CUlibrary handle) {
  current_context();
  get<Library>(handle);
  deref(module) = reinterpret_cast<CUmodule>(handle);
}

DRIVER_FUNCTION(cuLibraryGetKernel, 12000, CUkernel* kernel, CUlibrary handle, const char* name) {
  deref(kernel) = find_kernel(handle, name);
}

DRIVER_FUNCTION(cuModuleGetFunction, 2000, CUfunction* function, CUmodule handle, const char* name) {
  deref(function) = reinterpret_cast<CUfunction>(find_kernel(handle, name));
}

DRIVER_FUNCTION(cuLibraryGetKernelCount, 12040, unsigned* count, CUlibrary handle) {
  deref(count) = get<Library>(handle).kernels.size();
}

DRIVER_FUNCTION(cuModuleGetFunctionCount, 12040, unsigned* count, CUmodule handle) {
  deref(count) = get<Library>(handle).kernels.size();
}

DRIVER_FUNCTION(cuLibraryEnumerateKernels, 12040, CUkernel* kernels, unsigned room, CUlibrary handle) {
  list_kernels(kernels, room, handle);
}

DRIVER_FUNCTION(cuModuleEnumerateFunctions, 12040, CUfunction* functions, unsigned room, CUmodule handle) {
  list_kernels(functions, room, handle);
}

DRIVER_FUNCTION(cuLibraryGetGlobal, 12000, CUdeviceptr* address, size_t* size, CUlibrary handle, const char* name) {
  find_global(handle, name, address, size);
}

DRIVER_FUNCTION(cuLibraryGetManaged, 12000, CUdeviceptr* address, size_t* size, CUlibrary handle, const char* name) {
  require(find_global(handle, name, address, size).is_managed, CUDA_ERROR_NOT_FOUND);
}

DRIVER_FUNCTION(cuModuleGetGlobal, 3020, CUdeviceptr* address, size_t* size, CUmodule handle, const char* name) {
  find_global(handle, name, address, size);
}

DRIVER_FUNCTION(cuKernelGetFunction, 12000, CUfunction* function, CUkernel handle) {
  get<LoadedKernel>(handle).code->require_for(current_device());
  deref(function) = reinterpret_cast<CUfunction>(handle);
}

DRIVER_FUNCTION(cuKernelGetLibrary, 12050, CUlibrary* library, CUkernel handle) {
  deref(library) = get<LoadedKernel>(handle).library;
}

DRIVER_FUNCTION(cuFuncGetModule, 11000, CUmodule* module, CUfunction handle) {
  deref(module) = reinterpret_cast<CUmodule>(get<LoadedKernel>(handle).library);
}

DRIVER_FUNCTION(cuKernelGetName, 12030, const char** name, CUkernel handle) {
  deref(name) = get<LoadedKernel>(handle).kernel().name.c_str();
}

DRIVER_FUNCTION(cuFuncGetName, 12030, const char** name, CUfunction handle) {
  deref(name) = get<LoadedKernel>(handle).kernel().name.c_str();
}

DRIVER_FUNCTION(cuKernelGetParamInfo, 12040, CUkernel handle, size_t index, size_t* offset, size_t* size) {
  describe_parameter(handle, index, offset, size);
}

DRIVER_FUNCTION(cuFuncGetParamInfo, 12040, CUfunction handle, size_t index, size_t* offset, size_t* size) {
  describe_parameter(handle, index, offset, size);
}

DRIVER_FUNCTION(cuKernelGetParamCount, 13020, CUkernel handle, size_t* count) {
  deref(count) = get<LoadedKernel>(handle).kernel().parameters.size();
}

DRIVER_FUNCTION(cuFuncGetParamCount, 13020, CUfunction handle, size_t* count) {
  deref(count) = get<LoadedKernel>(handle).kernel().parameters.size();
}

DRIVER_FUNCTION(cuKernelGetAttribute, 12000, int* value, CUfunction_attribute which, CUkernel handle, CUdevice device) {
  deref(value) = get<LoadedKernel>(handle).attribute(which, device);
}

DRIVER_FUNCTION(cuFuncGetAttribute, 2020, int* value, CUfunction_attribute which, CUfunction handle) {
  deref(value) = get<LoadedKernel>(handle).attribute(which, current_device());
}

DRIVER_FUNCTION(cuKernelSetAttribute, 12000, CUfunction_attribute which, int value, CUkernel handle, CUdevice device) {
  set_attribute(handle, which, value, device);
}

DRIVER_FUNCTION(cuFuncSetAttribute, 9000, CUfunction handle, CUfunction_attribute which, int value) {
  set_attribute(handle, which, value, current_device());
}

// There is no cache to configure.
DRIVER_FUNCTION(cuKernelSetCacheConfig, 12000, CUkernel handle, CUfunc_cache /*config*/, CUdevice device) {
  get<LoadedKernel>(handle);
  check_device(device);
}

DRIVER_FUNCTION(cuFuncSetCacheConfig, 3000, CUfunction handle, CUfunc_cache /*config*/) { get<LoadedKernel>(handle); }

DRIVER_FUNCTION(cuFuncLoad, 12040, CUfunction handle) { get<LoadedKernel>(handle); }

DRIVER_FUNCTION(cuFuncIsLoaded, 12040, CUfunctionLoadingState* state, CUfunction handle) {
  get<LoadedKernel>(handle);
  deref(state) = CU_FUNCTION_LOADING_STATE_LOADED;
}

}  // namespace cupola::emulator::driver
