#include "array/views.hpp"

namespace cupola::python {
namespace {

constinit Lazy copy_options_type("cupola.core._memory", "CopyOptions");

CopyOptions copy_options(nb::handle object) {
  if (!nb::isinstance(object, copy_options_type.get())) {
    throw TypeError(concat("options must be CopyOptions, not ", class_name(object)));
  }
  const auto is = [&](const char* field, const char* value) {
    return nb::object(object.attr(field)).equal(nb::str(value));
  };
  const auto hint = [&](const char* field) -> std::optional<Location> {
    const nb::object location = object.attr(field);
    return location.is_none() ? std::nullopt : std::optional(to_location(location));
  };
  CopyOptions options{.src_location_hint = hint("src_location_hint"), .dst_location_hint = hint("dst_location_hint")};
  if (is("src_access_order", "any")) options.src_access_order = MemcpySrcAccessOrder::any;
  if (is("src_access_order", "during_api_call")) options.src_access_order = MemcpySrcAccessOrder::during_api_call;
  if (!is("overlap_mode", "default")) options.overlap_mode = MemcpyOverlapMode::prefer_overlap_with_compute;
  return options;
}

void copy_between(const Buffer& target, const Buffer& source, const Stream& stream, nb::handle options) {
  options.is_none() ? target.copy_from(source, stream) : target.copy_from(source, stream, copy_options(options));
}

/// Copies between a buffer and anything else, in either direction.
void copy_with(const Buffer& buffer, nb::handle other, bool into_other, const Stream& stream, nb::handle options) {
  if (const Buffer* peer = instance_of<Buffer>(other)) {
    return into_other ? copy_between(*peer, buffer, stream, options) : copy_between(buffer, *peer, stream, options);
  }
  if (!options.is_none())
    throw TypeError(concat("options apply to a copy between Buffers, not to one with ", class_name(other)));
  const auto bytes = import_bytes(other, into_other, {Consumer::on_stream, stream.handle()});
  if (!bytes) {
    throw TypeError(
        concat(into_other ? "dst" : "src", " must be a Buffer, bytes or an array, not ", class_name(other)));
  }
  const Buffer& target = into_other ? bytes->buffer : buffer;
  const Buffer& source = into_other ? buffer : bytes->buffer;
  instance_of<StridedMemoryView>(other) && bytes->buffer.memory_resource() ? target.copy_from(source, stream)
                                                                           : target.copy_from_and_wait(source, stream);
}

nb::object copy_to(const Buffer& self, nb::handle target, nb::handle stream, nb::handle options) {
  const Stream queue = to_stream(stream);
  nb::object result = nb::borrow(target);
  if (target.is_none()) {
    if (!self.memory_resource()) return to_python(self.clone(queue));
    const std::size_t size = self.size();
    result = to_python(self.memory_resource()).attr("allocate")(size, "stream"_a = queue);
    // A resource may round the size up.
    if (const Buffer& made = to_buffer(result, "the result of allocate"); made.size() > size)
      result = to_python(made.slice(0, size));
  }
  copy_with(self, result, true, queue, options);
  return result;
}

void fill(const Buffer& self, nb::handle value, nb::handle stream) {
  const Stream queue = to_stream(stream);
  const std::string pattern = to_fill_pattern(value);
  self.fill(std::as_bytes(std::span(pattern)), queue);
}

void batch(nb::handle stream, nb::handle sources, nb::handle targets, nb::handle options) {
  const std::vector<Buffer> from = to_buffers(sources, "copy_batch", "srcs");
  const std::vector<Buffer> to = to_buffers(targets, "copy_batch", "dsts");
  std::vector<CopyOptions> each;
  if (PySequence_Check(options.ptr()) && !nb::isinstance<nb::str>(options)) {
    if (nb::len(options) != from.size()) {
      throw ValueError(
          concat("copy_batch: options has length ", nb::len(options), ", but srcs has length ", from.size()));
    }
    for (const nb::handle item : options) each.push_back(copy_options(item));
  } else if (!options.is_none()) {
    each.push_back(copy_options(options));
  }
  copy_batch(to_stream(stream), from, to, each);
}

}  // namespace

std::string to_fill_pattern(nb::handle value) {
  if (PyLong_Check(value.ptr())) {
    if (value < nb::int_(0) || value > nb::int_(255)) {
      throw OverflowError(concat("an int fills one byte, so it must be in range [0, 256), not ", nb::str(value).c_str(),
                                 "; for a wider value give bytes or a NumPy number"));
    }
    return {static_cast<char>(PyLong_AsLong(value.ptr()))};
  }
  const auto bytes =
      PyObject_CheckBuffer(value.ptr()) || instance_of<Unchecked>(value) ? import_bytes(value, false) : std::nullopt;
  if (!bytes || !bytes->buffer.is_host_accessible()) {
    throw TypeError(concat("value must be an int, or support the buffer protocol, not ", class_name(value)));
  }
  const std::span<const std::byte> pattern = bytes->buffer.host_bytes();
  return {reinterpret_cast<const char*>(pattern.data()), pattern.size()};
}

void bind_copies(nb::module_& module, nb::class_<Buffer>& type) {
  type.def("copy_to", copy_to, "dst"_a = nb::none(), nb::kw_only(), "stream"_a.none(), "options"_a = nb::none(),
           "Copy into `dst`, which has as many bytes, or into a new buffer from the same resource. Returns it.\n\n"
           "A copy to a Buffer, or to a view of one from a resource, is queued. Any other is done on return.")
      .def(
          "copy_from",
          [](const Buffer& self, nb::handle source, nb::handle stream, nb::handle options) {
            copy_with(self, source, false, to_stream(stream), options);
          },
          "src"_a.none(), nb::kw_only(), "stream"_a.none(), "options"_a = nb::none(),
          "Copy from `src`, which has as many bytes.\n\n"
          "A copy from a Buffer, or from a view of one from a resource, is queued. Any other is done on return.")
      .def(
          "fill", fill, "value"_a.none(), nb::kw_only(), "stream"_a.none(),
          "Queue a fill with a byte, given as an int, or with the 1, 2 or 4 bytes of an object such as np.float32(1).");
  module.def(
      "copy_batch", batch, "stream"_a.none(), "srcs"_a.none(), "dsts"_a.none(), nb::kw_only(), "options"_a = nb::none(),
      "Queue a copy of each source to its destination, in any order. `options` is one for all, or one for each.\n\n"
      "The stream may be neither the legacy default one nor in a capture.");
}

}  // namespace cupola::python
