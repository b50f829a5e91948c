#include "interpreter/errors.hpp"

#include <cstring>

#include "cupola/pathfinder/errors.hpp"
#include "cupola/support/error.hpp"
#include "interpreter/interpreter.hpp"

namespace cupola::python {
namespace {

PyObject* decode(const char* text) {
  return PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "backslashreplace");
}

/// OSError picks its subclass, such as FileNotFoundError, from the errno.
void set_os_error(const FileError& error) {
  PyObject* value = PyObject_CallFunction(PyExc_OSError, "iN", error.code(), decode(error.what()));
  if (!value) return;
  PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(value)), value);
  Py_DECREF(value);
}

void set_pathfinder_error(const char* type_name, const char* message) {
  PyObject* module = PyImport_ImportModule("cupola.pathfinder");
  PyObject* type = module ? PyObject_GetAttrString(module, type_name) : nullptr;
  if (type) set_error(type, message);
  Py_XDECREF(type);
  Py_XDECREF(module);
}

}  // namespace

void set_error(PyObject* type, const char* message) noexcept {
  if (PyObject* text = decode(message)) {
    PyErr_SetObject(type, text);
    Py_DECREF(text);
  }
}

void translate_error(const std::exception_ptr& error, void* /*unused*/) {
  try {
    std::rethrow_exception(error);
  } catch (const ErrorAlreadySet&) {
    return;
  } catch (const ValueError& e) {
    set_error(PyExc_ValueError, e.what());
  } catch (const TypeError& e) {
    set_error(PyExc_TypeError, e.what());
  } catch (const OverflowError& e) {
    set_error(PyExc_OverflowError, e.what());
  } catch (const FileError& e) {
    set_os_error(e);
  } catch (const pathfinder::UnknownLibrary& e) {
    set_pathfinder_error("DynamicLibUnknownError", e.what());
  } catch (const pathfinder::LibraryNotFound& e) {
    set_pathfinder_error("DynamicLibNotFoundError", e.what());
  } catch (const Error& e) {
    set_error(PyExc_RuntimeError, e.what());
  }
}

}  // namespace cupola::python
