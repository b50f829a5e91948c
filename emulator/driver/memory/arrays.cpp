#include "driver/memory/arrays.hpp"

#include <algorithm>
#include <bit>

#include "cupola/support/text.hpp"
#include "driver/runtime/capture.hpp"

namespace cupola::emulator::driver {
namespace {

std::size_t at_least_one(std::size_t extent) { return std::max<std::size_t>(extent, 1); }

void check_shape(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  if (shape.Flags & (CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) {
    unsupported("cubemaps, sparse arrays or arrays that are mapped later");
  }
  require(shape.NumChannels == 1 || shape.NumChannels == 2 || shape.NumChannels == 4);
  require(shape.Width > 0 && shape.Width <= 131072 && shape.Height <= 65536 && shape.Depth <= 16384);
  require(shape.Flags & CUDA_ARRAY3D_LAYERED ? shape.Depth > 0 : shape.Height > 0 || shape.Depth == 0);
}

/// As on a GPU, it waits for all queued work first.
template <class T>
void destroy(const void* handle) {
  get<T>(handle);
  refuse_unsafe_call();
  wait_for_all_contexts();
  remove<T>(handle);
}

}  // namespace

Array::~Array() {
  if (memory.address) release(memory.address);
}

Mipmap::~Mipmap() {
  for (CUarray level : levels) remove_object(level);
}

unsigned format_size(CUarray_format format) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8: return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 4;
    default: unsupported(concat("the array format ", hex(format)));
  }
}

CUarray add_array(const char* kind, const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  static int count = 0;
  const auto array = std::make_shared<Array>();
  array->context = current_context();
  check_shape(shape);
  array->shape = shape;
  const std::size_t row = shape.Width * shape.NumChannels * format_size(shape.Format);
  array->extent = {row, at_least_one(shape.Height), at_least_one(shape.Depth)};
  const std::size_t size = row * array->extent.height * array->extent.depth;
  array->accounting = use_memory(current_device(), size);
  const Address base = allocate(size, {.name = concat("array ", ++count), .device = current_device()});
  array->memory = {base, row, row * array->extent.height};
  return add<CUarray>(kind, array);
}

DRIVER_FUNCTION(cuArray3DCreate, 3020, CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  require(handle != nullptr);
  *handle = add_array("array", deref(shape));
}

DRIVER_FUNCTION(cuArrayCreate, 3020, CUarray* handle, const CUDA_ARRAY_DESCRIPTOR* flat) {
  const CUDA_ARRAY3D_DESCRIPTOR shape{deref(flat).Width, flat->Height, 0, flat->Format, flat->NumChannels};
  cuArray3DCreate_3020(handle, &shape);
}

DRIVER_FUNCTION(cuArray3DGetDescriptor, 3020, CUDA_ARRAY3D_DESCRIPTOR* shape, CUarray handle) {
  deref(shape) = get<Array>(handle).shape;
}

DRIVER_FUNCTION(cuArrayGetDescriptor, 3020, CUDA_ARRAY_DESCRIPTOR* flat, CUarray handle) {
  const CUDA_ARRAY3D_DESCRIPTOR& shape = get<Array>(handle).shape;
  require(shape.Depth == 0);
  deref(flat) = {shape.Width, shape.Height, shape.Format, shape.NumChannels};
}

DRIVER_FUNCTION(cuArrayDestroy, 2000, CUarray handle) { destroy<Array>(handle); }

DRIVER_FUNCTION(cuMipmappedArrayCreate, 5000, CUmipmappedArray* handle, const CUDA_ARRAY3D_DESCRIPTOR* base,
                unsigned levels) {
  const auto mipmap = std::make_shared<Mipmap>();
  mipmap->context = current_context();
  CUDA_ARRAY3D_DESCRIPTOR shape = deref(base);
  check_shape(shape);
  require(handle != nullptr);
  const bool is_layered = shape.Flags & CUDA_ARRAY3D_LAYERED;
  const auto halve = [](std::size_t& extent) { extent = extent > 1 ? extent / 2 : extent; };
  // Like a GPU's driver, it clamps the count in silence.
  const std::size_t longest = std::max({shape.Width, shape.Height, is_layered ? 0 : shape.Depth});
  while (mipmap->levels.size() < std::clamp<unsigned>(levels, 1, std::bit_width(longest))) {
    mipmap->levels.push_back(add_array(nullptr, shape));
    halve(shape.Width);
    halve(shape.Height);
    if (!is_layered) halve(shape.Depth);
  }
  *handle = add<CUmipmappedArray>("mipmap", mipmap);
}

DRIVER_FUNCTION(cuMipmappedArrayGetLevel, 5000, CUarray* array, CUmipmappedArray handle, unsigned level) {
  require(level < get<Mipmap>(handle).levels.size());
  deref(array) = get<Mipmap>(handle).levels[level];
}

DRIVER_FUNCTION(cuMipmappedArrayDestroy, 5000, CUmipmappedArray handle) { destroy<Mipmap>(handle); }

}  // namespace cupola::emulator::driver
