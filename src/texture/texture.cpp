#include "cupola/memory/texture.hpp"

#include <algorithm>

#include "api/driver_textures.hpp"
#include "cupola/support/text.hpp"
#include "texture/context_object.hpp"

namespace cupola {

using Kind = ResourceDescriptor::Kind;

/// A descriptor on its way to the driver.
struct TextureRequest {
  TextureRequest(const Device& device, const ResourceDescriptor& resource) : device(device), resource(resource) {
    if (resource.device_ >= 0 && resource.device_ != device.id()) {
      throw ValueError(concat("the resource is on GPU ", resource.device_, ", not on GPU ", device.id()));
    }
    const ResourceDescriptor::Texels& texels = resource.texels_;
    const auto format = static_cast<CUarray_format>(texels.format);
    const auto channels = static_cast<unsigned>(texels.num_channels);
    native.resType = static_cast<CUresourcetype>(resource.kind_);
    switch (resource.kind_) {
      case Kind::array: native.res.array = {reinterpret_cast<CUarray>(resource.handle_)}; break;
      case Kind::mipmapped_array: native.res.mipmap = {reinterpret_cast<CUmipmappedArray>(resource.handle_)}; break;
      case Kind::linear: native.res.linear = {resource.handle_, format, channels, texels.size_bytes}; break;
      case Kind::pitch2d:
        native.res.pitch2D = {resource.handle_, format, channels, texels.width, texels.height, texels.pitch_bytes};
    }
  }

  std::shared_ptr<ContextObject> texture(const TextureOptions& options) const;
  std::shared_ptr<ContextObject> surface() const;
  /// The rule that a refused texture broke, or "".
  std::string fault() const;

