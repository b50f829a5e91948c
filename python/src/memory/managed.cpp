#include "cupola/memory/managed.hpp"

#include "memory/memory.hpp"

namespace cupola::python {
namespace {

constinit Lazy accessed_by_type("cupola.core._memory_sets", "AccessedBySetProxy");

/// cuda.core raises ValueError for None, and TypeError for any other object.
void require_location(bool is_given) {
  if (!is_given) throw ValueError("a location is required: give a Device or a Host");
}

template <auto Method>
void with_location(const ManagedBuffer& self, const std::optional<Location>& location, const Stream& stream) {
  require_location(location.has_value());
  (self.*Method)(*location, stream);
}

template <auto Batch>
void with_locations(
    const Stream& stream, const Buffers& buffers,
    const Typed<"Device | cupola.core._host.Host | collections.abc.Sequence[Device | cupola.core._host.Host]">&
        locations) {
  require_location(!locations.is_none());
  Batch(stream, buffers, one_or_each<Location>(locations, buffers.size(), "locations"));
}

Typed<"cupola.core._memory_sets.AccessedBySetProxy"> accessed_by(nb::handle self) {
  expect<Buffer>(self, "self").share();
  return accessed_by_type.get()(self);
}

void set_accessed_by(const ManagedBuffer& self, const nb::typed<nb::iterable, Location>& locations) {
  self.set_accessed_by(from_python<std::vector<Location>>(locations, "accessed_by"));
}

}  // namespace

void bind_managed(nb::module_& module) {
  nb::class_<ManagedBuffer, Buffer> type(module, "ManagedBuffer", nb::dynamic_attr(),
                                         "A buffer of managed memory, with advice on where its pages should be.");
  forbid_construction(type, "use ManagedMemoryResource.allocate or ManagedBuffer.from_handle");
  type.def_prop_rw(
          "read_mostly", &ManagedBuffer::read_mostly,
          [](const ManagedBuffer& self, Truth value) { self.set_read_mostly(value); }, nb::for_setter("value"_a.none()),
          "Whether each processor that reads it gets a copy of its own.")
      .def_prop_ro("last_prefetch_location", &ManagedBuffer::last_prefetch_location,
                   "Where the latest prefetch asked it to go, or None if its pages differ in that.")
      .def_prop_rw("preferred_location", &ManagedBuffer::preferred_location, &ManagedBuffer::set_preferred_location,
                   "The Device or Host where its pages stay by choice, or None.")
      .def_prop_rw("accessed_by", accessed_by, set_accessed_by,
                   "Who keeps it mapped wherever its pages are, as a live set of Devices and Host().")
      .def("_accessed_by", [](const ManagedBuffer& self) { return to_tuple(self.accessed_by()); })
      .def("prefetch", with_location<&ManagedBuffer::prefetch>, "location"_a, nb::kw_only(), "stream"_a,
           "Queue a move of its pages to a Device or a Host.")
      .def("discard", &ManagedBuffer::discard, nb::kw_only(), "stream"_a,
           "Queue dropping its contents, so that its pages need not be moved. It needs a CUDA 13 driver.")
      .def("discard_prefetch", with_location<&ManagedBuffer::discard_prefetch>, "location"_a, nb::kw_only(), "stream"_a,
           "Queue a discard, then a prefetch.");

  module
      .def("prefetch_batch", with_locations<prefetch_batch>, "stream"_a, "buffers"_a, "locations"_a.none(),
           "Queue a move of managed buffers. `locations` is one for all, or one for each.")
      .def("discard_prefetch_batch", with_locations<discard_prefetch_batch>, "stream"_a, "buffers"_a,
           "locations"_a.none(), "Queue a discard of managed buffers, then a prefetch.")
      .def(
          "discard_batch", [](const Stream& stream, const Buffers& buffers) { discard_batch(stream, buffers); },
          "stream"_a, "buffers"_a, "Queue dropping the contents of managed buffers. It needs a CUDA 13 driver.");
}

}  // namespace cupola::python
