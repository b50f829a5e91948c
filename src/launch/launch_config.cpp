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
}

CUlaunchAttributeValue& NativeConfig::add(CUlaunchAttributeID id) {
  attributes_[numAttrs] = {.id = id};
  return attributes_[numAttrs++].value;
}

}  // namespace cupola
