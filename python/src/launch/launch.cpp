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
    launch_objects(from_python<Stream>(args[0], "stream"), config, args[2], {args + 3, args + count});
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

Argument convert_view(nb::handle object, DType /*type*/) {
  Argument argument = to_argument(*instance_of<StridedMemoryView>(object));
  // Only NumPy knows the fields of a record.
  if (argument.type.kind == DType::opaque) argument.type = dtype_inside(object);
  return argument;
}

/// Reads the arguments, and calls `action` with the stream, its reference and them.
template <class Action>
void with_arguments(const std::optional<Stream>& stream, Arguments& arguments, const Action& action) {
  if (stream) {
    const StreamRef where = stream->ref();
    return action(*stream, where, arguments.finish(&where));
  }
  const ChosenStream chosen = arguments.choose_stream();
  action(chosen, chosen.ref, arguments.finish(&chosen.ref));
}

void launch_kernel(const std::optional<Stream>& stream, const LaunchConfig& config, const Kernel& kernel,
                   std::span<PyObject* const> objects, const WorkSize* over) {
  Arguments arguments(&kernel.signature(stream ? stream->ref().context : nullptr), {}, objects);
  with_arguments(stream, arguments, [&](const auto& target, const StreamRef& where, std::span<const Argument> values) {
    over ? launch_over_with(target, where, *over, kernel, values, config.shmem_size)
         : launch_with(target, config, kernel, values);
  });
}

void launch_instance(const std::optional<Stream>& stream, const LaunchConfig& config, const ModuleKernel& kernel,
                     std::span<PyObject* const> objects, const WorkSize* over) {
  Arguments arguments(kernel.known_signature(), kernel.name(), objects);
  if (over && over->empty()) return;
  with_arguments(stream, arguments, [&](const auto& target, const StreamRef& where, std::span<const Argument> values) {
    const Kernel& chosen = kernel.resolve(values, where);
    if (arguments.has_guessed()) return launch_kernel(stream, config, chosen, objects, over);
    over ? launch_over_with(target, where, *over, chosen, values, config.shmem_size)
         : launch_with(target, config, chosen, values);
  });
}

}  // namespace

void launch_objects(const std::optional<Stream>& stream, const LaunchConfig& config, nb::handle kernel,
                    std::span<PyObject* const> objects, const WorkSize* over) {
  // Comparing types spares a plain Kernel a search of its bases.
  static const auto* const module_kernel = reinterpret_cast<PyTypeObject*>(nb::type<ModuleKernel>().ptr());
  if (Py_TYPE(kernel.ptr()) == module_kernel) {
    return launch_instance(stream, config, expect<ModuleKernel>(kernel, "kernel"), objects, over);
  }
  launch_kernel(stream, config, expect<Kernel>(kernel, "kernel"), objects, over);
}

Kernel kernel_for(nb::handle kernel, std::span<PyObject* const> objects) {
  const auto* all = instance_of<ModuleKernel>(kernel);
  if (!all) return expect<Kernel>(kernel, "kernel");
  Arguments arguments(all->known_signature(), all->name(), objects);
  const ChosenStream chosen = arguments.choose_stream();
  return all->resolve(arguments.finish(nullptr), chosen.ref);
}

void bind_launch(nb::module_& module) {
  bind_launch_config(module);
  bind_kernel(module);
  bind_module(module);
  bind_short_form(module);
  bind_kernel_report(module);
  bind_tracing(module);
  register_argument<Buffer>();
  register_argument(nb::type<StridedMemoryView>(), {convert_view});
  register_argument<TextureObject>();
  register_argument<SurfaceObject>();
  register_argument<TensorMapDescriptor>();
  const auto launch = [](const Stream& stream, const LaunchConfig& config, const AnyKernel& kernel, const nb::args&) {
    launch_objects(stream, config, kernel, {});
  };
  launch_by_name =
      nb::cpp_function(launch, nb::name("launch"), "stream"_a, "config"_a, "kernel"_a, "kernel_args"_a).release();
  if (PyModule_AddFunctions(module.ptr(), methods) < 0) throw nb::python_error();
}

}  // namespace cupola::python
