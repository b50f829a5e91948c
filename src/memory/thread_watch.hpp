#pragma once

// A graphed function may hand work to another thread, which its recording does not hold. So while a function is
// recorded, other threads' work waits. If the recording ends meanwhile, the function did not depend on that work.

#include <chrono>
#include <map>
#include <thread>

#include "cupola/memory/operand.hpp"
#include "cupola/runtime/recording.hpp"

namespace cupola::recording {

/// The same for all arrays that share memory by being views of one another.
const void* identity_of(const Operand& operand);

/// Holds other threads' work back while it lives, unless the recording stalls. It must live until the recorded work has
/// been queued.
class ThreadWatch {
 public:
  /// What other threads have queued in a stall, from the best case to the worst.
  enum class Seen : std::uint8_t {
    nothing,
    /// The function may have waited for it, and a replay would leave it out.
    work,
    /// It has overtaken recorded work on the same memory.
    conflict,
  };

  /// Memory that the function uses.
  struct Use {
    const void* identity = nullptr;
    bool is_written = false;
    /// For arrays that share memory and have no common identity.
    CUdeviceptr begin = 0;
    CUdeviceptr end = 0;
    /// Only for memory that may be freed during the recording.
    std::optional<std::weak_ptr<const void>> owner;

    static Use of(const Operand& operand);
  };

  ThreadWatch();
  ~ThreadWatch();
  ThreadWatch(const ThreadWatch&) = delete;
  ThreadWatch& operator=(const ThreadWatch&) = delete;

  void note_step();
  void note_use(Use use);
  Seen seen() const;
  /// Says that the function has returned. From then on it holds back only work on the same memory.
  void finish();

  /// Waits for the recordings of other threads. Work of a lesser kind than `least` goes ahead unnoted.
  static void wait_for_others(std::span<const Operand> operands, Seen least);

 private:
  using Clock = std::chrono::steady_clock;

  bool conflicts_with(std::span<const Use> others) const;

  const std::thread::id thread_ = std::this_thread::get_id();
  // One lock guards these in all watches.
  Clock::time_point latest_step_ = Clock::now();
  std::map<std::pair<const void*, bool>, Use> uses_;
  Seen seen_ = Seen::nothing;
  bool is_finished_ = false;
};

/// Call it before queuing work. It forbids `what` on a thread that records, and on others it waits for the recordings.
inline void admit(std::string_view what, std::span<const Operand> operands = {}) {
  if (open_count.load(std::memory_order_relaxed) > 0) [[unlikely]] {
    forbid(what);
    ThreadWatch::wait_for_others(operands, ThreadWatch::Seen::work);
  }
}

}  // namespace cupola::recording
