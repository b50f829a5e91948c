#pragma once

#include <array>

#include "cupola/texture/opaque_array.hpp"

namespace cupola {

/// The memory that a texture or a surface reads. It keeps that memory alive.
class ResourceDescriptor {
 public:
  /// They have the driver's numbers.
  enum class Kind { array, mipmapped_array, linear, pitch2d };

  /// How a buffer's bytes are taken as texels. What does not apply is 0.
  struct Texels {
    ArrayFormat format = ArrayFormat::float32;
    int num_channels = 1;
    std::size_t size_bytes = 0;
    std::size_t width = 0, height = 0, pitch_bytes = 0;
  };

  /// Implicit, so that an array can be given wherever a descriptor is taken.
  ResourceDescriptor(const OpaqueArray& array);
  /// All the levels, for a texture. A surface takes one level.
  ResourceDescriptor(const MipmappedArray& array);
  /// A row of texels for `tex1Dfetch`, which does not filter. By default it is the whole buffer.
  static ResourceDescriptor from_linear(const Buffer& buffer, ArrayFormat format, int num_channels,
                                        std::optional<std::size_t> size_bytes = std::nullopt);
  /// An image whose rows start `pitch_bytes` apart.
  static ResourceDescriptor from_pitch2d(const Buffer& buffer, ArrayFormat format, int num_channels, std::size_t width,
                                         std::size_t height, std::size_t pitch_bytes);

  /// Which of the constructors made it.
  Kind kind() const noexcept { return kind_; }
  /// How the memory is read. Sizes are set only for a buffer.
  const Texels& texels() const noexcept { return texels_; }

 private:
  friend struct TextureRequest;
  ResourceDescriptor(Kind kind, const Buffer& buffer, const Texels& texels);

  Kind kind_;
  std::shared_ptr<const void> source_;
  std::uintptr_t handle_;
  /// -1 for memory that every GPU reaches.
  int device_;
  Texels texels_;
  bool writable_ = false;
};

/// What a texture gives outside its edges. `wrap` and `mirror` need normalised coordinates.
enum class AddressMode { wrap, clamp, mirror, border };
/// `linear` blends neighbouring texels, with weights of 8 bits. It needs results that are floats.
enum class FilterMode { point, linear };
/// `normalized_float` scales integers of 8 or 16 bits to [0, 1], or to [-1, 1] if they are signed.
enum class ReadMode { element_type, normalized_float };

/// How a texture turns coordinates into values.
struct TextureOptions {
  /// For each axis.
  std::array<AddressMode, 3> address_mode{AddressMode::clamp, AddressMode::clamp, AddressMode::clamp};
  FilterMode filter_mode = FilterMode::point;
  ReadMode read_mode = ReadMode::element_type;
  /// Coordinates run from 0 to 1 rather than counting texels.
  bool normalized_coords = false;
  bool srgb = false;
  bool disable_trilinear_optimization = false;
  bool seamless_cubemap = false;
  unsigned max_anisotropy = 0;
  FilterMode mipmap_filter_mode = FilterMode::point;
  float mipmap_level_bias = 0;
  /// The levels that are sampled. Until the second is raised, that is level 0 alone.
  float min_mipmap_level_clamp = 0;
  float max_mipmap_level_clamp = 0;
  std::array<float, 4> border_color{};
};

/// What a kernel takes as a `cudaTextureObject_t`, to sample memory. It keeps that memory alive.
class TextureObject : public Handle<TextureObject, const ContextObject> {
 public:
  static constexpr const char* kName = "TextureObject";

  /// Samples `resource`, which `device` must be able to reach.
  TextureObject(const Device& device, const ResourceDescriptor& resource, const TextureOptions& options = {});

  /// The GPU whose kernels may use it.
  Device device() const noexcept { return device_; }
  /// The cudaTextureObject_t, or 0 once closed.
  unsigned long long handle() const noexcept { return is_closed() ? 0 : id(); }

 private:
  explicit TextureObject(const std::shared_ptr<const ContextObject>& state);

  Device device_;
};

/// What a kernel takes as a `cudaSurfaceObject_t`, to read and write an array's texels. It keeps the array alive.
class SurfaceObject : public Handle<SurfaceObject, const ContextObject> {
 public:
  static constexpr const char* kName = "SurfaceObject";

  /// `resource` is an OpaqueArray made with `is_surface_load_store`.
  SurfaceObject(const Device& device, const ResourceDescriptor& resource);

  /// The GPU whose kernels may use it.
  Device device() const noexcept { return device_; }
  /// The cudaSurfaceObject_t, or 0 once closed.
  unsigned long long handle() const noexcept { return is_closed() ? 0 : id(); }

 private:
  explicit SurfaceObject(const std::shared_ptr<const ContextObject>& state);

  Device device_;
};

}  // namespace cupola
