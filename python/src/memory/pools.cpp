#include "memory/pools.hpp"
#include "binding/classes.hpp"

#include <climits>

namespace cupola::python {
namespace {

constinit Lazy device_options_type("cupola.core._memory", "DeviceMemoryResourceOptions");
constinit Lazy pinned_options_type("cupola.core._memory", "PinnedMemoryResourceOptions");
constinit Lazy managed_options_type("cupola.core._memory", "ManagedMemoryResourceOptions");
constinit Lazy location_type("cupola.core.typing", "ManagedMemoryLocationType");
constinit Lazy peer_set_type("cupola.core._memory_sets", "PeerAccessibleBySetProxy");

void init_device_pool(nb::handle self, nb::handle device, nb::handle options) {
  const nb::object given = to_options(options, device_options_type);
  if (given.is_none()) return void(install(self, std::make_shared<DeviceMemoryResource>(to_device(device))));
  const DeviceMemoryResourceOptions chosen{flag(given, "ipc_enabled"), to_size(given.attr("max_size"), "max_size")};
  start_sharing(install(self, std::make_shared<DeviceMemoryResource>(to_device(device), chosen)));
}

void init_pinned_pool(nb::handle self, nb::handle options) {
  const nb::object given = to_options(options, pinned_options_type);
  if (given.is_none()) return void(install(self, std::make_shared<PinnedMemoryResource>()));
  PinnedMemoryResourceOptions chosen{flag(given, "ipc_enabled"), to_size(given.attr("max_size"), "max_size")};
  if (const nb::object node = given.attr("numa_id"); !node.is_none()) {
    chosen.numa_id = static_cast<int>(to_integer(node, "numa_id", INT_MIN, INT_MAX));
  }
  start_sharing(install(self, std::make_shared<PinnedMemoryResource>(chosen)));
}

std::optional<Location> preferred_location(nb::handle number, nb::handle type) {
  const int id = number.is_none() ? 0 : static_cast<int>(to_integer(number, "preferred_location", INT_MIN, INT_MAX));
  const auto refuse = [&](const char* wanted) {
    return ValueError(concat("preferred_location must be ", wanted, " when preferred_location_type is ",
                             nb::str(type).c_str(), ", not ", nb::repr(number).c_str()));
  };
  if (type.is_none()) {
    if (number.is_none()) return std::nullopt;
    if (id < -1) throw refuse("a device ordinal (>= 0), -1 for the host, or None");
    return id == -1 ? Location(Host{}) : Location(Device(id));
  }
  if (type.equal(nb::str("device"))) {
    if (number.is_none() || id < 0) throw refuse("a device ordinal (>= 0)");
    return Device(id);
  }
  if (type.equal(nb::str("host"))) {
    if (!number.is_none()) throw refuse("None");
    return Host{};
  }
  if (!type.equal(nb::str("host_numa"))) {
    throw ValueError(concat("preferred_location_type must be one of 'device', 'host', 'host_numa' and None, not ",
                            nb::repr(type).c_str()));
  }
  if (id < 0) throw refuse("a NUMA node ID (>= 0) or None");
  return Host{number.is_none() ? std::max(Device::current().properties().host_numa_id(), 0) : id};
}

void init_managed_pool(nb::handle self, nb::handle options) {
  const nb::object given = to_options(options, managed_options_type);
  if (given.is_none()) return void(install(self, std::make_shared<ManagedMemoryResource>()));
  const ManagedMemoryResourceOptions chosen{
      preferred_location(given.attr("preferred_location"), given.attr("preferred_location_type"))};
  install(self, std::make_shared<ManagedMemoryResource>(chosen));
}

nb::object describe_preference(nb::handle self) {
  const std::optional<Location>& location = native<ManagedMemoryResource>(self).preferred_location();
  if (!location) return nb::none();
  if (location->type == Location::host) return nb::make_tuple(location_type.get()("host"), nb::none());
  return nb::make_tuple(location_type.get()(location->type == Location::device ? "device" : "host_numa"), location->id);
}

void set_peers(nb::handle self, nb::handle devices) {
  std::vector<Device> peers;
  for (const nb::handle device : devices) peers.push_back(to_device(device));
  native<DeviceMemoryResource>(self).set_peer_accessible_by(peers);
}

void bind_attributes(nb::module_& module) {
  using Attributes = MemoryPoolAttributes;
  nb::class_<Attributes> type(module, "_MemPoolAttributes", nb::is_weak_referenceable(),
                              "A pool's settings and use, read from the driver each time.");
  forbid_construction(type, "get it from a memory resource's `attributes`");
  type.def_prop_ro("reuse_follow_event_dependencies", &Attributes::reuse_follow_event_dependencies,
                   "Whether memory freed on another stream is reused where an event orders the two.")
      .def_prop_ro("reuse_allow_opportunistic", &Attributes::reuse_allow_opportunistic,
                   "Whether it is reused where the free has already happened.")
      .def_prop_ro("reuse_allow_internal_dependencies", &Attributes::reuse_allow_internal_dependencies,
                   "Whether the driver may order two streams in order to reuse it.")
      .def_prop_ro("release_threshold", &Attributes::release_threshold,
                   "The unused bytes that it keeps at a synchronisation.")
      .def_prop_ro("reserved_mem_current", &Attributes::reserved_mem_current,
                   "The bytes that it has taken from the system.")
      .def_prop_ro("reserved_mem_high", &Attributes::reserved_mem_high, "The most that it has taken.")
      .def_prop_ro("used_mem_current", &Attributes::used_mem_current, "The bytes now in buffers.")
      .def_prop_ro("used_mem_high", &Attributes::used_mem_high, "The most that has been in buffers.")
      .def("__repr__", describe_attributes);
}

std::string describe_pool(nb::handle self) {
  const MemoryPool& pool = native<MemoryPool>(self);
  const void* handle = pool.handle();
  return concat("<", class_name(self), pool.is_closed() ? " closed" : concat(" handle=", handle), ">");
}

}  // namespace

std::string describe_attributes(nb::handle self) {
  std::vector<std::string> fields;
  for (const nb::handle name : nb::steal(PyObject_Dir(self.ptr()))) {
    const std::string text = nb::str(name).c_str();
    if (text[0] != '_') fields.push_back(concat(text, "=", nb::repr(self.attr(name)).c_str()));
  }
  return concat(class_name(self), "(", join(fields), ")");
}

void def_with(nb::handle type) {
  nb::borrow<nb::class_<Resource>>(type)
      .def(
          "__enter__", [](nb::handle self) { return nb::borrow(self); }, nb::sig("def __enter__(self) -> typing.Self"))
      .def("__exit__", [](nb::handle self, const nb::args&) { self.attr("close")(); });
}

void bind_pools(nb::module_& module) {
  bind_attributes(module);
  nb::class_<Pool, Resource> pool(module, "_MemPool", "A resource over one of the driver's stream-ordered pools.");
  def_resource(pool, false);
  def_with(pool);
  pool.def("__repr__", describe_pool)
      .def(
          "close",
          [](nb::handle self) {
            native<MemoryPool>(self).close();
            nb::inst_ptr<Resource>(self)->shareable.reset();
          },
          "Let go of the pool, which lasts until its last buffer goes.")
      .def_prop_ro(
          "is_closed", [](nb::handle self) { return native<MemoryPool>(self).is_closed(); },
          "Whether close() has been called.")
      .def_prop_ro(
          "attributes",
          [](nb::handle self) {
            const MemoryPool& own = native<MemoryPool>(self);
            return the_same(own.attributes(), reinterpret_cast<std::uintptr_t>(own.share().get()));
          },
          "Its settings and use.")
      .def_prop_ro(
          "handle",
          [](nb::handle self) {
            return driver_handle<"CUmemoryPool">(reinterpret_cast<std::uintptr_t>(native<MemoryPool>(self).handle()));
          },
          "The CUmemoryPool.")
      .def_prop_ro(
          "is_handle_owned", [](nb::handle self) { return native<MemoryPool>(self).is_handle_owned(); },
          "Whether the pool is its own, rather than the driver's current one.")
      .def_prop_ro(
          "is_ipc_enabled", [](nb::handle self) { return native<MemoryPool>(self).is_ipc_enabled(); },
          "Whether the pool is shared between processes.")
      .def_prop_ro(
          "is_mapped", [](nb::handle self) { return native<MemoryPool>(self).is_mapped(); },
          "Whether the pool is another process's. It then imports buffers, and cannot allocate.");

  nb::class_<DevicePool, Pool>(module, "DeviceMemoryResource",
                               "A pool of one GPU's memory: its current one, or with `options` a new one.")
      .def("__init__", init_device_pool, "device_id"_a.none(), "options"_a = nb::none())
      .def_prop_rw(
          "peer_accessible_by",
          [](nb::handle self) {
            native<MemoryPool>(self).share();
            return peer_set_type.get()(self);
          },
          set_peers, "The other GPUs that may use its buffers, as a live set. It takes devices and their numbers.")
      .def("_peers", [](nb::handle self) {
        nb::typed<nb::list, Device> peers;
        for (const Device& peer : native<DeviceMemoryResource>(self).peer_accessible_by())
          peers.append(to_python(peer));
        return peers;
      });

  nb::class_<PinnedPool, Pool>(module, "PinnedMemoryResource",
                               "A pool of page-locked host memory: the current one, or with `options` a new one.")
      .def("__init__", init_pinned_pool, "options"_a = nb::none())
      .def_prop_ro(
          "numa_id", [](nb::handle self) { return native<PinnedMemoryResource>(self).numa_id(); },
          "Its NUMA node, or -1 where the system chooses.");

  nb::class_<ManagedPool, Pool> managed(
      module, "ManagedMemoryResource",
      "A pool of memory that moves between the host and GPUs: the current one, or with `options` a new one.");
  forbid_pickling(managed, "managed memory cannot be shared between processes");
  managed.def("__init__", init_managed_pool, "options"_a = nb::none())
      .def_prop_ro("preferred_location", describe_preference,
                   "None, or where its memory is kept by choice, as (type, number).");
}

}  // namespace cupola::python
