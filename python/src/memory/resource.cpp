// The Python object of a built-in resource is the C++ resource itself. An object of a subclass of MemoryResource that
// is written in Python holds nothing of C++'s, and a PythonResource stands for it.

#include <nanobind/stl/shared_ptr.h>

#include "cupola/runtime/recording.hpp"
#include "interpreter/interpreter.hpp"
#include "memory/memory.hpp"

namespace cupola::python {
namespace {

using Shared = std::shared_ptr<MemoryResource>;

/// A resource whose class is written in Python, as C++ sees it.
class PythonResource final : public MemoryResource {
 public:
  explicit PythonResource(nb::handle object) : object_(keep(object)) {}

  nb::handle object() const { return static_cast<PyObject*>(object_.get()); }

  Buffer allocate(std::size_t size, const Stream& stream) override {
    const AcquireGil gil;
    if (!gil) throw StateError("a memory resource written in Python cannot allocate while Python shuts down");
    return expect<Buffer>(object().attr("allocate")(size, "stream"_a = Stream(stream)), "the result of allocate");
  }

  void deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream) override {
    const AcquireGil gil;
    if (!gil) return;
    // A buffer often goes while an exception is on its way up.
    const nb::error_scope outer;
    object().attr("deallocate")(pointer, size, "stream"_a = Stream(stream));
  }

  /// What the class says, and the driver's word for what it leaves out.
  MemoryKind kind_of(CUdeviceptr pointer) const override {
    MemoryKind kind = MemoryKind::at(pointer);
    const AcquireGil gil;
    if (!gil) return kind;
    const auto read = [&](const char* name, auto& field) {
      nb::try_cast(nb::getattr(object(), name, nb::none()), field);
    };
    bool managed = false;
    read("device_id", kind.device);
    read("is_device_accessible", kind.device_accessible);
    read("is_host_accessible", kind.host_accessible);
    read("is_managed", managed);
    kind.managed = kind.managed || managed;
    return kind;
  }

 private:
  std::shared_ptr<void> object_;
};

/// `self`, unless its class is written in Python and has left out the method `name`.
nb::handle implementing(nb::handle self, const char* name) {
  if (!nb::isinstance<MemoryResource>(self) || nb::inst_ready(self)) return self;
  throw TypeError(concat(class_name(self), ".", name, " must be implemented by a subclass of MemoryResource; ",
                         "a subclass of a built-in resource must call super().__init__()"));
}

template <class T>
auto kind_field(const char* name, T MemoryKind::* field) {
  return [=](nb::handle self) { return expect<MemoryResource>(implementing(self, name), "self").kind_of(0).*field; };
}

Buffer allocate_from(nb::handle self, std::size_t size, const Stream& stream) {
  return shared_resource(implementing(self, "allocate"))->allocate(size, stream);
}

void deallocate(nb::handle self, Pointer pointer, Size size, const Stream& stream) {
  expect<MemoryResource>(implementing(self, "deallocate"), "self")
      .deallocate(pointer->value_or(Address()).value, size, stream);
}

/// Only this resource's subclasses are promised a call of their own `deallocate`.
Buffer allocate_legacy(nb::handle self, std::size_t size, const Stream& stream) {
  Buffer buffer = allocate_from(self, size, stream);
  if (nb::inst_python_derived(self)) buffer.set_memory_resource(std::make_shared<PythonResource>(self));
  return buffer;
}

/// A resource written in Python gets the caller's own stream object, which may be a GraphBuilder.
nb::typed<nb::object, Buffer> allocate_on_device(const Device& self, Size size,
                                                 const Typed<"Stream | cupola.core.typing.IsStreamType">& stream) {
  const Shared resource = memory_resource(self);
  if (const nb::handle object = python_resource(resource.get()); object && !recording::current())
    return object.attr("allocate")(*size, "stream"_a = stream);
  return nb::cast(allocate(size, from_python<Stream>(stream, "stream"), *resource));
}

nb::typed<nb::object, MemoryResource> device_resource(const Device& self) {
  const Shared resource = memory_resource(self);
  nb::object object = nb::cast(resource);
  // The object is new where C++ made the resource. The GPU keeps it from now on, so that it is made once.
  if (Py_REFCNT(object.ptr()) == 1) set_memory_resource(self, {keep(object), resource.get()});
  return object;
}

}  // namespace

Shared shared_resource(nb::handle self) {
  auto& resource = expect<MemoryResource>(self, "self");
  if (Shared known = resource.weak_from_this().lock()) return known;
  // The resource's own weak pointer keeps the deleter, so that must let go when it is called.
  return {&resource, [object = keep(self)](MemoryResource* /*unused*/) mutable { object.reset(); }};
}

nb::handle python_resource(const MemoryResource* resource) {
  if (!resource || typeid(*resource).name() != typeid(PythonResource).name()) return {};
  return static_cast<const PythonResource*>(resource)->object();
}

