#include "memory/peer_copy.hpp"

#include "runtime/captures.hpp"

namespace cupola {

std::optional<Peers> Peers::between(const Buffer& target, const Buffer& source) {
  const MemoryKind to = target.kind();
  const MemoryKind from = source.kind();
  if (to.host_accessible || from.host_accessible || to.device == from.device || to.device < 0 || from.device < 0) {
    return std::nullopt;
  }
  return Peers{Device(to.device).context().handle(), Device(from.device).context().handle()};
}

void queue_fill(CUdeviceptr target, std::uint32_t value, std::size_t width, std::size_t count, CUstream stream) {
  if (width == 1) api::cuMemsetD8Async(target, value, count, stream);
  if (width == 2) api::cuMemsetD16Async(target, value, count, stream);
  if (width == 4) api::cuMemsetD32Async(target, value, count, stream);
}

void queue_copy(const RowCopy& given, const std::optional<Peers>& peers, CUstream stream) {
  if (given.height == 1) {
    if (!peers || touches_capture(stream)) return api::cuMemcpyAsync(given.target, given.source, given.width, stream);
    return api::cuMemcpyPeerAsync(given.target, peers->target, given.source, peers->source, given.width, stream);
  }
  const CUDA_MEMCPY2D rows{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = given.source,
                           .srcPitch = given.source_pitch,
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = given.target,
                           .dstPitch = given.target_pitch,
                           .WidthInBytes = given.width,
                           .Height = given.height};
  if (!peers || touches_capture(stream)) return api::cuMemcpy2DAsync(&rows, stream);
  const CUDA_MEMCPY3D_PEER copy{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                .srcDevice = rows.srcDevice,
                                .srcContext = peers->source,
                                .srcPitch = rows.srcPitch,
                                .srcHeight = rows.Height,
                                .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                .dstDevice = rows.dstDevice,
                                .dstContext = peers->target,
                                .dstPitch = rows.dstPitch,
                                .dstHeight = rows.Height,
                                .WidthInBytes = rows.WidthInBytes,
                                .Height = rows.Height,
                                .Depth = 1};
  api::cuMemcpy3DPeerAsync(&copy, stream);
}

}  // namespace cupola
