#pragma once

#include <map>
#include <mutex>

#include "execute/launch.hpp"
#include "memory/region.hpp"
#include "program/program.hpp"

namespace cupola::emulator {

/// Carries a fault from an op to its worker.
struct FaultError : std::exception {
  explicit FaultError(Fault fault) : fault(std::move(fault)) {}
  Fault fault;
};

/// One launch, as all of its workers see it.
struct Grid {
  Grid(const Kernel& kernel, const Launch& launch);
  ~Grid();

  /// Keeps the first fault, and stops the workers.
  void fail(Fault first);
  /// Keeps an allocation alive until the launch ends.
  void hold(const std::shared_ptr<Allocation>& allocation);

  const Kernel& kernel;
  const Launch& launch;
  const Program& program;
  const Function& function;
  const bool is_checked = checks_enabled();
  std::uint64_t blocks;
  /// In each block.
  unsigned threads;
  /// For each warp, and for each thread.
  std::uint32_t rows;
  std::uint32_t stack_bytes;
  Region parameters;
  /// For the sync of a cooperative launch.
  Address workspace = 0;
  std::shared_ptr<LaunchRecord> record;
  /// All blocks with lower numbers ended before this launch began.
  std::uint32_t first_unordered_block = 0;

  alignas(64) std::atomic<bool> is_stopping = false;
  alignas(64) std::atomic<std::uint64_t> next_block = 0;
  /// The resident blocks beyond the first of each worker.
  std::atomic<std::uint64_t> extra_blocks = 0;
  /// It guards these members, and the launch's callbacks.
  std::mutex mutex;
  Outcome outcome;
  std::map<const Allocation*, std::shared_ptr<Allocation>> allocations;
};

/// What one host thread remembers during a launch.
struct Worker {
  /// The allocation that an op used last: for those that read, and for those that write.
  Region*& hint(const Op& op, bool writes) {
    return hints[writes][reinterpret_cast<std::uintptr_t>(&op) / sizeof(Op) % 128];
  }

  std::array<std::array<Region*, 128>, 2> hints{};
  std::map<Address, Allocation*> allocations;
  std::map<std::tuple<std::uint32_t, const Region*, Fault::Kind>, Origin> origins;
  /// The other launch whose access it met last.
  std::shared_ptr<const LaunchRecord> other_launch;
  bool follows_other_launch = false;
  /// The answers of the check for threads that went around a barrier.
  std::map<std::pair<const Op*, const Op*>, bool> reaches;
  std::map<const Op*, bool> merged_stores;
};

/// By the host's steady clock.
std::uint64_t nanoseconds();

}  // namespace cupola::emulator
