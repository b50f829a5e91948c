#include "driver/memory/transfers.hpp"

#include "cupola/support/text.hpp"
#include "driver/memory/arrays.hpp"
#include "driver/runtime/stream.hpp"

namespace cupola::emulator::driver {
namespace {

/// One end of a copy, as CUDA_MEMCPY3D gives it.
struct End {
  CUmemorytype type;
  const void* host;
  Address device;
  CUarray array;
  Extent origin;
  std::size_t pitch;
  std::size_t height;
};

struct Side {
  Pitched memory;
  bool is_pageable = false;
  /// Whether a call that is not asynchronous waits.
  bool is_awaited = false;
};

struct Copy {
  Side to;
  Side from;
  Extent extent;
};

/// From the first byte to the end of the last row.
std::uint64_t span_of(const Pitched& memory, const Extent& extent) {
  std::uint64_t rows = 0;
  std::uint64_t span = 0;
  require(!__builtin_mul_overflow(extent.height - 1, memory.row_pitch, &rows) &&
          !__builtin_mul_overflow(extent.depth - 1, memory.slice_pitch, &span) &&
          !__builtin_add_overflow(span, rows, &span) && !__builtin_add_overflow(span, extent.width, &span));
  return span;
}

bool is_awaited(Address address) {
  const Allocation* allocation = allocation_holding(address);
  return !allocation || allocation->device == kHost || allocation->is_managed || allocation->syncs_operations;
}

bool fits(std::uint64_t start, std::uint64_t length, std::uint64_t limit) {
  return start <= limit && length <= limit - start;
}

Side resolve(const End& end, const Extent& extent) {
  const auto [x, y, z] = end.origin;
  Side side;
  if (end.type == CU_MEMORYTYPE_ARRAY) {
    const Array& array = get<Array>(end.array);
    require(fits(x, extent.width, array.extent.width) && fits(y, extent.height, array.extent.height) &&
            fits(z, extent.depth, array.extent.depth));
    side.memory = array.memory;
  } else {
    require(end.type == CU_MEMORYTYPE_HOST || end.type == CU_MEMORYTYPE_DEVICE || end.type == CU_MEMORYTYPE_UNIFIED);
    require((extent.height == 1 && extent.depth == 1) || fits(x, extent.width, end.pitch));
    require(extent.depth == 1 || fits(y, extent.height, end.height));
    side.memory = {end.type == CU_MEMORYTYPE_HOST ? address_of(end.host) : end.device, end.pitch,
                   end.pitch * end.height};
    require(side.memory.address != 0);
  }
  side.memory.address += x + y * side.memory.row_pitch + z * side.memory.slice_pitch;
  if (end.type == CU_MEMORYTYPE_ARRAY) return side;
  side.is_pageable = check_range(side.memory.address, span_of(side.memory, extent));
  if (side.is_pageable && end.type == CU_MEMORYTYPE_DEVICE) {
    fail(CUDA_ERROR_INVALID_VALUE, concat("the device pointer of a copy is ", describe_address(side.memory.address)));
  }
  side.is_awaited = is_awaited(side.memory.address);
  return side;
}

Copy resolve(const CUDA_MEMCPY3D& p) {
  const Extent extent{p.WidthInBytes, p.Height, p.Depth};
  require(extent.width && extent.height && extent.depth);
  const End to{p.dstMemoryType, p.dstHost,  p.dstDevice, p.dstArray, {p.dstXInBytes, p.dstY, p.dstZ},
               p.dstPitch,      p.dstHeight};
  const End from{p.srcMemoryType, p.srcHost,  p.srcDevice, p.srcArray, {p.srcXInBytes, p.srcY, p.srcZ},
                 p.srcPitch,      p.srcHeight};
  return {resolve(to, extent), resolve(from, extent), extent};
}

Task task_for(const Copy& c) {
  return {.work = [c](const Order& order) { return copy(c.to.memory, c.from.memory, c.extent, order); }};
}

/// Takes the source's bytes now, so that the caller can go on.
Task staged_task(Copy c) {
  const auto [width, height, depth] = c.extent;
  const std::shared_ptr<std::byte[]> bytes(new std::byte[width * height * depth]);
  const Pitched staged{address_of(bytes.get()), width, width * height};
  if (const Outcome fault = copy(staged, c.from.memory, c.extent)) fail(CUDA_ERROR_INVALID_VALUE, fault->message);
  c.from.memory = staged;
  Task task = task_for(c);
  task.keeps = bytes;
  return task;
}

void queue_fill(CUDA_MEMSET_NODE_PARAMS_v2 fill, CUstream handle, bool is_asynchronous) {
  Stream& stream = stream_of(handle);
  if (fill.width == 0 || fill.height == 0) return;
  fill.ctx = stream.context;
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_MEMSET};
  params.memset = fill;
  if (is_asynchronous && capture(stream, params)) return;
  const OperationPtr operation = enqueue(stream, fill_task(fill));
  if (!is_asynchronous && is_awaited(fill.dst)) complete(operation);
}

}  // namespace

