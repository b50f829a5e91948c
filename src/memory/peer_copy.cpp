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

void queue_copy(CUdeviceptr target, CUdeviceptr source, std::size_t size, const std::optional<Peers>& peers,
                CUstream stream) {
  if (!peers || touches_capture(stream)) return api::cuMemcpyAsync(target, source, size, stream);
  api::cuMemcpyPeerAsync(target, peers->target, source, peers->source, size, stream);
}

void queue_copy(const CUDA_MEMCPY2D& rows, const std::optional<Peers>& peers, CUstream stream) {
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
