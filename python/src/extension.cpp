// Python's side of cupola/python.hpp: the capsule through which other extension modules exchange objects with this one.

#include "cupola/python.hpp"
#include "interpreter/interpreter.hpp"
#include "launch/launch.hpp"
#include "memory/memory.hpp"

namespace cupola::python {
namespace {

template <class T>
void require_open(const T& value) {
  if constexpr (!std::is_same_v<T, Device>) value.share();
}

template <class T>
std::optional<T> unwrap(PyObject* pointer, const char* name) noexcept try {
  const BindingLock lock;
  // Null comes from a call that failed, whose error then stands.
  if (!pointer && PyErr_Occurred()) return std::nullopt;
  if (!pointer) throw TypeError(concat(name, " is a null pointer"));
  const nb::handle object(pointer);
  std::optional<T> value;
  if (const T* own = instance_of<T>(object)) value = *own;
  if constexpr (std::is_same_v<T, Stream>) {
    if (nb::hasattr(object, "__cuda_stream__")) value = from_python<Stream>(object, name);
  }
  if constexpr (std::is_same_v<T, Kernel>) {
    if (const auto* all = instance_of<ModuleKernel>(object)) value = all->only_instance();
  }
  if (!value) {
    // With the module, since NVIDIA's classes have the same names.
    throw TypeError(concat(name, " must be a ", python_detail::kName<T>,
                           std::is_same_v<T, Stream> ? " or have __cuda_stream__" : "", ", not ",
                           nb::inst_name(object).c_str()));
  }
  require_open(*value);
  return value;
} catch (...) {
  set_current_error();
  return std::nullopt;
}

template <class T>
PyObject* wrap(const T& value) noexcept try {
  const BindingLock lock;
  require_open(value);
  return nb::cast(value, nb::rv_policy::copy).release().ptr();
} catch (...) {
  set_current_error();
  return nullptr;
}

template <class T>
constexpr python_detail::Converter<T> kConverter{unwrap<T>, wrap<T>};

/// Whether the exception being handled is the library's, or one with which this module unwinds through the library.
bool is_ours() noexcept try { throw; } catch (const Error&) {
  return true;
} catch (const ErrorAlreadySet&) {
  return true;
} catch (const nb::python_error&) {
  return true;
} catch (const nb::builtin_exception&) {
  return true;
} catch (...) {
  return false;
}

bool set_extension_error(bool only_cupolas) noexcept {
  if (!std::current_exception()) {
    PyErr_SetString(PyExc_SystemError, "cupola::set_python_error() was called outside a catch block");
    return true;
  }
  if (only_cupolas && !is_ours()) return false;
  set_current_error();
  return true;
}

}  // namespace

void bind_extension(nb::module_& module) {
  static const python_detail::Api api{{python_detail::kRelease, python_detail::kLayout, version()},
                                      kConverter<Device>,
                                      kConverter<Context>,
                                      kConverter<Stream>,
                                      kConverter<Event>,
                                      kConverter<Buffer>,
                                      kConverter<Kernel>,
                                      set_extension_error};
  module.attr("_extension_api") = nb::capsule(static_cast<const python_detail::Build*>(&api), python_detail::kCapsule);
}

}  // namespace cupola::python