  const Device& device;
  const ResourceDescriptor& resource;
  CUDA_RESOURCE_DESC native{};
};

namespace {

CUDA_TEXTURE_DESC to_driver(const TextureOptions& options) {
  CUDA_TEXTURE_DESC sampling{};
  std::ranges::transform(options.address_mode, sampling.addressMode,
                         [](AddressMode mode) { return static_cast<CUaddress_mode>(mode); });
  sampling.filterMode = static_cast<CUfilter_mode>(options.filter_mode);
  if (options.read_mode == ReadMode::element_type) sampling.flags |= CU_TRSF_READ_AS_INTEGER;
  if (options.normalized_coords) sampling.flags |= CU_TRSF_NORMALIZED_COORDINATES;
  if (options.srgb) sampling.flags |= CU_TRSF_SRGB;
  if (options.disable_trilinear_optimization) sampling.flags |= CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION;
  if (options.seamless_cubemap) sampling.flags |= CU_TRSF_SEAMLESS_CUBEMAP;
  sampling.maxAnisotropy = options.max_anisotropy;
  sampling.mipmapFilterMode = static_cast<CUfilter_mode>(options.mipmap_filter_mode);
  sampling.mipmapLevelBias = options.mipmap_level_bias;
  sampling.minMipmapLevelClamp = options.min_mipmap_level_clamp;
  sampling.maxMipmapLevelClamp = options.max_mipmap_level_clamp;
  std::ranges::copy(options.border_color, sampling.borderColor);
  return sampling;
}

bool repeats(AddressMode mode) { return mode == AddressMode::wrap || mode == AddressMode::mirror; }

/// The driver takes these without a word, and the GPU then samples in some other way.
void warn_of_ignored(const TextureOptions& options, ArrayFormat format) {
  if (!options.normalized_coords && std::ranges::any_of(options.address_mode, repeats)) {
    warn("the address modes wrap and mirror need normalized_coords; without it the GPU clamps instead");
  }
  if (options.filter_mode == FilterMode::linear && format < ArrayFormat::float16 &&
      (options.read_mode == ReadMode::element_type || texel_bytes(format, 1) == 4)) {
    warn("the linear filter needs floats, or integers of 8 or 16 bits with the read mode normalized_float");
  }
}

}  // namespace

std::string TextureRequest::fault() const {
  const DeviceProperties gpu = device.properties();
  const ResourceDescriptor::Texels& texels = resource.texels_;
  if (resource.kind_ >= Kind::linear && resource.handle_ % gpu.texture_alignment()) {
    return concat("a texture's buffer must start at a multiple of ", gpu.texture_alignment(), " bytes, not at ",
                  hex(resource.handle_));
  }
  if (texels.pitch_bytes % gpu.texture_pitch_alignment()) {
    return concat("pitch_bytes must be a multiple of ", gpu.texture_pitch_alignment(), ", not ", texels.pitch_bytes);
  }
  return "";
}

std::shared_ptr<ContextObject> TextureRequest::texture(const TextureOptions& options) const {
  if (resource.kind_ != Kind::linear) warn_of_ignored(options, resource.texels_.format);
  const CUDA_TEXTURE_DESC sampling = to_driver(options);
  auto state = std::make_shared<ContextObject>(device.context(), resource.source_);
  if (resource.kind_ >= Kind::linear) {
    state->memory = std::const_pointer_cast<BufferState>(std::static_pointer_cast<const BufferState>(resource.source_));
  }
  const ContextWork work(state->context);
  CUtexObject handle = 0;
  if (const CUresult status = api::cuTexObjectCreate.unchecked(&handle, &native, &sampling, nullptr)) {
    api::cuTexObjectCreate.fail(status, status == CUDA_ERROR_INVALID_VALUE ? fault() : "");
  }
  state->handle = handle;
  state->destroy = [](const ContextObject& self) { api::cuTexObjectDestroy(self.handle); };
  return state;
}

std::shared_ptr<ContextObject> TextureRequest::surface() const {
  if (resource.kind_ != Kind::array) {
    throw ValueError("a surface needs an array-backed resource: an OpaqueArray, or one level of a MipmappedArray");
  }
  if (!resource.writable_) throw ValueError("a surface needs an array that was made with is_surface_load_store=True");
  auto state = std::make_shared<ContextObject>(device.context(), resource.source_);
  const ContextWork work(state->context);
  CUsurfObject handle = 0;
  api::cuSurfObjectCreate(&handle, &native);
  state->handle = handle;
  state->destroy = [](const ContextObject& self) { api::cuSurfObjectDestroy(self.handle); };
  return state;
}

ResourceDescriptor::ResourceDescriptor(const OpaqueArray& array)
    : kind_(Kind::array),
      source_(array.share()),
      handle_(array.id()),
      device_(array.device().id()),
      texels_{array.options().format, array.options().num_channels},
      writable_(array.options().is_surface_load_store) {}

ResourceDescriptor::ResourceDescriptor(const MipmappedArray& array)
    : kind_(Kind::mipmapped_array),
      source_(array.share()),
      handle_(array.id()),
      device_(array.device().id()),
      texels_{array.options().format, array.options().num_channels} {}

ResourceDescriptor::ResourceDescriptor(Kind kind, const Buffer& buffer, const Texels& texels)
    : kind_(kind), source_(buffer.share()), handle_(buffer.handle()), device_(-1), texels_(texels) {
  // Another GPU's buffer may be within reach through peer access, so only the host's own memory is refused.
  if (!buffer.is_device_accessible()) throw ValueError("a texture cannot read a buffer that no GPU can reach");
}

ResourceDescriptor ResourceDescriptor::from_linear(const Buffer& buffer, ArrayFormat format, int num_channels,
                                                   std::optional<std::size_t> size_bytes) {
  buffer.share();
  const std::size_t texel = texel_bytes(format, num_channels);
  const std::size_t size = size_bytes.value_or(buffer.size());
  if (size > buffer.size()) throw ValueError(concat("size_bytes, ", size, ", exceeds the buffer's ", buffer.size()));
  if (size == 0 || size % texel) {
    throw ValueError(
        concat("size_bytes, ", size, ", must be at least one element and a multiple of its size, ", texel));
  }
  return {Kind::linear, buffer, {format, num_channels, size}};
}

ResourceDescriptor ResourceDescriptor::from_pitch2d(const Buffer& buffer, ArrayFormat format, int num_channels,
                                                    std::size_t width, std::size_t height, std::size_t pitch_bytes) {
  buffer.share();
  const std::size_t texel = texel_bytes(format, num_channels);
  if (!width || !height) throw ValueError(concat("width and height must be at least 1, not ", width, " and ", height));
  if (pitch_bytes / texel < width) {
    throw ValueError(concat("pitch_bytes, ", pitch_bytes, ", is less than a row of ", width, " x ", texel, " bytes"));
  }
  if (buffer.size() / pitch_bytes < height) {
    throw ValueError(
        concat("height x pitch_bytes, ", height, " x ", pitch_bytes, ", exceeds the buffer's ", buffer.size()));
  }
  return {Kind::pitch2d, buffer, {format, num_channels, 0, width, height, pitch_bytes}};
}

TextureObject::TextureObject(const Device& device, const ResourceDescriptor& resource, const TextureOptions& options)
    : TextureObject(TextureRequest(device, resource).texture(options)) {}

TextureObject::TextureObject(const std::shared_ptr<const ContextObject>& state)
    : Handle(state, state->handle), device_(state->context.device()) {}

SurfaceObject::SurfaceObject(const Device& device, const ResourceDescriptor& resource)
    : SurfaceObject(TextureRequest(device, resource).surface()) {}

SurfaceObject::SurfaceObject(const std::shared_ptr<const ContextObject>& state)
    : Handle(state, state->handle), device_(state->context.device()) {}

}  // namespace cupola
