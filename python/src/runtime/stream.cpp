#include "runtime/runtime.hpp"

namespace cupola::python {
namespace {

std::optional<Stream> (*other_stream_class)(nb::handle) = nullptr;

/// LEGACY_DEFAULT_STREAM and PER_THREAD_DEFAULT_STREAM.
nb::handle legacy_object, per_thread_object;

/// The two that everyone shares stay open.
void close(Stream& self) {
  if (&self != nb::inst_ptr<Stream>(legacy_object) && &self != nb::inst_ptr<Stream>(per_thread_object)) self.close();
}

CUstream foreign_handle(nb::handle object, const char* what) {
  nb::object answer = nb::getattr(object, "__cuda_stream__", nb::none());
  if (answer.is_none()) {
    throw TypeError(concat(what, " must be a Stream, or an object with __cuda_stream__, not ", class_name(object),
                           "; Device().default_stream is the default one, and Stream.from_handle wraps an address"));
  }
  if (PyCallable_Check(answer.ptr())) {
    answer = answer();
  } else if (PyErr_WarnEx(PyExc_DeprecationWarning, "__cuda_stream__ should be a method, not an attribute", 1) < 0) {
    throw nb::python_error();
  }
  if (!PySequence_Check(answer.ptr()) || nb::len(answer) != 2 || !nb::object(answer[0]).equal(nb::int_(0))) {
    throw StateError(concat(class_name(object), ".__cuda_stream__ must give (0, address), not ", repr_of(answer)));
  }
  return reinterpret_cast<CUstream>(to_address(answer[1], "the stream from __cuda_stream__"));
}

/// A default stream's handle does not name its GPU. PyTorch's and CuPy's objects do.
std::optional<Device> device_of(nb::handle stream) {
  for (const char* name : {"device_index", "device_id"}) {
    if (int id = -1; nb::try_cast(nb::getattr(stream, name, nb::none()), id) && id >= 0) return Device(id);
  }
  return std::nullopt;
}

nb::typed<nb::object, Event> record(const Stream& self, const std::optional<Typed<"Event">>& event,
                                    const EventOptions& options) {
  if (!event) return instance_in({}, self.record(options));
  const Event given = expect<Event>(*event, "event");
  if (given.options().ipc_enabled) {
    throw TypeError(
        "an IPC-enabled event should not be re-recorded, since its importers cannot tell which record they wait for; "
        "record a new one with options");
  }
  self.record(given);
  return *event;
}

void wait(const Stream& self, const Typed<"Event | Stream | cupola.core.typing.IsStreamType">& awaited) {
  if (const Event* event = instance_of<Event>(awaited)) return self.wait(Event(*event));
  if (!nb::hasattr(awaited, "__cuda_stream__")) {
    throw ValueError(concat("a stream can wait for an Event or a stream, not for ", class_name(awaited)));
  }
  self.wait(from_python<Stream>(awaited, "event_or_stream"));
}

/// Printing a default stream must neither start a context nor fail for want of a driver, so it shows none.
std::uintptr_t context_to_show(const Stream& stream) { return stream.is_default() ? 0 : stream.context().id(); }

}  // namespace

nb::object default_stream_object(const Stream& stream) {
  return nb::borrow(stream == *nb::inst_ptr<Stream>(legacy_object) ? legacy_object : per_thread_object);
}

void accept_as_stream(std::optional<Stream> (*convert)(nb::handle)) { other_stream_class = convert; }

void bind_stream(nb::module_& module, nb::class_<Stream>& type) {
  def_identity(type);
  def_closing(type, close);
  // Private in cuda.core, but the only way to a default stream of a subclass.
  def_class_method(type, "_legacy_default", [](nb::handle cls) { return instance_in(cls, Stream::legacy_default()); });
  def_class_method(type, "_per_thread_default",
                   [](nb::handle cls) { return instance_in(cls, Stream::per_thread_default()); });
  type.def_static(
          "from_handle", [](Address handle) { return Stream::borrow(handle.as<CUstream>()); }, "handle"_a,
          "Wrap a stream made elsewhere, which must outlive the result.")
      .def("record", record, "event"_a = nb::none(), "options"_a = nb::none(),
           "Record `event`, or a new one made with `options`, after the work now in the stream. Returns the event.")
      .def("wait", wait, "event_or_stream"_a,
           "Make later work wait for an event, or for the work now in another stream.")
      .def("sync", &Stream::sync, "Wait for the work in the stream.")
      .def_prop_ro("is_done", &Stream::is_done, "Whether the work in the stream has finished.")
      .def_prop_ro("is_nonblocking", &Stream::is_nonblocking, "Whether it runs apart from the legacy default stream.")
      .def_prop_ro("priority", &Stream::priority, "Lower numbers run first.")
      .def_prop_ro("context", &Stream::context, "The context that it runs in.")
      .def_prop_ro("device", &Stream::device, "The GPU that it runs on.")
      .def_prop_ro("handle", handle_of<"CUstream", Stream>, "The CUstream.")
      .def("__cuda_stream__",
           [](const Stream& self) {
             self.share();
             return nb::typed<nb::tuple, int, int>(nb::make_tuple(0, self.id()));
           })
      .def("__repr__", [](const Stream& self) {
        if (self.is_closed()) return std::string("<Stream closed>");
        return concat("<Stream handle=", hex(self.id()), " context=", hex(context_to_show(self)), ">");
      });
  module.attr("LEGACY_DEFAULT_STREAM") = legacy_object = nb::cast(Stream::legacy_default()).release();
  module.attr("PER_THREAD_DEFAULT_STREAM") = per_thread_object = nb::cast(Stream::per_thread_default()).release();
}

}  // namespace cupola::python

cupola::Stream nanobind::detail::type_caster<cupola::Stream>::read(handle source, const char* what) {
  using namespace cupola;
  using namespace cupola::python;
  if (const Stream* stream = instance_of<Stream>(source)) return *stream;
  if (std::optional<Stream> stream = other_stream_class ? other_stream_class(source) : std::nullopt) return *stream;
  CUstream raw = foreign_handle(source, what);
  Stream stream = Stream::borrow(raw, keep(source));
  const std::optional<Device> device = stream.is_default() ? device_of(source) : std::nullopt;
  return device ? Stream::borrow(raw, *device, keep(source)) : stream;
}
