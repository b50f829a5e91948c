#include <cuda.h>

#include "cupola/launch/argument.hpp"
#include "cupola/memory/tensor_map.hpp"
#include "cupola/memory/texture.hpp"
#include "texture/context_object.hpp"

namespace cupola {
namespace {

template <class T>
Argument handle_argument(const T& object) {
  const ContextObject& state = *object.share();
  Argument argument = Argument::of_integer(object.handle(), dtype_of<std::uint64_t>());
  argument.operand.keep(object).buffer = state.memory ? &state.memory : nullptr;
  return argument;
}

}  // namespace

Argument to_argument(const TextureObject& texture) { return handle_argument(texture); }

Argument to_argument(const SurfaceObject& surface) { return handle_argument(surface); }

Argument to_argument(const TensorMapDescriptor& map) {
  Argument argument = Argument::of_bytes(&map.handle(), sizeof(CUtensorMap));
  argument.operand = map.operand();
  return argument;
}

}  // namespace cupola
