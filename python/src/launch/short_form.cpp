// cupola.kernel(source, name)[grid, block](*args)

#include <nanobind/stl/filesystem.h>
#include <structmember.h>

#include <climits>

#include "compiler/options.hpp"
#include "cupola/launch/compile_kernel.hpp"
#include "launch/launch.hpp"
#include "runtime/runtime.hpp"

namespace cupola::python {
namespace {

/// What `kernel[grid, block]` gives. It is a plain CPython type because nanobind's instances cannot be vectorcalled.
struct Launcher {
  PyObject_HEAD vectorcallfunc call;
  PyObject* kernel;
  /// Null where the arguments choose.
  PyObject* stream;
  LaunchConfig config;
};

PyTypeObject* launcher_type = nullptr;

PyObject* call_launcher(PyObject* object, PyObject* const* args, std::size_t flags, PyObject* names) {
  try {
    const auto& self = *reinterpret_cast<Launcher*>(object);
    const auto count = static_cast<std::size_t>(PyVectorcall_NARGS(flags));
    LaunchConfig config = self.config;
    nb::handle stream = self.stream;
    for (Py_ssize_t i = 0; names && i < PyTuple_GET_SIZE(names); ++i) {
      const nb::handle name = PyTuple_GET_ITEM(names, i);
      const nb::handle value = args[count + i];
      if (PyUnicode_CompareWithASCIIString(name.ptr(), "stream") == 0) {
        if (!value.is_none()) stream = value;
      } else if (PyUnicode_CompareWithASCIIString(name.ptr(), "shmem_size") == 0) {
        config.shmem_size = to_shmem_size(value);
      } else {
        throw TypeError(
            concat("a kernel's arguments go by position, and the only keywords are stream and shmem_size, not ",
                   nb::str(name).c_str()));
      }
    }
    launch_objects(stream, config, *nb::inst_ptr<Kernel>(self.kernel), {args, count});
    Py_RETURN_NONE;
  } catch (...) {
    set_current_error();
    return nullptr;
  }
}

int traverse_launcher(PyObject* object, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(object));
  Py_VISIT(reinterpret_cast<Launcher*>(object)->stream);
  return 0;
}

void destroy_launcher(PyObject* object) {
  PyObject_GC_UnTrack(object);
  Py_DECREF(reinterpret_cast<Launcher*>(object)->kernel);
  Py_XDECREF(reinterpret_cast<Launcher*>(object)->stream);
  PyObject_GC_Del(object);
  Py_DECREF(launcher_type);
}

/// A stream's address is an integer too, as in `k[grid, block, stream.handle]`, but far above any size.
std::size_t size_in_brackets(nb::handle item) {
  const Py_ssize_t value = PyNumber_AsSsize_t(item.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred()) throw nb::python_error();
  if (value > INT_MAX) [[unlikely]] {
    throw TypeError(concat(nb::repr(item).c_str(),
                           " is too large for a shared-memory size; if it is a stream's address, "
                           "pass the stream itself, or Stream.from_handle(address)"));
  }
  return to_shmem_size(item);
}

nb::object make_launcher(nb::handle_t<Kernel> kernel, nb::handle key) {
  expect<Kernel>(kernel, "self");
  PyObject* only = key.ptr();
  std::span<PyObject* const> items(&only, 1);
  if (PyTuple_Check(only)) items = {&PyTuple_GET_ITEM(only, 0), nb::len(key)};
  const LaunchConfig* whole = items.empty() ? nullptr : instance_of<LaunchConfig>(items[0]);
  if (!whole && (items.size() < 2 || items.size() > 4)) {
    throw TypeError("index a kernel with [grid, block] or [config], then if wanted a stream and a shared-memory size");
  }
  LaunchConfig config =
      whole ? *whole : LaunchConfig{.grid = to_dim3(items[0], "grid"), .block = to_dim3(items[1], "block")};

  // CUDA C++ puts the shared memory first and Numba the stream, so they go by type. Both write 0 for "none".
  nb::handle stream;
  for (const nb::handle item : items.subspan(whole ? 1 : 2)) {
    const bool is_size = PyIndex_Check(item.ptr()) && !nb::hasattr(item, "__cuda_stream__");
    if (item.is_none() || (is_size && size_in_brackets(item) == 0)) continue;
    if (is_size ? config.shmem_size != 0 : stream.is_valid()) {
      throw TypeError(
          "a launch takes one shared-memory size and one stream; Stream.from_handle wraps a stream's address");
    }
    if (is_size) config.shmem_size = to_shmem_size(item);
    if (!is_size) stream = item;
  }

  auto* launcher = PyObject_GC_New(Launcher, launcher_type);
  if (!launcher) throw nb::python_error();
  launcher->call = call_launcher;
  launcher->kernel = kernel.inc_ref().ptr();
  launcher->stream = stream.inc_ref().ptr();
  new (&launcher->config) LaunchConfig(config);
  if (stream) PyObject_GC_Track(launcher);
  return nb::steal(reinterpret_cast<PyObject*>(launcher));
}

/// The slot itself, which saves a launch the lookup and the call of `__getitem__`.
PyObject* subscript_kernel(PyObject* kernel, PyObject* key) {
  try {
    return make_launcher(nb::handle(kernel), key).release().ptr();
  } catch (...) {
    set_current_error();
    return nullptr;
  }
}

/// Source code that does anything has a space or a line break in it, and does not end like a file's name.
bool names_a_file(std::string_view text) {
  const bool has_suffix = text.ends_with(".cu") || text.ends_with(".cuh");
  return text.find_first_of("\n{;") == std::string_view::npos &&
         (has_suffix || (!text.empty() && text.find(' ') == std::string_view::npos));
}

Kernel compile_kernel(nb::handle source, const std::string& name, nb::handle device, const nb::kwargs& options) {
  const Device gpu = to_device(device);
  const ProgramOptions chosen = program_options(options.empty() ? nb::handle(Py_None) : nb::handle(options));
  if (std::string text; nb::try_cast(source, text) && !names_a_file(text))
    return kernel(gpu, std::move(text), name, chosen);
  if (PyBytes_Check(source.ptr())) return kernel(gpu, {PyBytes_AS_STRING(source.ptr()), nb::len(source)}, name, chosen);
  if (std::filesystem::path path; nb::try_cast(source, path)) return kernel_from_file(gpu, path, name, chosen);
  throw TypeError(concat("source_or_path must be CUDA C++ or the path of a file, not ", class_name(source)));
}

PyMemberDef launcher_members[] = {{"__vectorcalloffset__", T_PYSSIZET, offsetof(Launcher, call), READONLY, nullptr},
                                  {}};

PyType_Slot launcher_slots[] = {
    {Py_tp_doc, const_cast<char*>("A kernel with its launch's shape. Call it with the kernel's arguments.")},
    {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
    {Py_tp_members, launcher_members},
    {Py_tp_traverse, reinterpret_cast<void*>(traverse_launcher)},
    {Py_tp_dealloc, reinterpret_cast<void*>(destroy_launcher)},
    {},
};

PyType_Spec launcher_spec{"cupola._core.Launcher", sizeof(Launcher), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                              Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                          launcher_slots};

}  // namespace

void bind_short_form(nb::module_& module) {
  launcher_type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&launcher_spec));
  if (!launcher_type) throw nb::python_error();

  extend<Kernel>()
      .def("__getitem__", make_launcher,
           nb::sig("def __getitem__(self, key: object, /) -> collections.abc.Callable[..., None]"),
           "`kernel[grid, block](*args)` launches. A stream and a shared-memory size may follow `block`, and a\n"
           "LaunchConfig may stand for `grid, block`. With no stream it runs on its arrays' current one.")
      .def("__call__", [](const Kernel& self, const nb::args&, const nb::kwargs&) {
        throw TypeError(concat("give the launch its shape first: ", self.name(), "[grid, block](*args)"));
      });
  reinterpret_cast<PyTypeObject*>(nb::type<Kernel>().ptr())->tp_as_mapping->mp_subscript = subscript_kernel;
  module.def(
      "kernel", compile_kernel, "source_or_path"_a, "name"_a, nb::kw_only(), "device"_a = nb::none(), "options"_a,
      "Compile CUDA C++ for `device`, by default the current GPU, and return the kernel `name`.\n\n"
      "`name` may be an instance of a template, such as 'saxpy<float>'. `options` are the fields of ProgramOptions.");
}

}  // namespace cupola::python
