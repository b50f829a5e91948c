#pragma once

// The casters of devices, streams and their options. Each file that binds one of those must include this.

#include "binding/classes.hpp"
#include "binding/options.hpp"
#include "cupola/runtime/device.hpp"

/// Takes a Device, its number, "cuda:0", a torch.device, or None for the current one. Gives the one Python object of a
/// GPU, so that `is` holds.
template <>
struct nanobind::detail::type_caster<cupola::Device> : cupola::python::ClassCaster<cupola::Device> {
  static constexpr auto Name = io_name("cupola._types.DeviceLike", "cupola._core.Device");
  static constexpr const char* kWhat = "device_id";
  static cupola::Device read(handle source, const char* what);
  static object write(const cupola::Device& device);
};

/// Takes a Stream, or any object with `__cuda_stream__`, which is then kept alive.
template <>
struct nanobind::detail::type_caster<cupola::Stream> : cupola::python::ClassCaster<cupola::Stream> {
  static constexpr auto Name = io_name("cupola._core.Stream | cupola.core.typing.IsStreamType", "cupola._core.Stream");
  static constexpr const char* kWhat = "stream";
  static cupola::Stream read(handle source, const char* what);
};

template <>
struct nanobind::detail::type_caster<cupola::Event> : cupola::python::ClassCaster<cupola::Event> {
  static constexpr const char* kWhat = "event";
};

CUPOLA_OPTIONS("cupola.core._runtime", "StreamOptions", cupola::StreamOptions, nonblocking, priority);
CUPOLA_OPTIONS("cupola.core._runtime", "EventOptions", cupola::EventOptions, timing_enabled, blocking_sync,
               ipc_enabled);

namespace cupola::python {

/// LEGACY_DEFAULT_STREAM or PER_THREAD_DEFAULT_STREAM, whichever has the handle of `stream`.
nb::object default_stream_object(const Stream& stream);
/// Lets a later layer's class, such as GraphBuilder, stand for a stream. `convert` gives nothing for other objects.
void accept_as_stream(std::optional<Stream> (*convert)(nb::handle object));

void bind_device(nb::module_& module, nb::class_<Device>& type);
void bind_stream(nb::module_& module, nb::class_<Stream>& type);
void bind_green_contexts(nb::module_& module);

}  // namespace cupola::python
