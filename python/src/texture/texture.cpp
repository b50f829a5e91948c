#include "texture/texture.hpp"
#include "array/import.hpp"

#include <climits>

#include "binding/classes.hpp"
#include "launch/converter.hpp"
#include "launch/launch.hpp"

CUPOLA_STR_ENUM("cupola.core.typing", "AddressModeType", cupola::AddressMode, wrap, clamp, mirror, border);
CUPOLA_STR_ENUM("cupola.core.typing", "FilterModeType", cupola::FilterMode, point, linear);
CUPOLA_STR_ENUM("cupola.core.typing", "ReadModeType", cupola::ReadMode, element_type, normalized_float);

namespace cupola::python {
namespace {

using Kind = ResourceDescriptor::Kind;
using Texels = ResourceDescriptor::Texels;

constinit Lazy options_type("cupola.core.texture._options", "TextureObjectOptions");
constexpr const char* kKindNames[] = {"array", "mipmapped_array", "linear", "pitch2d"};

/// The memory of a Buffer or of a GPU array, whose elements must suit `format`.
Buffer to_memory(nb::handle object, ArrayFormat format) {
  const bool may_be_on_gpu = instance_of<Unchecked>(object) || has_array_protocol(object);
  const auto bytes = may_be_on_gpu ? import_bytes(object, false) : std::nullopt;
  if (!bytes) throw TypeError(concat("buffer must be a Buffer or an array, not ", class_name(object)));
  check_texels(bytes->elements, format);
  return bytes->buffer;
}

/// A ResourceDescriptor that holds the source's Python object rather than its memory, which close() can thus free.
struct Described {
  Described(nb::handle source, const ResourceDescriptor& checked)
      : source(keep(source)), kind(checked.kind()), texels(checked.texels()) {}

  ResourceDescriptor resolve() const {
    const nb::object object = kept(source);
    if (kind == Kind::array) return expect<OpaqueArray>(object, "source");
    if (kind == Kind::mipmapped_array) return expect<MipmappedArray>(object, "source");
    const auto& [format, channels, size, width, height, pitch] = texels;
    const Buffer buffer = to_memory(object, format);
    return kind == Kind::linear ? ResourceDescriptor::from_linear(buffer, format, channels, size)
                                : ResourceDescriptor::from_pitch2d(buffer, format, channels, width, height, pitch);
  }

