#pragma once

#include "cupola/runtime/context.hpp"
#include "cupola/support/host.hpp"
#include "memory/allocation.hpp"

namespace cupola {

/// An object of the driver's that is made and destroyed with its context current: an array, a texture, a surface.
struct ContextObject {
  ContextObject(Context context, std::shared_ptr<const void> parent = {})
      : context(std::move(context)), parent(std::move(parent)) {}
  ContextObject(const ContextObject&) = delete;
  ContextObject& operator=(const ContextObject&) = delete;
  ~ContextObject();

  template <class Raw>
  Raw as() const noexcept {
    return reinterpret_cast<Raw>(handle);
  }

  Context context;
  /// What must outlive it.
  std::shared_ptr<const void> parent;
  /// The buffer that a texture reads, if it reads one.
  std::shared_ptr<BufferState> memory;
  std::uintptr_t handle = 0;
  /// Null for a borrowed one.
  void (*destroy)(const ContextObject& self) = nullptr;
};

/// The scope of making or destroying one, which can wait for the GPU and must not break another stream's capture.
class ContextWork {
 public:
  explicit ContextWork(const Context& context) : scope_(context) {}

 private:
  Blocking blocking_;
  ContextScope scope_;
  RelaxedCapture relaxed_;
};

}  // namespace cupola
