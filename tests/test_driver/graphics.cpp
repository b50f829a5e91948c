// OpenGL interop without OpenGL. Buffer N has N KiB, image N is N by N texels of 4 bytes, and 0 names neither.

#include "driver/memory/arrays.hpp"
#include "test_driver/layer.hpp"

// cudaGLTypedefs.h needs OpenGL's own headers.
using PFN_cuGraphicsGLRegisterBuffer_v3000 = CUresult (*)(CUgraphicsResource*, unsigned, unsigned);
using PFN_cuGraphicsGLRegisterImage_v3000 = CUresult (*)(CUgraphicsResource*, unsigned, unsigned, unsigned);

namespace cupola::emulator::driver {
namespace {

struct Graphics : Object {
  CUdeviceptr pointer = 0;
  std::size_t size = 0;
  CUarray array = nullptr;
  bool mapped = false;
};

}  // namespace

DRIVER_FUNCTION(cuGraphicsGLRegisterBuffer, 3000, CUgraphicsResource* handle, unsigned name, unsigned flags) {
  require(name != 0 && flags <= CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD);
  trace("flags=" + std::to_string(flags));
  Graphics graphics;
  graphics.size = std::size_t{name} << 10;
  graphics.pointer = allocate_in_context(nullptr, graphics.size, current_device()).base;
  *handle = add<CUgraphicsResource>("graphics resource", std::make_shared<Graphics>(graphics));
}

DRIVER_FUNCTION(cuGraphicsGLRegisterImage, 3000, CUgraphicsResource* handle, unsigned name, unsigned target,
                unsigned flags) {
  trace("target=" + std::to_string(target) + " flags=" + std::to_string(flags));
  const unsigned surface = flags & CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST ? CUDA_ARRAY3D_SURFACE_LDST : 0;
  Graphics graphics;
  graphics.array = add_array(nullptr, {name, name, 0, CU_AD_FORMAT_UNSIGNED_INT8, 4, surface});
  *handle = add<CUgraphicsResource>("graphics resource", std::make_shared<Graphics>(graphics));
}

DRIVER_FUNCTION(cuGraphicsUnregisterResource, 3000, CUgraphicsResource handle) {
  const Graphics& graphics = get<Graphics>(handle);
  if (graphics.mapped) misuse("it is still mapped");
  if (graphics.array) remove<Array>(graphics.array);
  if (graphics.pointer) remove_allocation(graphics.pointer, {Allocation::Source::plain});
  remove<Graphics>(handle);
}

DRIVER_FUNCTION(cuGraphicsMapResources, 3000, unsigned /*count*/, CUgraphicsResource* handle, CUstream stream) {
  stream_of(stream);
  require(!get<Graphics>(*handle).mapped, CUDA_ERROR_ALREADY_MAPPED);
  get<Graphics>(*handle).mapped = true;
}

DRIVER_FUNCTION(cuGraphicsUnmapResources, 3000, unsigned /*count*/, CUgraphicsResource* handle, CUstream stream) {
  stream_of(stream);
  trace(stream);
  require(get<Graphics>(*handle).mapped, CUDA_ERROR_NOT_MAPPED);
  get<Graphics>(*handle).mapped = false;
}

DRIVER_FUNCTION(cuGraphicsResourceGetMappedPointer, 3020, CUdeviceptr* pointer, size_t* size,
                CUgraphicsResource handle) {
  const Graphics& graphics = get<Graphics>(handle);
  require(graphics.mapped, CUDA_ERROR_NOT_MAPPED);
  require(graphics.pointer, CUDA_ERROR_NOT_MAPPED_AS_POINTER);
  *pointer = graphics.pointer;
  *size = graphics.size;
}

DRIVER_FUNCTION(cuGraphicsSubResourceGetMappedArray, 3000, CUarray* array, CUgraphicsResource handle, unsigned layer,
                unsigned level) {
  const Graphics& graphics = get<Graphics>(handle);
  require(graphics.mapped, CUDA_ERROR_NOT_MAPPED);
  require(graphics.array, CUDA_ERROR_NOT_MAPPED_AS_ARRAY);
  require(layer == 0 && level == 0);
  *array = graphics.array;
}

}  // namespace cupola::emulator::driver
