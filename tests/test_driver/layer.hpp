#pragma once

// What the files of the tests' layer share. All of it needs the driver's lock.

#include "cupola/support/text.hpp"
#include "driver/runtime/stream.hpp"

namespace cupola::emulator::driver {

/// Adds details to the running call's line in fake_calls().
void trace(const std::string& details);
inline void trace(const void* handle) { trace(hex(as_number(handle))); }

int setting(const char* variable, int fallback);
/// Runs `hook` at each fake_reset. Returns true, to initialise a static with.
bool on_reset(void (*hook)());

// The parts of the layer. script.cpp:
void apply_script(const char* name);
void record_misuse(const std::string& what);

// devices.cpp:
int scripted_attribute(int device, CUdevice_attribute which, int usual);

// code.cpp and image.cpp:
std::shared_ptr<Code> load_or_describe(const void* image, const std::function<std::shared_ptr<Code>()>& usual);
/// Its kernels, with no code to run. Like a GPU's driver, it trusts the image to be whole.
Code describe_image(const void* data);
void record_launch(const KernelLaunch& launch);

// timing.cpp:
/// It needs no lock.
bool is_live();
bool is_busy();
void end_call();
void begin_wait();
void note_record(CUevent event);
void forget_records(CUevent event);

// sanitizer.cpp, which is told of the lock, and of what passes to the program's callbacks:
void hide_lock();
void show_lock();
/// What this thread has done comes before any callback that gets `data`.
void hand_over(const void* data);
void take_over(const void* data);
void hand_over_to_callbacks();
void begin_callback(const void* data);

}  // namespace cupola::emulator::driver

/// Puts a body in the place of one of the driver's functions, which it can call as `next`.
#define WRAP(name, version, ...)                                                                                  \
  static void name##_##version(void (*next)(__VA_ARGS__) __VA_OPT__(, ) __VA_ARGS__);                             \
  static_assert(std::is_same_v<PFN_##name##_v##version, CUresult (*)(__VA_ARGS__)>);                              \
  [[maybe_unused]] static const bool name##_##version##_wrapped =                                                 \
      (::cupola::emulator::driver::function(#name, version).wrapper = reinterpret_cast<void*>(name##_##version)); \
  static void name##_##version(void (*next)(__VA_ARGS__) __VA_OPT__(, ) __VA_ARGS__)
