#pragma once

#include <vector>

#include "cupola/api/handles.hpp"

namespace cupola {

/// Notices other code's use of the CUDA runtime on this thread. It leaves the thread with no current context, and the
/// runtime makes one current before it queues work. Cupola's own calls still find the thread's contexts.
class RuntimeWatch {
 public:
  /// Gives the thread its contexts back for a scope, in which nothing is noticed. With no watch it does nothing.
  class Pause {
   public:
    Pause() noexcept;
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    RuntimeWatch* watch_;
  };

  RuntimeWatch() noexcept;
  /// Gives the thread its contexts back.
  ~RuntimeWatch();
  RuntimeWatch(const RuntimeWatch&) = delete;
  RuntimeWatch& operator=(const RuntimeWatch&) = delete;

  /// Whether other code has made a context current.
  bool has_noticed() const noexcept;

 private:
  void hide_contexts() noexcept;
  void restore_contexts() noexcept;

  Pause outer_;
  /// The one that was current comes first.
  std::vector<CUcontext> hidden_;
  bool has_noticed_ = false;
};

}  // namespace cupola
