#pragma once

// The objects behind handles. Handles are never reused, so a stale one is always caught.

#include <functional>
#include <memory>

#include "driver/core/status.hpp"

namespace cupola::emulator::driver {

struct Object {
  virtual ~Object() = default;

  /// Called for every object when a context is destroyed or reset.
  virtual void forget(CUcontext /*gone*/) {}

  /// The context that takes the object with it when it is destroyed, if any.
  CUcontext context = nullptr;
};

/// `kind` names an object that the program must release, and is null for one that goes with another.
void* add_object(const char* kind, std::shared_ptr<Object> object);
/// Null for a handle that is not live.
const std::shared_ptr<Object>& find_object(const void* handle);
void remove_object(const void* handle);
void for_each_object(const std::function<void(const void* handle, const char* kind, Object& object)>& visit);
[[noreturn]] void bad_handle(const void* handle);

template <class Handle, class T>
Handle add(const char* kind, std::shared_ptr<T> object) {
  return static_cast<Handle>(add_object(kind, std::move(object)));
}

template <class T>
T& get(const void* handle) {
  T* object = dynamic_cast<T*>(find_object(handle).get());
  if (!object) bad_handle(handle);
  return *object;
}

/// For use after the lock has been released.
template <class T>
std::shared_ptr<T> share(const void* handle) {
  return {find_object(handle), &get<T>(handle)};
}

template <class T>
void remove(const void* handle) {
  get<T>(handle);
  remove_object(handle);
}

/// For the handles that are numbers.
inline const void* as_handle(unsigned long long number) { return reinterpret_cast<const void*>(number); }
inline unsigned long long as_number(const void* handle) { return reinterpret_cast<unsigned long long>(handle); }

}  // namespace cupola::emulator::driver
