#pragma once

#include "cupola/texture/opaque_array.hpp"

namespace cupola {

struct GraphicsState;

/// How CUDA will use an OpenGL object. They have the driver's numbers; combine them with `|`.
enum class GraphicsFlags : unsigned {
  none = 0,
  read_only = 1,
  write_discard = 2,
  surface_load_store = 4,
  texture_gather = 8,
};

/// The flags of both.
constexpr GraphicsFlags operator|(GraphicsFlags a, GraphicsFlags b) noexcept {
  return GraphicsFlags{static_cast<unsigned>(a) | static_cast<unsigned>(b)};
}

/// An OpenGL buffer or image that CUDA can use in place. While it is mapped it is CUDA's, and otherwise OpenGL's.
/// The OpenGL context must be current on the thread that registers, maps, unmaps or closes it.
class GraphicsResource : public Handle<GraphicsResource, GraphicsState> {
 public:
  static constexpr const char* kName = "GraphicsResource";

  /// Registers the OpenGL buffer with this name, which must outlive the resource.
  static GraphicsResource from_gl_buffer(const Device& device, unsigned buffer, GraphicsFlags flags = {});
  /// A texture or a renderbuffer. `target` is GL_TEXTURE_2D, say.
  static GraphicsResource from_gl_image(const Device& device, unsigned image, unsigned target,
                                        GraphicsFlags flags = {});

  /// Gives a buffer to the work queued on `stream` from now on. Closing the result, or dropping its last copy, unmaps.
  Buffer map(const Stream& stream) const;
  /// The same for one layer and level of an image. Dropping the last user of the result unmaps.
  OpaqueArray map_array(const Stream& stream, unsigned layer = 0, unsigned level = 0) const;
  /// Gives it back to OpenGL after the work in `stream`, by default the one that mapped it. What `map` gave must not be
  /// used afterwards.
  void unmap(const std::optional<Stream>& stream = std::nullopt) const;
  /// Unmaps it if need be, and lets go of it.
  void close() noexcept;

  /// Whether it is CUDA's at present. False once closed.
  bool is_mapped() const noexcept;
  /// For the driver's own calls. Null once closed.
  CUgraphicsResource handle() const noexcept { return raw<CUgraphicsResource>(); }

 private:
  explicit GraphicsResource(const std::shared_ptr<GraphicsState>& state) noexcept;
};

}  // namespace cupola
