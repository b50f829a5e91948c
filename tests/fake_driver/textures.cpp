// Arrays, textures and surfaces. An array's rows are packed; nothing is sampled.

#include <algorithm>
#include <bit>
#include <cstring>
#include <sstream>

#include "fake_driver/textures.hpp"

namespace fake {
namespace {

struct Mipmap : Object {
  std::vector<CUarray> levels;
};

struct Binding : Object {
  /// The array or mipmap that it reads, if either.
  const void* source = nullptr;
};

std::size_t row_bytes(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  const CUarray_format format = shape.Format;
  const bool is_byte = format == CU_AD_FORMAT_UNSIGNED_INT8 || format == CU_AD_FORMAT_SIGNED_INT8;
  const bool is_short =
      format == CU_AD_FORMAT_UNSIGNED_INT16 || format == CU_AD_FORMAT_SIGNED_INT16 || format == CU_AD_FORMAT_HALF;
  return shape.Width * shape.NumChannels * (is_byte ? 1 : is_short ? 2 : 4);
}

std::size_t at_least_one(std::size_t extent) { return std::max<std::size_t>(extent, 1); }

/// One side of a copy: its first byte, and the distances between rows and between slices.
struct Side {
  char* data;
  std::size_t row, slice;
};

Side side(const CUDA_MEMCPY3D& copy, CUmemorytype type, CUarray handle, const void* host, CUdeviceptr device,
          std::size_t pitch, std::size_t height) {
  if (type != CU_MEMORYTYPE_ARRAY) {
    char* data =
        type == CU_MEMORYTYPE_HOST ? static_cast<char*>(const_cast<void*>(host)) : reinterpret_cast<char*>(device);
    return {data, pitch, pitch * height};
  }
  Array& array = get<Array>(handle);
  require(copy.WidthInBytes * copy.Height * copy.Depth == array.bytes.size());
  return {array.bytes.data(), row_bytes(array.shape), row_bytes(array.shape) * at_least_one(array.shape.Height)};
}

unsigned long long bind(const char* kind, const CUDA_RESOURCE_DESC& resource) {
  current_context();
  Binding binding;
  if (resource.resType == CU_RESOURCE_TYPE_ARRAY) get<Array>(binding.source = resource.res.array.hArray);
  if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
    get<Mipmap>(binding.source = resource.res.mipmap.hMipmappedArray);
  return reinterpret_cast<std::uintptr_t>(add<void*>(kind, binding));
}

void unbind(unsigned long long number) {
  const void* handle = reinterpret_cast<void*>(number);
  current_context();
  if (const void* source = get<Binding>(handle).source; source && !find_object(source)) misuse("its array went first");
  remove<Binding>(handle);
}

}  // namespace

CUarray add_array(const char* kind, const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  current_context();
  require(shape.Width && shape.Width <= 131072 && shape.Height <= 65536 && shape.Depth <= 16384);
  const std::size_t size = row_bytes(shape) * at_least_one(shape.Height) * at_least_one(shape.Depth);
  require(size < 1 << 30, CUDA_ERROR_OUT_OF_MEMORY);
  Array array;
  array.shape = shape;
  array.bytes.resize(size);
  return add<CUarray>(kind, std::move(array));
}

FAKE(cuArray3DCreate, 3020, CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  *handle = add_array("array", *shape);
}

FAKE(cuArray3DGetDescriptor, 3020, CUDA_ARRAY3D_DESCRIPTOR* shape, CUarray handle) {
  *shape = get<Array>(handle).shape;
}

FAKE(cuArrayDestroy, 2000, CUarray handle) { remove<Array>(handle); }

FAKE(cuMipmappedArrayCreate, 5000, CUmipmappedArray* handle, const CUDA_ARRAY3D_DESCRIPTOR* base, unsigned levels) {
  Mipmap mipmap;
  CUDA_ARRAY3D_DESCRIPTOR shape = *base;
  // Like the driver, it clamps the count in silence.
  levels = std::clamp<unsigned>(levels, 1, std::bit_width(std::max({shape.Width, shape.Height, shape.Depth})));
  while (mipmap.levels.size() < levels) {
    mipmap.levels.push_back(add_array(nullptr, shape));
    for (std::size_t* extent : {&shape.Width, &shape.Height, &shape.Depth})
      *extent = *extent > 1 ? *extent / 2 : *extent;
  }
  *handle = add<CUmipmappedArray>("mipmap", mipmap);
}

FAKE(cuMipmappedArrayGetLevel, 5000, CUarray* array, CUmipmappedArray handle, unsigned level) {
  require(level < get<Mipmap>(handle).levels.size());
  *array = get<Mipmap>(handle).levels[level];
}

FAKE(cuMipmappedArrayDestroy, 5000, CUmipmappedArray handle) {
  for (CUarray level : get<Mipmap>(handle).levels) remove<Array>(level);
  remove<Mipmap>(handle);
}

FAKE(cuMemcpy3DAsync, 3020, const CUDA_MEMCPY3D* copy, CUstream stream) {
  stream_of(stream);
  const CUDA_MEMCPY3D& c = *copy;
  const Side from = side(c, c.srcMemoryType, c.srcArray, c.srcHost, c.srcDevice, c.srcPitch, c.srcHeight);
  const Side to = side(c, c.dstMemoryType, c.dstArray, c.dstHost, c.dstDevice, c.dstPitch, c.dstHeight);
  for (std::size_t z = 0; z < c.Depth; ++z) {
    for (std::size_t y = 0; y < c.Height; ++y) {
      std::memcpy(to.data + z * to.slice + y * to.row, from.data + z * from.slice + y * from.row, c.WidthInBytes);
    }
  }
}

FAKE(cuTexObjectCreate, 5000, CUtexObject* handle, const CUDA_RESOURCE_DESC* resource,
     const CUDA_TEXTURE_DESC* sampling, const CUDA_RESOURCE_VIEW_DESC* /*view*/) {
  std::ostringstream text;
  text << "type=" << resource->resType;
  if (const auto& linear = resource->res.linear; resource->resType == CU_RESOURCE_TYPE_LINEAR) {
    require(linear.devPtr % 512 == 0);
    text << " format=" << linear.format << "x" << linear.numChannels << " size=" << linear.sizeInBytes;
  }
  if (const auto& rows = resource->res.pitch2D; resource->resType == CU_RESOURCE_TYPE_PITCH2D) {
    require(rows.devPtr % 512 == 0 && rows.pitchInBytes % 32 == 0);
    text << " format=" << rows.format << "x" << rows.numChannels << " size=" << rows.width << "x" << rows.height
         << " pitch=" << rows.pitchInBytes;
  }
  const CUDA_TEXTURE_DESC& s = *sampling;
  text << " address=" << s.addressMode[0] << s.addressMode[1] << s.addressMode[2] << " filter=" << s.filterMode
       << s.mipmapFilterMode << " flags=" << s.flags << " anisotropy=" << s.maxAnisotropy
       << " levels=" << s.mipmapLevelBias << "," << s.minMipmapLevelClamp << "," << s.maxMipmapLevelClamp << " border=";
  for (const float channel : s.borderColor) text << channel << ";";
  trace(text.str());
  *handle = bind("texture", *resource);
}

FAKE(cuTexObjectDestroy, 5000, CUtexObject handle) { unbind(handle); }

FAKE(cuSurfObjectCreate, 5000, CUsurfObject* handle, const CUDA_RESOURCE_DESC* resource) {
  require(resource->resType == CU_RESOURCE_TYPE_ARRAY);
  require(get<Array>(resource->res.array.hArray).shape.Flags & CUDA_ARRAY3D_SURFACE_LDST);
  *handle = bind("surface", *resource);
}

FAKE(cuSurfObjectDestroy, 5000, CUsurfObject handle) { unbind(handle); }

}  // namespace fake
