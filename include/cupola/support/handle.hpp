#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

namespace cupola {

/// Throws the StateError for using a closed object of class `kind`.
[[noreturn]] void throw_closed(const char* kind);

/// Takes the state that a Handle lets go of. The first host callback sets it, since nothing may be destroyed in one.
extern std::atomic<void (*)(std::shared_ptr<const void> state)> handle_release_hook;

/// The base of Cupola's value classes. Copies share one object, which lives until the last copy, and the last object
/// that depends on it, has gone. As with std::shared_ptr, threads may share a copy but must not close it meanwhile.
///
/// `Derived::kName` names the class in errors. A method that blocks copies `share()` first: in Python another thread
/// may close this very copy once the GIL is released.
template <class Derived, class State>
class Handle {
 public:
  /// Lets go of the object. Using this copy afterwards throws StateError; closing it again does nothing.
  void close() noexcept {
    auto last = std::move(state_);
    if (const auto hook = handle_release_hook.load(std::memory_order_relaxed); hook && last) hook(std::move(last));
  }
  /// Whether this copy was closed or moved from. Other copies do not count.
  bool is_closed() const noexcept { return !state_; }

  /// Keeps the object alive, for whatever depends on it. Throws if closed.
  const std::shared_ptr<State>& share() const {
    if (!state_) [[unlikely]] {
      throw_closed(Derived::kName);
    }
    return state_;
  }

  /// The driver's handle as a number. It outlasts `close()`, so that a hash never changes.
  std::uintptr_t id() const noexcept { return id_; }

  /// Open copies are equal where the driver's handles are. A closed one equals only itself.
  friend bool operator==(const Handle& a, const Handle& b) noexcept {
    return &a == &b || (a.state_ && b.state_ && a.id_ == b.id_);
  }

 protected:
  /// The second argument is the driver's handle, which decides equality.
  Handle(std::shared_ptr<State> state, std::uintptr_t id) noexcept : state_(std::move(state)), id_(id) {}
  Handle(std::shared_ptr<State> state, const void* handle) noexcept
      : Handle(std::move(state), reinterpret_cast<std::uintptr_t>(handle)) {}
  Handle(const Handle&) = default;
  Handle(Handle&&) noexcept = default;
  Handle& operator=(const Handle&) = default;
  Handle& operator=(Handle&&) noexcept = default;
  ~Handle() { close(); }

  /// The driver's handle, or null once closed.
  template <class Raw>
  Raw raw() const noexcept {
    return state_ ? reinterpret_cast<Raw>(id_) : nullptr;
  }

 private:
  std::shared_ptr<State> state_;
  std::uintptr_t id_;
};

}  // namespace cupola
