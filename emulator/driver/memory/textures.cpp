// Texture and surface objects.

#include <algorithm>
#include <span>

#include "driver/memory/arrays.hpp"
#include "memory/texture.hpp"

namespace cupola::emulator::driver {
namespace {

/// By the number that kernels take.
auto& handles = *new std::map<std::uint64_t, void*>;

struct Binding : Object {
  ~Binding() override {
    destroy_texture(number);
    handles.erase(number);
  }

  std::uint64_t number = 0;
  CUDA_RESOURCE_DESC resource{};
  CUDA_TEXTURE_DESC sampling{};
  /// The array or mipmap that it reads, if either.
  const void* source = nullptr;
};

void set_format(Texture& texture, CUarray_format format, unsigned channels) {
  using enum Texture::Format;
  static const auto& formats = *new std::map<CUarray_format, Texture::Format>{
      {CU_AD_FORMAT_UNSIGNED_INT8, u8}, {CU_AD_FORMAT_UNSIGNED_INT16, u16}, {CU_AD_FORMAT_UNSIGNED_INT32, u32},
      {CU_AD_FORMAT_SIGNED_INT8, s8},   {CU_AD_FORMAT_SIGNED_INT16, s16},   {CU_AD_FORMAT_SIGNED_INT32, s32},
      {CU_AD_FORMAT_HALF, f16},         {CU_AD_FORMAT_FLOAT, f32}};
  format_size(format);
  require(channels == 1 || channels == 2 || channels == 4);
  texture.format = formats.at(format);
  texture.channels = channels;
}

Texture over(CUarray handle) {
  const Array& array = get<Array>(handle);
  Texture texture{array.memory, {array.shape.Width, array.extent.height, array.extent.depth}};
  set_format(texture, array.shape.Format, array.shape.NumChannels);
  return texture;
}

Texture over(const Mipmap& mipmap) {
  Texture texture = over(mipmap.levels[0]);
  for (CUarray level : std::span(mipmap.levels).subspan(1)) texture.mipmaps.push_back(get<Array>(level).memory);
  return texture;
}

Texture over(const CUDA_RESOURCE_DESC& resource) {
  Texture texture;
  const auto& linear = resource.res.linear;
  const auto& rows = resource.res.pitch2D;
  switch (resource.resType) {
    case CU_RESOURCE_TYPE_ARRAY: return over(resource.res.array.hArray);
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY: return over(get<Mipmap>(resource.res.mipmap.hMipmappedArray));
    case CU_RESOURCE_TYPE_LINEAR:
      set_format(texture, linear.format, linear.numChannels);
      require(linear.devPtr % 512 == 0 && !check_range(linear.devPtr, linear.sizeInBytes));
      texture.memory = {linear.devPtr};
      texture.extent = {linear.sizeInBytes / format_size(linear.format) / linear.numChannels};
      texture.is_buffer = true;
      return texture;
    case CU_RESOURCE_TYPE_PITCH2D:
      set_format(texture, rows.format, rows.numChannels);
      require(rows.devPtr % 512 == 0 && rows.pitchInBytes % 32 == 0 && allocation_holding(rows.devPtr));
      require(rows.width > 0 && rows.height > 0 &&
              rows.width <= rows.pitchInBytes / format_size(rows.format) / rows.numChannels);
      texture.memory = {rows.devPtr, rows.pitchInBytes};
      texture.extent = {rows.width, rows.height};
      return texture;
    default: fail(CUDA_ERROR_INVALID_VALUE);
  }
}

std::uint64_t bind(const char* kind, const Texture& texture, const CUDA_RESOURCE_DESC& resource,
                   const CUDA_TEXTURE_DESC& sampling) {
  const auto binding = std::make_shared<Binding>();
  binding->context = current_context();
  binding->resource = resource;
  binding->sampling = sampling;
  if (resource.resType == CU_RESOURCE_TYPE_ARRAY) binding->source = resource.res.array.hArray;
  if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) binding->source = resource.res.mipmap.hMipmappedArray;
  binding->number = create_texture(texture);
  handles[binding->number] = add_object(kind, binding);
  return binding->number;
}

const Binding& binding_of(std::uint64_t number) {
  current_context();
  if (!handles.contains(number)) misuse("there is no such texture or surface", CUDA_ERROR_INVALID_VALUE);
  return get<Binding>(handles[number]);
}

void unbind(std::uint64_t number) {
  const void* source = binding_of(number).source;
  if (source && !find_object(source)) layer().note_misuse("its array went first");
  // Kernels that are already queued may still use it.
  const auto binding = share<Binding>(handles[number]);
  remove_object(handles.extract(number).mapped());
  submit(nullptr, {.keeps = binding}, queued_work(get<Context>(binding->context)));
}

}  // namespace

DRIVER_FUNCTION(cuTexObjectCreate, 5000, CUtexObject* handle, const CUDA_RESOURCE_DESC* resource,
                const CUDA_TEXTURE_DESC* sampling, const CUDA_RESOURCE_VIEW_DESC* view) {
  if (view) unsupported("resource views of textures");
  if (deref(sampling).flags & CU_TRSF_SRGB) unsupported("sRGB textures");
  Texture texture = over(deref(resource));
  for (int axis = 0; axis < 3; ++axis) {
    require(sampling->addressMode[axis] <= CU_TR_ADDRESS_MODE_BORDER);
    texture.address_modes[axis] = static_cast<Texture::AddressMode>(sampling->addressMode[axis]);
  }
  texture.linear_filter = sampling->filterMode == CU_TR_FILTER_MODE_LINEAR;
  texture.normalized_coordinates = sampling->flags & CU_TRSF_NORMALIZED_COORDINATES;
  texture.read_as_integer = sampling->flags & CU_TRSF_READ_AS_INTEGER;
  texture.linear_mipmap_filter = sampling->mipmapFilterMode == CU_TR_FILTER_MODE_LINEAR;
  texture.level_bias = sampling->mipmapLevelBias;
  texture.min_level = sampling->minMipmapLevelClamp;
  texture.max_level = sampling->maxMipmapLevelClamp;
  std::ranges::copy(sampling->borderColor, texture.border.begin());
  require(handle != nullptr);
  *handle = bind("texture", texture, *resource, *sampling);
}

DRIVER_FUNCTION(cuTexObjectDestroy, 5000, CUtexObject handle) { unbind(handle); }

DRIVER_FUNCTION(cuTexObjectGetResourceDesc, 5000, CUDA_RESOURCE_DESC* resource, CUtexObject handle) {
  deref(resource) = binding_of(handle).resource;
}

DRIVER_FUNCTION(cuTexObjectGetTextureDesc, 5000, CUDA_TEXTURE_DESC* sampling, CUtexObject handle) {
  deref(sampling) = binding_of(handle).sampling;
}

DRIVER_FUNCTION(cuSurfObjectCreate, 5000, CUsurfObject* handle, const CUDA_RESOURCE_DESC* resource) {
  require(handle && deref(resource).resType == CU_RESOURCE_TYPE_ARRAY);
  require(get<Array>(resource->res.array.hArray).shape.Flags & CUDA_ARRAY3D_SURFACE_LDST);
  *handle = bind("surface", over(*resource), *resource, {});
}

DRIVER_FUNCTION(cuSurfObjectDestroy, 5000, CUsurfObject handle) { unbind(handle); }

DRIVER_FUNCTION(cuSurfObjectGetResourceDesc, 5000, CUDA_RESOURCE_DESC* resource, CUsurfObject handle) {
  deref(resource) = binding_of(handle).resource;
}

}  // namespace cupola::emulator::driver
