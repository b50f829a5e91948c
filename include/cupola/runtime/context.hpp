#pragma once

#include <optional>

#include "cupola/api/handles.hpp"
#include "cupola/support/handle.hpp"

namespace cupola {

class Device;
class DeviceResources;
class Stream;
struct ContextState;
struct StreamOptions;

/// A GPU's address space and resources, in which streams and events live.
class Context : public Handle<Context, const ContextState> {
 public:
  static constexpr const char* kName = "Context";

  /// The context that is current on this thread, if any.
  static std::optional<Context> current();
  /// Borrows a context made elsewhere; `owner` is kept until the last copy goes.
  static Context borrow(CUcontext handle, std::shared_ptr<void> owner = {});

  /// Another copy of the context whose `share()` gave `state`.
  explicit Context(const std::shared_ptr<const ContextState>& state) noexcept;

  /// The GPU that it is on.
  Device device() const;
  /// Waits for all the work in this context.
  void sync() const;
  /// For the driver's own calls. Null once closed.
  CUcontext handle() const noexcept { return raw<CUcontext>(); }

  /// Whether it has only a part of the GPU. See Device::create_context.
  bool is_green() const noexcept { return green_handle() != nullptr; }
  /// Null unless it is an open green context.
  CUgreenCtx green_handle() const noexcept;
  /// The SMs and work queues that it may use. See resources.hpp.
  DeviceResources resources() const;
  /// A new stream in this context, whichever is current.
  Stream create_stream() const;
  Stream create_stream(const StreamOptions& options) const;
};

/// Makes a context current for a scope, then leaves the thread as it found it.
class ContextScope {
 public:
  /// Pushes `context`, unless it is current already.
  explicit ContextScope(CUcontext context);
  explicit ContextScope(const Context& context);
  /// For destructors: on failure, at exit or in a forked child it does nothing and is false.
  ContextScope(CUcontext context, const std::nothrow_t&) noexcept;
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

  /// Whether the context is current. Only the constructor for destructors can leave it false.
  explicit operator bool() const noexcept { return entered_; }

 private:
  void enter(CUcontext context);

  bool entered_ = false;
  bool pushed_ = false;
};

}  // namespace cupola
