// The many calls that copy, in terms of the most general one.

#include <span>

#include "driver/memory/allocations.hpp"
#include "driver/memory/transfers.hpp"
#include "driver/runtime/stream.hpp"

namespace cupola::emulator::driver {
namespace {

/// Where the bytes of a copy in one dimension are.
struct Place {
  CUmemorytype type;
  CUdeviceptr address = 0;
  CUarray array = nullptr;
  std::size_t offset = 0;
};

Place anywhere(CUdeviceptr address) { return {CU_MEMORYTYPE_UNIFIED, address}; }
Place device(CUdeviceptr address) { return {CU_MEMORYTYPE_DEVICE, address}; }
Place host(const void* pointer) { return {CU_MEMORYTYPE_HOST, address_of(pointer)}; }
Place in(CUarray array, std::size_t offset) { return {CU_MEMORYTYPE_ARRAY, 0, array, offset}; }

CUDA_MEMCPY3D line(const Place& to, const Place& from, std::size_t size) {
  CUDA_MEMCPY3D params{.srcXInBytes = from.offset,
                       .srcMemoryType = from.type,
                       .srcArray = from.array,
                       .dstXInBytes = to.offset,
                       .dstMemoryType = to.type,
                       .dstArray = to.array,
                       .WidthInBytes = size,
                       .Height = 1,
                       .Depth = 1};
  if (from.type == CU_MEMORYTYPE_HOST) {
    params.srcHost = as_handle(from.address);
  } else {
    params.srcDevice = from.address;
  }
  if (to.type == CU_MEMORYTYPE_HOST) {
    params.dstHost = reinterpret_cast<void*>(to.address);
  } else {
    params.dstDevice = to.address;
  }
  return params;
}

/// From CUDA_MEMCPY2D or CUDA_MEMCPY3D_PEER.
template <class Params>
CUDA_MEMCPY3D widened(const Params* given) {
  const Params& p = deref(given);
  CUDA_MEMCPY3D params{.srcXInBytes = p.srcXInBytes,
                       .srcY = p.srcY,
                       .srcMemoryType = p.srcMemoryType,
                       .srcHost = p.srcHost,
                       .srcDevice = p.srcDevice,
                       .srcArray = p.srcArray,
                       .srcPitch = p.srcPitch,
                       .dstXInBytes = p.dstXInBytes,
                       .dstY = p.dstY,
                       .dstMemoryType = p.dstMemoryType,
                       .dstHost = p.dstHost,
                       .dstDevice = p.dstDevice,
                       .dstArray = p.dstArray,
                       .dstPitch = p.dstPitch,
                       .WidthInBytes = p.WidthInBytes,
                       .Height = p.Height,
                       .Depth = 1};
  if constexpr (requires { p.Depth; }) {
    params.srcZ = p.srcZ;
    params.srcHeight = p.srcHeight;
    params.dstZ = p.dstZ;
    params.dstHeight = p.dstHeight;
    params.Depth = p.Depth;
  }
  return params;
}

void now(const CUDA_MEMCPY3D& params) { queue_copy(params, nullptr, false); }
void later(const CUDA_MEMCPY3D& params, CUstream stream) { queue_copy(params, stream, true); }

void check_peers(CUcontext to, CUcontext from, CUstream stream) {
  active(to);
  active(from);
  refuse_if_capturing(stream_of(stream));
}

}  // namespace

DRIVER_FUNCTION(cuMemcpy, 4000, CUdeviceptr to, CUdeviceptr from, size_t size) {
  now(line(anywhere(to), anywhere(from), size));
}

DRIVER_FUNCTION(cuMemcpyAsync, 4000, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  later(line(anywhere(to), anywhere(from), size), stream);
}

DRIVER_FUNCTION(cuMemcpyHtoD, 3020, CUdeviceptr to, const void* from, size_t size) {
  now(line(device(to), host(from), size));
}

DRIVER_FUNCTION(cuMemcpyHtoDAsync, 3020, CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  later(line(device(to), host(from), size), stream);
}

DRIVER_FUNCTION(cuMemcpyDtoH, 3020, void* to, CUdeviceptr from, size_t size) {
  now(line(host(to), device(from), size));
}

DRIVER_FUNCTION(cuMemcpyDtoHAsync, 3020, void* to, CUdeviceptr from, size_t size, CUstream stream) {
  later(line(host(to), device(from), size), stream);
}

DRIVER_FUNCTION(cuMemcpyDtoD, 3020, CUdeviceptr to, CUdeviceptr from, size_t size) {
  now(line(device(to), device(from), size));
}

DRIVER_FUNCTION(cuMemcpyDtoDAsync, 3020, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  later(line(device(to), device(from), size), stream);
}

DRIVER_FUNCTION(cuMemcpyHtoA, 3020, CUarray to, size_t offset, const void* from, size_t size) {
  now(line(in(to, offset), host(from), size));
}

DRIVER_FUNCTION(cuMemcpyHtoAAsync, 3020, CUarray to, size_t offset, const void* from, size_t size, CUstream stream) {
  later(line(in(to, offset), host(from), size), stream);
}

DRIVER_FUNCTION(cuMemcpyAtoH, 3020, void* to, CUarray from, size_t offset, size_t size) {
  now(line(host(to), in(from, offset), size));
}

DRIVER_FUNCTION(cuMemcpyAtoHAsync, 3020, void* to, CUarray from, size_t offset, size_t size, CUstream stream) {
  later(line(host(to), in(from, offset), size), stream);
}

DRIVER_FUNCTION(cuMemcpyDtoA, 3020, CUarray to, size_t offset, CUdeviceptr from, size_t size) {
  now(line(in(to, offset), device(from), size));
}

DRIVER_FUNCTION(cuMemcpyAtoD, 3020, CUdeviceptr to, CUarray from, size_t offset, size_t size) {
  now(line(device(to), in(from, offset), size));
}

DRIVER_FUNCTION(cuMemcpyAtoA, 3020, CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size) {
  now(line(in(to, to_offset), in(from, from_offset), size));
}

DRIVER_FUNCTION(cuMemcpy2D, 3020, const CUDA_MEMCPY2D* params) { now(widened(params)); }
DRIVER_FUNCTION(cuMemcpy2DUnaligned, 3020, const CUDA_MEMCPY2D* params) { now(widened(params)); }
DRIVER_FUNCTION(cuMemcpy2DAsync, 3020, const CUDA_MEMCPY2D* params, CUstream stream) { later(widened(params), stream); }
DRIVER_FUNCTION(cuMemcpy3D, 3020, const CUDA_MEMCPY3D* params) { now(deref(params)); }
DRIVER_FUNCTION(cuMemcpy3DAsync, 3020, const CUDA_MEMCPY3D* params, CUstream stream) { later(deref(params), stream); }

DRIVER_FUNCTION(cuMemcpyPeer, 4000, CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                size_t size) {
  check_peers(to_context, from_context, nullptr);
  // It follows the work of both contexts, and all their later work follows it.
  wait_for_all_contexts();
  now(line(device(to), device(from), size));
  complete(stream_of(nullptr).last);
}

DRIVER_FUNCTION(cuMemcpyPeerAsync, 4000, CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                size_t size, CUstream stream) {
  check_peers(to_context, from_context, stream);
  later(line(device(to), device(from), size), stream);
}

DRIVER_FUNCTION(cuMemcpy3DPeer, 4000, const CUDA_MEMCPY3D_PEER* params) {
  wait_for_all_contexts();
  now(widened(params));
  complete(stream_of(nullptr).last);
}

DRIVER_FUNCTION(cuMemcpy3DPeerAsync, 4000, const CUDA_MEMCPY3D_PEER* params, CUstream stream) {
  refuse_if_capturing(stream_of(stream));
  later(widened(params), stream);
}

DRIVER_FUNCTION(cuMemcpyWithAttributesAsync, 13020, CUdeviceptr to, CUdeviceptr from, size_t size,
                CUmemcpyAttributes* options, CUstream stream) {
  require(!stream_of(stream).is_legacy && deref(options).srcAccessOrder != CU_MEMCPY_SRC_ACCESS_ORDER_INVALID);
  cuMemcpyAsync_4000(to, from, size, stream);
  const Allocation* source = allocation_holding(from);
  if (options->srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL && source && source->device == kHost) {
    complete(stream_of(stream).last);
  }
}

DRIVER_FUNCTION(cuMemcpyBatchAsync, 13000, CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                CUmemcpyAttributes* options, size_t* starts, size_t runs, CUstream stream) {
  require(to && from && sizes && options && count > 0 && runs > 0 && deref(starts) == 0);
  for (size_t i = 0, run = 0; i < count; ++i) {
    if (run + 1 < runs && starts[run + 1] == i) ++run;
    cuMemcpyWithAttributesAsync_13020(to[i], from[i], sizes[i], &options[run], stream);
  }
}

DRIVER_FUNCTION(cuMemcpyBatchAsync, 12080, CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                CUmemcpyAttributes* options, size_t* starts, size_t runs, size_t* failed, CUstream stream) {
  if (failed) *failed = SIZE_MAX;
  cuMemcpyBatchAsync_13000(to, from, sizes, count, options, starts, runs, stream);
}

}  // namespace cupola::emulator::driver
