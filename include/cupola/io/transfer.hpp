#pragma once

#include <cstdint>
#include <functional>

#include "cupola/support/handle.hpp"

namespace cupola::io {

class TransferState;

/// Hears how many bytes have been moved, and of how many. It is called on the waiting thread, about 20 times a second
/// and once at the end. If it throws, the transfer is stopped.
using Progress = std::function<void(std::uint64_t done, std::uint64_t total)>;

/// A read or write that is under way. It keeps its file and memory alive, and goes on if every copy is dropped.
class Transfer : public Handle<Transfer, TransferState> {
 public:
  static constexpr const char* kName = "Transfer";

  /// For the library's own use. `File::read_async` and its likes make one.
  explicit Transfer(const std::shared_ptr<TransferState>& state) noexcept : Handle(state, state.get()) {}

  /// Waits, and gives the bytes moved or throws what went wrong. Either way no copy is in flight any more.
  /// An interrupt stops the transfer.
  std::uint64_t wait(const Progress& progress = {}) const;
  /// Whether it has ended, well or badly. It never waits.
  bool is_done() const;
  /// Stops it soon. `wait` then throws a FileError with ECANCELED, unless it had finished.
  void cancel() const;
  /// Calls `callback` once it is done, on one of Cupola's threads or at once. It must not throw.
  void on_done(std::function<void()> callback) const;
  /// Throws what went wrong, if anything has. Unlike `wait`, it does not count as having told the user.
  void check() const;

  /// How far it has come. The bytes moved need not be the first ones.
  std::uint64_t bytes_done() const;
  /// How many bytes it moves in all.
  std::uint64_t bytes_total() const;
};

}  // namespace cupola::io
