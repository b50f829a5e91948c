#include <nanobind/stl/pair.h>

#include "array/views.hpp"

namespace cupola::python {
namespace {

using Layout = StridedLayout;
using ItemSize = Arg<"itemsize", unsigned>;
using Order = Typed<"str | tuple[int, ...]">;

/// `like` is the layout whose order "K" keeps.
std::optional<Extents> to_order(nb::handle order, std::size_t count, const Layout* like) {
  if (PyTuple_Check(order.ptr())) return from_python<IntTuple>(order, "stride_order");
  if (order.equal(nb::str("C"))) return std::nullopt;
  if (like && order.equal(nb::str("K"))) return like->stride_order();
  if (!order.equal(nb::str("F"))) {
    throw ValueError(
        concat("the stride order must be ", like ? "'K', " : "", "'C', 'F', or a permutation, not ", repr_of(order)));
  }
  Extents axes;
  while (count > 0) axes.push_back(static_cast<std::int64_t>(--count));
  return axes;
}

void init_layout(Layout* self, const IntTuple& shape, const Arg<"strides", std::optional<IntTuple>>& strides,
                 ItemSize itemsize, Truth divide) {
  new (self) Layout(*strides && divide ? Layout::from_byte_strides(shape, **strides, *itemsize)
                                       : Layout(shape, *strides, *itemsize));
}

Layout dense(const IntTuple& shape, ItemSize itemsize, const Order& order) {
  return Layout::dense(shape, *itemsize, to_order(order, shape.size(), nullptr));
}

Layout dense_like(const Layout& other, const Order& order) {
  const bool is_in_order = order.equal(nb::str("K")) || (order.equal(nb::str("C")) && other.is_contiguous_c()) ||
                           (order.equal(nb::str("F")) && other.is_contiguous_f());
  if (is_in_order && other.is_dense()) return other;
  return Layout::dense(other.shape(), other.itemsize(), to_order(order, other.ndim(), &other));
}

Layout sliced(const Layout& self, const Typed<"int | slice | tuple[int | slice, ...]">& key) {
  std::vector<Layout::Slice> slices;
  for (const nb::handle item : PyTuple_Check(key.ptr()) ? nb::borrow<nb::tuple>(key) : nb::tuple(nb::make_tuple(key))) {
    if (!PySlice_Check(item.ptr())) {
      slices.push_back({from_python<std::int64_t>(item, "an index that is not a slice")});
      continue;
    }
    const std::size_t extent = slices.size() < self.shape().size() ? self.shape()[slices.size()] : 0;
    const auto [start, stop, step, count] = nb::borrow<nb::slice>(item).compute(extent);
    slices.push_back({start, count, step});
  }
  return self.sliced(slices);
}

Layout flattened(const Layout& self, int first, int last, std::optional<std::int64_t> mask) {
  if (mask || self.ndim() == 0) return self.flattened(mask.value_or(0));
  std::uint64_t axes = 0;
  for (int axis = Layout::normal_axis(last, self.ndim()); axis > Layout::normal_axis(first, self.ndim()); --axis)
    axes |= std::uint64_t{1} << axis;
  return self.flattened(axes);
}

Layout repacked(const Layout& self, ItemSize itemsize, CUdeviceptr pointer, int axis, Truth keep_dim) {
  return self.repacked(*itemsize, pointer, axis, keep_dim);
}

template <auto Method, Literal Name>
Layout with_extents(const Layout& self, const Arg<Name, IntTuple>& extents) {
  return (self.*Method)(*extents);
}

}  // namespace

std::optional<nb::typed<nb::tuple, int, nb::ellipsis>> if_strided(const Layout& layout, const Extents& strides) {
  if (!layout.has_strides()) return std::nullopt;
  return nb::tuple(to_tuple(strides));
}

void bind_layout(nb::module_& module) {
  nb::class_<Layout>(module, "_StridedLayout",
                     "How an array's elements lie in memory. Strides and offsets count elements.")
      .def("__init__", init_layout, "shape"_a, "strides"_a, "itemsize"_a, "divide_strides"_a = false)
      .def_static("dense", dense, "shape"_a, "itemsize"_a, "stride_order"_a.none() = "C")
      .def_static("dense_like", dense_like, "other"_a, "stride_order"_a = "K")
      .def("to_dense", dense_like, "stride_order"_a = "K")
      .def_prop_ro("ndim", &Layout::ndim)
      .def_prop_ro("itemsize", &Layout::itemsize)
      .def_prop_ro("volume", &Layout::volume)
      .def_prop_ro("shape", [](const Layout& self) { return to_tuple(self.shape()); })
      .def_prop_ro("strides", [](const Layout& self) { return if_strided(self, self.strides()); })
      .def_prop_ro("strides_in_bytes", [](const Layout& self) { return if_strided(self, self.strides_in_bytes()); })
      .def_prop_ro("stride_order", [](const Layout& self) { return to_tuple(self.stride_order()); })
      .def_prop_ro("slice_offset", &Layout::slice_offset)
      .def_prop_ro("slice_offset_in_bytes", &Layout::slice_offset_in_bytes)
      .def_prop_ro("offset_bounds", &Layout::offset_bounds)
      .def_prop_ro("min_offset", [](const Layout& self) { return self.offset_bounds().first; })
      .def_prop_ro("max_offset", [](const Layout& self) { return self.offset_bounds().second; })
      .def_prop_ro("is_unique", &Layout::is_unique)
      .def_prop_ro("is_dense", &Layout::is_dense)
      .def_prop_ro("is_contiguous_c", &Layout::is_contiguous_c)
      .def_prop_ro("is_contiguous_f", &Layout::is_contiguous_f)
      .def_prop_ro("is_contiguous_any", &Layout::is_contiguous_any)
      .def("required_size_in_bytes", &Layout::required_size_in_bytes)
      .def("flattened_axis_mask",
           [](const Layout& self) { return static_cast<std::int64_t>(self.flattened_axis_mask()); })
      .def("flattened", flattened, "start_axis"_a = 0, "end_axis"_a = -1, "mask"_a = nb::none())
      .def("reshaped", with_extents<&Layout::reshaped, "shape">, "shape"_a)
      .def("permuted", with_extents<&Layout::permuted, "axis_order">, "axis_order"_a)
      .def("squeezed", &Layout::squeezed)
      .def("unsqueezed", with_extents<&Layout::unsqueezed, "axis">, "axis"_a)
      .def("broadcast_to", with_extents<&Layout::broadcast_to, "shape">, "shape"_a)
      .def("repacked", repacked, "itemsize"_a, "data_ptr"_a = 0, "axis"_a = -1, "keep_dim"_a = true)
      .def("max_compatible_itemsize", &Layout::max_compatible_itemsize, "max_itemsize"_a = 16, "data_ptr"_a = 0,
           "axis"_a = -1)
      .def("sliced", sliced, "slices"_a)
      .def("__getitem__", sliced, "slices"_a)
      .def("__eq__", equals<Layout>, "other"_a.none())
      .def("__hash__", [](const Layout& self) { return nb::hash(to_tuple(self.shape())); })
      .def("__repr__", [](const Layout& self) {
        return concat("_StridedLayout(shape=", Layout::describe(self.shape()),
                      ", strides=", self.has_strides() ? Layout::describe(self.strides()) : "None",
                      ", itemsize=", self.itemsize(),
                      self.slice_offset() ? concat(", _slice_offset=", self.slice_offset()) : "", ")");
      });
}

}  // namespace cupola::python

cupola::python::IntTuple nanobind::detail::type_caster<cupola::python::IntTuple>::read(handle source,
                                                                                       const char* what) {
  if (!PySequence_Check(source.ptr())) return {{cupola::python::from_python<std::int64_t>(source, what)}};
  if (constexpr int kMost = cupola::StridedLayout::kMaxDimensions; len(source) > kMost) {
    throw cupola::ValueError(cupola::concat(what, " may have at most ", kMost, " dimensions, not ", len(source)));
  }
  cupola::python::IntTuple numbers;
  for (const handle item : source) numbers.push_back(cupola::python::from_python<std::int64_t>(item, what));
  return numbers;
}
