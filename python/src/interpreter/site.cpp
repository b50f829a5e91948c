#include "interpreter/site.hpp"

#include <Python.h>

#include <string_view>

#include "cupola/pathfinder/environment.hpp"

namespace cupola::python {

void share_site_directories() {
  PyObject* path = PySys_GetObject("path");
  if (!path || !PyList_Check(path)) return;
  // A copy, since without a GIL another thread may change the list.
  PyObject* entries = PyList_AsTuple(path);
  if (!entries) return PyErr_Clear();
  std::vector<std::filesystem::path> directories;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(entries); ++i) {
    PyObject* entry = PyTuple_GET_ITEM(entries, i);
    PyObject* bytes = PyUnicode_Check(entry) ? PyUnicode_EncodeFSDefault(entry) : nullptr;
    if (!bytes) {
      // The import system passes over such entries too.
      PyErr_Clear();
      continue;
    }
    // "" is the working directory, where a library must not be picked up by accident.
    const std::string_view text(PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes));
    if (!text.empty() && text.find('\0') == std::string_view::npos) directories.emplace_back(text);
    Py_DECREF(bytes);
  }
  Py_DECREF(entries);
  pathfinder::set_site_directories(std::move(directories));
}

}  // namespace cupola::python
