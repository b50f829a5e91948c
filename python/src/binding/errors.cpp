#include "binding/errors.hpp"

#include <cuda.h>
#include "interpreter/errors.hpp"

namespace cupola::python {
namespace {

nb::handle cuda_error;
nb::handle nvrtc_error;
nb::handle out_of_memory_error;

const char* library_name(Library library) {
  switch (library) {
    case Library::driver: return "driver";
    case Library::runtime: return "runtime";
    case Library::nvrtc: return "nvrtc";
    case Library::nvjitlink: return "nvjitlink";
    case Library::nvvm: return "nvvm";
    case Library::nvfatbin: return "nvfatbin";
    case Library::cufile: return "cufile";
    case Library::nvml: return "nvml";
    case Library::cudla: return "cudla";
    case Library::cupola: break;
  }
  return "cupola";
}

void translate(const std::exception_ptr& error, void* /*unused*/) {
  static constinit Lazy combine("cupola.core._errors", "also_cuda_error");
  try {
    std::rethrow_exception(error);
  } catch (const std::nested_exception& explained) {
    try {
      explained.rethrow_nested();
    } catch (const CudaError& cause) {
      translate_error(error, nullptr);
      const nb::python_error plain;
      set_exception(combine.get()(plain.value(), make_exception(cuda_error, cause)));
    }
  } catch (const CudaError& e) {
    // The runtime has the same number for it.
    const bool is_gpus = e.library() == Library::driver || e.library() == Library::runtime;
    if (is_gpus && e.code() == CUDA_ERROR_OUT_OF_MEMORY) return set_exception(make_exception(out_of_memory_error, e));
    set_exception(make_exception(e.library() == Library::nvrtc ? nvrtc_error : cuda_error, e));
  }
}

}  // namespace

nb::handle define_exception(nb::module_& module, const char* name, nb::handle base, const char* doc) {
  const std::string full_name = concat(PyModule_GetName(module.ptr()), ".", name);
  const nb::handle type = checked(PyErr_NewExceptionWithDoc(full_name.c_str(), doc, base.ptr(), nullptr)).release();
  module.attr(name) = type;
  return type;
}

nb::handle cuda_error_type() { return cuda_error; }

nb::object make_exception(nb::handle type, const Error& error) {
  nb::object exception = type(to_readable(error.what()));
  exception.attr("library") = library_name(error.library());
  exception.attr("code") = error.code();
  exception.attr("call") = error.call();
  return exception;
}

void set_exception(nb::handle exception) { PyErr_SetObject(exception.type().ptr(), exception.ptr()); }

void bind_errors(nb::module_& module) {
  cuda_error =
      define_exception(module, "CUDAError", PyExc_Exception,
                       "One of NVIDIA's libraries failed. `library`, `code` and `call` say which, how and where.");
  cuda_error.attr("library") = "cupola";
  cuda_error.attr("code") = 0;
  cuda_error.attr("call") = "";
  out_of_memory_error =
      define_exception(module, "CUDAOutOfMemoryError", nb::make_tuple(cuda_error, nb::handle(PyExc_MemoryError)),
                       "The driver had too little memory. It is a MemoryError too.");
  define_exception(module, "CUDAWarning", PyExc_RuntimeWarning,
                   "Freeing something failed where nothing can be raised, so it may have leaked.");
  nvrtc_error = define_exception(module, "NVRTCError", cuda_error, "The run-time compiler failed.");
  nvrtc_error.attr("log") = "";
  nb::register_exception_translator(translate_error);
  nb::register_exception_translator(translate);
}

}  // namespace cupola::python
