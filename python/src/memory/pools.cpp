#include "binding/enums.hpp"
#include "memory/memory.hpp"

CUPOLA_OPTIONS("cupola.core._memory", "DeviceMemoryResourceOptions", cupola::DeviceMemoryResourceOptions, ipc_enabled,
               max_size);
CUPOLA_OPTIONS("cupola.core._memory", "PinnedMemoryResourceOptions", cupola::PinnedMemoryResourceOptions, ipc_enabled,
               max_size, numa_id);

namespace cupola::python {

/// A managed pool's location, as Python gives it in two fields.
enum class LocationType { device = Location::device, host = Location::host, host_numa = Location::host_numa };
struct ManagedOptions {
  std::optional<int> preferred_location;
  std::optional<LocationType> preferred_location_type;
};

}  // namespace cupola::python

CUPOLA_STR_ENUM("cupola.core.typing", "ManagedMemoryLocationType", cupola::python::LocationType, device, host,
                host_numa);
CUPOLA_OPTIONS("cupola.core._memory", "ManagedMemoryResourceOptions", cupola::python::ManagedOptions,
               preferred_location, preferred_location_type);

namespace cupola::python {
namespace {

constinit Lazy peer_set_type("cupola.core._memory_sets", "PeerAccessibleBySetProxy");

/// `__init__`. Without options the resource is over the driver's current pool.
template <class Pool, class Options, class... Where>
void init_pool(nb::pointer_and_handle<Pool> self, const std::type_identity_t<Where>&... where,
               const std::optional<Options>& options) {
  options ? new (self.p) Pool(where..., *options) : new (self.p) Pool(where...);
  nb::inst_mark_ready(self.h);
  if (self.p->is_ipc_enabled()) shared_pool_object(self.h);
}

std::optional<Location> preferred_location(const ManagedOptions& options) {
  const auto& [id, type] = options;
  const auto require = [&](bool is_valid, const char* wanted) {
    if (!is_valid) throw ValueError(concat("preferred_location must be ", wanted, ", not ", id ? concat(*id) : "None"));
  };
  if (!type && !id) return std::nullopt;
  if (type == LocationType::host || (!type && id == -1)) {
    require(!type || !id, "None when preferred_location_type is 'host'");
    return Host{};
  }
  if (type == LocationType::host_numa) {
    require(id.value_or(0) >= 0, "a NUMA node ID (>= 0) or None when preferred_location_type is 'host_numa'");
    return Host{id ? *id : std::max(Device::current().properties().host_numa_id(), 0)};
  }
  require(id >= 0, type ? "a device ordinal (>= 0) when preferred_location_type is 'device'"
                        : "a device ordinal (>= 0), -1 for the host, or None");
  return Device(*id);
}

void init_managed_pool(ManagedMemoryResource* self, const std::optional<ManagedOptions>& options) {
  options ? new (self) ManagedMemoryResource({preferred_location(*options)}) : new (self) ManagedMemoryResource();
}

Typed<"tuple[cupola.core.typing.ManagedMemoryLocationType, int | None] | None"> describe_preference(
    const ManagedMemoryResource& self) {
  const std::optional<Location>& location = self.preferred_location();
  if (!location) return nb::none();
  const auto type = static_cast<LocationType>(location->type);
  return nb::make_tuple(type, type == LocationType::host ? std::nullopt : std::optional(location->id));
}

Typed<"cupola.core._memory_sets.PeerAccessibleBySetProxy"> peers_of(nb::handle self) {
  expect<MemoryPool>(self, "self").share();
  return peer_set_type.get()(self);
}

void set_peers(const DeviceMemoryResource& self, const nb::typed<nb::iterable, Device>& peers) {
  self.set_peer_accessible_by(from_python<std::vector<Device>>(peers, "peer_accessible_by"));
}

auto attributes_of(const MemoryPool& self) {
  return the_same(self.attributes(), reinterpret_cast<std::uintptr_t>(self.share().get()));
}

auto handle_of_pool(const MemoryPool& self) {
  return driver_handle<"CUmemoryPool">(reinterpret_cast<std::uintptr_t>(self.handle()));
}

std::string describe_pool(nb::handle self) {
  const void* handle = expect<MemoryPool>(self, "self").handle();
  return concat("<", class_name(self), handle ? concat(" handle=", handle) : " closed", ">");
}

/// Unlike a size, it may have all 64 bits, which is how programs say "no limit".
std::uint64_t to_limit(nb::handle bytes, const char* what) {
  const bool is_large = PyIndex_Check(bytes.ptr()) && nb::int_(bytes) > nb::int_(INT64_MAX);
  if (is_large && nb::int_(bytes) <= nb::int_(UINT64_MAX)) return nb::cast<std::uint64_t>(nb::int_(bytes));
  return from_python<std::uint64_t>(bytes, what);
}

template <auto Setter>
void set_flag(const MemoryPoolAttributes& self, Truth value) {
  (self.*Setter)(value);
}

template <Literal Name, auto Reset>
void reset_mark(const MemoryPoolAttributes& self, const Typed<"int">& value) {
  if (!value.equal(nb::int_(0)))
    throw nb::attribute_error(concat(Name.text, " may only be set to zero, not to ", repr_of(value)).c_str());
  (self.*Reset)();
}

void bind_attributes(nb::module_& module) {
  using Attributes = MemoryPoolAttributes;
  bind_class<Attributes>(module, "_MemPoolAttributes", "A pool's settings and use, read from the driver each time.",
                         "get it from a memory resource's `attributes`")
      .def_prop_rw("reuse_follow_event_dependencies", &Attributes::reuse_follow_event_dependencies,
                   set_flag<&Attributes::set_reuse_follow_event_dependencies>, nb::for_setter("value"_a.none()),
                   "Whether memory freed on another stream is reused where an event orders the two.")
      .def_prop_rw("reuse_allow_opportunistic", &Attributes::reuse_allow_opportunistic,
                   set_flag<&Attributes::set_reuse_allow_opportunistic>, nb::for_setter("value"_a.none()),
                   "Whether it is reused where the free has already happened.")
      .def_prop_rw("reuse_allow_internal_dependencies", &Attributes::reuse_allow_internal_dependencies,
                   set_flag<&Attributes::set_reuse_allow_internal_dependencies>, nb::for_setter("value"_a.none()),
                   "Whether the driver may order two streams in order to reuse it.")
      .def_prop_rw(
          "release_threshold", &Attributes::release_threshold,
          [](const Attributes& self, const Typed<"int">& bytes) {
            self.set_release_threshold(to_limit(bytes, "release_threshold"));
          },
          "The unused bytes that it keeps at a synchronisation.")
      .def_prop_ro("reserved_mem_current", &Attributes::reserved_mem_current,
                   "The bytes that it has taken from the system.")
      .def_prop_rw("reserved_mem_high", &Attributes::reserved_mem_high,
                   reset_mark<"reserved_mem_high", &Attributes::reset_reserved_mem_high>,
                   nb::for_setter("value"_a.none()), "The most that it has taken. Set it to 0 to start afresh.")
      .def_prop_ro("used_mem_current", &Attributes::used_mem_current, "The bytes now in buffers.")
      .def_prop_rw("used_mem_high", &Attributes::used_mem_high,
                   reset_mark<"used_mem_high", &Attributes::reset_used_mem_high>, nb::for_setter("value"_a.none()),
                   "The most that has been in buffers. Set it to 0 to start afresh.")
      .def("__repr__", describe_attributes);
}

}  // namespace

std::string describe_attributes(nb::handle self) {
  std::vector<std::string> fields;
  for (const nb::handle name : nb::steal(PyObject_Dir(self.ptr()))) {
    const std::string text = str_of(name);
    if (text[0] != '_') fields.push_back(concat(text, "=", repr_of(self.attr(name))));
  }
  return concat(class_name(self), "(", join(fields), ")");
}

void bind_pools(nb::module_& module) {
  bind_attributes(module);
  nb::class_<MemoryPool, MemoryResource> pool(module, "_MemPool",
                                              "A resource over one of the driver's stream-ordered pools.");
  def_with(pool);
  pool.def("__repr__", describe_pool)
      .def("close", &MemoryPool::close, "Let go of the pool, which lasts until its last buffer goes.")
      .def(
          "trim",
          [](const MemoryPool& self, const Typed<"int">& bytes) { self.trim(to_limit(bytes, "min_bytes_to_keep")); },
          "min_bytes_to_keep"_a = 0,
          "Give unused memory back to the system. A free counts once its stream has been waited for.")
      .def_prop_ro("is_closed", &MemoryPool::is_closed, "Whether close() has been called.")
      .def_prop_ro("attributes", attributes_of, "Its settings and use.")
      .def_prop_ro("handle", handle_of_pool, "The CUmemoryPool.")
      .def_prop_ro("is_handle_owned", &MemoryPool::is_handle_owned,
                   "Whether the pool is its own, rather than the driver's current one.")
      .def_prop_ro("is_ipc_enabled", &MemoryPool::is_ipc_enabled, "Whether the pool is shared between processes.")
      .def_prop_ro("is_mapped", &MemoryPool::is_mapped,
                   "Whether the pool is another process's. It then imports buffers, and cannot allocate.");

  nb::class_<DeviceMemoryResource, MemoryPool>(
      module, "DeviceMemoryResource", "A pool of one GPU's memory: its current one, or with `options` a new one.")
      .def("__init__", &init_pool<DeviceMemoryResource, DeviceMemoryResourceOptions, Device>, "device_id"_a.none(),
           "options"_a = nb::none())
      .def_prop_rw("peer_accessible_by", peers_of, set_peers,
                   "The other GPUs that may use its buffers, as a live set. It takes devices and their numbers.")
      .def("_peers", [](const DeviceMemoryResource& self) { return to_tuple(self.peer_accessible_by()); });

  nb::class_<PinnedMemoryResource, MemoryPool>(
      module, "PinnedMemoryResource",
      "A pool of page-locked host memory: the current one, or with `options` a new one.")
      .def("__init__", &init_pool<PinnedMemoryResource, PinnedMemoryResourceOptions>, "options"_a = nb::none())
      .def_prop_ro("numa_id", &PinnedMemoryResource::numa_id, "Its NUMA node, or -1 where the system chooses.");

  nb::class_<ManagedMemoryResource, MemoryPool> managed(
      module, "ManagedMemoryResource",
      "A pool of memory that moves between the host and GPUs: the current one, or with `options` a new one.");
  forbid_pickling(managed, "managed memory cannot be shared between processes");
  managed.def("__init__", init_managed_pool, "options"_a = nb::none())
      .def_prop_ro("preferred_location", describe_preference,
                   "None, or where its memory is kept by choice, as (type, number).");
}

}  // namespace cupola::python
