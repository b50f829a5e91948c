#include "texture/texture.hpp"

#include <functional>

CUPOLA_STR_ENUM("cupola.core.typing", "AddressModeType", cupola::AddressMode, wrap, clamp, mirror, border);
CUPOLA_STR_ENUM("cupola.core.typing", "FilterModeType", cupola::FilterMode, point, linear);
CUPOLA_STR_ENUM("cupola.core.typing", "ReadModeType", cupola::ReadMode, element_type, normalized_float);
CUPOLA_OPTIONS("cupola.core.texture", "TextureObjectOptions", cupola::TextureOptions, filter_mode, read_mode,
               normalized_coords, srgb, disable_trilinear_optimization, seamless_cubemap, max_anisotropy,
               mipmap_filter_mode, mipmap_level_bias, min_mipmap_level_clamp, max_mipmap_level_clamp);

namespace cupola::python {
namespace {

using Kind = ResourceDescriptor::Kind;
using Texels = ResourceDescriptor::Texels;
using Format = Typed<"cupola.core.typing.ArrayFormatType | numpy.typing.DTypeLike">;
using Options = Typed<"cupola.core.texture.TextureObjectOptions | dict[str, typing.Any]">;
template <Literal Name>
using Size = Arg<Name, std::size_t>;

/// A Python ResourceDescriptor. It holds the source's Python object rather than its memory, which close() can thus
/// free.
struct Descriptor {
  ResourceDescriptor resolve() const { return describe(kept(source)); }

