// The extension module cupola.bindings._libraries, which holds the tables of every library but the driver.
// Loading a table means relocating its pointers, and most programs want the driver alone.
#include <Python.h>

#include "tables.hpp"

PyMODINIT_FUNC PyInit__libraries() {
  using namespace cupola::bindings;
  static const Module* modules[] = {&runtime_module, &nvrtc_module, &nvjitlink_module, &nvvm_module, &nvfatbin_module,
                                    &cufile_module,  &nvml_module,  &cudla_module,     nullptr};
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "cupola.bindings._libraries", "Tables for the marshaller.", -1};
  PyObject* module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
  if (module) PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
  PyObject* capsule = module ? PyCapsule_New(static_cast<void*>(modules), nullptr, nullptr) : nullptr;
  if (!capsule || PyModule_AddObjectRef(module, "modules", capsule) < 0) Py_CLEAR(module);
  Py_XDECREF(capsule);
  return module;
}
