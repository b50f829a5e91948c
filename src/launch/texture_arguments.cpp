#include <cuda.h>

#include "cupola/launch/argument.hpp"
#include "cupola/memory/tensor_map.hpp"
#include "cupola/memory/texture.hpp"

namespace cupola {
namespace {

template <class T>
Argument handle_argument(const T& object) {
  object.share();
  return Argument::of_integer(object.handle(), dtype_of<std::uint64_t>()).owned_by(object);
}

}  // namespace

Argument to_argument(const TextureObject& texture) { return handle_argument(texture); }

Argument to_argument(const SurfaceObject& surface) { return handle_argument(surface); }

Argument to_argument(const TensorMapDescriptor& map) {
  return Argument::of_bytes(&map.handle(), sizeof(CUtensorMap)).owned_by(map);
}

}  // namespace cupola