  std::shared_ptr<void> source;
  std::function<ResourceDescriptor(nb::handle source)> describe;
  Kind kind;
  Texels texels;
};

using Made = nb::typed<nb::object, Descriptor>;

Made make(nb::handle cls, nb::handle source, const std::function<ResourceDescriptor(nb::handle)>& describe) {
  const ResourceDescriptor checked = describe(source);
  return instance_in(cls, Descriptor{keep(source), describe, checked.kind(), checked.texels()});
}

template <class T, Literal Name>
Made from_array(nb::handle cls, const nb::typed<nb::object, T>& array) {
  return make(cls, array, [](nb::handle source) { return expect<T>(source, Name.text); });
}

/// The same check as the option classes make.
Texels to_texels(nb::handle format, nb::handle channels) {
  static constinit Lazy check("cupola.core.texture._options", "check_texel");
  return {from_python<ArrayFormat>(check.get()(format, channels), "format"),
          from_python<int>(channels, "num_channels")};
}

/// The memory of a Buffer or of a GPU array, whose elements must suit `format`.
Buffer to_memory(nb::handle object, ArrayFormat format) {
  if (!instance_of<Unchecked>(object) && !has_array_protocol(object))
    refuse_type(object, "buffer", "a Buffer or an array");
  const ImportedBytes bytes = Array{nb::borrow(object)}.bytes(false);
  check_texels(bytes.elements, format);
  return bytes.buffer;
}

Made from_linear(nb::handle cls, const Arg<"buffer", Array>& buffer, const Format& format, const Typed<"int">& channels,
                 Arg<"size_bytes", std::optional<std::size_t>> size) {
  return make(cls, buffer->object, [size, texels = to_texels(format, channels)](nb::handle source) {
    return ResourceDescriptor::from_linear(to_memory(source, texels.format), texels.format, texels.num_channels, size);
  });
}

Made from_pitch2d(nb::handle cls, const Arg<"buffer", Array>& buffer, const Format& format,
                  const Typed<"int">& channels, Size<"width"> width, Size<"height"> height, Size<"pitch_bytes"> pitch) {
  return make(cls, buffer->object, [=, texels = to_texels(format, channels)](nb::handle source) {
    const Buffer memory = to_memory(source, texels.format);
    return ResourceDescriptor::from_pitch2d(memory, texels.format, texels.num_channels, width, height, pitch);
  });
}

/// A field that is None for an array, or where it is 0.
template <class T>
auto texel_field(T Texels::* member) {
  return [member](const Descriptor& self) {
    const T value = self.texels.*member;
    return self.kind >= Kind::linear && value != T{} ? std::optional(value) : std::nullopt;
  };
}

std::string descriptor_repr(nb::handle self) {
  std::string text = concat("ResourceDescriptor(kind=", repr_of(self.attr("kind")));
  for (const char* name : {"format", "num_channels", "size_bytes", "width", "height", "pitch_bytes"}) {
    const nb::object value = self.attr(name);
    if (!value.is_none()) text += concat(", ", name, "=", str_of(nb::getattr(value, "name", value)));
  }
  return text + ")";
}

void bind_descriptor(nb::module_& module) {
  auto type = bind_class<Descriptor>(module, "ResourceDescriptor", "The memory that a texture or a surface reads.",
                                     "use one of its from_ methods", "its memory belongs to this process");
  def_class_method(type, "from_opaque_array", from_array<OpaqueArray, "array">, "array"_a,
                   "An OpaqueArray, for a texture or a surface.");
  def_class_method(type, "from_mipmapped_array", from_array<MipmappedArray, "mipmapped_array">, "mipmapped_array"_a,
                   "All the levels of a MipmappedArray, for a texture.");
  def_class_method(type, "from_linear", from_linear, "buffer"_a, nb::kw_only(), "format"_a.none(), "num_channels"_a,
                   "size_bytes"_a = nb::none(), "A Buffer or array as a row of texels for tex1Dfetch, unfiltered.");
  def_class_method(type, "from_pitch2d", from_pitch2d, "buffer"_a, nb::kw_only(), "format"_a.none(), "num_channels"_a,
                   "width"_a, "height"_a, "pitch_bytes"_a,
                   "A Buffer or array as an image whose rows start `pitch_bytes` apart.");
  const auto kind = [](const Descriptor& self) {
    return std::array{"array", "mipmapped_array", "linear", "pitch2d"}[static_cast<int>(self.kind)];
  };
  const auto source = [](const Descriptor& self)->Typed<"OpaqueArray | MipmappedArray | cupola._types.Array"> {
    return kept(self.source);
  };
  type.def_prop_ro("kind", kind, "'array', 'mipmapped_array', 'linear' or 'pitch2d'.")
      .def_prop_ro("source", source, "The array or buffer.")
      .def_prop_ro("format", texel_field(&Texels::format), "For a buffer, the type of one channel.")
      .def_prop_ro("num_channels", texel_field(&Texels::num_channels), "For a buffer, 1, 2 or 4.")
      .def_prop_ro("size_bytes", texel_field(&Texels::size_bytes), "For a row, how much of the buffer it takes.")
      .def_prop_ro("width", texel_field(&Texels::width), "For an image, the texels in a row.")
      .def_prop_ro("height", texel_field(&Texels::height), "For an image, the rows.")
      .def_prop_ro("pitch_bytes", texel_field(&Texels::pitch_bytes), "For an image, the distance between rows.")
      .def("__repr__", descriptor_repr);
}

TextureOptions to_texture_options(nb::handle given) {
  auto options = from_python<TextureOptions>(given, "options");
  // One mode for all axes, or up to three, of which the last holds for the rest.
  const nb::object mode = given.attr("address_mode");
  const auto modes = nb::isinstance<nb::str>(mode) ? std::vector{from_python<AddressMode>(mode, "address_mode")}
                                                   : from_python<std::vector<AddressMode>>(mode, "address_mode");
  if (modes.empty() || modes.size() > 3)
    throw ValueError(concat("address_mode must have 1 to 3 entries, not ", modes.size()));
  options.address_mode.fill(modes.back());
  std::ranges::copy(modes, options.address_mode.begin());
  if (const auto color = from_python<std::optional<std::vector<float>>>(given.attr("border_color"), "border_color")) {
    if (color->size() != 4) throw ValueError(concat("border_color must have 4 elements, not ", color->size()));
    std::ranges::copy(*color, options.border_color.begin());
  }
  return options;
}

nb::typed<nb::object, TextureObject> create_texture(const Device& self, const Made& resource,
                                                    const std::optional<Options>& options) {
  static constinit Lazy type("cupola.core.texture", "TextureObjectOptions");
  const Descriptor& descriptor = expect<Descriptor>(resource, "resource");
  const nb::object given = options ? to_options(*options, type) : type.get()();
  nb::object texture = nb::cast(TextureObject(self, descriptor.resolve(), to_texture_options(given)));
  texture.attr("_resource") = resource;
  texture.attr("_options") = given;
  return texture;
}

nb::typed<nb::object, SurfaceObject> create_surface(const Device& self, const Made& resource) {
  nb::object surface = nb::cast(SurfaceObject(self, expect<Descriptor>(resource, "resource").resolve()));
  surface.attr("_resource") = resource;
  return surface;
}

template <class T>
nb::class_<T> object_class(nb::module_& module, const char* doc, const char* advice) {
  nb::class_<T> type = handle_class<T>(module, doc, advice, nb::dynamic_attr());
  def_closing(type, [](T& self) {
    self.close();
    nb::find(self).attr("_resource") = nb::none();
  });
  const auto resource = [](nb::handle self)->Typed<"ResourceDescriptor | None"> {
    return nb::getattr(self, "_resource");
  };
  return type.def_prop_ro("resource", resource, "The ResourceDescriptor that it was made from, or None once closed.")
      .def_prop_ro("device", &T::device, "The GPU that it is on.")
      .def("__repr__", [](const T& self) { return concat(T::kName, "(handle=", hex(self.handle()), ")"); });
}

}  // namespace

void bind_textures(nb::module_& module) {
  bind_arrays(module);
  bind_descriptor(module);
  const auto options = [](nb::handle self)->Typed<"cupola.core.texture.TextureObjectOptions"> {
    return nb::getattr(self, "_options");
  };
  object_class<TextureObject>(module, "What a kernel takes as a cudaTextureObject_t. It keeps its memory alive.",
                              "use Device.create_texture_object")
      .def_prop_ro("options", options, "The TextureObjectOptions that it was made with.");
  object_class<SurfaceObject>(module, "What a kernel takes as a cudaSurfaceObject_t. It keeps its array alive.",
                              "use Device.create_surface_object");
  extend<Device>()
      .def("create_texture_object", create_texture, nb::kw_only(), "resource"_a, "options"_a = nb::none(),
           "Make a texture, through which kernels sample a ResourceDescriptor's memory.")
      .def("create_surface_object", create_surface, nb::kw_only(), "resource"_a,
           "Make a surface, through which kernels read and write an array made with is_surface_load_store.");
  bind_graphics(module);
  bind_tensor_maps(module);
}

}  // namespace cupola::python
