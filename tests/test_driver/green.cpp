// Green contexts and their resources. As on an H100, SMs come in groups of 8.

#include <algorithm>
#include <map>
#include <vector>

#include "test_driver/layer.hpp"

namespace cupola::emulator::driver {
namespace {

constexpr unsigned kGroup = 8;

/// What the driver hides in a resource's padding.
enum Hidden { kDevice, kFromSplit };

struct Description : Object {
  std::vector<CUdevResource> resources;
};

struct Green : Description {
  CUcontext own = nullptr;
};

auto& green_of = *new std::map<CUcontext, CUgreenCtx>;

bool has_workqueues() { return layer().version() >= 13010; }

CUdevResource sm_resource(int device, unsigned count, bool from_split, unsigned alignment = kGroup) {
  CUdevResource resource{count ? CU_DEV_RESOURCE_TYPE_SM : CU_DEV_RESOURCE_TYPE_INVALID};
  resource._internal_padding[kDevice] = device;
  resource._internal_padding[kFromSplit] = from_split;
  resource.sm = {count, kGroup, alignment};
  return resource;
}

int splittable(const CUdevResource* input) {
  require(input->type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE);
  require(!input->_internal_padding[kFromSplit], CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);
  return input->_internal_padding[kDevice];
}

}  // namespace

DRIVER_FUNCTION(cuDeviceGetDevResource, 12040, CUdevice device, CUdevResource* result, CUdevResourceType type) {
  *result = sm_resource(device, attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), false);
  if (type == CU_DEV_RESOURCE_TYPE_SM) return;
  require(has_workqueues(), CUDA_ERROR_INVALID_RESOURCE_TYPE);
  result->type = type;
  result->wqConfig = {device, 8, CU_WORKQUEUE_SCOPE_DEVICE_CTX};
}

DRIVER_FUNCTION(cuGreenCtxGetDevResource, 12040, CUgreenCtx handle, CUdevResource* result, CUdevResourceType type) {
  const Green& green = get<Green>(handle);
  cuDeviceGetDevResource_12040(get<Context>(green.own).device, result, type);
  unsigned count = 0;
  for (const CUdevResource& resource : green.resources) {
    if (resource.type == CU_DEV_RESOURCE_TYPE_SM) {
      count += resource.sm.smCount;
    } else if (resource.type == type) {
      *result = resource;
    }
  }
  if (type == CU_DEV_RESOURCE_TYPE_SM && count) result->sm.smCount = count;
}

DRIVER_FUNCTION(cuCtxGetDevResource, 12040, CUcontext context, CUdevResource* result, CUdevResourceType type) {
  if (green_of.contains(context)) return cuGreenCtxGetDevResource_12040(green_of[context], result, type);
  cuDeviceGetDevResource_12040(get<Context>(context).device, result, type);
}

DRIVER_FUNCTION(cuDevSmResourceSplitByCount, 12040, CUdevResource* result, unsigned* groups, const CUdevResource* input,
                CUdevResource* remainder, unsigned /*flags*/, unsigned least) {
  const int device = splittable(input);
  require(least <= input->sm.smCount, CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);
  const unsigned size = std::min(std::max((least + kGroup - 1) / kGroup, 1U) * kGroup, input->sm.smCount);
  const unsigned possible = input->sm.smCount / size;
  *groups = result ? std::min(*groups, possible) : possible;
  if (result) std::fill_n(result, *groups, sm_resource(device, size, true));
  if (remainder) *remainder = sm_resource(device, input->sm.smCount - *groups * size, true);
}

DRIVER_FUNCTION(cuDevSmResourceSplit, 13010, CUdevResource* result, unsigned groups, const CUdevResource* input,
                CUdevResource* remainder, unsigned /*flags*/, CU_DEV_SM_RESOURCE_GROUP_PARAMS* wanted) {
  const int device = splittable(input);
  unsigned left = input->sm.smCount;
  for (unsigned i = 0; i < groups; ++i) {
    CU_DEV_SM_RESOURCE_GROUP_PARAMS& group = wanted[i];
    if (!group.coscheduledSmCount) group.coscheduledSmCount = kGroup;
    const unsigned unit = group.flags & CU_DEV_SM_RESOURCE_GROUP_BACKFILL ? 2 : group.coscheduledSmCount;
    if (!group.smCount) group.smCount = left / unit * unit;
    require(group.smCount % unit == 0 && group.smCount <= left && (group.smCount || !result),
            CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);
    left -= group.smCount;
    if (!result) continue;
    result[i] = sm_resource(device, group.smCount, true, group.coscheduledSmCount);
    result[i].sm.flags = group.flags;
  }
  if (remainder) *remainder = sm_resource(device, left, true);
}

DRIVER_FUNCTION(cuDevResourceGenerateDesc, 12040, CUdevResourceDesc* handle, CUdevResource* resources, unsigned count) {
  require(count == 1 || layer().version() >= 12050);
  Description description;
  description.resources.assign(resources, resources + count);
  for (const CUdevResource& resource : description.resources) {
    require(resource.type != CU_DEV_RESOURCE_TYPE_INVALID, CUDA_ERROR_INVALID_RESOURCE_TYPE);
  }
  *handle = add<CUdevResourceDesc>(nullptr, std::make_shared<Description>(description));
}

DRIVER_FUNCTION(cuGreenCtxCreate, 12040, CUgreenCtx* handle, CUdevResourceDesc description, CUdevice device,
                unsigned flags) {
  require(flags == CU_GREEN_CTX_DEFAULT_STREAM);
  Green green;
  green.resources = get<Description>(description).resources;
  green.own = create_context(nullptr, device, 0);
  *handle = green_of[green.own] = add<CUgreenCtx>("green context", std::make_shared<Green>(green));
}

DRIVER_FUNCTION(cuGreenCtxDestroy, 12040, CUgreenCtx handle) {
  green_of.erase(get<Green>(handle).own);
  destroy_context(get<Green>(handle).own);
  remove<Green>(handle);
}

DRIVER_FUNCTION(cuCtxFromGreenCtx, 12040, CUcontext* context, CUgreenCtx handle) { *context = get<Green>(handle).own; }

WRAP(cuStreamGetGreenCtx, 12040, CUstream stream, CUgreenCtx* handle) {
  next(stream, handle);
  const auto found = green_of.find(stream_of(stream).context);
  *handle = found == green_of.end() ? nullptr : found->second;
}

DRIVER_FUNCTION(cuGreenCtxStreamCreate, 12050, CUstream* handle, CUgreenCtx green, unsigned flags, int priority) {
  require(flags == CU_STREAM_NON_BLOCKING);
  *handle = create_stream(get<Green>(green).own, flags, priority);
}

}  // namespace cupola::emulator::driver
