#include "interpreter/buffer_protocol.hpp"

namespace cupola::python {
namespace {

struct Hold {
  PyObject base;
  Py_buffer view;
};

Py_buffer& view_of(PyObject* hold) { return reinterpret_cast<Hold*>(hold)->view; }

/// The exporter may refer back to whatever keeps this.
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(view_of(self).obj);
  return 0;
}

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  PyBuffer_Release(&view_of(self));
  type->tp_free(self);
  Py_DECREF(type);
}

PyTypeObject* hold_type() {
  static PyObject* type = nullptr;
  if (!type) {
    PyType_Slot slots[] = {
        {Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {Py_tp_dealloc, reinterpret_cast<void*>(destroy)}, {}};
    PyType_Spec spec{"cupola.HeldBuffer", sizeof(Hold), 0, Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                     slots};
    type = PyType_FromSpec(&spec);
  }
  return reinterpret_cast<PyTypeObject*>(type);
}

}  // namespace

PyObject* hold_buffer(PyObject* object, bool writable) noexcept {
  PyTypeObject* type = hold_type();
  PyObject* hold = type ? type->tp_alloc(type, 0) : nullptr;
  const int flags = PyBUF_STRIDES | (writable ? PyBUF_WRITABLE : 0);
  if (hold && PyObject_GetBuffer(object, &view_of(hold), flags) < 0) Py_CLEAR(hold);
  return hold;
}

const Py_buffer& held_buffer(PyObject* hold) noexcept { return view_of(hold); }

}  // namespace cupola::python
