#pragma once

#include <functional>
#include <string>

namespace cupola {

/// What a language that embeds Cupola wants to hear about. A C++ program needs none of it.
struct HostHooks {
  /// Gives up the host's global lock if this thread holds it. A result other than null goes to `reacquire`.
  void* (*release)() noexcept = nullptr;
  void (*reacquire)(void* token) noexcept = nullptr;
  /// Throws if the user has asked to stop.
  void (*check_interrupt)() = nullptr;
  /// Shows a warning, and may throw instead. Without it warnings go to stderr.
  void (*warn)(const std::string& message) = nullptr;
  /// The same for a failure in a destructor. Returns whether it could show it.
  bool (*warn_of_leak)(const std::string& message) noexcept = nullptr;
  /// Whether this thread holds the lock. With it, Cupola reads and writes environment variables only under the lock.
  bool (*holds_lock)() noexcept = nullptr;
  /// Calls `action` under the lock, if this is one of the host's threads. Returns whether it did.
  bool (*run_locked)(const std::function<void()>& action) = nullptr;
  /// Calls `action`, which drops many of the host's objects on one of Cupola's threads.
  void (*run_dropping)(const std::function<void()>& action) = nullptr;
};

/// Installs the hooks. Other threads may be using Cupola, but only one may call this at a time.
void set_host_hooks(const HostHooks& hooks) noexcept;

/// Marks a scope that can block, so that Python's other threads and host callbacks run meanwhile.
/// Make it before taking a lock or entering a one-time initialiser, never inside one: its end waits for the GIL.
class Blocking {
 public:
  /// Gives the host's lock up, if this thread holds it. Scopes may nest.
  Blocking() noexcept;
  ~Blocking();
  Blocking(const Blocking&) = delete;
  Blocking& operator=(const Blocking&) = delete;

 private:
  void* token_;
};

/// Lets a long job stop on Ctrl-C, by throwing. Call it with no lock held.
void check_interrupt();

/// Tells the user of something that may go wrong. Call it with no lock held.
void warn(const std::string& message);
/// The same for a failure to free something, where nothing may be thrown.
void warn_of_leak(const std::string& message) noexcept;

}  // namespace cupola
