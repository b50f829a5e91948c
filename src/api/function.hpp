#pragma once

#include <atomic>
#include <string_view>

#include "cupola/api/driver_watch.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/process.hpp"

namespace cupola::api {

/// Throws the CudaError for a library's status. Each function table specialises it for its own status type.
/// `detail` gives the values at fault; without it the text is the call and the status's general meaning.
template <class Status>
[[noreturn]] void throw_status(Status status, const char* call, std::string_view detail = {});

/// Takes a library's functions from `handle`, which dlopen gave, with no search. For a process with one thread.
void use_library(Library library, void* handle);

/// A function of one of NVIDIA's libraries, found on first use.
class Symbol {
 public:
  /// `version` is the CUDA release that brought this signature.
  constexpr Symbol(Library library, const char* name, int version) noexcept
      : library_(library), version_(version), name_(name) {}

  /// Whether the library has the function. Throws where the library itself is missing.
  bool available() const { return address_.load(std::memory_order_acquire) || find(); }
  const char* name() const noexcept { return name_; }

 protected:
  void* address() const {
    void* known = address_.load(std::memory_order_acquire);
    return known ? known : require();
  }

 private:
  void* find() const;
  void* require() const;

  mutable std::atomic<void*> address_{nullptr};
  Library library_;
  int version_;
  const char* name_;
};

template <class Pointer>
class Function;

template <class Status, class... Args>
class Function<Status (*)(Args...)> : public Symbol {
 public:
  using Symbol::Symbol;

  /// Calls, and throws on failure.
  void operator()(Args... args) const {
    if (const Status status = unchecked(args...); status != Status{}) [[unlikely]] {
      fail(status);
    }
  }

  /// Calls and returns the status, for callers that can explain a failure better.
  Status unchecked(Args... args) const {
    const DriverWatch::Pause pause;
    return reinterpret_cast<Status (*)(Args...)>(address())(args...);
  }

  [[noreturn]] void fail(Status status, std::string_view detail = {}) const { throw_status(status, name(), detail); }

  /// Calls from a destructor: ignores failure, and does nothing in a forked child or at exit.
  void release(Args... args) const noexcept {
    if (!process::may_release()) return;
    try {
      unchecked(args...);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a library that lacks the call has nothing to release
    }
  }
};

}  // namespace cupola::api

/// Declares `api::name` for a library other than the driver, typed by its header.
#define CUPOLA_LIBRARY_FUNCTION(library, name, version) \
  [[gnu::visibility("hidden")]] inline constinit Function<decltype(&::name)> name { Library::library, #name, version }
