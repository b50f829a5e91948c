// Python code as a host callback.

#include "graph/host_callback.hpp"

#include "cupola/graph/graph.hpp"
#include "cupola/runtime/host_callback.hpp"
#include "interpreter/interpreter.hpp"
#include "runtime/runtime.hpp"

namespace cupola::python {
namespace {

destructor usual_dealloc = nullptr;

void dealloc_outside_callbacks(PyObject* self) {
  // Keeping it brings it back to life until the queue is released.
  HostCallback::is_running() ? HostCallback::drop(keep(self)) : usual_dealloc(self);
}

}  // namespace

void call_python(void* callable) noexcept {
  const HostCallback no_cuda_calls;
  const AcquireGil gil;
  if (!gil) return;
  PyObject* result = PyObject_CallNoArgs(static_cast<PyObject*>(callable));
  if (!result) PyErr_WriteUnraisable(static_cast<PyObject*>(callable));
  Py_XDECREF(result);
}

void defer_drops_in_callbacks() {
  const nb::dict names = nb::module_::import_("cupola._core").attr("__dict__");
  if (usual_dealloc) return;
  usual_dealloc = reinterpret_cast<PyTypeObject*>(nb::type<Graph>().ptr())->tp_dealloc;
  for (const auto& [name, value] : names) {
    auto* type = reinterpret_cast<PyTypeObject*>(value.ptr());
    if (value.is_type() && type->tp_dealloc == usual_dealloc) type->tp_dealloc = dealloc_outside_callbacks;
  }
}

}  // namespace cupola::python
