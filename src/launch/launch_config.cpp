#include "cupola/launch/launch_config.hpp"

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "launch/native_config.hpp"

namespace cupola {

std::uint64_t Dim3::count() const noexcept {
  std::uint64_t product = 0;
  return __builtin_mul_overflow(std::uint64_t{x} * y, z, &product) ? UINT64_MAX : product;
}

std::string Dim3::string() const { return concat('(', x, ", ", y, ", ", z, ')'); }

void Dim3::refuse(const std::string& value) {
  throw ValueError(concat("each dimension of a launch must be from 1 to ", UINT32_MAX, ", not ", value));
}

void NativeConfig::complete(const LaunchConfig& config) {
  if (config.shmem_size != sharedMemBytes) {
    throw ValueError(concat("shmem_size is ", format_bytes(config.shmem_size), ", which no GPU has"));
  }
  if (const std::optional<Dim3>& cluster = config.cluster) {
    const Dim3 blocks(std::uint64_t{gridDimX} * cluster->x, std::uint64_t{gridDimY} * cluster->y,
                      std::uint64_t{gridDimZ} * cluster->z);
    gridDimX = blocks.x;
    gridDimY = blocks.y;
    gridDimZ = blocks.z;
    add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {cluster->x, cluster->y, cluster->z};
  }
  if (config.is_cooperative) add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
  if (config.programmatic_stream_serialization) {
    add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION).programmaticStreamSerializationAllowed = 1;
  }
  if (const auto policy = config.cluster_scheduling_policy_preference) {
    add(CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE).clusterSchedulingPolicyPreference =
        static_cast<CUclusterSchedulingPolicy>(*policy);
  }
  if (config.priority != 0) add(CU_LAUNCH_ATTRIBUTE_PRIORITY).priority = config.priority;
  add_hints(config);
  add_results(config);
}

void NativeConfig::add_hints(const LaunchConfig& config) {
  if (const auto& window = config.access_policy_window) {
    if (!(window->hit_ratio >= 0 && window->hit_ratio <= 1))
      throw ValueError(concat("hit_ratio must be from 0 to 1, not ", window->hit_ratio));
    if (window->miss_prop == AccessProperty::persisting) throw ValueError("miss_prop must be normal or streaming");
    add(CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW).accessPolicyWindow = {
        reinterpret_cast<void*>(window->base_ptr), window->num_bytes, window->hit_ratio,
        static_cast<CUaccessProperty>(window->hit_prop), static_cast<CUaccessProperty>(window->miss_prop)};
  }
  if (const auto& wanted = config.preferred_cluster) {
    const auto& least = config.cluster;
    if (!least || wanted->x % least->x || wanted->y % least->y || wanted->z != least->z)
      throw ValueError(concat("a preferred_cluster of ", *wanted, " needs a cluster that divides it, and is as deep"));
    add(CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION).preferredClusterDim = {wanted->x, wanted->y, wanted->z};
  }
  if (const auto domain = config.mem_sync_domain)
    add(CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN).memSyncDomain = static_cast<CUlaunchMemSyncDomain>(*domain);
  if (const auto map = config.mem_sync_domain_map)
    add(CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP).memSyncDomainMap = {map->standard, map->remote};
  if (const auto share = config.preferred_shared_memory_carveout) {
    if (*share > 100) throw ValueError(concat("preferred_shared_memory_carveout is a percentage, not ", *share));
    add(CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT).sharedMemCarveout = *share;
  }
  if (config.nvlink_util_centric_scheduling)
    add(CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING).nvlinkUtilCentricScheduling = 1;
  if (const auto mode = config.portable_cluster_size_mode) {
    add(CU_LAUNCH_ATTRIBUTE_PORTABLE_CLUSTER_SIZE_MODE).portableClusterSizeMode =
        static_cast<CUlaunchAttributePortableClusterMode>(*mode);
  }
  if (const auto mode = config.shared_memory_mode)
    add(CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE).sharedMemoryMode = static_cast<CUsharedMemoryMode>(*mode);
}

void NativeConfig::add_results(const LaunchConfig& config) {
  const auto handle_of = [](const Event& event, const char* name) {
    if (const EventOptions options = event.options(); options.timing_enabled || options.ipc_enabled)
      throw ValueError(concat(name, " must be an event with neither timing nor IPC"));
    return event.handle();
  };
  if (const auto& event = config.programmatic_event) {
    add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT).programmaticEvent = {handle_of(*event, "programmatic_event"), 0,
                                                                     config.trigger_at_block_start};
  } else if (config.trigger_at_block_start) {
    throw ValueError("trigger_at_block_start needs a programmatic_event");
  }
  if (const auto& event = config.launch_completion_event) {
    add(CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT).launchCompletionEvent = {
        handle_of(*event, "launch_completion_event")};
  }
  // Last, where give_results finds it.
  if (config.device_updatable_node)
    add(CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE).deviceUpdatableKernelNode = {1};
}

void NativeConfig::give_results(const LaunchConfig& config) const {
  if (config.device_updatable_node)
    *config.device_updatable_node->handle_ = attrs[numAttrs - 1].value.deviceUpdatableKernelNode.devNode;
}

CUlaunchAttributeValue& NativeConfig::add(CUlaunchAttributeID id) {
  attributes_[numAttrs] = {.id = id};
  return attributes_[numAttrs++].value;
}

}  // namespace cupola
