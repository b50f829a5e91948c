// The methods of Buffer that take arrays: copies, fills, and borrowing from an owner.

#include "array/views.hpp"
#include "cupola/memory/copy.hpp"
#include "cupola/memory/managed.hpp"

/// Unlike other options these cannot be a dict, as in cuda.core.
template <>
struct nanobind::detail::type_caster<cupola::CopyOptions> : cupola::python::Caster<cupola::CopyOptions> {
  static constexpr auto Name = const_name("cupola.core._memory.CopyOptions");
  static constexpr const char* kWhat = "options";
  static cupola::CopyOptions read(handle source, const char* what) {
    using namespace cupola;
    static constinit python::Lazy type("cupola.core._memory", "CopyOptions");
    if (!nb::isinstance(source, type.get())) python::refuse_type(source, what, "CopyOptions");
    // The dataclass has checked its enums.
    const auto is = [&](const char* field, const char* value) { return getattr(source, field).equal(str(value)); };
    const auto hint = [&](const char* field) {
      return python::from_python<std::optional<Location>>(source.attr(field), field);
    };
    CopyOptions options{.src_location_hint = hint("src_location_hint"), .dst_location_hint = hint("dst_location_hint")};
    if (is("src_access_order", "any")) options.src_access_order = MemcpySrcAccessOrder::any;
    if (is("src_access_order", "during_api_call")) options.src_access_order = MemcpySrcAccessOrder::during_api_call;
    if (!is("overlap_mode", "default")) options.overlap_mode = MemcpyOverlapMode::prefer_overlap_with_compute;
    return options;
  }
};

