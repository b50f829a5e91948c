#include "cupola/io/cufile.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "cupola/io/cufile_objects.hpp"
#include "io/io.hpp"

namespace cupola::python {
namespace {

namespace cufile = io::cufile;

Typed<"int | bool | str"> get_parameter(const std::string& name) {
  const cufile::Value value = cufile::get(name);
  if (const auto* text = std::get_if<std::string>(&value)) return nb::cast(Utf8{*text});
  if (const auto* flag = std::get_if<bool>(&value)) return nb::cast(*flag);
  return nb::cast(std::get<std::uint64_t>(value));
}

void set_parameter(const std::string& name, const Typed<"int | bool | str | os.PathLike[str]">& value) {
  if (PyBool_Check(value.ptr())) return cufile::set(name, value.ptr() == Py_True);
  if (!PyIndex_Check(value.ptr())) return cufile::set(name, from_python<FilePath>(value, name.c_str()).string());
  std::uint64_t number = 0;
  if (!nb::try_cast(value, number)) {
    const cufile::Limits range = cufile::limits(name);
    throw ValueError(concat(name, " must be from ", range.lowest, " to ", range.highest, ", not ", str_of(value)));
  }
  cufile::set(name, number);
}

void bind_functions(nb::module_& module) {
  module
      .def(
          "cufile_version", [] { return std::tuple(cufile::version().major, cufile::version().minor); },
          "The library's major and minor version. It loads cuFile but does not open it.")
      .def("cufile_open", cufile::open,
           "Open cuFile, or count one more use. It raises where cuFile would crash or hang.")
      .def("cufile_close", cufile::close, "Undo one `open`. It refuses to take cuFile away from a File.")
      .def("cufile_use_count", cufile::use_count, "How many opens have not been closed, whoever made them.")
      .def("cufile_parameter_names", cufile::parameter_names, "The names of the parameters.")
      .def("cufile_get", get_parameter, "name"_a,
           "The value in force, or the one that the next open will use. It is always safe to set again.")
      .def("cufile_set", set_parameter, "name"_a, "value"_a, "Set a parameter for the next open.")
      .def(
          "cufile_limits",
          [](const std::string& name) {
            const cufile::Limits range = cufile::limits(name);
            return std::tuple(range.lowest, range.highest, range.step);
          },
          "name"_a, "The lowest and highest value of a numeric parameter, and what it must be a multiple of.")
      .def(
          "cufile_bar_size", [](const Device& device) { return cufile::bar_size(device.id()); },
          "device"_a = nb::none(), "The size of a GPU's BAR in bytes. A 0 says nothing about support.")
      .def("cufile_start_statistics", cufile::start_statistics, "level"_a = 1,
           "Start counting, at a level from 1 to 3.")
      .def("cufile_stop_statistics", cufile::stop_statistics, "Stop counting, and keep the counts.")
      .def("cufile_reset_statistics", cufile::reset_statistics, "Set the counts to 0.")
      .def("cufile_statistics", cufile::statistics, "What cuFile has counted.");
  nb::class_<cufile::Statistics>(module, "CuFileStatistics", "What cuFile has counted.")
      .def_ro("totals", &cufile::Statistics::totals, "Numbers by cuFile's names for them, such as \"read_bytes\".")
      .def_ro("read_sizes", &cufile::Statistics::read_sizes, "From level 2: reads by powers of two of KiB.")
      .def_ro("write_sizes", &cufile::Statistics::write_sizes, "From level 2: writes by powers of two of KiB.")
      .def_ro("gpus", &cufile::Statistics::gpus, "At level 3: the numbers of each GPU.");
}

template <bool write>
void def_moves(nb::class_<cufile::FileHandle>& type, const char* name, const char* queued_name) {
  type.def(
          name,
          [](const cufile::FileHandle& self, const Array& memory, std::uint64_t offset) {
            const Buffer bytes = to_file_memory(memory, !write);
            return write ? self.write(bytes, offset) : self.read(bytes, offset);
          },
          "memory"_a, "offset"_a = 0, "Move all of `memory`. Gives the bytes moved, fewer only at the end of a file.")
      .def(
          queued_name,
          [](const cufile::FileHandle& self, const Array& memory, std::uint64_t offset, const Stream& stream) {
            const Buffer bytes = to_file_memory(memory, !write);
            return write ? self.write(bytes, offset, stream) : self.read(bytes, offset, stream);
          },
          "memory"_a, "offset"_a = 0, nb::kw_only(), "stream"_a, "Move all of `memory` in a stream's order.");
}

using Requests = Typed<"collections.abc.Iterable[tuple[CuFileHandle, cupola._types.Array, int]]">;

void make_batch(cufile::Batch* self, const Requests& reads, const Requests& writes) {
  std::vector<cufile::Batch::Request> requests;
  for (const bool write : {false, true}) {
    for (const nb::handle item : write ? writes : reads) {
      const cufile::FileHandle* file = nb::len(item) == 3 ? instance_of<cufile::FileHandle>(item[0]) : nullptr;
      if (!file) throw TypeError("each request must be a FileHandle, memory and an offset in the file");
      requests.push_back({*file, to_file_memory(from_python<Array>(item[1], "memory"), !write),
                          from_python<std::uint64_t>(item[2], "offset"), write});
    }
  }
  new (self) cufile::Batch(std::move(requests));
}

void bind_objects(nb::module_& module) {
  nb::class_<cufile::StreamOperation>(module, "CuFileStreamOperation", "A queued read or write. Dropping it waits.")
      .def("wait", &cufile::StreamOperation::wait, "Wait, and give the bytes moved.");

  nb::class_<cufile::FileHandle> file(module, "CuFileHandle", "A file registered with cuFile.");
  file.def(nb::init<int>(), "descriptor"_a, "Register a copy of a descriptor, which needs O_DIRECT to go directly.")
      .def_prop_ro(
          "handle", [](const cufile::FileHandle& self) { return reinterpret_cast<std::uintptr_t>(self.handle()); },
          "The CUfileHandle_t, for cupola.bindings.cufile.");
  def_moves<false>(file, "read", "enqueue_read");
  def_moves<true>(file, "write", "enqueue_write");
  def_closing(file);

  nb::class_<cufile::Registration> registration(module, "CuFileRegistration", "Keeps memory pinned for cuFile.");
  registration.def(
      "__init__",
      [](cufile::Registration* self, const Array& memory) {
        new (self) cufile::Registration(to_file_memory(memory, false));
      },
      "memory"_a);
  def_closing(registration);

  nb::class_<cufile::Batch> batch(module, "CuFileBatch", "Reads and writes that cuFile starts together.");
  batch
      .def("__init__", make_batch, "reads"_a = nb::tuple(), "writes"_a = nb::tuple(),
           "Start them. Each is a FileHandle, memory and an offset in the file.")
      .def("wait", &cufile::Batch::wait, "Wait, and give the bytes that each moved: the reads, then the writes.")
      .def("cancel", &cufile::Batch::cancel, "Ask cuFile to drop those that have not started.");
  def_closing(batch);
}

}  // namespace

void bind_cufile(nb::module_& module) {
  bind_functions(module);
  bind_objects(module);
}

}  // namespace cupola::python
