#include "io/engine/ring.hpp"

#include <algorithm>

#include "cupola/io/file.hpp"
#include "cupola/support/host.hpp"
#include "memory/allocation.hpp"
#include "runtime/context_state.hpp"

namespace cupola::io {

struct Lane {
  explicit Lane(int device) : memory(kLaneBytes, device) {}

  /// The stream and events of the GPU that it last served.
  struct Queue {
    int device;
    Stream stream;
    std::vector<Event> copied;
  };

  Pinned memory;
  std::optional<Queue> queue;
};

namespace {

std::atomic<std::size_t> pinned_total;

class Lanes {
 public:
  /// Null where the caller is to make one. It must call `give` in any case.
  std::unique_ptr<Lane> take(int device) {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [this] { return lent_ < kMostLanes; });
    ++lent_;
    if (idle_.empty()) return nullptr;
    // The latest is the likeliest to be in the CPU's cache.
    const auto same = std::find_if(idle_.rbegin(), idle_.rend(),
                                   [&](const auto& lane) { return lane->queue && lane->queue->device == device; });
    if (same != idle_.rend()) std::swap(*same, idle_.back());
    std::unique_ptr<Lane> lane = std::move(idle_.back());
    idle_.pop_back();
    return lane;
  }

  void give(std::unique_ptr<Lane> lane) {
    const std::lock_guard lock(mutex_);
    if (lane) idle_.push_back(std::move(lane));
    --lent_;
    returned_.notify_one();
  }

  std::vector<std::unique_ptr<Lane>> take_idle() {
    const std::lock_guard lock(mutex_);
    return std::exchange(idle_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Lane>> idle_;
  std::size_t lent_ = 0;
};

/// After a reset its handles are stale, and destroying them could crash.
void abandon_if_lost(std::unique_ptr<Lane>& lane) {
  if (!lane || !lane->memory.is_lost()) return;
  pinned_total -= kLaneBytes;
  std::ignore = lane.release();
}

void prepare(std::unique_ptr<Lane>& lane, int device) {
  abandon_if_lost(lane);
  if (!lane) lane = std::make_unique<Lane>(device);
  if (lane->queue && lane->queue->device == device) return;
  const Context& context = primary_context(device);
  Lane::Queue queue{device, Stream(context), {}};
  for (std::size_t slot = 0; slot < kMostSlots; ++slot) queue.copied.emplace_back(context);
  lane->queue = std::move(queue);
}

}  // namespace

Pinned::Pinned(std::size_t size, int device) : size_(size), context_(primary_context(device).handle()) {
  const ContextScope scope(context_);
  const RelaxedCapture relaxed;
  void* data = nullptr;
  api::cuMemHostAlloc(&data, size, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
  data_ = static_cast<std::byte*>(data);
  pinned_total += size;
}

Pinned::~Pinned() {
  pinned_total -= size_;
  if (const ContextScope scope(context_, std::nothrow); scope) api::cuMemFreeHost.release(data_);
}

bool Pinned::is_lost() const { return !MemoryKind::at(reinterpret_cast<CUdeviceptr>(data_)).device_accessible; }

LaneLoan::LaneLoan(int device, std::size_t slot_size)
    : scope_(primary_context(device)),
      lane_(per_process<Lanes>().take(device)),
      device_(device),
      slot_size_(slot_size),
      slots_(std::min(kMostSlots, kLaneBytes / slot_size)) {
  try {
    prepare(lane_, device);
  } catch (...) {
    per_process<Lanes>().give(std::move(lane_));
    throw;
  }
}

LaneLoan::~LaneLoan() {
  // Not `release`, which does nothing at exit: the target may be freed as soon as this returns.
  if (std::ranges::count(in_flight_, true) > 0) api::cuStreamSynchronize.unchecked(lane_->queue->stream.handle());
  per_process<Lanes>().give(std::move(lane_));
}

std::byte* LaneLoan::next_slot() {
  slot_ = (slot_ + 1) % slots_;
  if (in_flight_[slot_]) api::cuEventSynchronize(lane_->queue->copied[slot_].handle());
  return lane_->memory.data() + slot_ * slot_size_;
}

void LaneLoan::copy(const std::byte* target, const std::byte* source, std::size_t size) {
  CUstream stream = lane_->queue->stream.handle();
  in_flight_[slot_] = true;
  api::cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(target), reinterpret_cast<CUdeviceptr>(source), size, stream);
  api::cuEventRecord(lane_->queue->copied[slot_].handle(), stream);
}

void LaneLoan::drain() {
  api::cuStreamSynchronize(lane_->queue->stream.handle());
  in_flight_ = {};
}

std::size_t pinned_bytes() { return pinned_total; }

void release_pinned_memory() {
  const Blocking blocking;
  for (std::unique_ptr<Lane>& lane : per_process<Lanes>().take_idle()) abandon_if_lost(lane);
  Stages& stages = per_process<Stages>();
  const std::lock_guard lock(stages.mutex);
  if (!stages.memory || stages.memory->is_lost() || (stages.free && !stages.free->is_done())) return;
  stages.free.reset();
  stages.memory.reset();
}

}  // namespace cupola::io
