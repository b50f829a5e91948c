#include "texture/texture.hpp"

namespace cupola::python {

struct MipmapOptions : ArrayOptions {
  unsigned num_levels = 1;
};

}  // namespace cupola::python

CUPOLA_OPTIONS("cupola.core.texture", "OpaqueArrayOptions", cupola::ArrayOptions, shape, format, num_channels,
               is_surface_load_store);
CUPOLA_OPTIONS("cupola.core.texture", "MipmappedArrayOptions", cupola::python::MipmapOptions, shape, format,
               num_channels, num_levels, is_surface_load_store);

namespace cupola::python {
namespace {

void copy_from(const OpaqueArray& self, const Arg<"src", Array>& source, const Stream& stream) {
  if (const Buffer* buffer = instance_of<Buffer>(source->object)) return self.copy_from(*buffer, stream);
  const ImportedBytes bytes = source->bytes(false, stream.ref().handle);
  self.copy_from_array(bytes.buffer, bytes.elements, stream);
}

Array copy_to(const OpaqueArray& self, const Arg<"dst", Array>& target, const Stream& stream) {
  if (const Buffer* buffer = instance_of<Buffer>(target->object)) {
    self.copy_to(*buffer, stream);
  } else {
    const ImportedBytes bytes = target->bytes(true, stream.ref().handle);
    self.copy_to_array(bytes.buffer, bytes.elements, stream);
  }
  return target;
}

template <class T>
std::string repr(const T& self) {
  const ArrayOptions& options = self.options();
  std::string text =
      concat(T::kName, "(shape=", repr_of(to_tuple(options.shape)),
             ", format=", str_of(nb::cast(options.format).attr("name")), ", num_channels=", options.num_channels);
  if constexpr (std::is_same_v<T, MipmappedArray>) text += concat(", num_levels=", self.num_levels());
  return text + (self.is_closed() ? ", closed)" : ")");
}

template <class T>
nb::class_<T> array_class(nb::module_& module, const char* doc, const char* advice) {
  const auto option = [](auto member) { return [=](const T& self) { return self.options().*member; }; };
  const auto shape = [](const T& self) { return to_tuple(self.options().shape); };
  nb::class_<T> type = handle_class<T>(module, doc, advice);
  def_closing(type);
  return type.def_prop_ro("shape", shape, "Width, then height and depth if it has them.")
      .def_prop_ro("format", option(&ArrayOptions::format), "The type of one channel.")
      .def_prop_ro("num_channels", option(&ArrayOptions::num_channels), "1, 2 or 4.")
      .def_prop_ro("is_surface_load_store", option(&ArrayOptions::is_surface_load_store),
                   "Whether kernels may write it, through a SurfaceObject.")
      .def_prop_ro("device", &T::device, "The GPU that it is on.")
      .def("__repr__", repr<T>);
}

}  // namespace

void bind_arrays(nb::module_& module) {
  array_class<OpaqueArray>(module,
                           "Texels in the layout that the GPU samples fastest. It has no address: kernels reach it "
                           "through a TextureObject or a SurfaceObject, and the host by copying.",
                           "use Device.create_opaque_array")
      .def_prop_ro("element_bytes", &OpaqueArray::element_bytes, "The size of a texel.")
      .def_prop_ro("size_bytes", &OpaqueArray::size_bytes, "The size of all its texels.")
      .def("copy_from", copy_from, "src"_a, nb::kw_only(), "stream"_a,
           "Copy every texel from packed rows: queued from a Buffer or a GPU array, and at once from host memory.")
      .def("copy_to", copy_to, "dst"_a, nb::kw_only(), "stream"_a, "The reverse of copy_from. Returns `dst`.");

  const auto get_level = [](const MipmappedArray& self, Arg<"level", unsigned> level) { return self.level(level); };
  array_class<MipmappedArray>(module, "An image at several sizes, each half the one before.",
                              "use Device.create_mipmapped_array")
      .def_prop_ro("num_levels", &MipmappedArray::num_levels, "How many sizes it has.")
      .def("get_level", get_level, "level"_a, "One level, which keeps them all alive.");

  const auto array = [](const Device& self, const ArrayOptions& options) { return OpaqueArray(self, options); };
  const auto mipmap = [](const Device& self, const MipmapOptions& options) {
    return MipmappedArray(self, options, options.num_levels);
  };
  extend<Device>()
      .def("create_opaque_array", array, "options"_a, "Make an array from OpaqueArrayOptions.")
      .def("create_mipmapped_array", mipmap, "options"_a, "Make an array from MipmappedArrayOptions.");
}

}  // namespace cupola::python
