#include "cupola/memory/graphics.hpp"

#include <algorithm>
#include <climits>

#include "binding/classes.hpp"
#include "texture/texture.hpp"

namespace cupola::python {
namespace {

using Self = nb::handle_t<GraphicsResource>;

GraphicsResource& resource_of(nb::handle self) { return *instance_of<GraphicsResource>(self); }

GraphicsFlags to_flags(nb::handle given) {
  if (given.is_none()) return GraphicsFlags::none;
  GraphicsFlags flags = GraphicsFlags::none;
  if (!nb::isinstance<nb::str>(given)) {
    for (const nb::handle name : given) flags = flags | to_flags(nb::str(name));
    return flags;
  }
  const std::vector<std::string> names = {"none", "read_only", "write_discard", "surface_load_store", "texture_gather"};
  const auto found = std::ranges::find(names, nb::cast<std::string>(given));
  if (found == names.end()) {
    throw ValueError(concat("unknown register flag ", nb::repr(given).c_str(), "; the flags are ", join(names)));
  }
  return GraphicsFlags{1U << (found - names.begin()) >> 1};
}

unsigned to_gl(nb::handle value, const char* what) {
  // PyOpenGL and pyglet give names as ctypes numbers.
  return static_cast<unsigned>(to_integer(nb::getattr(value, "value", value), what, 0, UINT_MAX));
}

nb::typed<nb::object, GraphicsResource> from_gl_buffer(nb::handle cls, nb::handle name, nb::handle flags,
                                                       nb::handle stream) {
  const GraphicsFlags chosen = to_flags(flags);
  const nb::object entry = stream.is_none() ? nb::none() : nb::cast(to_stream(stream));
  nb::object self =
      instance_in(cls, GraphicsResource::from_gl_buffer(Device::current(), to_gl(name, "gl_buffer"), chosen));
  self.attr("_stream") = entry;
  return self;
}

nb::typed<nb::object, GraphicsResource> from_gl_image(nb::handle cls, nb::handle name, nb::handle target,
                                                      nb::handle flags) {
  const GraphicsFlags chosen = to_flags(flags);
  return instance_in(
      cls, GraphicsResource::from_gl_image(Device::current(), to_gl(name, "image"), to_gl(target, "target"), chosen));
}

/// The resource holds what it gave, so that dropping that does not unmap, and so that unmapping can close it.
template <class T>
nb::typed<nb::object, T> hold(nb::handle self, T mapped) {
  nb::object object = nb::cast(std::move(mapped));
  self.attr("_mapped") = object;
  return object;
}

nb::typed<nb::object, Buffer> map(Self self, nb::handle stream) {
  return hold(self, resource_of(self).map(to_stream(stream)));
}

nb::typed<nb::object, OpaqueArray> map_array(Self self, nb::handle stream, nb::handle layer, nb::handle level) {
  return hold(self, resource_of(self).map_array(to_stream(stream), to_gl(layer, "layer"), to_gl(level, "level")));
}

void close_mapped(nb::handle self) {
  const nb::object mapped = nb::getattr(self, "_mapped", nb::none());
  self.attr("_mapped") = nb::none();
  if (!mapped.is_none()) mapped.attr("close")();
}

void unmap(Self self, nb::handle stream) {
  resource_of(self).unmap(stream.is_none() ? std::nullopt : std::optional(to_stream(stream)));
  close_mapped(self);
}

void close(Self self, nb::handle stream) {
  if (!stream.is_none() && resource_of(self).is_mapped()) unmap(self, stream);
  resource_of(self).close();
  close_mapped(self);
  self.attr("_stream") = nb::none();
}

nb::object enter(Self self) {
  const nb::object stream = nb::getattr(self, "_stream", nb::none());
  return stream.is_none() ? nb::borrow(self) : nb::object(map(self, stream));
}

}  // namespace

void bind_graphics(nb::module_& module) {
  nb::class_<GraphicsResource> type = handle_class<GraphicsResource>(
      module,
      "An OpenGL buffer or image that CUDA can use in place. While it is mapped it is CUDA's, and otherwise OpenGL's."
      "\n\n`flags` is one or several of 'read_only', 'write_discard', 'surface_load_store' and 'texture_gather'.",
      "use GraphicsResource.from_gl_buffer or from_gl_image", nb::dynamic_attr());
  def_class_method(
      type, "from_gl_buffer", from_gl_buffer, "gl_buffer"_a, nb::kw_only(), "flags"_a = nb::none(),
      "stream"_a = nb::none(),
      "Register a buffer with the current GPU. With `stream`, a `with` block maps it and gives the Buffer.");
  def_class_method(type, "from_gl_image", from_gl_image, "image"_a, "target"_a, nb::kw_only(), "flags"_a = nb::none(),
                   "Register a texture or a renderbuffer with the current GPU. `target` is GL_TEXTURE_2D, say.");
  type.def("map", map, nb::kw_only(), "stream"_a.none(),
           "Give a buffer to the work queued on `stream` from now on. Closing the result unmaps.")
      .def("map_array", map_array, nb::kw_only(), "stream"_a.none(), "layer"_a = 0, "level"_a = 0,
           "The same for an image. It is unmapped once the result, and each texture and surface of it, is closed.")
      .def("unmap", unmap, nb::kw_only(), "stream"_a = nb::none(),
           "Give it back to OpenGL after the work in `stream`, by default the one that mapped it.")
      .def("close", close, "stream"_a = nb::none(), "Unmap it if need be, and unregister it.")
      .def("__enter__", enter, nb::sig("def __enter__(self) -> typing.Any"))
      .def("__exit__", [](Self self, const nb::args&) { close(self, nb::none()); })
      .def_prop_ro("is_mapped", &GraphicsResource::is_mapped, "Whether it is CUDA's now.")
      .def_prop_ro(
          "is_closed", [](const GraphicsResource& self) { return self.is_closed(); },
          "Whether close() has been called.")
      .def_prop_ro(
          "resource_handle",
          [](const GraphicsResource& self) { return reinterpret_cast<std::uintptr_t>(self.handle()); },
          "The same as `handle`.")
      .def("__repr__", [](const GraphicsResource& self) {
        return concat("<GraphicsResource handle=", hex(reinterpret_cast<std::uintptr_t>(self.handle())),
                      self.is_closed()   ? " closed>"
                      : self.is_mapped() ? " mapped>"
                                         : ">");
      });
}

}  // namespace cupola::python
