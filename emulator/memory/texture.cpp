#include "memory/texture.hpp"

#include <map>
#include <mutex>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola::emulator {
namespace {

struct Textures {
  std::mutex mutex;
  std::map<std::uint64_t, Texture> by_handle;
  std::uint64_t handles = 0;
};

Textures& textures() {
  static auto* const instance = new Textures;
  return *instance;
}

}  // namespace

std::uint64_t create_texture(const Texture& texture) {
  if (texture.channels != 1 && texture.channels != 2 && texture.channels != 4) {
    throw ValueError(concat("a texture has 1, 2 or 4 channels, not ", texture.channels));
  }
  Texture stored = texture;
  for (std::uint64_t* size : {&stored.extent.width, &stored.extent.height, &stored.extent.depth}) {
    *size = std::max<std::uint64_t>(*size, 1);
  }
  const std::lock_guard lock(textures().mutex);
  textures().by_handle[++textures().handles] = stored;
  return textures().handles;
}

bool destroy_texture(std::uint64_t handle) {
  const std::lock_guard lock(textures().mutex);
  return textures().by_handle.erase(handle) != 0;
}

std::optional<Texture> find_texture(std::uint64_t handle) {
  const std::lock_guard lock(textures().mutex);
  const auto found = textures().by_handle.find(handle);
  return found == textures().by_handle.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace cupola::emulator
