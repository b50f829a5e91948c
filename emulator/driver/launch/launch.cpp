#include "driver/launch/launch.hpp"

#include <cstring>

#include "cupola/support/text.hpp"
#include "driver/core/interrupts.hpp"
#include "driver/runtime/event.hpp"
#include "driver/runtime/stream.hpp"

namespace cupola::emulator::driver {
namespace {

std::uint64_t product(const Dim3& sizes) { return std::uint64_t{sizes[0]} * sizes[1] * sizes[2]; }

/// From `extra`, which gives all arguments in one buffer.
void copy_buffer(std::vector<std::byte>& arguments, void** extra) {
  const void* buffer = nullptr;
  const std::size_t* size = nullptr;
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    require(*extra == CU_LAUNCH_PARAM_BUFFER_POINTER || *extra == CU_LAUNCH_PARAM_BUFFER_SIZE);
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
    if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE) size = static_cast<const std::size_t*>(extra[1]);
  }
  require(buffer && size && *size >= arguments.size());
  std::memcpy(arguments.data(), buffer, arguments.size());
}

std::vector<std::byte> copy_arguments(const Kernel& kernel, void** pointers, void** extra) {
  std::vector<std::byte> arguments(kernel.parameter_bytes);
  if (kernel.parameters.empty()) return arguments;
  require((pointers != nullptr) != (extra != nullptr));
  if (extra) {
    copy_buffer(arguments, extra);
    return arguments;
  }
  for (const auto& [offset, size] : kernel.parameters) {
    require(*pointers != nullptr);
    std::memcpy(arguments.data() + offset, *pointers++, size);
  }
  return arguments;
}

void apply(const CUlaunchAttribute& given, Launch& launch) {
  switch (given.id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE: launch.cooperative = given.value.cooperative != 0; break;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION: {
      const auto& [x, y, z] = given.value.clusterDim;
      if (x == 0) break;
      if (!attribute(launch.device, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)) unsupported("clusters of blocks");
      require(product({x, y, z}) <= 8, CUDA_ERROR_INVALID_CLUSTER_SIZE);
      break;
    }
    // These allow an overlap, or tune what is not modelled.
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
    // The kernel's own limits still hold, so these refuse more than a GPU would.
    case CU_LAUNCH_ATTRIBUTE_PORTABLE_CLUSTER_SIZE_MODE:
    case CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: break;
    default: unsupported(concat("the launch attribute ", static_cast<int>(given.id)));
  }
}

void check_sizes(const LoadedKernel& loaded, const Launch& launch) {
  const auto& [grid, block, shared] = std::tie(launch.grid, launch.block, launch.dynamic_shared_bytes);
  const Kernel& kernel = loaded.kernel();
  require(block[0] <= 1024 && block[1] <= 1024 && block[2] <= 64);
  require(product(block) > 0 && product(block) <= kernel.max_threads && kernel.required_block.value_or(block) == block);
  require(grid[0] <= INT32_MAX && grid[1] <= 65535 && grid[2] <= 65535 && product(grid) > 0);
  require(shared <=
          static_cast<unsigned>(loaded.attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, launch.device)));
  if (!launch.cooperative) return;
  const std::uint64_t most = std::uint64_t{launch.multiprocessors} *
                             loaded.resident_blocks(launch.device, static_cast<int>(product(block)), shared);
  if (product(grid) > most) {
    fail(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, concat("the emulated GPU holds ", most, " such blocks at once"));
  }
}

Outcome run_kernel(const KernelLaunch& queued, const Order& order) {
  if (!layer().starts(queued)) return std::nullopt;
  Launch launch = queued.launch;
  launch.parameters = queued.arguments;
  launch.order = order;
  launch.cancel = &stop_flag();
  const RunningKernel running;
  return run(queued.instance->module.kernels()[queued.index], launch);
}

void queue_launch(const CUlaunchConfig& config, CUfunction function, void** arguments, void** extra) {
  Stream& stream = stream_of(config.hStream);
  require(config.attrs || config.numAttrs == 0);
  std::vector<CUlaunchAttribute> attributes;
  // The latest that a GPU may record these is at the kernel's end.
  std::vector<CUevent> events;
  for (const CUlaunchAttribute& each : std::span(config.attrs, config.numAttrs)) {
    if (each.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) {
      events.push_back(each.value.programmaticEvent.event);
    } else if (each.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) {
      events.push_back(each.value.launchCompletionEvent.event);
    } else {
      attributes.push_back(each);
    }
  }
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_KERNEL};
  params.kernel = {function,         config.gridDimX,  config.gridDimY,       config.gridDimZ, config.blockDimX,
                   config.blockDimY, config.blockDimZ, config.sharedMemBytes, arguments,       extra,
                   nullptr,          stream.context};
  if (!capture(stream, params, attributes)) {
    const auto launch = prepare_launch(params.kernel, attributes);
    launch->stream = config.hStream;
    enqueue(stream, launch_task(launch));
  }
  for (CUevent event : events) record_event(event, config.hStream, CU_EVENT_RECORD_DEFAULT);
}

}  // namespace

std::shared_ptr<KernelLaunch> prepare_launch(const CUDA_KERNEL_NODE_PARAMS_v3& params,
                                             std::span<const CUlaunchAttribute> attributes) {
  const LoadedKernel& loaded = get<LoadedKernel>(params.func);
  const Context& context = active(params.ctx);
  if (loaded.context && loaded.context != params.ctx)
    fail(CUDA_ERROR_INVALID_HANDLE, "the function is another context's");
  auto result = std::make_shared<KernelLaunch>();
  result->instance = loaded.code->instance(params.ctx);
  result->index = loaded.index;
  result->attributes.assign(attributes.begin(), attributes.end());
  Launch& launch = result->launch;
  launch.grid = {params.gridDimX, params.gridDimY, params.gridDimZ};
  launch.block = {params.blockDimX, params.blockDimY, params.blockDimZ};
  launch.dynamic_shared_bytes = params.sharedMemBytes;
  launch.device = context.device;
  launch.multiprocessors = attribute(context.device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  launch.stack_bytes = context.limits.at(CU_LIMIT_STACK_SIZE);
  launch.heap_bytes = context.limits.at(CU_LIMIT_MALLOC_HEAP_SIZE);
  for (const CUlaunchAttribute& each : attributes) apply(each, launch);
  check_sizes(loaded, launch);
  result->arguments = copy_arguments(loaded.kernel(), params.kernelParams, params.extra);
  return result;
}

Task launch_task(std::shared_ptr<const KernelLaunch> launch) {
  return {.work = [launch = std::move(launch)](const Order& order) { return run_kernel(*launch, order); }};
}

DRIVER_FUNCTION(cuLaunchKernel, 4000, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, CUstream stream,
                void** arguments, void** extra) {
  queue_launch({grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream}, function, arguments, extra);
}

DRIVER_FUNCTION(cuLaunchKernelEx, 11060, const CUlaunchConfig* config, CUfunction function, void** arguments,
                void** extra) {
  queue_launch(deref(config), function, arguments, extra);
}

DRIVER_FUNCTION(cuLaunchCooperativeKernel, 9000, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, CUstream stream,
                void** arguments) {
  CUlaunchAttribute cooperative{CU_LAUNCH_ATTRIBUTE_COOPERATIVE};
  cooperative.value.cooperative = 1;
  queue_launch({grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, &cooperative, 1}, function,
               arguments, nullptr);
}

}  // namespace cupola::emulator::driver
