#include "cupola/runtime/runtime_watch.hpp"

#include "api/driver.hpp"
#include "cupola/support/process.hpp"

namespace cupola {
namespace {

/// Null during a pause.
thread_local RuntimeWatch* active = nullptr;

bool has_context() noexcept {
  CUcontext context = nullptr;
  return process::may_release() && api::cuCtxGetCurrent.unchecked(&context) == CUDA_SUCCESS && context;
}

/// Null once there is none.
CUcontext pop_context() noexcept {
  CUcontext context = nullptr;
  return has_context() && api::cuCtxPopCurrent.unchecked(&context) == CUDA_SUCCESS ? context : nullptr;
}

}  // namespace

RuntimeWatch::Pause::Pause() noexcept : watch_(active) {
  if (watch_) watch_->restore_contexts();
}

RuntimeWatch::Pause::~Pause() {
  if (watch_) watch_->hide_contexts();
}

RuntimeWatch::RuntimeWatch() noexcept { hide_contexts(); }

RuntimeWatch::~RuntimeWatch() { restore_contexts(); }

bool RuntimeWatch::has_noticed() const noexcept { return has_noticed_ || (active == this && has_context()); }

void RuntimeWatch::hide_contexts() noexcept {
  while (CUcontext context = pop_context()) hidden_.push_back(context);
  active = this;
}

void RuntimeWatch::restore_contexts() noexcept {
  has_noticed_ = has_noticed();
  active = nullptr;
  // A thread that had none keeps the new one, which CuPy would not make current again.
  if (hidden_.empty()) return;
  while (pop_context()) {
  }
  for (; !hidden_.empty(); hidden_.pop_back()) {
    if (process::may_release()) api::cuCtxPushCurrent.unchecked(hidden_.back());
  }
}

}  // namespace cupola
