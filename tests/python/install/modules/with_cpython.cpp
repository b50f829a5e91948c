#include <cupola/python.hpp>

#include "functions.hpp"

namespace {

template <class T, auto Function = functions::echo<T>>
PyObject* unary(PyObject* /*module*/, PyObject* argument) try {
  const std::optional<T> value = cupola::from_python<T>(argument, "value");
  return value ? cupola::to_python(Function(*value)) : nullptr;
} catch (...) {
  return cupola::set_python_error();
}

template <auto Function>
PyObject* action(PyObject* /*module*/, PyObject* /*unused*/) try {
  Function();
  Py_RETURN_NONE;
} catch (...) {
  return cupola::set_python_error();
}

PyObject* hold(PyObject* /*module*/, PyObject* argument) {
  functions::held = cupola::from_python<cupola::Buffer>(argument);
  return functions::held ? Py_NewRef(Py_None) : nullptr;
}

PyObject* give_back(PyObject* /*module*/, PyObject* /*unused*/) { return cupola::to_python(functions::give_back()); }

PyObject* copy(PyObject* /*module*/, PyObject* arguments) try {
  const auto buffer = cupola::from_python<cupola::Buffer>(PyTuple_GetItem(arguments, 0), "buffer");
  if (!buffer) return nullptr;
  const auto stream = cupola::from_python<cupola::Stream>(PyTuple_GetItem(arguments, 1), "stream");
  return stream ? cupola::to_python(functions::copy(*buffer, *stream)) : nullptr;
} catch (...) {
  return cupola::set_python_error();
}

PyObject* record(PyObject* /*module*/, PyObject* argument) try {
  const auto stream = cupola::from_python<cupola::Stream>(argument, "stream");
  return stream ? cupola::to_python(stream->record()) : nullptr;
} catch (...) {
  return cupola::set_python_error();
}

PyMethodDef methods[] = {{"record", record, METH_O},
                         {"device", unary<cupola::Device>, METH_O},
                         {"context", unary<cupola::Context>, METH_O},
                         {"stream", unary<cupola::Stream>, METH_O},
                         {"event", unary<cupola::Event>, METH_O},
                         {"buffer", unary<cupola::Buffer>, METH_O},
                         {"kernel", unary<cupola::Kernel>, METH_O},
                         {"hold", hold, METH_O},
                         {"give_back", give_back, METH_NOARGS},
                         {"copy", copy, METH_VARARGS},
                         {"closed_stream", unary<cupola::Device, functions::closed_stream>, METH_O},
                         {"interrupt", action<functions::interrupt>, METH_NOARGS},
                         {"throw_own", action<functions::throw_own>, METH_NOARGS},
                         {}};

PyModuleDef definition{PyModuleDef_HEAD_INIT, "with_cpython", nullptr, -1, methods};

}  // namespace

PyMODINIT_FUNC PyInit_with_cpython() { return cupola::init_python() ? PyModule_Create(&definition) : nullptr; }
