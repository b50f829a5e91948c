#include "python.hpp"

#include <new>

#include "cupola/pathfinder/libraries.hpp"
#include "interpreter/errors.hpp"

namespace cupola::bindings {
namespace {

void raise_current(const std::string& subject) {
  try {
    throw;
  } catch (const ArgumentError& error) {
    python::set_error(error.type, (subject + " " + error.problem).c_str());
  } catch (const pathfinder::LibraryNotFound& error) {
    const Ref module(PyImport_ImportModule("cupola.pathfinder"));
    python::set_error(Ref(PyObject_GetAttrString(module.get(), "DynamicLibNotFoundError")).get(), error.what());
  } catch (...) {
    python::translate_error(std::current_exception());
  }
}

}  // namespace

void refuse_type(PyObject* value, const std::string& wanted, const char* error) {
  throw ArgumentError{error ? package_attribute("_base", error).get() : PyExc_TypeError,
                      "must be " + wanted + ", not " + (value == Py_None ? "None" : Py_TYPE(value)->tp_name)};
}

void refuse_size(std::string problem) {
  throw ArgumentError{package_attribute("_base", "SizeError").get(), std::move(problem)};
}

Ref package_attribute(const char* module, const char* name) {
  const Ref imported(PyImport_ImportModule((std::string("cupola.bindings.") + module).c_str()));
  return Ref(PyObject_GetAttrString(imported.get(), name));
}

PyObject* ctypes_attribute(const char* name) {
  return Ref(PyObject_GetAttrString(Ref(PyImport_ImportModule("ctypes")).get(), name)).release();
}

void set_python_error(const std::string& subject) noexcept {
  try {
    raise_current(subject);
  } catch (const ErrorAlreadySet&) {
    return;
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    python::set_error(PyExc_RuntimeError, error.what());
  }
}

}  // namespace cupola::bindings