namespace cupola::python {
namespace {

using Options = std::optional<CopyOptions>;
using Resource = std::optional<std::shared_ptr<MemoryResource>>;

/// Copies between a buffer and any array, in either direction.
void copy(const Buffer& buffer, const Array& other, bool into_other, const Stream& stream, const Options& options) {
  const bool is_buffer = instance_of<Buffer>(other.object) != nullptr;
  if (options && !is_buffer) {
    throw TypeError(concat("options apply to a copy between Buffers, not to one with ", class_name(other.object)));
  }
  const Buffer peer = other.bytes(into_other, stream.handle()).buffer;
  const Buffer& target = into_other ? peer : buffer;
  const Buffer& source = into_other ? buffer : peer;
  if (options) return target.copy_from(source, stream, *options);
  const bool is_queued = is_buffer || (instance_of<StridedMemoryView>(other.object) && peer.memory_resource());
  is_queued ? target.copy_from(source, stream) : target.copy_from_and_wait(source, stream);
}

/// A buffer like `self`, from the `allocate` of its resource's Python object.
Array allocate_like(const Buffer& self, const Stream& stream) {
  if (!self.memory_resource()) throw ValueError("this buffer has no memory_resource to allocate a copy from; give dst");
  const nb::object made = nb::cast(self.memory_resource()).attr("allocate")(self.size(), "stream"_a = stream);
  // A resource may round the size up.
  const Buffer& buffer = expect<Buffer>(made, "the result of allocate");
  return {buffer.size() > self.size() ? nb::cast(buffer.slice(0, self.size())) : made};
}

Array copy_to(const Buffer& self, const Arg<"dst", std::optional<Array>>& given, const Stream& stream,
              const Options& options) {
  Array target = *given ? **given : allocate_like(self, stream);
  copy(self, target, true, stream, options);
  return target;
}

void copy_from(const Buffer& self, const Arg<"src", Array>& source, const Stream& stream, const Options& options) {
  copy(self, source, false, stream, options);
}

void fill(const Buffer& self, const Typed<"int | cupola._types.Array">& value, const Stream& stream) {
  const std::string pattern = to_fill_pattern(value);
  self.fill(std::as_bytes(std::span(pattern)), stream);
}

void batch(const Stream& stream, const Arg<"srcs", Buffers>& sources, const Arg<"dsts", Buffers>& targets,
           const Typed<"cupola.core._memory.CopyOptions | collections.abc.Sequence[cupola.core._memory.CopyOptions]">&
               options) {
  copy_batch(
      stream, *sources, *targets,
      options.is_none() ? std::vector<CopyOptions>() : one_or_each<CopyOptions>(options, sources->size(), "options"));
}

/// An object of the class `cls`, or given null a Buffer.
nb::typed<nb::object, Buffer> from_handle(nb::handle cls, Pointer pointer, Size size, const Resource& resource,
                                          nb::handle owner, const std::optional<Stream>& stream) {
  if (stream && !resource) throw ValueError("stream orders the deallocation, so it requires a memory resource (mr)");
  if (resource && !owner.is_none()) throw ValueError("owner and memory resource (mr) cannot both be specified");
  const CUdeviceptr address = pointer->value_or(Address()).value;
  Buffer buffer = resource
                      ? Buffer::adopt(address, size, *resource, stream ? *stream : Device::current().default_stream())
                      : Buffer::borrow(address, size, owner.is_none() ? nullptr : keep_storage(owner));
  if (!owner.is_none()) order_as(buffer, owner);
  const bool is_managed = cls && PyType_Check(cls.ptr()) && nb::issubclass(cls, nb::type<ManagedBuffer>());
  return is_managed ? nb::object(instance_in(cls, ManagedBuffer(buffer))) : instance_in(cls, std::move(buffer));
}

}  // namespace

std::string to_fill_pattern(nb::handle value) {
  if (PyLong_Check(value.ptr())) {
    if (value < nb::int_(0) || value > nb::int_(255)) {
      throw OverflowError(concat("an int fills one byte, so it must be in range [0, 256), not ", str_of(value),
                                 "; for a wider value give bytes or a NumPy number"));
    }
    return {static_cast<char>(PyLong_AsLong(value.ptr()))};
  }
  if (PyObject_CheckBuffer(value.ptr()) || instance_of<Unchecked>(value)) {
    if (const Buffer bytes = from_python<Array>(value, "value").bytes(false).buffer; bytes.is_host_accessible()) {
      return {reinterpret_cast<const char*>(bytes.host_bytes().data()), bytes.size()};
    }
  }
  refuse_type(value, "value", "an int, or support the buffer protocol");
}

void bind_buffer_methods(nb::module_& module) {
  // Private in cuda.core, where memory resources that were written before from_handle took `mr` call it.
  def_class_method(nb::type<Buffer>(), "_init", from_handle, "ptr"_a, "size"_a, "mr"_a = nb::none(), nb::kw_only(),
                   "owner"_a = nb::none(), "stream"_a = nb::none());
  def_class_method(
      nb::type<ManagedBuffer>(), "from_handle",
      [](nb::handle cls, Pointer ptr, Size size, const Resource& mr, nb::handle owner,
         const std::optional<Stream>& stream) {
        return nb::typed<nb::object, ManagedBuffer>(from_handle(cls, ptr, size, mr, owner, stream));
      },
      "ptr"_a, "size"_a, "mr"_a = nb::none(), "owner"_a = nb::none(), nb::kw_only(), "stream"_a = nb::none(),
      "Wrap managed memory, as Buffer.from_handle does any.");
  extend<Buffer>()
      .def_static(
          "from_handle",
          [](Pointer ptr, Size size, const Resource& mr, nb::handle owner, const std::optional<Stream>& stream) {
            return from_handle({}, ptr, size, mr, owner, stream);
          },
          "ptr"_a, "size"_a, "mr"_a = nb::none(), "owner"_a = nb::none(), nb::kw_only(), "stream"_a = nb::none(),
          "Wrap `size` bytes at `ptr`.\n\n"
          "With `mr`, the buffer owns them, and calls `mr.deallocate` on `stream` when it goes. With `owner`, it "
          "keeps that object alive. With neither, the memory must outlive it.")
      .def("copy_to", copy_to, "dst"_a = nb::none(), nb::kw_only(), "stream"_a, "options"_a = nb::none(),
           "Copy into `dst`, which has as many bytes, or into a new buffer from the same resource. Returns it.\n\n"
           "A copy to a Buffer, or to a view of one from a resource, is queued. Any other is done on return.")
      .def("copy_from", copy_from, "src"_a, nb::kw_only(), "stream"_a, "options"_a = nb::none(),
           "Copy from `src`, which has as many bytes.\n\n"
           "A copy from a Buffer, or from a view of one from a resource, is queued. Any other is done on return.")
      .def(
          "fill", fill, "value"_a, nb::kw_only(), "stream"_a,
          "Queue a fill with a byte, given as an int, or with the 1, 2 or 4 bytes of an object such as np.float32(1).");
  module.def(
      "copy_batch", batch, "stream"_a, "srcs"_a, "dsts"_a, nb::kw_only(), "options"_a = nb::none(),
      "Queue a copy of each source to its destination, in any order. `options` is one for all, or one for each.\n\n"
      "The stream may be neither the legacy default one nor in a capture.");
}

}  // namespace cupola::python
