#include "instructions/texture_sampling.hpp"

#include <algorithm>
#include <cmath>

#include "checks/definedness.hpp"
#include "execute/access.hpp"
#include "instructions/float_formats.hpp"

namespace cupola::emulator {
namespace {

using AddressMode = Texture::AddressMode;
using Format = Texture::Format;

/// A filter's weights have 8 bits of fraction.
constexpr std::int64_t kOne = 256;

unsigned channel_bits(Format format) {
  constexpr unsigned kBits[] = {8, 16, 32, 8, 16, 32, 16, 32};
  return kBits[static_cast<unsigned>(format)];
}

bool gives_floats(const Texture& texture) {
  return texture.format >= Format::f16 || (!texture.read_as_integer && channel_bits(texture.format) < 32);
}

std::uint32_t convert_channel(const Texture& texture, std::uint32_t bits) {
  if (texture.format == Format::f32) return bits;
  if (texture.format == Format::f16) return round_to(Type::f32, to_double(bits, Type::f16));
  const unsigned width = channel_bits(texture.format);
  const bool has_sign = texture.format >= Format::s8;
  const std::int64_t value = has_sign ? sign_extend(bits, width) : bits;
  if (!gives_floats(texture)) return value;
  return round_to(Type::f32,
                  std::max(static_cast<double>(value) / static_cast<double>(low_bits(width - has_sign)), -1.0));
}

/// A weighted sum of texels.
class Blend {
 public:
  void add(const Words& texel, std::int64_t weight) {
    for (unsigned i = 0; i < 4; ++i) {
      sums_[i] += to_double(texel[i].bits, Type::f32) * static_cast<double>(weight) / kOne;
      spoil(words_[i], texel[i]);
    }
  }

  Words result() {
    for (unsigned i = 0; i < 4; ++i) words_[i].bits = round_to(Type::f32, sums_[i]);
    return words_;
  }

 private:
  std::array<double, 4> sums_{};
  Words words_;
};

/// One level of a mipmap, or all of any other texture.
class Level {
 public:
  Level(const Thread& thread, const Texture& texture, unsigned number)
      : thread_(thread), texture_(texture), memory_(number == 0 ? texture.memory : texture.mipmaps[number - 1]) {
    const auto halved = [&](std::uint64_t size) {
      return std::max<std::int64_t>(static_cast<std::int64_t>(size >> number), 1);
    };
    sizes_ = {halved(texture.extent.width), halved(texture.extent.height), halved(texture.extent.depth)};
  }

  Words texel(TexelIndex index) const {
    for (unsigned axis = 0; axis < 3; ++axis) {
      const std::int64_t size = sizes_[axis];
      std::int64_t& at = index[axis];
      if (at >= 0 && at < size) continue;
      switch (mode(axis)) {
        case AddressMode::clamp: at = at < 0 ? 0 : size - 1; break;
        case AddressMode::wrap: at = (at % size + size) % size; break;
        case AddressMode::mirror:
          at = (at % (2 * size) + 2 * size) % (2 * size);
          at = std::min(at, 2 * size - 1 - at);
          break;
        case AddressMode::border: return border();
      }
    }
    return read(index);
  }

  Words sample(const TexturePoint& point) const {
    if (texture_.linear_filter && gives_floats(texture_)) return filter(point);
    TexelIndex index = origin(point);
    for (unsigned axis = 0; axis < point.axes; ++axis)
      index[axis] = static_cast<std::int64_t>(std::floor(scaled(point, axis)));
    return texel(index);
  }

  /// The first texel of those around a point, and how far the point is towards the next ones.
  std::pair<TexelIndex, TexelIndex> neighbourhood(const TexturePoint& point, bool clamps) const {
    TexelIndex first = origin(point);
    TexelIndex fractions{};
    // A texture of one axis is read as an image of one row, along its upper edge.
    for (unsigned axis = 0; axis < std::max(point.axes, 2U); ++axis) {
      auto fixed = static_cast<std::int64_t>(std::floor((scaled(point, axis) - 0.5) * kOne + 0.5));
      if (clamps && mode(axis) == AddressMode::clamp)
        fixed = std::clamp<std::int64_t>(fixed, 0, (sizes_[axis] - 1) * kOne);
      first[axis] = fixed >> 8;
      fractions[axis] = fixed & (kOne - 1);
    }
    return {first, fractions};
  }

