#include <climits>

#include "array/import.hpp"
#include "texture/texture.hpp"

namespace cupola::python {
namespace {

constinit Lazy array_options_type("cupola.core.texture._options", "OpaqueArrayOptions");
constinit Lazy mipmap_options_type("cupola.core.texture._options", "MipmappedArrayOptions");
constinit Lazy normal_format("cupola.core.texture._options", "array_format");

ArrayOptions to_array_options(nb::handle options) {
  ArrayOptions result{.format = to_format(options.attr("format")),
                      .num_channels = to_channels(options.attr("num_channels")),
                      .is_surface_load_store = flag(options, "is_surface_load_store")};
  for (const nb::handle extent : options.attr("shape"))
    result.shape.push_back(to_integer(extent, "shape", 1, LLONG_MAX));
  return result;
}

OpaqueArray create_array(const Device& self, nb::handle options) {
  return {self, to_array_options(to_options(options, array_options_type))};
}

MipmappedArray create_mipmap(const Device& self, nb::handle options) {
  const nb::object given = to_options(options, mipmap_options_type);
  return {self, to_array_options(given),
          static_cast<unsigned>(to_integer(given.attr("num_levels"), "num_levels", 1, INT_MAX))};
}

ImportedBytes to_texels(nb::handle object, bool is_written, const Stream& stream) {
  if (auto bytes = import_bytes(object, is_written, {Consumer::on_stream, stream.handle()})) return std::move(*bytes);
  throw TypeError(concat(is_written ? "dst" : "src", " must be a Buffer, bytes or an array, not ", class_name(object)));
}

void copy_from(const OpaqueArray& self, nb::handle source, nb::handle stream) {
  const Stream queue = to_stream(stream);
  if (const Buffer* buffer = instance_of<Buffer>(source)) return self.copy_from(*buffer, queue);
  const ImportedBytes bytes = to_texels(source, false, queue);
  self.copy_from_array(bytes.buffer, bytes.elements, queue);
}

nb::object copy_to(const OpaqueArray& self, nb::handle target, nb::handle stream) {
  const Stream queue = to_stream(stream);
  if (const Buffer* buffer = instance_of<Buffer>(target)) {
    self.copy_to(*buffer, queue);
  } else {
    const ImportedBytes bytes = to_texels(target, true, queue);
    self.copy_to_array(bytes.buffer, bytes.elements, queue);
  }
  return nb::borrow(target);
}

nb::typed<nb::tuple, int, nb::ellipsis> shape_of(const ArrayOptions& options) {
  nb::list shape;
  for (const std::size_t extent : options.shape) shape.append(extent);
  return nb::tuple(shape);
}

std::string describe(const ArrayOptions& options) {
  return concat("shape=", nb::repr(shape_of(options)).c_str(),
                ", format=", nb::cast<std::string>(nb::cast(options.format).attr("name")),
                ", num_channels=", options.num_channels);
}

template <class T>
nb::class_<T> array_class(nb::module_& module, const char* doc, const char* advice) {
  nb::class_<T> type = handle_class<T>(module, doc, advice);
  def_closing(type);
  return type
      .def_prop_ro(
          "shape", [](const T& self) { return shape_of(self.options()); },
          "Width, then height and depth if it has them.")
      .def_prop_ro(
          "format", [](const T& self) { return self.options().format; }, "The type of one channel.")
      .def_prop_ro(
          "num_channels", [](const T& self) { return self.options().num_channels; }, "1, 2 or 4.")
      .def_prop_ro(
          "is_surface_load_store", [](const T& self) { return self.options().is_surface_load_store; },
          "Whether kernels may write it, through a SurfaceObject.")
      .def_prop_ro("device", [](const T& self) { return to_python(self.device()); }, "The GPU that it is on.");
}

}  // namespace

ArrayFormat to_format(nb::handle format) { return to_enum<ArrayFormat>(normal_format.get()(format), "format"); }

int to_channels(nb::handle count) {
  if (PyBool_Check(count.ptr()) || !PyIndex_Check(count.ptr())) {
    throw ValueError(concat("num_channels must be 1, 2 or 4, not ", nb::repr(count).c_str()));
  }
  return static_cast<int>(to_integer(count, "num_channels", INT_MIN, INT_MAX));
}

void bind_arrays(nb::module_& module) {
  array_class<OpaqueArray>(module,
                           "Texels in the layout that the GPU samples fastest. It has no address: kernels reach it "
                           "through a TextureObject or a SurfaceObject, and the host by copying.",
                           "use Device.create_opaque_array")
      .def_prop_ro("element_bytes", &OpaqueArray::element_bytes, "The size of a texel.")
      .def_prop_ro("size_bytes", &OpaqueArray::size_bytes, "The size of all its texels.")
      .def("copy_from", copy_from, "src"_a.none(), nb::kw_only(), "stream"_a.none(),
           "Copy every texel from packed rows: queued from a Buffer or a GPU array, and at once from host memory.")
      .def("copy_to", copy_to, "dst"_a.none(), nb::kw_only(), "stream"_a.none(),
           "The reverse of copy_from. Returns `dst`.")
      .def("__repr__", [](const OpaqueArray& self) {
        return concat("OpaqueArray(", describe(self.options()), self.is_closed() ? ", closed)" : ")");
      });

  array_class<MipmappedArray>(module, "An image at several sizes, each half the one before.",
                              "use Device.create_mipmapped_array")
      .def_prop_ro("num_levels", &MipmappedArray::num_levels, "How many sizes it has.")
      .def(
          "get_level",
          [](const MipmappedArray& self, nb::handle level) {
            return self.level(to_integer(level, "level", 0, INT_MAX));
          },
          "level"_a, "One level, which keeps them all alive.")
      .def("__repr__", [](const MipmappedArray& self) {
        return concat("MipmappedArray(", describe(self.options()), ", num_levels=", self.num_levels(),
                      self.is_closed() ? ", closed)" : ")");
      });

  extend<Device>()
      .def("create_opaque_array", create_array, "options"_a.none(), "Make an array from OpaqueArrayOptions.")
      .def("create_mipmapped_array", create_mipmap, "options"_a.none(), "Make an array from MipmappedArrayOptions.");
}

}  // namespace cupola::python
