#include "cupola/api/driver_watch.hpp"

#include <pthread.h>

#include <utility>

#include "cupola/api/symbols.hpp"
#include "cupola/support/error.hpp"
#include "support/imports.hpp"

namespace cupola::api {
namespace {

/// Null during a pause.
thread_local DriverWatch* active = nullptr;

}  // namespace

constinit std::atomic<int> DriverWatch::count_{0};

DriverWatch::DriverWatch() {
  start_driver();
  // By name, since the file that was loaded may only forward to another, as under WSL.
  if (redirect_imports("libcuda.so", "pthread_mutex_lock", reinterpret_cast<void*>(lock)) == 0) {
    throw StateError("Cupola cannot watch this driver for other libraries' work, so it cannot record a function");
  }
  outer_ = activate(this);
  ++count_;
}

DriverWatch::~DriverWatch() {
  --count_;
  activate(outer_);
}

DriverWatch* DriverWatch::activate(DriverWatch* watch) noexcept { return std::exchange(active, watch); }

int DriverWatch::lock(void* mutex) noexcept {
  if (count_.load(std::memory_order_relaxed) > 0 && active) active->has_noticed_ = true;
  return pthread_mutex_lock(static_cast<pthread_mutex_t*>(mutex));
}

}  // namespace cupola::api
