#pragma once

#include <condition_variable>
#include <mutex>

#include "io/engine/open_file.hpp"
#include "io/engine/transfer_state.hpp"

namespace cupola::io {

/// One transfer's chunks on their way to the end of a file. O_APPEND keeps them off any other writer's bytes. A lock on
/// the file keeps them together, against Cupola in other processes.
class Append {
 public:
  Append(const OpenFile& file, TransferState& state) : file_(file), state_(state) {}

  /// Each thread calls it before it takes a chunk. Returns early if the transfer is stopped.
  void lock();
  /// Writes a chunk, after those with lower numbers. Throws if the transfer is stopped first.
  void write(std::size_t number, const std::byte* source, std::size_t size);
  /// After the last chunk, or for the last thread to leave. A second call does no harm.
  void unlock() noexcept;

 private:
  const OpenFile& file_;
  TransferState& state_;
  std::mutex mutex_;
  std::condition_variable written_;
  bool locked_ = false;
  std::size_t next_ = 0;
};

}  // namespace cupola::io