 private:
  AddressMode mode(unsigned axis) const {
    if (texture_.is_buffer) return AddressMode::border;
    const AddressMode given = texture_.address_modes[axis];
    return texture_.normalized_coordinates || given == AddressMode::border ? given : AddressMode::clamp;
  }

  TexelIndex origin(const TexturePoint& point) const {
    return {0, 0, std::min<std::int64_t>(point.layer, sizes_[2] - 1)};
  }

  double scaled(const TexturePoint& point, unsigned axis) const {
    const double value = std::isnan(point.coordinates[axis]) ? 0 : point.coordinates[axis];
    return std::clamp(texture_.normalized_coordinates ? value * static_cast<double>(sizes_[axis]) : value, -0x1p48,
                      0x1p48);
  }

  Words border() const {
    Words result;
    for (unsigned i = 0; i < texture_.channels && !texture_.is_buffer; ++i) {
      result[i].bits = std::bit_cast<std::uint32_t>(texture_.border[i]);
    }
    return result;
  }

  Words read(const TexelIndex& index) const {
    const unsigned size = texel_size(texture_);
    const unsigned bits = channel_bits(texture_.format);
    const Address address =
        memory_.address + index[0] * size + index[1] * memory_.row_pitch + index[2] * memory_.slice_pitch;
    const Words stored = load(thread_, locate(thread_, Space::global, address, size, false), size);
    Words result;
    for (unsigned i = 0; i < texture_.channels; ++i) {
      const Word& word = stored[i * bits / 32];
      const auto field = [&](std::uint32_t whole) { return whole >> i * bits % 32 & low_bits(bits); };
      result[i].bits = convert_channel(texture_, field(word.bits));
      if (field(word.undefined)) spoil(result[i], word);
    }
    return result;
  }

  /// The weights are split along z, x and then y, and rounded at each step, so that they add up to one.
  Words filter(const TexturePoint& point) const {
    const auto [first, fractions] = neighbourhood(point, true);
    const auto share = [](std::int64_t whole, std::int64_t fraction) { return (whole * fraction + kOne / 2) / kOne; };
    Blend blend;
    for (const int z : {0, 1}) {
      const std::int64_t slice = z ? fractions[2] : kOne - fractions[2];
      const std::int64_t right = share(slice, fractions[0]);
      for (const int x : {0, 1}) {
        const std::int64_t side = x ? right : slice - right;
        const std::int64_t diagonal = share(side, x ? fractions[1] : kOne - fractions[1]);
        for (const int y : {0, 1}) {
          const std::int64_t weight = x == y ? diagonal : side - diagonal;
          if (weight != 0) blend.add(texel({first[0] + x, first[1] + y, first[2] + z}), weight);
        }
      }
    }
    return blend.result();
  }

  const Thread& thread_;
  const Texture& texture_;
  Pitched memory_;
  TexelIndex sizes_{};
};

}  // namespace

unsigned texel_size(const Texture& texture) { return texture.channels * channel_bits(texture.format) / 8; }

Words fetch_texel(const Thread& thread, const Texture& texture, TexelIndex index) {
  return Level(thread, texture, 0).texel(index);
}

Words sample(const Thread& thread, const Texture& texture, const TexturePoint& point, float level) {
  const float clamped = std::fmin(std::fmax(level + texture.level_bias, texture.min_level), texture.max_level);
  const float within = std::fmin(std::fmax(clamped, 0.0F), static_cast<float>(texture.mipmaps.size()));
  const auto fixed = static_cast<std::int64_t>(within * kOne);
  if (!texture.linear_mipmap_filter || !gives_floats(texture) || fixed % kOne == 0) {
    return Level(thread, texture, (fixed + kOne / 2) / kOne).sample(point);
  }
  Blend blend;
  blend.add(Level(thread, texture, fixed / kOne).sample(point), kOne - fixed % kOne);
  blend.add(Level(thread, texture, fixed / kOne + 1).sample(point), fixed % kOne);
  return blend.result();
}

Words gather_texels(const Thread& thread, const Texture& texture, const TexturePoint& point, unsigned channel) {
  const Level level(thread, texture, 0);
  const TexelIndex first = level.neighbourhood(point, false).first;
  const auto at = [&](int x, int y) { return level.texel({first[0] + x, first[1] + y, first[2]})[channel]; };
  return {at(0, 1), at(1, 1), at(1, 0), at(0, 0)};
}

}  // namespace cupola::emulator
