#pragma once

#include "execute/warp.hpp"
#include "memory/texture.hpp"

/// Addresses and filters textures as a GPU does.
namespace cupola::emulator {

/// The first `axes` coordinates count. A layer of an array of textures is the last index.
struct TexturePoint {
  std::array<float, 3> coordinates{};
  unsigned axes = 1;
  std::uint32_t layer = 0;
};

using TexelIndex = std::array<std::int64_t, 3>;

unsigned texel_size(const Texture& texture);

/// Each gives four channels. Those that the texture lacks are zero.
Words fetch_texel(const Thread& thread, const Texture& texture, TexelIndex index);
Words sample(const Thread& thread, const Texture& texture, const TexturePoint& point, float level);
/// One channel of the four texels that a linear filter would mix.
Words gather_texels(const Thread& thread, const Texture& texture, const TexturePoint& point, unsigned channel);

}  // namespace cupola::emulator
