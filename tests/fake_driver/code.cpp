// Libraries, kernels and launches. A launch is checked and recorded, not run.

#include "fake_driver/code.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "fake_driver/control.hpp"
#include "fake_driver/graph_capture.hpp"

namespace fake {
namespace {

struct Library : Object {
  int arch = 0;
  bool is_ptx = false;
  std::vector<CUkernel> kernels;
};

FakeLaunch last_launch;
auto& last_parameters = *new std::string;
const bool resets = on_reset([] { last_launch = {}; });

void require_code_for(const Kernel& kernel, int device) {
  const Library& library = get<Library>(kernel.library);
  const int major = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  const int arch = major * 10 + attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  require(library.arch <= arch && (library.is_ptx || library.arch / 10 == major), CUDA_ERROR_NO_BINARY_FOR_GPU);
}

int blocks_per_multiprocessor(int threads) { return std::min(32, 2048 / std::max(threads, 1)); }

void launch(const CUlaunchConfig& config, CUfunction function, void** parameters) {
  const Kernel& kernel = get<Kernel>(function);
  const InContextOf scope(config.hStream);
  const int device = current_device();
  require(stream_of(config.hStream).context == current_context(), CUDA_ERROR_INVALID_HANDLE);
  require_code_for(kernel, device);

  FakeLaunch seen{.count = last_launch.count + 1,
                  .grid = {config.gridDimX, config.gridDimY, config.gridDimZ},
                  .block = {config.blockDimX, config.blockDimY, config.blockDimZ},
                  .shared_memory = config.sharedMemBytes,
                  .device = device,
                  .stream = config.hStream};
  for (unsigned i = 0; i < config.numAttrs; ++i) {
    const CUlaunchAttribute& each = config.attrs[i];
    if (each.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) std::memcpy(seen.cluster, &each.value, sizeof seen.cluster);
    if (each.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) seen.cooperative = each.value.cooperative;
    if (each.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      seen.programmatic = each.value.programmaticStreamSerializationAllowed;
    }
  }

  const uint64_t threads = uint64_t{seen.block[0]} * seen.block[1] * seen.block[2];
  const uint64_t blocks = uint64_t{seen.grid[0]} * seen.grid[1] * seen.grid[2];
  require(threads > 0 && threads <= static_cast<uint64_t>(kernel.max_threads) && seen.block[2] <= 64);
  require(blocks > 0 && seen.grid[0] <= INT32_MAX && seen.grid[1] <= 65535 && seen.grid[2] <= 65535);
  require(seen.shared_memory <=
          static_cast<unsigned>(kernel_attribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, device)));
  require(!seen.cluster[0] || attribute(device, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH), CUDA_ERROR_NOT_SUPPORTED);
  require(seen.cluster[0] * seen.cluster[1] * seen.cluster[2] <= 8, CUDA_ERROR_INVALID_CLUSTER_SIZE);
  require(!seen.cooperative || blocks <= uint64_t{132} * blocks_per_multiprocessor(static_cast<int>(threads)),
          CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);

  if (capture_launch(config, function, parameters, nullptr)) return;
  last_parameters = pack_parameters(kernel, parameters);
  seen.parameters = last_parameters.data();
  seen.parameters_size = last_parameters.size();
  last_launch = seen;
}

}  // namespace

int kernel_attribute(const Kernel& kernel, CUfunction_attribute which, int device) {
  if (const auto set = kernel.attributes.find({device, which}); set != kernel.attributes.end()) return set->second;
  switch (which) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kernel.max_threads;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return kernel.static_shared;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return (48 << 10) - kernel.static_shared;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return 16;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return get<Library>(kernel.library).arch;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return -1;
    default: return 0;
  }
}

std::string pack_parameters(const Kernel& kernel, void** parameters) {
  if (kernel.parameters.empty()) return {};
  require(parameters != nullptr);
  std::string bytes(kernel.parameters.back().offset + kernel.parameters.back().size, '\0');
  for (const auto& [offset, size] : kernel.parameters) std::memcpy(bytes.data() + offset, *parameters++, size);
  return bytes;
}

