#pragma once

// Lets an extension module exchange objects with Python's `cupola.core`. It needs only CPython's own API; nanobind.hpp
// and pybind11.hpp build on it. Call everything here with the GIL held. libcupola itself never includes this header.

#include <Python.h>

#include <cstring>
#include <exception>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "cupola/launch/kernel.hpp"
#include "cupola/memory/buffer.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/version.hpp"

// Each module checks for itself, so two in one process must not share these functions or their state.
#pragma GCC visibility push(hidden)

namespace cupola {

/// The classes that pass between C++ and Python.
template <class T>
concept PythonClass = std::is_same_v<T, Device> || std::is_same_v<T, Context> || std::is_same_v<T, Stream> ||
                      std::is_same_v<T, Event> || std::is_same_v<T, Buffer> || std::is_same_v<T, Kernel>;

namespace python_detail {

inline constexpr char kRelease[] = CUPOLA_VERSION;
inline constexpr char kCapsule[] = "cupola._core._extension_api";
/// It differs between builds that disagree on the standard library's ABI, or on the classes that headers define.
inline constexpr std::size_t kLayout =
    ((sizeof(std::string) * 257 + sizeof(std::vector<int>)) * 257 + sizeof(Buffer)) * 257 + sizeof(Stream);

template <PythonClass T>
inline constexpr char kName[] = "";
template <>
inline constexpr char kName<Device>[] = "cupola.core.Device";
template <>
inline constexpr char kName<Context>[] = "cupola.core.Context";
template <>
inline constexpr char kName<Stream>[] = "cupola.core.Stream";
template <>
inline constexpr char kName<Event>[] = "cupola.core.Event";
template <>
inline constexpr char kName<Buffer>[] = "cupola.core.Buffer";
template <>
inline constexpr char kName<Kernel>[] = "cupola.core.Kernel";

template <class T>
struct Converter {
  std::optional<T> (*from_python)(PyObject* object, const char* name) noexcept;
  PyObject* (*to_python)(const T& value) noexcept;
};

/// The start of the capsule, which is the same in every release. The rest is read only once this has matched.
struct Build {
  const char* release;
  std::size_t layout;
  /// What `version()` returns, so its address tells copies of the library apart.
  const char* library;
};

struct Api : Build,
             Converter<Device>,
             Converter<Context>,
             Converter<Stream>,
             Converter<Event>,
             Converter<Buffer>,
             Converter<Kernel> {
  /// Sets the Python error for the exception being handled. With `only_cupolas`, it returns false for any other.
  bool (*set_error)(bool only_cupolas) noexcept;
};

inline const Api* load() noexcept {
  PyObject* module = PyImport_ImportModule("cupola.core");
  if (!module) return nullptr;
  Py_DECREF(module);
  const auto* build = static_cast<const Build*>(PyCapsule_Import(kCapsule, 0));
  if (!build) {
    PyErr_Format(PyExc_ImportError, "this module was built against Cupola %s, and an older one is installed", kRelease);
  } else if (std::strcmp(build->release, kRelease) != 0) {
    PyErr_Format(PyExc_ImportError, "this module was built against Cupola %s, but %s is installed; build it again",
                 kRelease, build->release);
  } else if (build->layout != kLayout) {
    PyErr_SetString(PyExc_ImportError,
                    "this module and Cupola lay out their objects differently; build it against the installed "
                    "Cupola's headers, with the same C++ standard library and _GLIBCXX_USE_CXX11_ABI");
  } else if (build->library != version() || std::strcmp(version(), kRelease) != 0) {
    PyErr_Format(PyExc_ImportError,
                 "this module brings its own libcupola (%s); link it to the one in `cupola config --library-dir`",
                 version());
  } else {
    return static_cast<const Api*>(build);
  }
  return nullptr;
}

inline const Api* api() noexcept {
  // No guarded initialiser: importing can release the GIL, and a thread waiting on the guard would hold it.
  static const Api* loaded = nullptr;
  if (!loaded) loaded = load();
  return loaded;
}

}  // namespace python_detail

/// Imports `cupola.core` and checks that this module was built for it. Call it when the module is initialised, before
/// any other use of Cupola. Returns false with ImportError set.
[[nodiscard]] inline bool init_python() noexcept { return python_detail::api() != nullptr; }

/// A copy that shares the Python object's state, and outlives that object and its `close()`. A Stream is also made from
/// anything with `__cuda_stream__`, which it keeps alive. Returns nothing with a Python error set: TypeError for
/// another class, naming the parameter `name`, and RuntimeError for a closed object.
template <PythonClass T>
std::optional<T> from_python(PyObject* object, const char* name = "the argument") noexcept {
  const python_detail::Converter<T>* converter = python_detail::api();
  return converter ? converter->from_python(object, name) : std::nullopt;
}

/// A new reference to a Python object that shares the state of `value`, or null with a Python error set.
template <PythonClass T>
PyObject* to_python(const T& value) noexcept {
  const python_detail::Converter<T>* converter = python_detail::api();
  return converter ? converter->to_python(value) : nullptr;
}

/// In a `catch (...)` block, sets the Python error that Cupola's own functions would, such as CUDAError or
/// KeyboardInterrupt. Returns null, for the function to return.
inline PyObject* set_python_error() noexcept {
  if (const auto* api = python_detail::api()) api->set_error(false);
  return nullptr;
}

/// An exception translator for a binding library: it sets the Python error for Cupola's exceptions, and rethrows
/// others.
inline void translate_exception(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (...) {
    if (const auto* api = python_detail::api(); api && !api->set_error(true)) throw;
  }
}

}  // namespace cupola

#pragma GCC visibility pop
