#include "cupola/memory/graphics.hpp"

#include "texture/texture.hpp"

namespace cupola::python {
namespace {

using Self = nb::pointer_and_handle<GraphicsResource>;
using MadeResource = nb::typed<nb::object, GraphicsResource>;
using Flags = std::optional<Typed<"str | collections.abc.Iterable[str]">>;
/// PyOpenGL and pyglet give names as ctypes numbers.
using Name = Typed<"int | ctypes.c_uint">;

unsigned to_gl(nb::handle name, const char* what) {
  return from_python<unsigned>(nb::getattr(name, "value", name), what);
}

GraphicsFlags to_flags(const Flags& given) {
  if (!given) return GraphicsFlags::none;
  const std::vector<std::string> names = {"none", "read_only", "write_discard", "surface_load_store", "texture_gather"};
  unsigned flags = 0;
  for (const nb::handle name : nb::isinstance<nb::str>(*given) ? nb::make_tuple(*given) : nb::tuple(*given)) {
    const auto found = std::ranges::find(names, str_of(name));
    if (found == names.end())
      throw ValueError(concat("unknown register flag ", repr_of(name), "; the flags are ", join(names)));
    flags |= 1U << (found - names.begin()) >> 1;
  }
  return GraphicsFlags{flags};
}

MadeResource from_gl_buffer(nb::handle cls, const Name& name, const Flags& flags, const std::optional<Stream>& stream) {
  const GraphicsFlags chosen = to_flags(flags);
  if (stream) stream->share();
  MadeResource self =
      instance_in(cls, GraphicsResource::from_gl_buffer(Device::current(), to_gl(name, "gl_buffer"), chosen));
  self.attr("_stream") = stream;
  return self;
}

MadeResource from_gl_image(nb::handle cls, const Name& name, const Name& target, const Flags& flags) {
  const GraphicsFlags chosen = to_flags(flags);
  return instance_in(
      cls, GraphicsResource::from_gl_image(Device::current(), to_gl(name, "image"), to_gl(target, "target"), chosen));
}

/// The resource holds what it gave, so that dropping that does not unmap, and so that unmapping can close it.
template <class T>
nb::typed<nb::object, T> hold(Self self, T mapped) {
  nb::object object = nb::cast(std::move(mapped));
  self.h.attr("_mapped") = object;
  return object;
}

auto map(Self self, const Stream& stream) { return hold(self, self.p->map(stream)); }

auto map_array(Self self, const Stream& stream, Arg<"layer", unsigned> layer, Arg<"level", unsigned> level) {
  return hold(self, self.p->map_array(stream, layer, level));
}

void close_mapped(Self self) {
  const nb::object mapped = nb::getattr(self.h, "_mapped", nb::none());
  self.h.attr("_mapped") = nb::none();
  if (!mapped.is_none()) mapped.attr("close")();
}

void unmap(Self self, const std::optional<Stream>& stream) {
  self.p->unmap(stream);
  close_mapped(self);
}

void close(Self self, const std::optional<Stream>& stream) {
  if (stream && self.p->is_mapped()) unmap(self, stream);
  self.p->close();
  close_mapped(self);
  self.h.attr("_stream") = nb::none();
}

Typed<"GraphicsResource | Buffer"> enter(Self self) {
  const auto stream = from_python<std::optional<Stream>>(nb::getattr(self.h, "_stream", nb::none()), "stream");
  return stream ? nb::object(map(self, *stream)) : nb::borrow(self.h);
}

std::uintptr_t address(const GraphicsResource& self) { return self.is_closed() ? 0 : self.id(); }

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
  type.def("map", map, nb::kw_only(), "stream"_a,
           "Give a buffer to the work queued on `stream` from now on. Closing the result unmaps.")
      .def("map_array", map_array, nb::kw_only(), "stream"_a, "layer"_a = 0, "level"_a = 0,
           "The same for an image. It is unmapped once the result, and each texture and surface of it, is closed.")
      .def("unmap", unmap, nb::kw_only(), "stream"_a = nb::none(),
           "Give it back to OpenGL after the work in `stream`, by default the one that mapped it.")
      .def("close", close, "stream"_a = nb::none(), "Unmap it if need be, and unregister it.")
      .def("__enter__", enter)
      .def("__exit__", [](Self self, const nb::args&) { close(self, std::nullopt); })
      .def_prop_ro("is_mapped", &GraphicsResource::is_mapped, "Whether it is CUDA's now.")
      .def_prop_ro("is_closed", &GraphicsResource::is_closed, "Whether close() has been called.")
      .def_prop_ro("resource_handle", address, "The same as `handle`.")
      .def("__repr__", [](const GraphicsResource& self) {
        const char* state = self.is_mapped() ? " mapped" : "";
        return concat("<GraphicsResource handle=", hex(address(self)), self.is_closed() ? " closed" : state, ">");
      });
}

}  // namespace cupola::python
