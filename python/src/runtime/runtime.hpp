#pragma once

#include "binding/binding.hpp"
#include "cupola/runtime/device.hpp"

namespace cupola::python {

/// The one Python object of a GPU. Return devices through this, so that `is` holds.
nb::typed<nb::object, Device> to_python(const Device& device);
/// From a Device, a number, or None for the current one.
Device to_device(nb::handle object);

/// From a Stream, or from any object with `__cuda_stream__`, which is then kept alive.
Stream to_stream(nb::handle object);
/// LEGACY_DEFAULT_STREAM or PER_THREAD_DEFAULT_STREAM, whichever has the handle of `stream`.
nb::object default_stream_object(const Stream& stream);
/// Lets a later room's class, such as GraphBuilder, stand for a stream. `convert` gives nothing for other objects.
void accept_as_stream(std::optional<Stream> (*convert)(nb::handle object));

/// Like `to_options`, but None raises TypeError.
nb::object required_options(nb::handle options, const Lazy& type);
StreamOptions stream_options(nb::handle options);
EventOptions event_options(nb::handle options);

void bind_device(nb::class_<Device>& type);
void bind_device_properties(nb::module_& module);
void bind_stream(nb::module_& module, nb::class_<Stream>& type);
void bind_event(nb::class_<Event>& type);
void bind_green_contexts(nb::module_& module);

}  // namespace cupola::python
