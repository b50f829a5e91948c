#pragma once

// The pinned memory: a bounce buffer for each thread that copies, and a ring of stages for the transfers that streams
// run.

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "cupola/runtime/stream.hpp"
#include "io/engine/transfer_state.hpp"
#include "io/engine/workers.hpp"

namespace cupola::io {

inline constexpr std::size_t kBounceBufferBytes = 4 << 20;
inline constexpr std::size_t kMostSlots = 4;
/// One for each worker, and a few for callers that move a small range themselves.
inline constexpr std::size_t kMostBounceBuffers = kMostThreads + 4;
inline constexpr std::size_t kStageBytes = 8 << 20;
inline constexpr std::uint32_t kStageCount = 5;

/// How many steps of a transfer each side has finished. They follow the stages in the pinned memory.
struct StepCounts {
  alignas(64) std::atomic<std::uint32_t> by_threads;
  alignas(64) std::atomic<std::uint32_t> by_stream;
};

inline constexpr std::size_t kStagesBytes = kStageCount * kStageBytes + sizeof(StepCounts);
static_assert(kMostBounceBuffers * kBounceBufferBytes + kStagesBytes < 128 << 20);

/// Host memory that every GPU can copy from. It belongs to a primary context, which outlives any other.
class Pinned {
 public:
  Pinned(std::size_t size, int device);
  ~Pinned();
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;

  std::byte* data() const noexcept { return data_; }
  /// Whether another library has reset the context, which frees the memory.
  bool is_lost() const;

 private:
  std::byte* data_ = nullptr;
  std::size_t size_;
  CUcontext context_;
};

struct BounceBuffer;

/// A bounce buffer that one thread takes from the pool: slots that it takes in turn, so that filling one overlaps the
/// copies of the others. It makes the GPU's primary context current. When it ends, no copy is in flight.
class ScopedBounceBuffer {
 public:
  ScopedBounceBuffer(int device, std::size_t slot_size);
  ~ScopedBounceBuffer();
  ScopedBounceBuffer(const ScopedBounceBuffer&) = delete;
  ScopedBounceBuffer& operator=(const ScopedBounceBuffer&) = delete;

  int device() const noexcept { return device_; }
  /// The next slot, once its last copy has ended.
  std::byte* next_slot();
  /// Starts a copy to or from that slot.
  void copy(const std::byte* target, const std::byte* source, std::size_t size);
  /// Waits for the copies, and throws if one failed.
  void drain();

 private:
  ContextScope scope_;
  std::unique_ptr<BounceBuffer> bounce_;
  int device_;
  std::size_t slot_size_;
  std::size_t slots_;
  std::size_t slot_ = 0;
  std::array<bool, kMostSlots> in_flight_{};
};

/// The stages pass from one transfer to the next in the order of the calls. Hold `mutex` while queueing.
struct Stages {
  std::mutex mutex;
  std::optional<Pinned> memory;
  /// Follows the last use of the memory.
  std::optional<Event> free;
  /// The transfer that `free` follows.
  std::weak_ptr<TransferState> last;
};

}  // namespace cupola::io