void def_optional_stream(nb::handle type, Buffer (*allocate)(nb::handle, std::size_t, const Stream&)) {
  using Optional = const std::optional<Stream>&;
  const auto chosen = [](Optional stream) { return stream ? *stream : Device::current().default_stream(); };
  nb::borrow<nb::class_<MemoryResource>>(type)
      .def(
          "allocate", [=](nb::handle self, Size size, Optional stream) { return allocate(self, size, chosen(stream)); },
          "size"_a, nb::kw_only(), "stream"_a = nb::none(), "A buffer of `size` bytes, which is freed on `stream`.")
      .def(
          "deallocate",
          [=](nb::handle self, Pointer ptr, Size size, Optional stream) {
            deallocate(self, ptr, size, chosen(stream));
          },
          "ptr"_a, "size"_a, nb::kw_only(), "stream"_a = nb::none(),
          "Free memory that no Buffer owns, once the work now in `stream` is done.");
}

void bind_resources(nb::module_& module, nb::class_<MemoryResource>& type) {
  const auto is_managed = [](nb::handle_t<MemoryResource> self) {
    return nb::inst_ready(self) && nb::inst_ptr<MemoryResource>(self)->kind_of(0).managed;
  };
  type.def("__init__", [](nb::handle /*self*/) {})
      .def(
          "allocate",
          [](nb::handle self, Size size, const Stream& stream) { return allocate_from(self, size, stream); }, "size"_a,
          nb::kw_only(), "stream"_a,
          "A Buffer of `size` bytes, for work queued on `stream` from now on.\n\n"
          "A subclass makes it with Buffer.from_handle(..., mr=self).")
      .def("deallocate", deallocate, "ptr"_a, "size"_a, nb::kw_only(), "stream"_a,
           "Free memory once the work now in `stream` is done. A buffer calls it when it goes.")
      .def_prop_ro("is_device_accessible", kind_field("is_device_accessible", &MemoryKind::device_accessible),
                   "Whether a GPU can reach its buffers.")
      .def_prop_ro("is_host_accessible", kind_field("is_host_accessible", &MemoryKind::host_accessible),
                   "Whether the CPU can reach its buffers.")
      .def_prop_ro("is_managed", is_managed, "Whether its buffers are managed memory.")
      .def_prop_ro("device_id", kind_field("device_id", &MemoryKind::device),
                   "The GPU that its buffers belong to, or -1.");

  def_optional_stream(nb::class_<SynchronousMemoryResource, MemoryResource>(module, "_SynchronousMemoryResource",
                                                                            "The resource of a GPU that has no pools."),
                      allocate_from);

  nb::class_<LegacyPinnedMemoryResource, MemoryResource> legacy(
      module, "LegacyPinnedMemoryResource", nb::dynamic_attr(),
      "Page-locked host memory from the driver's plain allocator. It works on every GPU, but is slow to allocate and "
      "free.");
  def_optional_stream(legacy, allocate_legacy);
  legacy.def(nb::init<>())
      .def_prop_ro(
          "device_id", [](nb::handle) { return -1; }, "It is -1, since the memory belongs to no GPU.")
      .def("__repr__", [](nb::handle self) { return concat(class_name(self), "()"); })
      .def("__reduce__", [](nb::handle self) { return nb::make_tuple(self.type(), nb::tuple()); });

  extend<Device>()
      .def("allocate", allocate_on_device, "size"_a, nb::kw_only(), "stream"_a,
           "A buffer of `size` bytes from `memory_resource`, for work queued on `stream` from now on.")
      .def_prop_rw("memory_resource", device_resource, set_memory_resource,
                   "The resource that `allocate` uses: at first, the GPU's current pool.");
}

}  // namespace cupola::python

cupola::python::Shared nanobind::detail::type_caster<cupola::python::Shared>::read(handle source, const char* what) {
  using namespace cupola::python;
  if (!nb::isinstance<cupola::MemoryResource>(source)) refuse_type(source, what, "a MemoryResource");
  if (inst_ready(source) && !inst_python_derived(source)) return shared_resource(source);
  return std::make_shared<PythonResource>(source);
}

nb::object nanobind::detail::type_caster<cupola::python::Shared>::write(const cupola::python::Shared& resource) {
  if (const handle written_in_python = cupola::python::python_resource(resource.get()))
    return borrow(written_in_python);
  // nanobind's own caster, which finds the object that the resource has, or makes one.
  object result = nb::cast(std::shared_ptr<const cupola::MemoryResource>(resource));
  const auto* pool = Py_REFCNT(result.ptr()) == 1 ? dynamic_cast<const cupola::MemoryPool*>(resource.get()) : nullptr;
  return pool && pool->is_ipc_enabled() ? cupola::python::shared_pool_object(result) : result;
}
