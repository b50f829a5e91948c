// Textures, surfaces and tensor maps as a kernel's arguments.

#include "cupola/memory/tensor_map.hpp"
#include "cupola/memory/texture.hpp"
#include "launch/converter.hpp"
#include "launch/launch.hpp"

namespace cupola::python {

void register_texture_arguments() {
  register_argument<TextureObject>();
  register_argument<SurfaceObject>();
  register_argument<TensorMapDescriptor>();
}

}  // namespace cupola::python
