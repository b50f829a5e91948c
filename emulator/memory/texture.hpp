#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "memory/address_space.hpp"

namespace cupola::emulator {

/// A texture or surface object over memory from `allocate`. A surface uses only the members up to `channels`.
struct Texture {
  enum class Format : std::uint8_t { u8, u16, u32, s8, s16, s32, f16, f32 };
  /// In the order of CUaddress_mode.
  enum class AddressMode : std::uint8_t { wrap, clamp, mirror, border };

  Pitched memory;
  /// In elements. Layers count as depth, also those of a 1D texture.
  Extent extent;
  Format format = Format::f32;
  unsigned channels = 1;
  std::array<AddressMode, 3> address_modes{};
  bool linear_filter = false;
  bool normalized_coordinates = false;
  /// Otherwise integers of 8 and 16 bits are read as floats in [0, 1] or [-1, 1].
  bool read_as_integer = false;
  /// It is over linear memory, where a fetch out of range gives zero.
  bool is_buffer = false;
  std::array<float, 4> border{};
  /// The levels after the first, each half as large as the one before.
  std::vector<Pitched> mipmaps;
  bool linear_mipmap_filter = false;
  float level_bias = 0;
  float min_level = 0;
  float max_level = 0;
};

/// The handle that kernels take. It is never 0.
std::uint64_t create_texture(const Texture& texture);
/// False if there is no such object.
bool destroy_texture(std::uint64_t handle);
std::optional<Texture> find_texture(std::uint64_t handle);

}  // namespace cupola::emulator
