// Why the driver refused a launch. All of this runs only after it has.

#include "api/driver.hpp"
#include "cupola/api/status.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_state.hpp"
#include "launch/prepared_launch.hpp"
#include "runtime/captures.hpp"

namespace cupola {
namespace {

constexpr std::uint64_t kPortableCluster = 8;

struct Refused {
  const LaunchConfig& config;
  const KernelState& kernel;
  Device gpu;
  /// The grid, in blocks.
  Dim3 blocks;
  bool is_captured;

  int attribute(CUfunction_attribute which) const { return kernel.attribute(which, gpu.id()); }
};

bool exceeds(const Dim3& size, const Dim3& limit) { return size.x > limit.x || size.y > limit.y || size.z > limit.z; }

std::string block_fault(const Refused& launch) {
  const DeviceProperties gpu = launch.gpu.properties();
  const Dim3& block = launch.config.block;
  if (const int limit = launch.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
      std::cmp_greater(block.count(), limit)) {
    std::string text = concat("a block of ", block.count(), " threads is above this kernel's limit of ", limit);
    if (limit == gpu.max_threads_per_block()) return text;
    return concat(text, ", which comes from its __launch_bounds__ or its ",
                  launch.attribute(CU_FUNC_ATTRIBUTE_NUM_REGS), " registers a thread");
  }
  const Dim3 limit(gpu.max_block_dim_x(), gpu.max_block_dim_y(), gpu.max_block_dim_z());
  return exceeds(block, limit) ? concat("a block of ", block, " is above this GPU's limit of ", limit) : "";
}

std::string grid_fault(const Refused& launch) {
  const DeviceProperties gpu = launch.gpu.properties();
  const Dim3 limit(gpu.max_grid_dim_x(), gpu.max_grid_dim_y(), gpu.max_grid_dim_z());
  return exceeds(launch.blocks, limit)
             ? concat("a grid of ", launch.blocks, " blocks is above this GPU's limit of ", limit)
             : "";
}

std::string cluster_fault(const Refused& launch) {
  const std::optional<Dim3>& cluster = launch.config.cluster;
  if (!launch.gpu.properties().cluster_launch()) {
    return cluster ? concat("clusters need sm_90 or later, and this GPU is sm_", launch.gpu.arch()) : "";
  }
  if (const int width = launch.attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH); width > 0) {
    const Dim3 required(width, launch.attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
                        launch.attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH));
    if (cluster && *cluster != required)
      return concat("a cluster of ", *cluster, " is not the ", required, " that the kernel declares");
    const Dim3& blocks = launch.blocks;
    if (blocks.x % required.x || blocks.y % required.y || blocks.z % required.z) {
      return concat("a grid of ", blocks, " blocks is no multiple of the kernel's cluster of ", required);
    }
  }
  if (cluster && cluster->count() > kPortableCluster &&
      launch.config.portable_cluster_size_mode != ClusterSizeMode::allow_non_portable &&
      !launch.attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)) {
    return concat("a cluster of ", cluster->count(), " blocks is above the portable limit of ", kPortableCluster);
  }
  return "";
}

std::string cooperative_fault(const Refused& launch) {
  if (!launch.config.is_cooperative) return "";
  const DeviceProperties gpu = launch.gpu.properties();
  if (!gpu.cooperative_launch()) return "this GPU cannot launch cooperatively";
  int each = 0;
  api::cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, reinterpret_cast<CUfunction>(launch.kernel.handle),
                                                   static_cast<int>(launch.config.block.count()),
                                                   launch.config.shmem_size);
  const int limit = each * gpu.multiprocessor_count();
  if (std::cmp_less_equal(launch.blocks.count(), limit)) return "";
  return concat("a cooperative grid of ", launch.blocks.count(), " blocks exceeds the limit of ", limit,
                " that can run at once, ", each, " on each multiprocessor");
}

std::string attribute_fault(const Refused& launch) {
  const LaunchConfig& config = launch.config;
  const DeviceProperties gpu = launch.gpu.properties();
  const Version driver = Version::from_cuda(api::driver_version());
  const std::tuple<bool, const char*, Version> newer[] = {
      {config.preferred_shared_memory_carveout.has_value(), "preferred_shared_memory_carveout", {12, 5}},
      {config.preferred_cluster.has_value(), "preferred_cluster", {12, 8}},
      {config.nvlink_util_centric_scheduling, "nvlink_util_centric_scheduling", {13, 0}},
      {config.portable_cluster_size_mode.has_value(), "portable_cluster_size_mode", {13, 2}},
      {config.shared_memory_mode.has_value(), "shared_memory_mode", {13, 2}}};
  for (const auto& [is_set, name, since] : newer) {
    if (is_set && driver < since) return concat("this driver, for CUDA ", driver, ", is too old for ", name);
  }
  if (const auto& window = config.access_policy_window;
      window && std::cmp_greater(window->num_bytes, gpu.max_access_policy_window_size())) {
    return concat("an access policy window of ", window->num_bytes, " bytes is above this GPU's limit of ",
                  gpu.max_access_policy_window_size());
  }
  if (const auto map = config.mem_sync_domain_map;
      map && std::max(map->standard, map->remote) >= gpu.mem_sync_domain_count()) {
    return concat("mem_sync_domain_map must name domains below ", gpu.mem_sync_domain_count());
  }
  if (config.preferred_cluster && gpu.compute_capability_major() < 10) return "preferred_cluster needs sm_100 or later";
  return config.device_updatable_node && !launch.is_captured ? "device_updatable_node is only for a capture" : "";
}

bool concerns_shape(CUresult status) {
  return status == CUDA_ERROR_INVALID_VALUE || status == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ||
         status == CUDA_ERROR_INVALID_CLUSTER_SIZE || status == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE ||
         status == CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace

void explain_launch(CUresult status, const char* call, const StreamRef& target, const LaunchConfig& config,
                    const Kernel& kernel) {
  const KernelState& state = *kernel.share();
  if (status == CUDA_ERROR_NO_BINARY_FOR_GPU) state.fail(status, call, target.device);

  std::string cause;
  if (concerns_shape(status)) {
    const NativeConfig native(config, nullptr);
    const Refused launch{config,
                         state,
                         Device(target.device),
                         {native.gridDimX, native.gridDimY, native.gridDimZ},
                         touches_capture(target.handle)};
    for (const auto fault : {block_fault, grid_fault, attribute_fault, cluster_fault, cooperative_fault}) {
      if (cause.empty()) cause = fault(launch);
    }
  }
  const api::StatusText text = api::describe_driver_status(status);
  if (cause.empty()) cause = concat(text.meaning, " (grid ", config.grid, ", block ", config.block, ")");
  const std::string detail = concat("launch of ", state.name, ": ", cause);
  // Programs written for cuda.core catch a ValueError for this one.
  if (status == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE) {
    throw ValueError(concat(text.name, ": ", detail), Library::driver, status, call);
  }
  api::throw_status(status, call, detail);
}

}  // namespace cupola
