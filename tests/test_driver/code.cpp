// Code that the emulator refuses, the record of launches, and clusters.

#include <algorithm>
#include <cstring>

#include "driver/launch/launch.hpp"
#include "test_driver/control.hpp"
#include "test_driver/layer.hpp"

namespace cupola::emulator::driver {
namespace {

constexpr int kPortableCluster = 8;

/// Why the emulator cannot run each of the images that are only described.
auto& refusals = *new std::map<const Code*, Failure>;

FakeLaunch last_launch;
auto& last_arguments = *new std::vector<std::byte>;
const bool resets = on_reset([] { last_launch = {}; });

void check_launch(CUfunction function, CUstream stream) {
  const Code& code = *get<LoadedKernel>(function).code;
  code.require_for(stream_of(stream).device);
  if (const auto refusal = refusals.find(&code); is_live() && refusal != refusals.end()) {
    fail(refusal->second.status, refusal->second.explanation);
  }
  // A driver for CUDA 13.0 was seen to take the context of a launch from its stream. Older ones do not, here.
  require(layer().version() >= 13000 || stream_of(stream).context == current_context(), CUDA_ERROR_INVALID_HANDLE);
}

int resident_blocks(CUfunction function, const CUlaunchConfig& config) {
  require(attribute(current_device(), CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH), CUDA_ERROR_NOT_SUPPORTED);
  require(stream_of(config.hStream).context == current_context(), CUDA_ERROR_INVALID_HANDLE);
  const auto threads = static_cast<int>(config.blockDimX * config.blockDimY * config.blockDimZ);
  return get<LoadedKernel>(function).resident_blocks(current_device(), threads, config.sharedMemBytes);
}

}  // namespace

std::shared_ptr<Code> load_or_describe(const void* image, const std::function<std::shared_ptr<Code>()>& usual) {
  const bool is_fatbin = std::strncmp(static_cast<const char*>(image), "\x50\xED\x55\xBA", 4) == 0;
  if (is_fatbin) return usual();
  const Code description = describe_image(image);
  try {
    auto code = usual();
    code->target = description.target;
    code->is_binary = description.is_binary;
    return code;
  } catch (const Failure& failure) {
    if (failure.status == CUDA_ERROR_INVALID_PTX) throw;
    std::shared_ptr<Code> code(new Code(description), [](const Code* gone) {
      refusals.erase(gone);
      delete gone;
    });
    refusals[code.get()] = failure;
    return code;
  }
}

void record_launch(const KernelLaunch& queued) {
  const Launch& launch = queued.launch;
  last_arguments = queued.arguments;
  static auto& last_attributes = *new std::vector<CUlaunchAttribute>;
  last_attributes = queued.attributes;
  last_launch = {.count = last_launch.count + 1,
                 .shared_memory = launch.dynamic_shared_bytes,
                 .cooperative = launch.cooperative,
                 .device = launch.device,
                 .stream = queued.stream,
                 .parameters = reinterpret_cast<const char*>(last_arguments.data()),
                 .parameters_size = last_arguments.size(),
                 .attributes = last_attributes.data(),
                 .attribute_count = last_attributes.size()};
  std::ranges::copy(launch.grid, last_launch.grid);
  std::ranges::copy(launch.block, last_launch.block);
  for (const CUlaunchAttribute& each : queued.attributes) {
    if (each.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      std::memcpy(last_launch.cluster, &each.value, sizeof last_launch.cluster);
    }
    if (each.id == CU_LAUNCH_ATTRIBUTE_PRIORITY) last_launch.priority = each.value.priority;
    if (each.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE) {
      last_launch.cluster_policy = each.value.clusterSchedulingPolicyPreference;
    }
    if (each.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      last_launch.programmatic = each.value.programmaticStreamSerializationAllowed;
    }
  }
}

WRAP(cuLaunchKernel, 4000, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
     unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** arguments, void** extra) {
  check_launch(function, stream);
  next(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, arguments, extra);
}

WRAP(cuLaunchKernelEx, 11060, const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  check_launch(function, deref(config).hStream);
  next(config, function, arguments, extra);
}

DRIVER_FUNCTION(cuOccupancyMaxPotentialClusterSize, 11070, int* size, CUfunction function,
                const CUlaunchConfig* config) {
  *size = resident_blocks(function, *config) > 0 ? kPortableCluster : 0;
}

DRIVER_FUNCTION(cuOccupancyMaxActiveClusters, 11070, int* count, CUfunction function, const CUlaunchConfig* config) {
  const CUlaunchAttribute* begin = config->attrs;
  const CUlaunchAttribute* end = begin + config->numAttrs;
  const auto* cluster = std::ranges::find(begin, end, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &CUlaunchAttribute::id);
  require(cluster != end, CUDA_ERROR_INVALID_CLUSTER_SIZE);
  const auto& [x, y, z] = cluster->value.clusterDim;
  *count = resident_blocks(function, *config) * attribute(current_device(), CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) /
           static_cast<int>(x * y * z);
}

extern "C" const FakeLaunch* fake_last_launch() { return &last_launch; }

}  // namespace cupola::emulator::driver
