#pragma once

#include <chrono>
#include <string>
#include <utility>
#include <vector>

namespace cupola::checkpoint {

/// Where a process stands between the steps. `failed` is for good.
enum class ProcessState { running, locked, checkpointed, failed };

/// "running", and so on.
const char* name_of(ProcessState state) noexcept;

/// Moves a process's GPU state into its host memory and back, so that the GPU is free meanwhile. The steps are lock,
/// checkpoint, restore and unlock. It needs a driver for CUDA 12.8.
class Process {
 public:
  /// Any process that uses CUDA, this one included. It is not looked for until a step is taken.
  explicit Process(int pid);

  /// The operating system's number for it.
  int pid() const noexcept { return pid_; }
  /// Asks the driver which step it has reached.
  ProcessState state() const;
  /// The driver's thread in the process, which must be running for a restore.
  int restore_thread_id() const;

  /// Waits for its GPU work, and holds up its further CUDA calls. A timeout of 0 sets no limit.
  void lock(std::chrono::milliseconds timeout = {}) const;
  /// Copies a locked process's GPU memory to the host, and releases its GPUs.
  void checkpoint() const;
  /// Puts it back, leaving the process locked. `gpu_mapping` moves it from one UUID to another, and must then name
  /// every GPU of the machine, hidden ones too. Moving needs a driver for CUDA 13.
  void restore(const std::vector<std::pair<std::string, std::string>>& gpu_mapping = {}) const;
  /// Lets a locked process call CUDA again.
  void unlock() const;

  friend bool operator==(const Process&, const Process&) = default;

 private:
  int pid_;
};

}  // namespace cupola::checkpoint
