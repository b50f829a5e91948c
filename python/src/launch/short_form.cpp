// cupola.kernel(source, name)[grid, block](*args)

#include <nanobind/stl/filesystem.h>

#include <climits>

#include "compiler/options.hpp"
#include "cupola/launch/compile_kernel.hpp"
#include "launch/launch.hpp"

namespace cupola::python {
namespace {

/// What `kernel[grid, block]` gives is a plain CPython function, for the same reason as `launch`. Its `self` is a tuple
/// of the kernel, the config and the stream or None, so that the garbage collector sees the stream.
PyObject* call_launcher(PyObject* self, PyObject* const* args, Py_ssize_t count, PyObject* names) {
  return guarded([&] {
    LaunchConfig config = *nb::inst_ptr<LaunchConfig>(PyTuple_GET_ITEM(self, 1));
    nb::handle stream = PyTuple_GET_ITEM(self, 2);
    for (Py_ssize_t i = 0; names && i < PyTuple_GET_SIZE(names); ++i) {
      const nb::handle name = PyTuple_GET_ITEM(names, i);
      const auto is = [&](const char* keyword) { return PyUnicode_CompareWithASCIIString(name.ptr(), keyword) == 0; };
      const nb::handle value = args[count + i];
      if (is("shmem_size")) {
        config.shmem_size = from_python<SharedMemorySize>(value, "")->value_or(0);
      } else if (!is("stream")) {
        throw TypeError(
            concat("a kernel's arguments go by position, and the only keywords are stream and shmem_size, not ",
                   str_of(name)));
      } else if (!value.is_none()) {
        stream = value;
      }
    }
    launch_objects(from_python<std::optional<Stream>>(stream, "stream"), config,
                   expect<Kernel>(PyTuple_GET_ITEM(self, 0), "self"), {args, args + count});
    return nb::none();
  });
}

PyMethodDef launcher_method{"launch", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_launcher)),
                            METH_FASTCALL | METH_KEYWORDS, "Launch the kernel with these arguments."};

/// CUDA C++ puts the shared memory first and Numba the stream, so they go by type. Both write 0 for "none".
void read_size_or_stream(nb::handle item, LaunchConfig& config, nb::handle& stream) {
  if (item.is_none()) return;
  const bool is_size = PyIndex_Check(item.ptr()) && !nb::hasattr(item, "__cuda_stream__");
  if (is_size && nb::int_(item).equal(nb::int_(0))) return;
  // A stream's address is an integer too, as in `k[grid, block, stream.handle]`, but far above any size.
  if (is_size && nb::int_(item) > nb::int_(INT_MAX)) {
    throw TypeError(concat(repr_of(item),
                           " is too large for a shared-memory size; if it is a stream's address, "
                           "pass the stream itself, or Stream.from_handle(address)"));
  }
  if (is_size ? config.shmem_size != 0 : !stream.is_none()) {
    throw TypeError(
        "a launch takes one shared-memory size and one stream; Stream.from_handle wraps a stream's address");
  }
  if (is_size) config.shmem_size = from_python<unsigned>(item, "shmem_size");
  if (!is_size) stream = item;
}

Typed<"collections.abc.Callable[..., None]"> make_launcher(nb::handle_t<Kernel> kernel,
                                                           const Typed<"cupola._types.LaunchKey">& key) {
  PyObject* only = key.ptr();
  std::span<PyObject* const> items(&only, 1);
  if (PyTuple_Check(only)) items = {&PyTuple_GET_ITEM(only, 0), nb::len(key)};
  const LaunchConfig* whole = items.empty() ? nullptr : instance_of<LaunchConfig>(items[0]);
  if (!whole && (items.size() < 2 || items.size() > 4)) {
    throw TypeError("index a kernel with [grid, block] or [config], then if wanted a stream and a shared-memory size");
  }
  LaunchConfig config =
      whole ? *whole
            : LaunchConfig{.grid = from_python<Dim3>(items[0], "grid"), .block = from_python<Dim3>(items[1], "block")};
  nb::handle stream = Py_None;
  for (const nb::handle item : items.subspan(whole ? 1 : 2)) read_size_or_stream(item, config, stream);
  return checked(PyCFunction_New(&launcher_method, nb::make_tuple(kernel, instance_in({}, config), stream).ptr()));
}

/// Source code that does anything has a space or a line break in it, and does not end like a file's name.
bool names_a_file(std::string_view text) {
  const bool has_suffix = text.ends_with(".cu") || text.ends_with(".cuh");
  return text.find_first_of("\n{;") == std::string_view::npos &&
         (has_suffix || (!text.empty() && text.find(' ') == std::string_view::npos));
}

Kernel compile_kernel(const Typed<"str | bytes | os.PathLike[str]">& source, const std::string& name, const Device& gpu,
                      const nb::kwargs& options) {
  const ProgramOptions chosen = from_python<ProgramOptions>(options, "options");
  if (std::string text; nb::try_cast(source, text) && !names_a_file(text))
    return kernel(gpu, std::move(text), name, chosen);
  if (PyBytes_Check(source.ptr())) return kernel(gpu, {PyBytes_AS_STRING(source.ptr()), nb::len(source)}, name, chosen);
  if (std::filesystem::path path; nb::try_cast(source, path)) return kernel_from_file(gpu, path, name, chosen);
  refuse_type(source, "source_or_path", "CUDA C++ or the path of a file");
}

}  // namespace

void bind_short_form(nb::module_& module) {
  extend<Kernel>()
      .def("__getitem__", make_launcher,
           "`kernel[grid, block](*args)` launches. A stream and a shared-memory size may follow `block`, and a\n"
           "LaunchConfig may stand for `grid, block`. With no stream it runs on its arrays' current one.")
      .def("__call__", [](const Kernel& self, const nb::args&, const nb::kwargs&) {
        throw TypeError(concat("give the launch its shape first: ", self.name(), "[grid, block](*args)"));
      });
  module.def(
      "kernel", compile_kernel, "source_or_path"_a, "name"_a, nb::kw_only(), "device"_a = nb::none(), "options"_a,
      "Compile CUDA C++ for `device`, by default the current GPU, and return the kernel `name`.\n\n"
      "`name` may be an instance of a template, such as 'saxpy<float>'. `options` are the fields of ProgramOptions.");
}

}  // namespace cupola::python
