#include "cupola/memory/tensor_map.hpp"

#include <climits>

#include "array/views.hpp"
#include "launch/converter.hpp"
#include "texture/texture.hpp"

namespace cupola::python {
namespace {

constinit Lazy options_type("cupola.core._tensor_map", "TensorMapDescriptorOptions");
constinit Lazy data_type_enum("cupola.core._tensor_map", "TensorMapDataType");
constinit Lazy swizzle_enum("cupola.core._tensor_map", "TensorMapSwizzle");
constinit Lazy wide_mode_type("cupola.core._tensor_map", "TensorMapIm2ColWideMode");

/// The keywords that are not None. Each must name an option, None or not.
nb::dict given_fields(const nb::kwargs& keywords) {
  const nb::dict fields = options_type.get().attr("__dataclass_fields__");
  nb::dict given;
  for (const auto [name, value] : keywords) {
    if (!fields.contains(name)) {
      throw TypeError(concat("a tensor map has no option ", nb::repr(name).c_str(), "; it has ",
                             nb::str(nb::str(", ").attr("join")(fields)).c_str()));
    }
    if (!value.is_none()) given[name] = value;
  }
  return given;
}

nb::object from_keywords(nb::handle box_dim, const nb::kwargs& keywords) {
  return options_type.get()(box_dim, **given_fields(keywords));
}

template <class E>
E to_mode(nb::handle value, const char* what, E last) {
  return static_cast<E>(to_integer(value, what, 0, static_cast<int>(last)));
}

TensorMapOptions to_map_options(nb::handle given) {
  TensorMapOptions options{
      .interleave = to_mode(given.attr("interleave"), "interleave", TensorMapInterleave::bytes_32),
      .swizzle = to_mode(given.attr("swizzle"), "swizzle", TensorMapSwizzle::bytes_128),
      .l2_promotion = to_mode(given.attr("l2_promotion"), "l2_promotion", TensorMapL2Promotion::bytes_256),
      .oob_fill = to_mode(given.attr("oob_fill"), "oob_fill", TensorMapOobFill::nan)};
  if (const nb::object steps = given.attr("element_strides"); !steps.is_none()) {
    options.element_strides = to_extents(steps, "element_strides");
  }
  if (const nb::object type = given.attr("data_type"); PyLong_Check(type.ptr())) {
    options.data_type = to_mode(type, "data_type", TensorMapDataType::tfloat32_ftz);
  } else if (!type.is_none()) {
    options.data_type = tensor_map_data_type(to_element_type(type).type);
  }
  return options;
}

using Made = nb::typed<nb::object, TensorMapDescriptor>;

/// The Python object, whose repr has cuda.core's form.
Made wrap(TensorMapDescriptor map, const char* kind, const StridedMemoryView& view, const TensorMapOptions& options) {
  const auto name = [](Lazy& type, auto member) {
    return nb::object(type.get()(static_cast<int>(member)).attr("name"));
  };
  const TensorMapDataType type = options.data_type ? *options.data_type : tensor_map_data_type(view.dtype());
  nb::object made = nb::cast(std::move(map));
  made.attr("_repr") =
      nb::str("TensorMapDescriptor({}, rank={}, dtype={}, swizzle={})")
          .format(kind, view.shape().size(), name(data_type_enum, type), name(swizzle_enum, options.swizzle));
  return made;
}

Made tiled(nb::handle tensor, nb::handle box_dim, nb::handle options, const nb::kwargs& keywords) {
  if (options.is_none() && box_dim.is_none()) throw TypeError("a tiled tensor map needs box_dim, or options");
  if (!options.is_none() && (!box_dim.is_none() || !given_fields(keywords).empty())) {
    throw TypeError("give either options or the individual arguments of a tensor map, not both");
  }
  const nb::object given = options.is_none() ? from_keywords(box_dim, keywords) : to_options(options, options_type);
  const TensorMapOptions chosen = to_map_options(given);
  const StridedMemoryView view = import_view(tensor, Consumer::later());
  return wrap(TensorMapDescriptor::tiled(view, to_extents(given.attr("box_dim"), "box_dim"), chosen), "tiled", view,
              chosen);
}

Im2col to_windows(nb::handle lower, nb::handle upper, nb::handle channels, nb::handle pixels) {
  return {to_extents(lower, "pixel_box_lower_corner"), to_extents(upper, "pixel_box_upper_corner"),
          to_integer(channels, "channels_per_pixel", LLONG_MIN, LLONG_MAX),
          to_integer(pixels, "pixels_per_column", LLONG_MIN, LLONG_MAX)};
}

Made im2col(nb::handle tensor, nb::handle lower, nb::handle upper, nb::handle channels, nb::handle pixels,
            const nb::kwargs& keywords) {
  const TensorMapOptions options = to_map_options(from_keywords(nb::tuple(), keywords));
  const StridedMemoryView view = import_view(tensor, Consumer::later());
  return wrap(TensorMapDescriptor::im2col(view, to_windows(lower, upper, channels, pixels), options), "im2col", view,
              options);
}

Made im2col_wide(nb::handle tensor, nb::handle lower, nb::handle upper, nb::handle channels, nb::handle pixels,
                 nb::handle mode, const nb::kwargs& keywords) {
  TensorMapOptions options = to_map_options(from_keywords(nb::tuple(), keywords));
  if (keywords.get("swizzle", nb::none()).is_none()) options.swizzle = TensorMapSwizzle::bytes_128;
  const bool w128 = to_integer(wide_mode_type.get()(mode), "mode", 0, 1) != 0;
  const StridedMemoryView view = import_view(tensor, Consumer::later());
  return wrap(TensorMapDescriptor::im2col_wide(view, to_windows(lower, upper, channels, pixels), w128, options),
              "im2col_wide", view, options);
}

}  // namespace

void bind_tensor_maps(nb::module_& module) {
  nb::class_<TensorMapDescriptor> type(
      module, "TensorMapDescriptor", nb::is_weak_referenceable(), nb::dynamic_attr(),
      "Tells the copy engine (TMA) how to move tiles of a tensor, which it keeps alive.\n\n"
      "A kernel takes it as `const __grid_constant__ CUtensorMap`. Every tuple is in the tensor's order of axes.");
  forbid_construction(type, "use StridedMemoryView.as_tensor_map");
  forbid_pickling(type, "it holds an address in this process");
  // cuda.core has these under private names, which programs call.
  type.def_static("_from_tiled", tiled, "view"_a, "box_dim"_a = nb::none(), nb::kw_only(), "options"_a = nb::none(),
                  "fields"_a);
  for (const char* name : {"from_im2col", "_from_im2col"}) {
    type.def_static(name, im2col, "view"_a, "pixel_box_lower_corner"_a, "pixel_box_upper_corner"_a,
                    "channels_per_pixel"_a, "pixels_per_column"_a, "fields"_a,
                    "The windows of a convolution over N[D][H]WC. `fields` are those of TensorMapDescriptorOptions.");
  }
  for (const char* name : {"from_im2col_wide", "_from_im2col_wide"}) {
    type.def_static(name, im2col_wide, "view"_a, "pixel_box_lower_corner_width"_a, "pixel_box_upper_corner_width"_a,
                    "channels_per_pixel"_a, "pixels_per_column"_a, nb::kw_only(), "mode"_a = 0, "fields"_a,
                    "Windows along the width alone, by default with a swizzle of 128 bytes. It needs Blackwell.");
  }
  type.def(
          "replace_address",
          [](TensorMapDescriptor& self, nb::handle tensor) {
            self.replace_address(import_view(tensor, Consumer::later()));
          },
          "tensor"_a.none(), "Point it at another tensor, keeping its shape and strides.")
      .def_prop_ro(
          "device", [](const TensorMapDescriptor& self) { return to_python(self.device()); }, "The GPU that it is for.")
      .def("__repr__", [](nb::handle self) { return nb::str(nb::getattr(self, "_repr", self)); })
      .def("__str__", [](const TensorMapDescriptor& self) { return concat("TensorMapDescriptor(", self, ")"); });
  register_argument<TensorMapDescriptor>();

  extend<StridedMemoryView>().def("as_tensor_map", tiled, "box_dim"_a = nb::none(), nb::kw_only(),
                                  "options"_a = nb::none(), "fields"_a,
                                  "A tensor map of tiles of `box_dim` elements. `fields` are those of "
                                  "TensorMapDescriptorOptions, such as `swizzle`.");
}

}  // namespace cupola::python