FAKE(cuLibraryLoadData, 12000, CUlibrary* handle, const void* data, CUjit_option*, void**, unsigned, CUlibraryOption*,
     void**, unsigned) {
  Image image = read_image(data);
  *handle = add<CUlibrary>("library", Library());
  Library& library = get<Library>(*handle);
  library.arch = image.arch;
  library.is_ptx = image.is_ptx;
  for (Kernel& kernel : image.kernels) {
    kernel.library = *handle;
    library.kernels.push_back(add<CUkernel>(nullptr, kernel));
  }
}

FAKE(cuLibraryLoadFromFile, 12000, CUlibrary* handle, const char* path, CUjit_option*, void**, unsigned,
     CUlibraryOption*, void**, unsigned) {
  std::ifstream file(path, std::ios::binary);
  require(file.is_open(), CUDA_ERROR_FILE_NOT_FOUND);
  const std::string image(std::istreambuf_iterator<char>(file), {});
  cuLibraryLoadData_12000(handle, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
}

FAKE(cuLibraryUnload, 12000, CUlibrary handle) {
  for (CUkernel kernel : get<Library>(handle).kernels) remove<Kernel>(kernel);
  remove<Library>(handle);
}

FAKE(cuLibraryGetKernel, 12000, CUkernel* found, CUlibrary handle, const char* name) {
  for (CUkernel kernel : get<Library>(handle).kernels) {
    if (get<Kernel>(kernel).name == name) {
      *found = kernel;
      return;
    }
  }
  fail(CUDA_ERROR_NOT_FOUND);
}

FAKE(cuLibraryGetKernelCount, 12040, unsigned* count, CUlibrary handle) {
  *count = get<Library>(handle).kernels.size();
}

FAKE(cuLibraryEnumerateKernels, 12040, CUkernel* kernels, unsigned room, CUlibrary handle) {
  const std::vector<CUkernel>& all = get<Library>(handle).kernels;
  std::copy_n(all.begin(), std::min<size_t>(room, all.size()), kernels);
}

// A library doubles as its module, and a kernel as its function.
FAKE(cuLibraryGetModule, 12000, CUmodule* module, CUlibrary handle) {
  current_context();
  get<Library>(handle);
  *module = reinterpret_cast<CUmodule>(handle);
}

FAKE(cuKernelGetFunction, 12000, CUfunction* function, CUkernel handle) {
  require_code_for(get<Kernel>(handle), current_device());
  *function = reinterpret_cast<CUfunction>(handle);
}

FAKE(cuKernelGetLibrary, 12050, CUlibrary* library, CUkernel handle) { *library = get<Kernel>(handle).library; }

FAKE(cuKernelGetName, 12030, const char** name, CUkernel handle) { *name = get<Kernel>(handle).name.c_str(); }

FAKE(cuKernelGetParamInfo, 12040, CUkernel handle, size_t index, size_t* offset, size_t* size) {
  const Kernel& kernel = get<Kernel>(handle);
  require_code_for(kernel, current_device());
  require(index < kernel.parameters.size());
  *offset = kernel.parameters[index].offset;
  *size = kernel.parameters[index].size;
}

FAKE(cuKernelGetAttribute, 12000, int* value, CUfunction_attribute which, CUkernel handle, CUdevice device) {
  require_code_for(get<Kernel>(handle), device);
  *value = kernel_attribute(get<Kernel>(handle), which, device);
}

FAKE(cuKernelSetAttribute, 12000, CUfunction_attribute which, int value, CUkernel handle, CUdevice device) {
  Kernel& kernel = get<Kernel>(handle);
  require(which != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
          value + kernel.static_shared <= attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  kernel.attributes[{device, which}] = value;
}

FAKE(cuLaunchKernel, 4000, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
     unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** parameters, void** /*extra*/) {
  launch({grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream}, function, parameters);
}

FAKE(cuLaunchKernelEx, 11060, const CUlaunchConfig* config, CUfunction function, void** parameters, void** /*extra*/) {
  launch(*config, function, parameters);
}

}  // namespace fake

const FakeLaunch* fake_last_launch() { return &fake::last_launch; }
