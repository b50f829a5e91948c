#include "launch/launch.hpp"

#include <algorithm>
#include <array>

#include "cupola/launch/launch.hpp"
#include "cupola/memory/view.hpp"
#include "launch/arguments.hpp"

namespace cupola::python {
namespace {

constexpr std::array kFixedParameters{"stream", "config", "kernel"};

/// The three fixed parameters, where some were given by name. That leaves no room for a kernel's arguments.
[[gnu::noinline]] std::array<PyObject*, 3> by_name(std::span<PyObject* const> given, nb::handle names) {
  std::array<PyObject*, 3> fixed{};
  const std::size_t positional = given.size() - (names ? nb::len(names) : 0);
  for (std::size_t i = 0; i < given.size(); ++i) {
    std::size_t slot = i;
    if (i >= positional) {
      const std::string name = nb::str(names[i - positional]).c_str();
      slot = std::ranges::find(kFixedParameters, name) - kFixedParameters.begin();
      if (slot == fixed.size() || fixed[slot])
        throw TypeError(concat("launch() got an unexpected or repeated argument '", name, "'"));
    }
    if (slot < fixed.size()) fixed[slot] = given[i];
  }
  if (given.size() != fixed.size())
    throw TypeError("launch() takes a stream, a config and a kernel, then the kernel's arguments");
  return fixed;
}

/// A raw fastcall: through nanobind, *args would build a tuple and double the cost.
PyObject* launch_function(PyObject* /*module*/, PyObject* const* args, Py_ssize_t count, PyObject* names) {
  try {
    std::span<PyObject* const> given(args, count + (names ? PyTuple_GET_SIZE(names) : 0));
    std::array<PyObject*, 3> fixed{};
    if (names || count < 3) [[unlikely]] {
      given = fixed = by_name(given, names);
    }
    const auto& config = expect<LaunchConfig>(given[1], "config");
    launch_objects(given[0], config, expect<Kernel>(given[2], "kernel"), given.subspan(3));
    Py_RETURN_NONE;
  } catch (...) {
    set_current_error();
    return nullptr;
  }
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

void launch_objects(nb::handle stream, const LaunchConfig& config, const Kernel& kernel,
                    std::span<PyObject* const> objects) {
  if (!stream) {
    Arguments arguments(kernel.signature(), objects);
    const ChosenStream target = arguments.choose_stream();
    return launch_with(target, config, kernel, arguments.finish(&target.ref));
  }
  const Stream held = to_stream(stream);
  const StreamRef target = held.ref();
  Arguments arguments(kernel.signature(target.context), objects);
  launch_with(held, config, kernel, arguments.finish(&target));
}

void bind_launch(nb::module_& module) {
  bind_launch_config(module);
  bind_kernel(module);
  bind_kernel_queries(module);
  bind_short_form(module);
  register_argument<Buffer>();
  register_argument<StridedMemoryView>();
  if (PyModule_AddFunctions(module.ptr(), methods) < 0) throw nb::python_error();
}

}  // namespace cupola::python
