#pragma once

#include <memory>
#include <span>

#include "execute/block.hpp"

namespace cupola::emulator {

/// Finds threads that spin on memory which nothing will write. Each worker has one.
class DeadlockDetector {
 public:
  explicit DeadlockDetector(const Grid& grid);
  ~DeadlockDetector();
  DeadlockDetector(const DeadlockDetector&) = delete;
  DeadlockDetector& operator=(const DeadlockDetector&) = delete;

  void note_work() {
    if (is_stuck_) set_stuck(false);
  }
  /// Call it after a round in which all of the worker's blocks only waited. Throws the fault.
  void check(std::span<const std::unique_ptr<Block>> blocks);

 private:
  void set_stuck(bool is_stuck);

  const Grid& grid_;
  bool is_stuck_ = false;
  std::uint64_t epoch_ = 0;
  std::uint64_t since_ = 0;
};

[[noreturn]] void fail_cancelled(Block& block);

}  // namespace cupola::emulator
