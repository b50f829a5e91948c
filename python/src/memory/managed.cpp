#include "cupola/memory/managed.hpp"

#include "binding/classes.hpp"
#include "memory/memory.hpp"

namespace cupola::python {
namespace {

constinit Lazy accessed_by_type("cupola.core._memory_sets", "AccessedBySetProxy");

/// Where there is no leaving one out, None is simply the wrong type.
std::vector<Location> to_locations(nb::handle each) {
  std::vector<Location> locations;
  for (const nb::handle item : each) {
    if (item.is_none()) throw TypeError("a location must be a Device or a Host, not None");
    locations.push_back(to_location(item));
  }
  return locations;
}

template <auto Batch>
void batch_with_locations(const char* name, nb::module_& module, const char* doc) {
  module.def(
      name,
      [name](nb::handle stream, nb::handle buffers, nb::handle locations) {
        const std::vector<Buffer> batch = to_buffers(buffers, name, "buffers");
        if (!PySequence_Check(locations.ptr()))
          return Batch(to_stream(stream), batch, std::vector{to_location(locations)});
        if (nb::len(locations) != batch.size()) {
          throw ValueError(concat(name, ": locations has length ", nb::len(locations), ", but there are ", batch.size(),
                                  " buffers"));
        }
        Batch(to_stream(stream), batch, to_locations(locations));
      },
      "stream"_a.none(), "buffers"_a.none(), "locations"_a.none(), doc);
}

}  // namespace

void bind_managed(nb::module_& module) {
  nb::class_<ManagedBuffer, Buffer> type(module, "ManagedBuffer", nb::dynamic_attr(),
                                         "A buffer of managed memory, with advice on where its pages should be.");
  forbid_construction(type, "use ManagedMemoryResource.allocate or ManagedBuffer.from_handle");
  def_class_method(
      type, "from_handle",
      [](nb::handle cls, nb::handle pointer, nb::handle size, nb::handle resource, nb::handle owner,
         nb::handle stream) {
        return instance_in(cls, ManagedBuffer(buffer_from_handle(pointer, size, resource, owner, stream)));
      },
      "ptr"_a.none(), "size"_a, "mr"_a = nb::none(), "owner"_a = nb::none(), nb::kw_only(), "stream"_a = nb::none(),
      "Wrap managed memory, as Buffer.from_handle does any.");
  type.def_prop_rw(
          "read_mostly", &ManagedBuffer::read_mostly,
          [](const ManagedBuffer& self, Truth value) { self.set_read_mostly(value); }, nb::for_setter("value"_a.none()),
          "Whether each processor that reads it gets a copy of its own.")
      .def_prop_rw(
          "preferred_location",
          [](const ManagedBuffer& self) {
            const std::optional<Location> location = self.preferred_location();
            return location ? to_python(*location) : nb::none();
          },
          [](const ManagedBuffer& self, nb::handle location) {
            self.set_preferred_location(location.is_none() ? std::nullopt : std::optional(to_location(location)));
          },
          nb::for_setter(nb::arg("location").none()), "The Device or Host where its pages stay by choice, or None.")
      .def_prop_rw(
          "accessed_by",
          [](nb::handle self) {
            to_buffer(self, "self").share();
            return accessed_by_type.get()(self);
          },
          [](const ManagedBuffer& self, nb::handle locations) { self.set_accessed_by(to_locations(locations)); },
          "Who keeps it mapped wherever its pages are, as a live set of Devices and Host().")
      .def("_accessed_by",
           [](const ManagedBuffer& self) {
             nb::typed<nb::list, nb::object> locations;
             for (const Location& location : self.accessed_by()) locations.append(to_python(location));
             return locations;
           })
      .def(
          "prefetch",
          [](const ManagedBuffer& self, nb::handle location, nb::handle stream) {
            self.prefetch(to_location(location), to_stream(stream));
          },
          "location"_a.none(), nb::kw_only(), "stream"_a.none(), "Queue a move of its pages to a Device or a Host.")
      .def(
          "discard", [](const ManagedBuffer& self, nb::handle stream) { self.discard(to_stream(stream)); },
          nb::kw_only(), "stream"_a.none(),
          "Queue dropping its contents, so that its pages need not be moved. It needs a CUDA 13 driver.")
      .def(
          "discard_prefetch",
          [](const ManagedBuffer& self, nb::handle location, nb::handle stream) {
            self.discard_prefetch(to_location(location), to_stream(stream));
          },
          "location"_a.none(), nb::kw_only(), "stream"_a.none(), "Queue a discard, then a prefetch.");

  batch_with_locations<prefetch_batch>("prefetch_batch", module,
                                       "Queue a move of managed buffers. `locations` is one for all, or one for each.");
  batch_with_locations<discard_prefetch_batch>("discard_prefetch_batch", module,
                                               "Queue a discard of managed buffers, then a prefetch.");
  module.def(
      "discard_batch",
      [](nb::handle stream, nb::handle buffers) {
        discard_batch(to_stream(stream), to_buffers(buffers, "discard_batch", "buffers"));
      },
      "stream"_a.none(), "buffers"_a.none(),
      "Queue dropping the contents of managed buffers. It needs a CUDA 13 driver.");
}

}  // namespace cupola::python
