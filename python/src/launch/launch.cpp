#include "launch/launch.hpp"

#include "cupola/memory/tensor_map.hpp"
#include "cupola/memory/texture.hpp"
#include "cupola/memory/view.hpp"
#include "launch/arguments.hpp"

namespace cupola::python {
namespace {

/// Serves a call with keywords or too few arguments. In one that is valid, the kernel has none.
nb::handle launch_by_name;

/// A plain CPython function: through nanobind, *args would build a tuple, which shows in the cost of a launch.
PyObject* launch_function(PyObject* /*module*/, PyObject* const* args, Py_ssize_t count, PyObject* names) {
  if (names || count < 3) return PyObject_Vectorcall(launch_by_name.ptr(), args, count, names);
  return guarded([&] {
    const auto& config = expect<LaunchConfig>(args[1], "config");
    const auto& kernel = expect<Kernel>(args[2], "kernel");
    launch_objects(from_python<Stream>(args[0], "stream"), config, kernel, {args + 3, args + count});
    return nb::none();
  });
}

PyMethodDef methods[] = {
    {"launch", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(launch_function)),
     METH_FASTCALL | METH_KEYWORDS,
     "launch(stream, config, kernel, *kernel_args)\n--\n\n"
     "Queue `kernel` on `stream`, after checking the arguments against its signature.\n\n"
     "Numbers convert to their parameters' types. A pointer takes a Buffer, an array on the GPU, an address or None.\n"
     "A struct comes from ctypes or NumPy. The launch waits for its arrays' libraries, and keeps them alive."},
    {},
};

}  // namespace

void launch_objects(const std::optional<Stream>& stream, const LaunchConfig& config, const Kernel& kernel,
                    std::span<PyObject* const> objects) {
  if (!stream) {
    Arguments arguments(kernel.signature(), objects);
    const ChosenStream target = arguments.choose_stream();
    return launch_with(target, config, kernel, arguments.finish(&target.ref));
  }
  const StreamRef target = stream->ref();
  Arguments arguments(kernel.signature(target.context), objects);
  launch_with(*stream, config, kernel, arguments.finish(&target));
}

void bind_launch(nb::module_& module) {
  bind_launch_config(module);
  bind_kernel(module);
  bind_short_form(module);
  register_argument<Buffer>();
  register_argument<StridedMemoryView>();
  register_argument<TextureObject>();
  register_argument<SurfaceObject>();
  register_argument<TensorMapDescriptor>();
  const auto launch = [](const Stream& stream, const LaunchConfig& config, const Kernel& kernel, const nb::args&) {
    launch_objects(stream, config, kernel, {});
  };
  launch_by_name =
      nb::cpp_function(launch, nb::name("launch"), "stream"_a, "config"_a, "kernel"_a, "kernel_args"_a).release();
  if (PyModule_AddFunctions(module.ptr(), methods) < 0) throw nb::python_error();
}

}  // namespace cupola::python
