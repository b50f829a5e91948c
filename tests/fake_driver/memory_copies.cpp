// Copies and fills, done at once.

#include <algorithm>
#include <cstring>

#include "fake_driver/graph_capture.hpp"
#include "fake_driver/memory.hpp"

namespace fake {
namespace {

/// The host's pointer to a range, which must not run off the end of an allocation.
void* checked(CUdeviceptr address, std::size_t size) {
  require(address != 0);
  // Mappings that lie side by side count as one range.
  for (CUdeviceptr at = address; const Allocation* allocation = find_allocation(at);) {
    at = allocation->base + allocation->size;
    if (at >= address + size) break;
    require(find_allocation(at) != nullptr);
  }
  return reinterpret_cast<void*>(address);
}

void copy(CUdeviceptr target, CUdeviceptr source, std::size_t size, CUstream stream) {
  stream_of(stream);
  if (size && !capture_copy(stream, target, source, size))
    std::memmove(checked(target, size), checked(source, size), size);
}

template <class T>
void fill(CUdeviceptr target, T value, std::size_t count, CUstream stream) {
  stream_of(stream);
  trace(hex(stream));
  if (!count) return;
  require(find_allocation(target) && target % sizeof(T) == 0);
  if (capture_fill(stream, target, value, sizeof(T), count)) return;
  std::fill_n(static_cast<T*>(checked(target, count * sizeof(T))), count, value);
}

void check_options(const CUmemcpyAttributes& options, CUstream stream) {
  require(stream && stream != CU_STREAM_LEGACY && options.srcAccessOrder != CU_MEMCPY_SRC_ACCESS_ORDER_INVALID);
  trace("order=" + std::to_string(options.srcAccessOrder) + ",flags=" + std::to_string(options.flags) +
        ",hints=" + std::to_string(options.srcLocHint.type) + std::to_string(options.dstLocHint.type));
}

}  // namespace

FAKE(cuMemcpyAsync, 4000, CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream) {
  trace(hex(stream));
  copy(target, source, size, stream);
}

FAKE(cuMemcpy, 4000, CUdeviceptr target, CUdeviceptr source, size_t size) { copy(target, source, size, nullptr); }

FAKE(cuMemcpy2DAsync, 3020, const CUDA_MEMCPY2D* rows, CUstream stream) {
  require(rows->srcMemoryType == CU_MEMORYTYPE_UNIFIED && rows->dstMemoryType == CU_MEMORYTYPE_UNIFIED);
  require(std::min(rows->srcPitch, rows->dstPitch) >= rows->WidthInBytes);
  for (size_t row = 0; row < rows->Height; ++row) {
    copy(rows->dstDevice + row * rows->dstPitch, rows->srcDevice + row * rows->srcPitch, rows->WidthInBytes, stream);
  }
}

FAKE(cuMemcpyPeerAsync, 4000, CUdeviceptr target, CUcontext to, CUdeviceptr source, CUcontext from, size_t size,
     CUstream stream) {
  refuse_if_capturing(stream);
  trace(std::to_string(get<Context>(from).device) + " to " + std::to_string(get<Context>(to).device));
  copy(target, source, size, stream);
}

FAKE(cuMemcpy3DPeerAsync, 4000, const CUDA_MEMCPY3D_PEER* rows, CUstream stream) {
  require(rows->srcMemoryType == CU_MEMORYTYPE_DEVICE && rows->dstMemoryType == CU_MEMORYTYPE_DEVICE &&
          rows->Depth == 1);
  for (size_t row = 0; row < rows->Height; ++row) {
    cuMemcpyPeerAsync_4000(rows->dstDevice + row * rows->dstPitch, rows->dstContext,
                           rows->srcDevice + row * rows->srcPitch, rows->srcContext, rows->WidthInBytes, stream);
  }
}

FAKE(cuMemcpyHtoD, 3020, CUdeviceptr target, const void* source, size_t size) {
  copy(target, reinterpret_cast<CUdeviceptr>(source), size, nullptr);
}

FAKE(cuMemcpyDtoH, 3020, void* target, CUdeviceptr source, size_t size) {
  copy(reinterpret_cast<CUdeviceptr>(target), source, size, nullptr);
}

FAKE(cuMemcpyWithAttributesAsync, 13020, CUdeviceptr target, CUdeviceptr source, size_t size,
     CUmemcpyAttributes* options, CUstream stream) {
  check_options(*options, stream);
  copy(target, source, size, stream);
}

FAKE(cuMemcpyBatchAsync, 13000, CUdeviceptr* targets, CUdeviceptr* sources, size_t* sizes, size_t count,
     CUmemcpyAttributes* options, size_t* starts, size_t runs, CUstream stream) {
  require(count > 0 && runs > 0 && starts[0] == 0);
  for (size_t run = 0; run < runs; ++run) {
    trace("from " + std::to_string(starts[run]));
    check_options(options[run], stream);
  }
  for (size_t i = 0; i < count; ++i) copy(targets[i], sources[i], sizes[i], stream);
}

FAKE(cuMemsetD8Async, 3020, CUdeviceptr target, unsigned char value, size_t count, CUstream stream) {
  fill(target, value, count, stream);
}

FAKE(cuMemsetD16Async, 3020, CUdeviceptr target, unsigned short value, size_t count, CUstream stream) {
  fill(target, value, count, stream);
}

FAKE(cuMemsetD32Async, 3020, CUdeviceptr target, unsigned value, size_t count, CUstream stream) {
  fill(target, value, count, stream);
}

}  // namespace fake