Task copy_task(const CUDA_MEMCPY3D& params) { return task_for(resolve(params)); }

Task fill_task(const CUDA_MEMSET_NODE_PARAMS_v2& params) {
  const unsigned size = params.elementSize;
  require((size == 1 || size == 2 || size == 4) && params.width > 0 && params.width <= kDeviceBytes &&
          params.height > 0);
  const Pitched to{params.dst, params.height > 1 ? params.pitch : 0};
  const Extent extent{params.width * size, params.height};
  require(to.address % size == 0 && to.row_pitch % size == 0 && (extent.height == 1 || to.row_pitch >= extent.width));
  if (check_range(to.address, span_of(to, extent))) {
    fail(CUDA_ERROR_INVALID_VALUE, concat("the target of a fill is ", describe_address(to.address)));
  }
  return {.work = [=, value = params.value](const Order& order) { return fill(to, value, size, extent, order); }};
}

void queue_copy(const CUDA_MEMCPY3D& params, CUstream handle, bool is_asynchronous) {
  Stream& stream = stream_of(handle);
  if (params.WidthInBytes == 0 || params.Height == 0 || params.Depth == 0) return;
  CUgraphNodeParams node{CU_GRAPH_NODE_TYPE_MEMCPY};
  node.memcpy.copyCtx = stream.context;
  node.memcpy.copyParams = params;
  if (is_asynchronous && capture(stream, node)) return;
  const Copy c = resolve(params);
  const bool waits = c.to.is_pageable || (!is_asynchronous && (c.to.is_awaited || c.from.is_awaited));
  const OperationPtr operation = enqueue(stream, c.from.is_pageable && !waits ? staged_task(c) : task_for(c));
  if (waits) complete(operation);
}

#define FILLS(bits, Value)                                                                                           \
  DRIVER_FUNCTION(cuMemsetD##bits, 3020, CUdeviceptr to, Value value, size_t count) {                                \
    queue_fill({to, 0, value, sizeof value, count, 1}, nullptr, false);                                              \
  }                                                                                                                  \
  DRIVER_FUNCTION(cuMemsetD##bits##Async, 3020, CUdeviceptr to, Value value, size_t count, CUstream stream) {        \
    queue_fill({to, 0, value, sizeof value, count, 1}, stream, true);                                                \
  }                                                                                                                  \
  DRIVER_FUNCTION(cuMemsetD2D##bits, 3020, CUdeviceptr to, size_t pitch, Value value, size_t width, size_t height) { \
    queue_fill({to, pitch, value, sizeof value, width, height}, nullptr, false);                                     \
  }                                                                                                                  \
  DRIVER_FUNCTION(cuMemsetD2D##bits##Async, 3020, CUdeviceptr to, size_t pitch, Value value, size_t width,           \
                  size_t height, CUstream stream) {                                                                  \
    queue_fill({to, pitch, value, sizeof value, width, height}, stream, true);                                       \
  }

FILLS(8, unsigned char)
FILLS(16, unsigned short)
FILLS(32, unsigned)

}  // namespace cupola::emulator::driver