  std::shared_ptr<void> source;
  Kind kind;
  Texels texels;
};

nb::typed<nb::object, Described> from_linear(nb::handle cls, nb::handle buffer, nb::handle format, nb::handle channels,
                                             nb::handle size) {
  const Buffer memory = to_memory(buffer, to_format(format));
  return instance_in(cls, Described{buffer, ResourceDescriptor::from_linear(
                                                memory, to_format(format), to_channels(channels),
                                                size.is_none() ? memory.size() : to_size(size, "size_bytes"))});
}

nb::typed<nb::object, Described> from_pitch2d(nb::handle cls, nb::handle buffer, nb::handle format, nb::handle channels,
                                              nb::handle width, nb::handle height, nb::handle pitch) {
  const Buffer memory = to_memory(buffer, to_format(format));
  return instance_in(
      cls, Described{buffer, ResourceDescriptor::from_pitch2d(memory, to_format(format), to_channels(channels),
                                                              to_size(width, "width"), to_size(height, "height"),
                                                              to_size(pitch, "pitch_bytes"))});
}

/// A field that is None for an array, or where it is 0.
template <class T>
auto texel_field(T Texels::* member) {
  return [member](const Described& self) {
    const T value = self.texels.*member;
    return self.kind >= Kind::linear && value != T{} ? std::optional(value) : std::nullopt;
  };
}

std::string describe(nb::handle self) {
  std::string text = concat("ResourceDescriptor(kind=", nb::repr(self.attr("kind")).c_str());
  for (const char* name : {"format", "num_channels", "size_bytes", "width", "height", "pitch_bytes"}) {
    const nb::object value = self.attr(name);
    if (!value.is_none())
      text += concat(", ", name, "=", nb::str(nb::handle(nb::getattr(value, "name", value))).c_str());
  }
  return text + ")";
}

void bind_descriptor(nb::module_& module) {
  nb::class_<Described> type(module, "ResourceDescriptor", nb::is_weak_referenceable(),
                             "The memory that a texture or a surface reads.");
  forbid_construction(type, "use one of its from_ methods");
  forbid_pickling(type, "its memory belongs to this process");
  def_class_method(
      type, "from_opaque_array",
      [](nb::handle cls, nb::handle array) {
        return instance_in(cls, Described(array, expect<OpaqueArray>(array, "array")));
      },
      "array"_a.none(), "An OpaqueArray, for a texture or a surface.");
  def_class_method(
      type, "from_mipmapped_array",
      [](nb::handle cls, nb::handle array) {
        return instance_in(cls, Described(array, expect<MipmappedArray>(array, "mipmapped_array")));
      },
      "mipmapped_array"_a.none(), "All the levels of a MipmappedArray, for a texture.");
  def_class_method(type, "from_linear", from_linear, "buffer"_a.none(), nb::kw_only(), "format"_a.none(),
                   "num_channels"_a.none(), "size_bytes"_a = nb::none(),
                   "A Buffer or array as a row of texels for tex1Dfetch, which does not filter.");
  def_class_method(type, "from_pitch2d", from_pitch2d, "buffer"_a.none(), nb::kw_only(), "format"_a.none(),
                   "num_channels"_a.none(), "width"_a, "height"_a, "pitch_bytes"_a,
                   "A Buffer or array as an image whose rows start `pitch_bytes` apart.");
  type.def_prop_ro(
          "kind", [](const Described& self) { return kKindNames[static_cast<int>(self.kind)]; },
          "'array', 'mipmapped_array', 'linear' or 'pitch2d'.")
      .def_prop_ro(
          "source", [](const Described& self) { return kept(self.source); }, "The array or buffer.")
      .def_prop_ro("format", texel_field(&Texels::format), "For a buffer, the type of one channel.")
      .def_prop_ro("num_channels", texel_field(&Texels::num_channels), "For a buffer, 1, 2 or 4.")
      .def_prop_ro("size_bytes", texel_field(&Texels::size_bytes), "For a row, how much of the buffer it takes.")
      .def_prop_ro("width", texel_field(&Texels::width), "For an image, the texels in a row.")
      .def_prop_ro("height", texel_field(&Texels::height), "For an image, the rows.")
      .def_prop_ro("pitch_bytes", texel_field(&Texels::pitch_bytes), "For an image, the distance between rows.")
      .def("__repr__", describe);
}

/// One mode for all axes, or up to three, of which the last holds for the rest.
std::array<AddressMode, 3> to_address_modes(nb::handle given) {
  const bool single = nb::isinstance<nb::str>(given);
  if (!single && !PySequence_Check(given.ptr())) {
    throw TypeError(concat("address_mode must be an AddressModeType or a tuple of them, not ", class_name(given)));
  }
  const std::size_t count = single ? 1 : nb::len(given);
  if (count < 1 || count > 3) throw ValueError(concat("address_mode must have 1 to 3 entries, not ", count));
  std::array<AddressMode, 3> modes{};
  for (std::size_t i = 0; i < modes.size(); ++i) {
    modes[i] = single ? to_enum<AddressMode>(given, "address_mode")
                      : to_enum<AddressMode>(given[std::min(i, count - 1)], concat("address_mode[", i, "]").c_str());
  }
  return modes;
}

float to_float(nb::handle value) { return static_cast<float>(static_cast<double>(nb::float_(value))); }

TextureOptions to_texture_options(nb::handle given) {
  TextureOptions options{
      .address_mode = to_address_modes(given.attr("address_mode")),
      .filter_mode = to_enum<FilterMode>(given.attr("filter_mode"), "filter_mode"),
      .read_mode = to_enum<ReadMode>(given.attr("read_mode"), "read_mode"),
      .normalized_coords = flag(given, "normalized_coords"),
      .srgb = flag(given, "srgb"),
      .disable_trilinear_optimization = flag(given, "disable_trilinear_optimization"),
      .seamless_cubemap = flag(given, "seamless_cubemap"),
      .max_anisotropy = static_cast<unsigned>(to_integer(given.attr("max_anisotropy"), "max_anisotropy", 0, INT_MAX)),
      .mipmap_filter_mode = to_enum<FilterMode>(given.attr("mipmap_filter_mode"), "mipmap_filter_mode"),
      .mipmap_level_bias = to_float(given.attr("mipmap_level_bias")),
      .min_mipmap_level_clamp = to_float(given.attr("min_mipmap_level_clamp")),
      .max_mipmap_level_clamp = to_float(given.attr("max_mipmap_level_clamp"))};
  if (const nb::object color = given.attr("border_color"); !color.is_none()) {
    if (nb::len(color) != 4) throw ValueError(concat("border_color must have 4 elements, not ", nb::len(color)));
    for (std::size_t i = 0; i < 4; ++i) options.border_color[i] = to_float(color[i]);
  }
  return options;
}

nb::typed<nb::object, TextureObject> create_texture(const Device& self, nb::handle resource, nb::handle options) {
  const Described& described = expect<Described>(resource, "resource");
  const nb::object given = options.is_none() ? options_type.get()() : to_options(options, options_type);
  nb::object texture = nb::cast(TextureObject(self, described.resolve(), to_texture_options(given)));
  texture.attr("_resource") = resource;
  texture.attr("_options") = given;
  return texture;
}

nb::typed<nb::object, SurfaceObject> create_surface(const Device& self, nb::handle resource) {
  nb::object surface = nb::cast(SurfaceObject(self, expect<Described>(resource, "resource").resolve()));
  surface.attr("_resource") = resource;
  return surface;
}

template <class T>
nb::class_<T> object_class(nb::module_& module, const char* doc, const char* advice) {
  const auto close = [](nb::handle_t<T> self) {
    instance_of<T>(self)->close();
    self.attr("_resource") = nb::none();
  };
  nb::class_<T> type = handle_class<T>(module, doc, advice, nb::dynamic_attr());
  register_argument<T>();
  return type.def("close", close, "Let go of it and of its memory. It is destroyed once no graph uses it.")
      .def_prop_ro(
          "is_closed", [](const T& self) { return self.is_closed(); }, "Whether close() has been called.")
      .def("__enter__", [](nb::handle_t<T> self) { return nb::borrow<nb::typed<nb::object, T>>(self); })
      .def("__exit__", [close](nb::handle_t<T> self, const nb::args&) { close(self); })
      .def_prop_ro(
          "resource", [](nb::handle_t<T> self) { return nb::getattr(self, "_resource"); },
          "The ResourceDescriptor that it was made from, or None once closed.")
      .def_prop_ro(
          "device", [](const T& self) { return to_python(self.device()); }, "The GPU that it is on.")
      .def("__repr__", [](const T& self) { return concat(T::kName, "(handle=", hex(self.handle()), ")"); });
}

}  // namespace

void bind_textures(nb::module_& module) {
  bind_arrays(module);
  bind_descriptor(module);
  object_class<TextureObject>(module, "What a kernel takes as a cudaTextureObject_t. It keeps its memory alive.",
                              "use Device.create_texture_object")
      .def_prop_ro(
          "options", [](nb::handle_t<TextureObject> self) { return nb::getattr(self, "_options"); },
          "The TextureObjectOptions that it was made with.");
  object_class<SurfaceObject>(module, "What a kernel takes as a cudaSurfaceObject_t. It keeps its array alive.",
                              "use Device.create_surface_object");
  extend<Device>()
      .def("create_texture_object", create_texture, nb::kw_only(), "resource"_a.none(), "options"_a = nb::none(),
           "Make a texture, through which kernels sample a ResourceDescriptor's memory.")
      .def("create_surface_object", create_surface, nb::kw_only(), "resource"_a.none(),
           "Make a surface, through which kernels read and write an array made with is_surface_load_store.");
  bind_graphics(module);
  bind_tensor_maps(module);
}

}  // namespace cupola::python
