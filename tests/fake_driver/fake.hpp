#pragma once

// What the files of the fake driver share. Each implements one area of the API with FAKE, under one global lock.

#include <cuda.h>
#include <cudaTypedefs.h>

#include <functional>
#include <memory>
#include <string>

namespace fake {

/// Makes the function that is running return `status`.
[[noreturn]] void fail(CUresult status);

inline void require(bool condition, CUresult status = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) fail(status);
}

/// Adds details to the running call's line in fake_calls().
void trace(const std::string& details);
std::string hex(const void* handle);

int setting(const char* variable, int fallback);
/// Runs `hook` at each fake_reset. Returns true, to initialise a static with.
bool on_reset(void (*hook)());

/// Anything with a handle. Handles are never reused, so a stale one is always caught.
struct Object {
  virtual ~Object() = default;
};

/// Enters an object in the ledger under `kind`; a null kind is not listed.
void* add_object(const char* kind, std::shared_ptr<Object> object);
Object* find_object(const void* handle);
void remove_object(const void* handle);
void remove_objects(const std::function<bool(Object&)>& test);
/// Notes a misuse and fails with `status`.
[[noreturn]] void misuse(const std::string& what, CUresult status = CUDA_ERROR_INVALID_HANDLE);

template <class Handle, class T>
Handle add(const char* kind, T object) {
  return static_cast<Handle>(add_object(kind, std::make_shared<T>(std::move(object))));
}

template <class T>
T& get(const void* handle) {
  T* object = dynamic_cast<T*>(find_object(handle));
  if (!object) misuse("bad handle " + hex(handle));
  return *object;
}

template <class T>
void remove(const void* handle) {
  get<T>(handle);
  remove_object(handle);
}

struct Context : Object {
  int device = 0;
  bool active = true;
};

struct Stream : Object {
  CUcontext context = nullptr;
  unsigned flags = 0;
  int priority = 0;
};

struct Event : Object {
  CUcontext context = nullptr;
  unsigned flags = 0;
  /// 0 until it is recorded.
  int time = 0;
  CUstream stream = nullptr;
};

int device_count();
void check_device(int device);
int attribute(int device, CUdevice_attribute which);
/// Makes a context current for a scope, leaving no trace.
class Bound {
 public:
  explicit Bound(CUcontext context);
  ~Bound();
};
/// Fails where none is current.
CUcontext current_context();
int current_device();
/// A default stream is the current context's.
Stream& stream_of(CUstream handle);

/// Takes the context of a launch from its stream, as a driver for CUDA 13.0 was seen to. Older ones do not, here.
class InContextOf {
 public:
  explicit InContextOf(CUstream stream);
  ~InContextOf();

 private:
  bool pushed_;
};

/// Holds the lock. Scopes may nest.
class Locked {
 public:
  Locked();
  ~Locked();
};

/// Lets other threads in, from inside a Locked. Any object may be gone afterwards.
class Unlocked {
 public:
  Unlocked();
  ~Unlocked();

 private:
  int depth_;
};

/// Runs one of the program's functions, unlocked. As on a real driver, it may not call back in.
void call_back(CUhostFn function, void* data);
/// The same, once the running call is over.
void call_back_later(CUhostFn function, void* data);
bool in_callback();
/// Tells ThreadSanitizer that what this thread has done comes before any callback that gets `data`.
void hand_over(const void* data);

/// Whether work is in flight: see fake_set_busy and fake_stall.
bool is_busy();
bool is_stalled();
/// The same for a query. Asking again and again is a way of waiting, so it ends what fake_set_busy began.
bool poll_busy();
/// Runs `work` now or, while other work is in flight, after it.
void submit(std::function<void()> work);
/// Blocks for as long as fake_stall says.
void wait_for_stall();
/// What every call that synchronises does.
void finish_work();

bool has_faulted();
void require_no_fault();
int driver_version();

/// Holds the lock for one call, and applies the script to it.
class Call {
 public:
  explicit Call(const char* name);
  ~Call();

 private:
  const char* outer_;
  Locked locked_;
};

bool register_function(const char* name, int version, void* address);

template <auto Body, const char* Name>
struct Entry;

template <class... Args, void (*Body)(Args...), const char* Name>
struct Entry<Body, Name> {
  static CUresult call(Args... args) {
    try {
      const Call scope(Name);
      Body(args...);
      return CUDA_SUCCESS;
    } catch (const CUresult status) {
      return status;
    }
  }
};

}  // namespace fake

/// Defines the driver function `name` with the signature of `version`, which the compiler checks. A body follows.
#define FAKE(name, version, ...)                                                                      \
  static void name##_##version(__VA_ARGS__);                                                          \
  static constexpr char name##_##version##_name[] = #name;                                            \
  static const bool name##_##version##_registered = ::fake::register_function(                        \
      #name, version,                                                                                 \
      reinterpret_cast<void*>(                                                                        \
          PFN_##name##_v##version{&::fake::Entry<name##_##version, name##_##version##_name>::call})); \
  static void name##_##version(__VA_ARGS__)
