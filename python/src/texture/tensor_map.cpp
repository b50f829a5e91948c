#include "cupola/memory/tensor_map.hpp"

#include "texture/texture.hpp"

namespace cupola::python {
namespace {

constinit Lazy options_type("cupola.core._tensor_map", "TensorMapDescriptorOptions");

using MadeMap = nb::typed<nb::object, TensorMapDescriptor>;
using Tensor = Arg<"view", Array>;
template <Literal Name>
using Number = Arg<Name, std::int64_t>;

/// The keywords that are not None. Each must name an option, None or not.
nb::dict given_fields(const nb::kwargs& keywords) {
  const nb::dict fields = options_type.get().attr("__dataclass_fields__");
  nb::dict given;
  for (const auto [name, value] : keywords) {
    if (!value.is_none() || !fields.contains(name)) given[name] = value;
  }
  return given;
}

TensorMapOptions to_map_options(nb::handle given) {
  // A field may have been set since the dataclass checked it.
  given.attr("__post_init__")();
  const auto mode = [&](const char* name) { return nb::cast<int>(given.attr(name)); };
  TensorMapOptions options{.element_strides = from_python<Extents>(given.attr("element_strides"), "element_strides"),
                           .interleave = TensorMapInterleave{mode("interleave")},
                           .swizzle = TensorMapSwizzle{mode("swizzle")},
                           .l2_promotion = TensorMapL2Promotion{mode("l2_promotion")},
                           .oob_fill = TensorMapOobFill{mode("oob_fill")}};
  if (const nb::object type = given.attr("data_type"); PyLong_Check(type.ptr())) {
    options.data_type = TensorMapDataType{mode("data_type")};
  } else if (!type.is_none()) {
    options.data_type = tensor_map_data_type(from_python<ElementType>(type, "data_type").type);
  }
  return options;
}

/// The Python object, whose repr has cuda.core's form.
MadeMap wrap(TensorMapDescriptor map, const char* kind, const StridedMemoryView& view,
             const TensorMapOptions& options) {
  static constinit Lazy data_type("cupola.core._tensor_map", "TensorMapDataType");
  static constinit Lazy swizzle("cupola.core._tensor_map", "TensorMapSwizzle");
  const TensorMapDataType type = options.data_type ? *options.data_type : tensor_map_data_type(view.dtype());
  nb::object made = nb::cast(std::move(map));
  made.attr("_repr") =
      nb::str("TensorMapDescriptor({}, rank={}, dtype={.name}, swizzle={.name})")
          .format(kind, view.shape().size(), data_type.get()(int(type)), swizzle.get()(int(options.swizzle)));
  return made;
}

MadeMap tiled(const Tensor& tensor, const std::optional<Typed<"collections.abc.Sequence[int]">>& box_dim,
              const std::optional<Typed<"cupola.core.TensorMapDescriptorOptions | dict[str, typing.Any]">>& options,
              const nb::kwargs& keywords) {
  const nb::dict fields = given_fields(keywords);
  if (!options && !box_dim) throw TypeError("a tiled tensor map needs box_dim, or options");
  if (options && (box_dim || !fields.empty()))
    throw TypeError("give either options or the individual arguments of a tensor map, not both");
  const nb::object given = options ? to_options(*options, options_type) : options_type.get()(*box_dim, **fields);
  const TensorMapOptions chosen = to_map_options(given);
  const StridedMemoryView view = tensor->view(kLaterStream);
  const auto box = from_python<Extents>(given.attr("box_dim"), "box_dim");
  return wrap(TensorMapDescriptor::tiled(view, box, chosen), "tiled", view, chosen);
}

MadeMap im2col(const Tensor& tensor, const Arg<"pixel_box_lower_corner", Extents>& lower,
               const Arg<"pixel_box_upper_corner", Extents>& upper, Number<"channels_per_pixel"> channels,
               Number<"pixels_per_column"> pixels, const nb::kwargs& keywords) {
  const TensorMapOptions options = to_map_options(options_type.get()(nb::tuple(), **given_fields(keywords)));
  const StridedMemoryView view = tensor->view(kLaterStream);
  return wrap(TensorMapDescriptor::im2col(view, {lower, upper, channels, pixels}, options), "im2col", view, options);
}

MadeMap im2col_wide(const Tensor& tensor, Number<"pixel_box_lower_corner_width"> lower,
                    Number<"pixel_box_upper_corner_width"> upper, Number<"channels_per_pixel"> channels,
                    Number<"pixels_per_column"> pixels, const Typed<"cupola.core.TensorMapIm2ColWideMode | int">& mode,
                    const nb::kwargs& keywords) {
  const nb::dict fields = given_fields(keywords);
  TensorMapOptions options = to_map_options(options_type.get()(nb::tuple(), **fields));
  if (!fields.contains("swizzle")) options.swizzle = TensorMapSwizzle::bytes_128;
  const bool w128 = to_integer(mode, "mode", 0, 1) != 0;
  const StridedMemoryView view = tensor->view(kLaterStream);
  return wrap(TensorMapDescriptor::im2col_wide(view, {{*lower}, {*upper}, channels, pixels}, w128, options),
              "im2col_wide", view, options);
}

void replace_address(TensorMapDescriptor& self, const Arg<"tensor", Array>& tensor) {
  self.replace_address(tensor->view(kLaterStream));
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
  type.def("replace_address", replace_address, "tensor"_a, "Point it at another tensor, keeping its shape and strides.")
      .def_prop_ro("device", &TensorMapDescriptor::device, "The GPU that it is for.")
      .def("__repr__", [](nb::handle self) { return nb::str(nb::getattr(self, "_repr", self)); })
      .def("__str__", [](const TensorMapDescriptor& self) { return concat("TensorMapDescriptor(", self, ")"); });

  extend<StridedMemoryView>().def("as_tensor_map", tiled, "box_dim"_a = nb::none(), nb::kw_only(),
                                  "options"_a = nb::none(), "fields"_a,
                                  "A tensor map of tiles of `box_dim` elements. `fields` are those of "
                                  "TensorMapDescriptorOptions, such as `swizzle`.");
}

}  // namespace cupola::python
