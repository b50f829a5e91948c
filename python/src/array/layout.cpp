#include <nanobind/stl/pair.h>

#include <climits>

#include "array/views.hpp"
#include "binding/classes.hpp"

namespace cupola::python {
namespace {

using Layout = StridedLayout;

/// `like` is the layout whose order "K" keeps.
std::optional<Extents> to_order(nb::handle order, std::size_t count, const Layout* like) {
  if (PyTuple_Check(order.ptr())) return to_extents(order, "stride_order");
  if (order.equal(nb::str("C"))) return std::nullopt;
  if (like && order.equal(nb::str("K"))) return like->stride_order();
  if (!order.equal(nb::str("F"))) {
    throw ValueError(concat("the stride order must be ", like ? "'K', " : "", "'C', 'F', or a permutation, not ",
                            nb::repr(order).c_str()));
  }
  Extents axes;
  while (count > 0) axes.push_back(static_cast<std::int64_t>(--count));
  return axes;
}

Layout dense_like(const Layout& other, nb::handle order) {
  return Layout::dense(other.shape(), other.itemsize(), to_order(order, other.ndim(), &other));
}

Layout sliced(const Layout& self, nb::handle key) {
  std::vector<Layout::Slice> slices;
  for (const nb::handle item : PyTuple_Check(key.ptr()) ? nb::borrow<nb::tuple>(key) : nb::tuple(nb::make_tuple(key))) {
    if (!PySlice_Check(item.ptr())) {
      slices.push_back({to_integer(item, "an index that is not a slice", LLONG_MIN, LLONG_MAX)});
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

nb::object if_given(const Layout& self, const Extents& strides) {
  return self.has_strides() ? nb::object(to_python(strides)) : nb::none();
}

}  // namespace

Extents to_extents(nb::handle object, const char* what) {
  if (!PySequence_Check(object.ptr())) return {to_integer(object, what, LLONG_MIN, LLONG_MAX)};
  if (nb::len(object) > Layout::kMaxDimensions) {
    throw ValueError(concat(what, " may have at most ", Layout::kMaxDimensions, " dimensions, not ", nb::len(object)));
  }
  Extents extents;
  for (const nb::handle item : object) extents.push_back(to_integer(item, what, LLONG_MIN, LLONG_MAX));
  return extents;
}

nb::tuple to_python(const Extents& extents) {
  nb::list numbers;
  for (const std::int64_t extent : extents) numbers.append(extent);
  return nb::tuple(numbers);
}

void bind_layout(nb::module_& module) {
  const auto taking_extents = [](auto method, const char* what) {
    return [=](const Layout& self, nb::handle extents) { return (self.*method)(to_extents(extents, what)); };
  };
  nb::class_<Layout> type(module, "_StridedLayout",
                          "How an array's elements lie in memory. Strides and offsets count elements.");
  type.def(
          "__init__",
          [](Layout* self, nb::handle shape, nb::handle strides, nb::handle itemsize, Truth divide) {
            const std::size_t size = to_integer(itemsize, "itemsize", 1, INT_MAX);
            const Extents extents = to_extents(shape, "shape");
            if (strides.is_none()) return void(new (self) Layout(extents, std::nullopt, size));
            const Extents steps = to_extents(strides, "strides");
            new (self) Layout(divide ? Layout::from_byte_strides(extents, steps, size) : Layout(extents, steps, size));
          },
          "shape"_a, "strides"_a.none(), "itemsize"_a, "divide_strides"_a = false)
      .def_static(
          "dense",
          [](nb::handle shape, nb::handle itemsize, nb::handle order) {
            const Extents extents = to_extents(shape, "shape");
            return Layout::dense(extents, to_integer(itemsize, "itemsize", 1, INT_MAX),
                                 to_order(order, extents.size(), nullptr));
          },
          "shape"_a, "itemsize"_a, "stride_order"_a.none() = "C")
      .def_static("dense_like", dense_like, "other"_a, "stride_order"_a = "K")
      .def("to_dense", dense_like, "stride_order"_a = "K")
      .def_prop_ro("ndim", &Layout::ndim)
      .def_prop_ro("itemsize", &Layout::itemsize)
      .def_prop_ro("volume", &Layout::volume)
      .def_prop_ro("shape", [](const Layout& self) { return to_python(self.shape()); })
      .def_prop_ro("strides", [](const Layout& self) { return if_given(self, self.strides()); })
      .def_prop_ro("strides_in_bytes", [](const Layout& self) { return if_given(self, self.strides_in_bytes()); })
      .def_prop_ro("stride_order", [](const Layout& self) { return to_python(self.stride_order()); })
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
      .def("reshaped", taking_extents(&Layout::reshaped, "shape"), "shape"_a)
      .def("permuted", taking_extents(&Layout::permuted, "axis_order"), "axis_order"_a)
      .def("squeezed", &Layout::squeezed)
      .def("unsqueezed", taking_extents(&Layout::unsqueezed, "axis"), "axis"_a)
      .def("broadcast_to", taking_extents(&Layout::broadcast_to, "shape"), "shape"_a)
      .def(
          "repacked",
          [](const Layout& self, nb::handle itemsize, CUdeviceptr pointer, int axis, Truth keep_dim) {
            return self.repacked(to_integer(itemsize, "itemsize", 1, INT_MAX), pointer, axis, keep_dim);
          },
          "itemsize"_a, "data_ptr"_a = 0, "axis"_a = -1, "keep_dim"_a = true)
      .def("max_compatible_itemsize", &Layout::max_compatible_itemsize, "max_itemsize"_a = 16, "data_ptr"_a = 0,
           "axis"_a = -1)
      .def("sliced", sliced, "slices"_a.none())
      .def("__getitem__", sliced, "slices"_a.none())
      .def(
          "__eq__",
          [](const Layout& self, nb::handle other) {
            return instance_of<Layout>(other) && self == *instance_of<Layout>(other);
          },
          "other"_a.none())
      .def("__hash__", [](const Layout& self) { return nb::hash(to_python(self.shape())); })
      .def("__repr__", [](const Layout& self) {
        return concat("_StridedLayout(shape=", Layout::describe(self.shape()),
                      ", strides=", self.has_strides() ? Layout::describe(self.strides()) : "None",
                      ", itemsize=", self.itemsize(),
                      self.slice_offset() ? concat(", _slice_offset=", self.slice_offset()) : "", ")");
      });
}

}  // namespace cupola::python
