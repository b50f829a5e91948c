#pragma once

// How the driver's functions are defined, found and entered.

#include <cuda.h>
#include <cudaTypedefs.h>

#include <new>

#include "driver/core/handles.hpp"
#include "driver/core/layer.hpp"
#include "driver/core/lock.hpp"
#include "driver/core/status.hpp"

namespace cupola::emulator::driver {

/// One signature of one of the driver's functions.
struct Function {
  const char* name;
  /// What cuGetProcAddress gives, without and with the per-thread default stream.
  void* entries[2];
  /// Set by the tests' layer. It is called in place of the body, and is given that before the arguments.
  void* wrapper;
};

Function& function(const char* name, int version);

/// Holds the lock for one call, and starts the work that the call has queued.
class Call {
 public:
  Call(const char* name, bool per_thread_stream);
  ~Call();

 private:
  bool admitted_;
  Locked locked_;
};

/// Whether the running call takes a null stream for the per-thread one.
bool uses_per_thread_stream();
bool is_forked();
bool has_shut_down();

/// Turns the exception in flight into a status.
CUresult status_of_exception() noexcept;

template <auto Body>
struct Entry;

template <class... Args, void (*Body)(Args...)>
struct Entry<Body> {
  static inline const Function* self = nullptr;

  static CUresult run(bool per_thread_stream, Args... args) {
    try {
      const Call call(self->name, per_thread_stream);
      self->wrapper ? reinterpret_cast<void (*)(decltype(Body), Args...)>(self->wrapper)(Body, args...) : Body(args...);
      return CUDA_SUCCESS;
    } catch (const Failure& failure) {
      return note_failure(failure);
    } catch (const std::exception&) {
      return status_of_exception();
    }
  }

  static CUresult legacy(Args... args) { return run(false, args...); }
  static CUresult per_thread(Args... args) { return run(true, args...); }

  /// The last parameter has the compiler check the signature against NVIDIA's header.
  static bool define(const char* name, int version, CUresult (* /*declared*/)(Args...)) {
    self = &function(name, version);
    return alias(name, version);
  }

  static bool alias(const char* name, int version) {
    Function& record = function(name, version);
    record.entries[0] = reinterpret_cast<void*>(legacy);
    record.entries[1] = reinterpret_cast<void*>(per_thread);
    return true;
  }
};

}  // namespace cupola::emulator::driver

/// Defines the function `name` with the signature of `version`. A body follows, which runs with the lock held, and
/// which its file can call as `name_version`.
#define DRIVER_FUNCTION(name, version, ...)                                                                   \
  static void name##_##version(__VA_ARGS__);                                                                  \
  [[maybe_unused]] static const bool name##_##version##_defined =                                             \
      ::cupola::emulator::driver::Entry<name##_##version>::define(#name, version, PFN_##name##_v##version{}); \
  static void name##_##version(__VA_ARGS__)

/// Gives `version` of a function the body of `defined`, which has the same parameters.
#define DRIVER_ALIAS(name, version, defined)                      \
  [[maybe_unused]] static const bool name##_##version##_defined = \
      ::cupola::emulator::driver::Entry<name##_##defined>::alias(#name, version);

/// Marks a function that dlsym can find.
#define DRIVER_EXPORT extern "C" [[gnu::visibility("default")]]
