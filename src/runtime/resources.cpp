#include "cupola/runtime/resources.hpp"

#include "api/driver_green.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

/// The release that brought unequal groups and work queues.
constexpr int kStructured = 13010;

[[noreturn]] void throw_old_driver(const char* what) {
  throw Error(concat(what, " needs a driver for CUDA 13.1 or later, and this one is for CUDA ",
                     Version::from_cuda(api::driver_version())));
}

std::string describe(const std::vector<SMGroup>& groups, const SMResource& whole) {
  std::vector<std::string> counts;
  counts.reserve(groups.size());
  for (const SMGroup& group : groups) counts.push_back(group.count ? concat(group.count) : "any");
  return concat("cannot split ", whole.sm_count(), " SMs into groups of ", join(counts, ", ", 16),
                ". Without backfill a count must be a multiple of the co-scheduled count (by default ",
                whole.coscheduled_alignment(), "), and SMs outside such runs go to the remainder");
}

/// Fills `parts` with the groups, then the remainder.
void split_structured(const SMResource& whole, const std::vector<SMGroup>& groups, bool dry_run,
                      std::vector<CUdevResource>& parts) {
  std::vector<CU_DEV_SM_RESOURCE_GROUP_PARAMS> wanted;
  wanted.reserve(groups.size());
  for (const SMGroup& group : groups) {
    wanted.push_back({group.count, group.coscheduled, group.preferred_coscheduled,
                      group.backfill ? unsigned{CU_DEV_SM_RESOURCE_GROUP_BACKFILL} : 0U});
  }
  const CUresult status = api::cuDevSmResourceSplit.unchecked(dry_run ? nullptr : parts.data(), groups.size(),
                                                              whole.handle(), &parts.back(), 0, wanted.data());
  if (status != CUDA_SUCCESS) api::cuDevSmResourceSplit.fail(status, describe(groups, whole));
  // A dry run may find a group empty, which a real one refuses. It answers in the request.
  for (std::size_t i = 0; dry_run && i < groups.size(); ++i) {
    parts[i].type = CU_DEV_RESOURCE_TYPE_SM;
    parts[i].sm = {wanted[i].smCount, whole.min_partition_size(), wanted[i].coscheduledSmCount, wanted[i].flags};
  }
}

void split_evenly(const SMResource& whole, const std::vector<SMGroup>& groups, std::vector<CUdevResource>& parts) {
  const SMGroup& first = groups.front();
  for (const SMGroup& group : groups) {
    if (group.coscheduled || group.preferred_coscheduled) throw_old_driver("choosing the co-scheduled SM count");
    if (group.count != first.count || group.backfill != first.backfill) throw_old_driver("a split into unequal groups");
  }
  unsigned made = groups.size();
  const unsigned flags = first.backfill ? CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING : 0;
  const auto& split = api::cuDevSmResourceSplitByCount;
  const CUresult status = split.unchecked(parts.data(), &made, whole.handle(), &parts.back(), flags, first.count);
  if (status != CUDA_SUCCESS) split.fail(status, describe(groups, whole));
  // The driver calls it a success to make fewer.
  if (made < groups.size()) {
    split.fail(CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, concat(describe(groups, whole), "; ", made, " would fit"));
  }
}

}  // namespace

SMResource::SMResource(const CUdevResource& resource, Device device, Origin origin)
    : resource_(std::make_shared<CUdevResource>(resource)),
      device_(device),
      origin_(origin),
      min_partition_size_(resource.sm.minSmPartitionSize),
      alignment_(resource.sm.smCoscheduledAlignment) {
  // Drivers before CUDA 13 report neither.
  if (min_partition_size_ && alignment_) return;
  const int major = device.compute_capability().major;
  if (!min_partition_size_) min_partition_size_ = major >= 9 ? 8 : major == 8 ? 4 : 2;
  if (!alignment_) alignment_ = major >= 9 ? 8 : 2;
}

unsigned SMResource::sm_count() const noexcept {
  return resource_->type == CU_DEV_RESOURCE_TYPE_SM ? resource_->sm.smCount : 0;
}

unsigned SMResource::flags() const noexcept { return resource_->sm.flags; }

SMSplit SMResource::split(const std::vector<SMGroup>& groups, bool dry_run) const {
  if (groups.empty()) throw ValueError("a split needs at least one group: count cannot be empty");
  std::vector<CUdevResource> parts(groups.size() + 1);
  try {
    if (api::driver_version() >= kStructured) {
      split_structured(*this, groups, dry_run, parts);
    } else {
      split_evenly(*this, groups, parts);
    }
  } catch (const CudaError& error) {
    if (origin_ == Origin::query) throw;
    api::throw_status(static_cast<CUresult>(error.code()), error.call(),
                      "these SMs come from a split, so make a context of them first and split that context's SMs");
  }
  const Origin origin = dry_run || origin_ == Origin::dry_run ? Origin::dry_run : Origin::split;
  SMSplit result{.remainder = SMResource(parts.back(), device_, origin)};
  for (std::size_t i = 0; i < groups.size(); ++i) result.groups.push_back(SMResource(parts[i], device_, origin));
  return result;
}

WorkqueueResource::WorkqueueResource(const CUdevResource& resource)
    : resource_(std::make_shared<CUdevResource>(resource)) {}

WorkqueueScope WorkqueueResource::sharing_scope() const noexcept {
  return static_cast<WorkqueueScope>(resource_->wqConfig.sharingScope);
}

unsigned WorkqueueResource::concurrency_limit() const noexcept { return resource_->wqConfig.wqConcurrencyLimit; }

Device WorkqueueResource::device() const { return Device(resource_->wqConfig.device); }

void WorkqueueResource::configure(const WorkqueueOptions& options) {
  if (options.concurrency_limit == 0U) throw ValueError("concurrency_limit must be at least 1, not 0");
  if (resource_.use_count() > 1) resource_ = std::make_shared<CUdevResource>(*resource_);
  auto& config = resource_->wqConfig;
  config.sharingScope = static_cast<CUdevWorkqueueConfigScope>(options.sharing_scope.value_or(sharing_scope()));
  config.wqConcurrencyLimit = options.concurrency_limit.value_or(concurrency_limit());
}

void DeviceResources::query(int type, CUdevResource& result) const {
  const auto kind = static_cast<CUdevResourceType>(type);
  if (!context_) return api::cuDeviceGetDevResource(device_.id(), &result, kind);
  if (CUgreenCtx green = context_->green_handle()) return api::cuGreenCtxGetDevResource(green, &result, kind);
  api::cuCtxGetDevResource(context_->handle(), &result, kind);
}

SMResource DeviceResources::sm() const {
  CUdevResource resource{};
  query(CU_DEV_RESOURCE_TYPE_SM, resource);
  return {resource, device_, SMResource::Origin::query};
}

WorkqueueResource DeviceResources::workqueue() const {
  if (api::driver_version() < kStructured) throw_old_driver("a WorkqueueResource");
  CUdevResource resource{};
  query(CU_DEV_RESOURCE_TYPE_WORKQUEUE_CONFIG, resource);
  return WorkqueueResource(resource);
}

DeviceResources Device::resources() const { return DeviceResources(*this); }

DeviceResources Context::resources() const { return DeviceResources(*this); }

DeviceResources Stream::resources() const { return DeviceResources(context()); }

}  // namespace cupola
