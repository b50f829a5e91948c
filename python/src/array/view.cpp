#include "array/views.hpp"
#include "cupola/array/create.hpp"
#include "cupola/memory/address.hpp"

namespace cupola::python {
namespace {

using View = StridedMemoryView;
using Result = nb::typed<nb::object, View>;
/// Not an Array, since what is no array raises BufferError here.
using Exporter = Typed<"cupola._types.Array">;
using StreamPointer = Typed<"Stream | cupola.core.typing.IsStreamType | typing.SupportsInt">;

/// What Python knows about a view and C++ does not lives in the instance's dict.
Result annotated(nb::handle cls, View view, nb::handle exporter, nb::handle dtype = nb::none()) {
  Result self = instance_in(cls, std::move(view));
  nb::setattr(self, "_exporter", exporter);
  if (!dtype.is_none()) nb::setattr(self, "_dtype", dtype);
  return self;
}

const View& view_in(nb::handle self) { return expect<View>(self, "self"); }

/// NumPy's dtype, where the view was made with one.
nb::object given_dtype(nb::handle self) { return nb::getattr(self, "_dtype", nb::none()); }

nb::object exporter_of(nb::handle self) {
  nb::object known = nb::getattr(self, "_exporter", nb::handle());
  return known.is_valid() ? known : nb::cast(view_in(self).buffer());
}

Typed<"numpy.dtype[typing.Any] | None"> dtype_of_view(nb::handle self) {
  const DType type = view_in(self).dtype();
  if (nb::object known = given_dtype(self); !known.is_none() || type.bits == 0) return known;
  return numpy_dtype(type);
}

/// Nothing for -1.
std::optional<Stream> to_consumer(nb::handle stream) {
  if (stream.is_none()) {
    throw nb::buffer_error(
        "stream=None is ambiguous with a view: give the address of the stream that will use it, or -1 for no ordering");
  }
  if (PyIndex_Check(stream.ptr()) && nb::int_(stream).equal(nb::int_(-1))) return std::nullopt;
  if (nb::hasattr(stream, "__cuda_stream__")) return from_python<Stream>(stream, "stream_ptr");
  return Stream::borrow(reinterpret_cast<CUstream>(to_address(stream, "stream_ptr")));
}

/// A view whose address may be used on `consumer`.
View view_for(nb::handle object, const std::optional<Stream>& consumer, ArrayProtocol::Kind via) {
  View view = import_view(object, consumer ? consumer->handle() : Consumer(), via);
  const Buffer& memory = view.buffer();
  if (!consumer || !view.is_device_accessible() || view.size() == 0) return view;
  if (!memory.foreign_array()) memory.export_to(std::nullopt);
  memory.order_before(consumer->has_device() ? consumer->ref() : memory.stream_on_own_gpu(consumer->handle()));
  return view;
}

/// What cuda.core asks of an interface before it makes a view of it.
void check_interface(nb::handle interface) {
  if (!PyDict_Check(interface.ptr())) {
    throw TypeError(concat("the array interface must be a dict, not ", class_name(interface)));
  }
  const nb::object field = interface.attr("get");
  if (const nb::object version = field("version"); !PyLong_Check(version.ptr()) || version < nb::int_(3)) {
    throw nb::buffer_error(
        concat("only array interfaces of v3 or above are supported, not version ", str_of(version)).c_str());
  }
  if (!field("mask").is_none()) throw nb::buffer_error("an array with a mask is not supported");
  const nb::object data = field("data");
  if (!nb::isinstance<nb::str>(field("typestr")) || !PySequence_Check(data.ptr()) || nb::len(data) != 2) {
    throw nb::buffer_error(R"(the array interface needs a "typestr", and "data" as (address, read_only))");
  }
}

/// The interface's type, where DLPack has none for it.
nb::object odd_dtype(const View& view, nb::handle interface) {
  return view.dtype().is_known() || interface.is_none()
             ? nb::none()
             : from_python<ElementType>(interface["typestr"], "typestr").numpy;
}

Result from_dlpack(nb::handle cls, const Exporter& object, const StreamPointer& stream) {
  // Pinned memory and a CPU tensor of PyTorch have no stream to be unclear about.
  bool unordered = false;
  if (stream.is_none()) {
    const DLDeviceType type = dlpack_device(object).device_type;
    unordered = type == kDLCUDAHost || (type == kDLCPU && (protocol_of(object).table || protocol_of(object).library));
  }
  Result self = annotated(cls, view_for(object, unordered ? std::nullopt : to_consumer(stream), ArrayProtocol::dlpack),
                          object, instance_of<View>(object) ? given_dtype(object) : nb::none());
  // DLPack numbers pinned and managed memory 0, and a view of our own must read as another library's would.
  if (const View& view = view_in(self); view.is_device_accessible() && view.device_id() < 0) {
    nb::setattr(self, "_device_id", nb::int_(0));
  }
  return self;
}

Result from_cuda_interface(nb::handle cls, const Exporter& object, const StreamPointer& stream) {
  // These two give an interface of version 2, and are read as they are everywhere else.
  const ArrayProtocol::Kind kind = protocol_of(object).kind;
  const bool is_older = kind == ArrayProtocol::torch || kind == ArrayProtocol::jax;
  const nb::object interface = is_older ? nb::none() : nb::getattr(object, "__cuda_array_interface__");
  if (!is_older) check_interface(interface);
  const View view = view_for(object, to_consumer(stream), ArrayProtocol::cuda_interface);
  if (!view.is_device_accessible()) throw nb::buffer_error("memory that no GPU can reach has no CUDA array interface");
  return annotated(cls, view, object, odd_dtype(view, interface));
}

Result from_host_interface(nb::handle cls, const Exporter& object) {
  const nb::object interface = object.attr("__array_interface__");
  check_interface(interface);
  const View view = import_view(object, {}, ArrayProtocol::host_interface);
  return annotated(cls, view, object, odd_dtype(view, interface));
}

int device_id_of(nb::handle self) {
  return nb::cast<int>(nb::getattr(self, "_device_id", nb::int_(view_in(self).device_id())));
}

Result from_any(nb::handle cls, const Exporter& object, const StreamPointer& stream) {
  if (!has_array_protocol(object)) return annotated(cls, import_view(object, {}), object);
  return nb::hasattr(object, "__dlpack_device__") ? from_dlpack(cls, object, stream)
                                                  : from_cuda_interface(cls, object, stream);
}

void init_view(nb::pointer_and_handle<View> self, const Exporter& object, const StreamPointer& stream) {
  const std::string what =
      object.is_none()
          ? "an empty StridedMemoryView"
          : concat("a StridedMemoryView directly from a ",
                   nb::hasattr(object, "__dlpack__") ? "DLPack" : "CUDA-array-interface", "-supporting object");
  if (PyErr_WarnFormat(PyExc_DeprecationWarning, 1,
                       "Constructing %s is deprecated; call StridedMemoryView.from_any_interface", what.c_str()) < 0) {
    throw nb::python_error();
  }
  const Result made = object.is_none() ? annotated(nb::type<View>(),
                                                   View::borrow(0, {{0}, {}, 1}, {}, {.host_accessible = true}), object)
                                       : from_any(nb::type<View>(), object, stream);
  self.h.attr("__dict__").attr("update")(made.attr("__dict__"));
  new (self.p) View(view_in(made));
}

Result from_buffer(nb::handle cls, const Typed<"Buffer">& buffer, const IntTuple& shape,
                   const Arg<"strides", std::optional<IntTuple>>& strides,
                   Arg<"itemsize", std::optional<unsigned>> itemsize, const std::optional<ElementType>& dtype,
                   Truth readonly) {
  if (!*itemsize && !dtype) throw ValueError("either itemsize or dtype must be specified");
  const ElementType element = dtype ? *dtype : ElementType{.itemsize = **itemsize};
  if (*itemsize && **itemsize != element.itemsize) {
    throw ValueError(concat("itemsize (", **itemsize, ") does not match dtype.itemsize (", element.itemsize, ")"));
  }
  View view =
      View::from_buffer(expect<Buffer>(buffer, "buffer"), {shape, *strides, element.itemsize}, element.type, readonly);
  return annotated(cls, std::move(view), buffer, element.numpy);
}

Result buffer_view(nb::handle self, const ElementType& element, const std::optional<IntTuple>& given) {
  const Buffer& buffer = expect<Buffer>(self, "self");
  check_byte_order(element.type);
  const Extents shape = given ? Extents(*given) : Extents{-1};
  View view = element.type.is_known() ? View(buffer, element.type, shape) : View(buffer, element.itemsize, shape);
  return annotated({}, std::move(view), self, element.numpy);
}

Result new_view(nb::handle self, const StridedLayout* layout, std::optional<ElementType> element) {
  const View& view = view_in(self);
  if (!layout && !element) return nb::borrow(self);
  if (!layout) layout = &view.layout();
  if (!element) element = from_python<std::optional<ElementType>>(given_dtype(self), "dtype");
  if (!element) element = {view.dtype(), layout->itemsize()};
  if (element->itemsize != layout->itemsize()) {
    throw ValueError(concat("the dtype's itemsize (", element->itemsize, ") does not match the layout's itemsize (",
                            layout->itemsize(), ")"));
  }
  const nb::object exporter = exporter_of(self);
  return annotated(self.type(), view.view(*layout, element->type),
                   instance_of<Buffer>(exporter) ? exporter : nb::cast(view.buffer()), element->numpy);
}

template <bool IntoOther>
void copy(const View& own, const Exporter& other, const std::optional<Stream>& named, nb::handle /*allocator*/,
          std::optional<Truth> blocking) {
  const View peer = import_view(other, named ? named->handle() : kLaterStream);
  if (!own.is_device_accessible() && !peer.is_device_accessible()) {
    PyErr_Format(PyExc_NotImplementedError, "%s is not supported between two arrays that no GPU can reach",
                 IntoOther ? "copy_to" : "copy_from");
    throw nb::python_error();
  }
  const View& target = IntoOther ? peer : own;
  const View& source = IntoOther ? own : peer;
  const bool waits =
      blocking ? blocking->value : own.buffer().is_host_accessible() || peer.buffer().is_host_accessible();
  if (named) {
    target.copy_from(source, *named);
    if (waits) named->sync();
  } else if (const ChosenStream chosen = target.copy_from(source); waits) {
    chosen.owner.value_or(Stream::borrow(chosen.ref.handle, Device(chosen.ref.device))).sync();
  }
}

void copy_to_host(const View& self, const Array& target) {
  const Buffer bytes = target.bytes(true).buffer;
  self.copy_to_host(bytes.host_bytes());
}

void copy_from_host(const View& self, const Array& source) {
  const Buffer bytes = source.bytes(false).buffer;
  self.copy_from_host(bytes.host_bytes());
}

/// With `values`, it is filled with those bytes: one element's with `is_repeated`, and otherwise all.
Result new_array(nb::handle cls, const IntTuple& shape, const ElementType& element, const Device& gpu,
                 const std::optional<Array>& values, bool is_repeated) {
  const std::optional<Buffer> held = values ? std::optional(values->bytes(false).buffer) : std::nullopt;
  View view = !held         ? empty(shape, element.type, gpu, element.itemsize)
              : is_repeated ? full(shape, held->host_bytes(), element.type, gpu)
                            : array(held->host_bytes(), shape, element.type, gpu, element.itemsize);
  const nb::object buffer = nb::cast(view.buffer());
  return annotated(cls, std::move(view), buffer, element.numpy);
}

Result as_class(nb::handle cls, const Typed<"StridedMemoryView">& view) {
  return annotated(cls, view_in(view), exporter_of(view), given_dtype(view));
}

auto strides_of(const View& view) { return if_strided(view.layout(), view.strides()); }

std::string describe(nb::handle self) {
  const View& view = view_in(self);
  const nb::object numpy = given_dtype(self);
  const auto truth = [](bool value) { return value ? "True" : "False"; };
  return concat("StridedMemoryView(ptr=", view.ptr(), ", shape=", StridedLayout::describe(view.shape()),
                ", strides=", str_of(nb::cast(strides_of(view))), ", itemsize=", view.layout().itemsize(),
                ", dtype=", view.dtype().is_known() ? view.dtype().string() : str_of(numpy),
                ", device_id=", device_id_of(self), ", is_device_accessible=", truth(view.is_device_accessible()),
                ", readonly=", truth(view.readonly()), ", exporting_obj=", nb::inst_name(exporter_of(self)).c_str(),
                ")");
}

}  // namespace

void bind_array(nb::module_& module) {
  bind_import(module);
  bind_buffer_methods(module);
  bind_layout(module);
  nb::class_<View> type(
      module, "StridedMemoryView", nb::is_weak_referenceable(), nb::dynamic_attr(),
      "An array over a Buffer or over another library's memory, which it keeps alive.\n\n"
      "`stream_ptr` is the stream that will use it, which is made to wait for the producer's; -1 orders nothing.");
  type.def("__init__", init_view, "obj"_a = nb::none(), "stream_ptr"_a = nb::none());
  def_class_method(type, "from_dlpack", from_dlpack, "obj"_a, "stream_ptr"_a = nb::none(),
                   "View an object that has `__dlpack__`.");
  def_class_method(type, "from_cuda_array_interface", from_cuda_interface, "obj"_a, "stream_ptr"_a = nb::none(),
                   "View an object that has `__cuda_array_interface__`.");
  def_class_method(type, "from_array_interface", from_host_interface, "obj"_a,
                   "View a host array that has `__array_interface__`.");
  def_class_method(type, "from_any_interface", from_any, "obj"_a.none(), "stream_ptr"_a = nb::none(),
                   "View an object through DLPack, or else through the CUDA array interface.");
  def_class_method(type, "from_buffer", from_buffer, "buffer"_a, "shape"_a, "strides"_a = nb::none(), nb::kw_only(),
                   "itemsize"_a = nb::none(), "dtype"_a = nb::none(), "is_readonly"_a.none() = false,
                   "View a Buffer under any layout that stays inside it. Strides count elements.");
  type.def("view", new_view, "layout"_a = nb::none(), "dtype"_a = nb::none(),
           "The same memory under another layout or dtype.")
      .def("copy_from", copy<false>, "other"_a, "stream"_a.none(), "allocator"_a = nb::none(),
           "blocking"_a = nb::none(),
           "Copy from an array of the same shape and dtype, whatever the strides. It needs no `allocator`.\n\n"
           "By default it waits for a copy with host memory, and queues one between GPU arrays.")
      .def("copy_to", copy<true>, "other"_a, "stream"_a = nb::none(), "allocator"_a = nb::none(),
           "blocking"_a = nb::none(), "The reverse of copy_from. With no stream it is in order with both arrays' own.")
      .def_prop_ro(
          "ptr",
          [](const View& self) {
            forbid_address(self.buffer());
            return self.ptr();
          },
          "The address of the element at index zero.")
      .def_prop_ro(
          "shape", [](const View& self) { return to_tuple(self.shape()); }, "The extent of each axis.")
      .def_prop_ro("strides", strides_of, "In elements; None where C order is implied.")
      .def_prop_ro("size", &View::size, "The number of elements.")
      .def_prop_ro("dtype", dtype_of_view,
                   "NumPy's dtype, if one is known. bfloat16 and the 8-bit floats need ml_dtypes.")
      .def_prop_ro("device_id", device_id_of, "Its GPU, or -1 for host memory.")
      .def_prop_ro("is_device_accessible", &View::is_device_accessible, "Whether a GPU can reach it.")
      .def_prop_ro("readonly", &View::readonly, "Whether it must not be written.")
      .def_prop_ro("exporting_obj", exporter_of, "The object that it is a view of.")
      .def_prop_ro("_layout",
                   [](nb::pointer_and_handle<View> self) {
                     if (!nb::hasattr(self.h, "_kept_layout"))
                       nb::setattr(self.h, "_kept_layout", nb::cast(self.p->layout(), nb::rv_policy::copy));
                     return nb::typed<nb::object, StridedLayout>(self.h.attr("_kept_layout"));
                   })
      .def_prop_ro("_has_dtype", [](const View& self) { return self.dtype().is_known(); })
      .def("_copy_from_host", copy_from_host)
      .def("_copy_to_host", copy_to_host)
      .def("__repr__", describe);
  def_class_method(type, "_new", new_array, "shape"_a, "dtype"_a, "device"_a = nb::none(), "values"_a = nb::none(),
                   "is_repeated"_a = false);
  def_class_method(type, "_of", as_class, "view"_a);
  module.def("_numpy_dtype", [](const ElementType& element) {
    return Typed<"numpy.dtype[typing.Any]">(element.numpy.is_none() ? numpy_dtype(element.type) : element.numpy);
  });
  forbid_pickling(type, "it is an address in this process");
  bind_exports(type);
  extend<Buffer>().def(
      "view", buffer_view, "dtype"_a, "shape"_a = nb::none(),
      "The bytes as an array in C order, for a launch or for torch.from_dlpack. It keeps the memory alive.\n\n"
      "`dtype` is a name, or a dtype of NumPy or PyTorch. One extent may be -1; by default there is just that one.");
}

}  // namespace cupola::python
