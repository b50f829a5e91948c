#include <unordered_map>

#include "interpreter/interpreter.hpp"
#include "memory/pools.hpp"

namespace cupola::python {
namespace {

/// The living Python object of each built-in resource. The GIL guards it.
auto& objects = *new std::unordered_map<const MemoryResource*, PyObject*>;

/// A resource whose class is written in Python, as C++ sees it.
class PythonResource final : public MemoryResource {
 public:
  explicit PythonResource(nb::handle object) : object_(keep(object)) {}

  nb::handle object() const { return static_cast<PyObject*>(object_.get()); }

  Buffer allocate(std::size_t size, const Stream& stream) override {
    const AcquireGil gil;
    if (!gil) throw StateError("a memory resource written in Python cannot allocate while Python shuts down");
    return to_buffer(object().attr("allocate")(size, "stream"_a = Stream(stream)), "the result of allocate");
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

Resource* resource_in(nb::handle object) {
  static auto* const type = reinterpret_cast<PyTypeObject*>(nb::type<Resource>().ptr());
  if (!PyObject_TypeCheck(object.ptr(), type))
    throw TypeError(concat("expected a MemoryResource, not ", class_name(object)));
  return nb::inst_ready(object) ? nb::inst_ptr<Resource>(object) : nullptr;
}

std::shared_ptr<MemoryResource> keeping(nb::handle self) { return {keep(self), &native_resource(self)}; }

nb::handle class_of(const MemoryResource* resource) {
  if (dynamic_cast<const DeviceMemoryResource*>(resource)) return nb::type<DevicePool>();
  if (dynamic_cast<const PinnedMemoryResource*>(resource)) return nb::type<PinnedPool>();
  if (dynamic_cast<const ManagedMemoryResource*>(resource)) return nb::type<ManagedPool>();
  if (dynamic_cast<const LegacyPinnedMemoryResource*>(resource))
    return nb::type<ResourceOf<LegacyPinnedMemoryResource>>();
  return nb::type<ResourceOf<MemoryResource>>();
}

nb::typed<nb::object, Buffer> allocate_on_device(const Device& self, nb::handle size, nb::handle stream) {
  std::shared_ptr<MemoryResource> resource = memory_resource(self);
  if (const nb::handle object = python_resource(resource.get()))
    return object.attr("allocate")(size, "stream"_a = stream);
  Buffer buffer = resource->allocate(to_size(size), to_stream(stream));
  // This pointer also keeps the resource's Python object alive.
  if (buffer.memory_resource() == resource) buffer.set_memory_resource(std::move(resource));
  return to_python(buffer);
}

nb::typed<nb::object, Resource> device_resource(const Device& self) {
  const auto resource = memory_resource(self);
  const bool had_object = python_resource(resource.get()) || objects.contains(resource.get());
  nb::object object = to_python(resource);
  if (!had_object) set_memory_resource(self, keeping(object));
  return object;
}

void bind_base(nb::class_<Resource>& type) {
  const auto missing = [](nb::handle self, const char* name) {
    return TypeError(concat(class_name(self), ".", name, " must be implemented by a subclass of MemoryResource"));
  };
  type.def(nb::init<>())
      .def(
          "allocate", [=](nb::handle self, nb::handle, nb::handle) -> Buffer { throw missing(self, "allocate"); },
          "size"_a, nb::kw_only(), "stream"_a.none(),
          "A Buffer of `size` bytes, for work queued on `stream` from now on. Make it with Buffer.from_handle(..., "
          "mr=self).")
      .def(
          "deallocate", [=](nb::handle self, nb::handle, nb::handle, nb::handle) { throw missing(self, "deallocate"); },
          "ptr"_a.none(), "size"_a, nb::kw_only(), "stream"_a.none(),
          "Free memory once the work now in `stream` is done. A buffer calls it when it goes.")
      .def_prop_ro(
          "is_device_accessible", [=](nb::handle self) -> bool { throw missing(self, "is_device_accessible"); },
          "Whether a GPU can reach its buffers.")
      .def_prop_ro(
          "is_host_accessible", [=](nb::handle self) -> bool { throw missing(self, "is_host_accessible"); },
          "Whether the CPU can reach its buffers.")
      .def_prop_ro(
          "is_managed", [](nb::handle) { return false; }, "Whether its buffers are managed memory.")
      .def_prop_ro(
          "device_id", [=](nb::handle self) -> int { throw missing(self, "device_id"); },
          "The GPU that its buffers belong to, or -1.");
}

}  // namespace

Resource::~Resource() { objects.erase(native.get()); }

nb::object install(nb::handle self, std::shared_ptr<MemoryResource> native) {
  Resource* resource = resource_in(self);
  if (resource && resource->native) throw StateError(concat("this ", class_name(self), " is already initialised"));
  if (!resource) {
    resource = new (nb::inst_ptr<Resource>(self)) Resource;
    nb::inst_mark_ready(self);
  }
  objects[native.get()] = self.ptr();
  resource->native = std::move(native);
  return nb::borrow(self);
}

MemoryResource& native_resource(nb::handle self) {
  const Resource* resource = resource_in(self);
  if (resource && resource->native) return *resource->native;
  throw TypeError(concat("this ", class_name(self), " was never initialised; call super().__init__()"));
}

std::shared_ptr<MemoryResource> to_resource(nb::handle object) {
  const Resource* resource = resource_in(object);
  if (resource && resource->native && !nb::inst_python_derived(object)) return keeping(object);
  return std::make_shared<PythonResource>(object);
}

nb::handle python_resource(const MemoryResource* resource) {
  if (!resource || typeid(*resource).name() != typeid(PythonResource).name()) return {};
  return static_cast<const PythonResource*>(resource)->object();
}

nb::object to_python(const std::shared_ptr<MemoryResource>& resource) {
  if (!resource) return nb::none();
  if (const nb::handle object = python_resource(resource.get())) return nb::borrow(object);
  if (const auto known = objects.find(resource.get()); known != objects.end()) return nb::borrow(known->second);
  return install(nb::inst_alloc(class_of(resource.get())), resource);
}

nb::typed<nb::object, Buffer> given_by(nb::handle self, const Buffer& buffer) {
  const auto& resource = buffer.memory_resource();
  // Only the legacy resource's subclasses are promised a call of their own deallocate.
  if (resource.get() == &native_resource(self)) {
    const bool overridable = nb::inst_python_derived(self) && dynamic_cast<LegacyPinnedMemoryResource*>(resource.get());
    buffer.set_memory_resource(overridable ? to_resource(self) : keeping(self));
  }
  return to_python(buffer);
}

void def_resource(nb::handle type, bool stream_is_optional, MemoryResource& (*allocator)(nb::handle)) {
  const auto chosen = [=](nb::handle stream) {
    return stream_is_optional && stream.is_none() ? Device::current().default_stream() : to_stream(stream);
  };
  const auto define = [&](const auto& stream_argument) {
    nb::borrow<nb::class_<Resource>>(type)
        .def(
            "allocate",
            [=](nb::handle self, nb::handle size, nb::handle stream) {
              return given_by(self, allocator(self).allocate(to_size(size), chosen(stream)));
            },
            "size"_a, nb::kw_only(), stream_argument,
            "A buffer of `size` bytes, for work queued on `stream` from now on.")
        .def(
            "deallocate",
            [=](nb::handle self, nb::handle pointer, nb::handle size, nb::handle stream) {
              native_resource(self).deallocate(to_pointer(pointer), to_size(size), chosen(stream));
            },
            "ptr"_a.none(), "size"_a, nb::kw_only(), stream_argument,
            "Free memory that no Buffer owns, once the work now in `stream` is done.");
  };
  stream_is_optional ? define("stream"_a = nb::none()) : define("stream"_a.none());
  const auto kind = [](nb::handle self) { return native_resource(self).kind_of(0); };
  nb::borrow<nb::class_<Resource>>(type)
      .def_prop_ro(
          "is_device_accessible", [=](nb::handle self) { return kind(self).device_accessible; },
          "Whether a GPU can reach its buffers.")
      .def_prop_ro(
          "is_host_accessible", [=](nb::handle self) { return kind(self).host_accessible; },
          "Whether the CPU can reach its buffers.")
      .def_prop_ro(
          "is_managed", [=](nb::handle self) { return kind(self).managed; }, "Whether its buffers are managed memory.")
      .def_prop_ro(
          "device_id", [=](nb::handle self) { return kind(self).device; },
          "The GPU that its buffers belong to, or -1.");
}

void bind_resources(nb::module_& module, nb::class_<Resource>& type) {
  bind_base(type);
  def_resource(
      nb::class_<ResourceOf<MemoryResource>, Resource>(module, "_NativeMemoryResource", "A resource written in C++."),
      true);

  nb::class_<ResourceOf<LegacyPinnedMemoryResource>, Resource> legacy(
      module, "LegacyPinnedMemoryResource", nb::dynamic_attr(),
      "Page-locked host memory from the driver's plain allocator. It works on every GPU, but is slow to allocate and "
      "free.");
  def_resource(legacy, true);
  legacy.def("__init__", [](nb::handle self) { install(self, std::make_shared<LegacyPinnedMemoryResource>()); })
      .def_prop_ro(
          "device_id", [](nb::handle) -> int { throw StateError("pinned host memory is not bound to any GPU"); },
          "Raises RuntimeError: it belongs to no GPU.")
      .def("__repr__", [](nb::handle self) { return concat(class_name(self), "()"); })
      .def("__reduce__", [](nb::handle self) { return nb::make_tuple(self.type(), nb::tuple()); });

  extend<Device>()
      .def("allocate", allocate_on_device, "size"_a, nb::kw_only(), "stream"_a.none(),
           "A buffer of `size` bytes from `memory_resource`, for work queued on `stream` from now on.")
      .def_prop_rw(
          "memory_resource", device_resource,
          [](const Device& self, nb::handle resource) { set_memory_resource(self, to_resource(resource)); },
          nb::for_setter(nb::arg("resource").none()),
          "The resource that `allocate` uses: at first, the GPU's current pool.");
}

}  // namespace cupola::python
