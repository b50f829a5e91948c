#include "io/engine/ring.hpp"

#include <algorithm>

#include "cupola/io/file.hpp"
#include "cupola/support/host.hpp"
#include "memory/allocation.hpp"
#include "runtime/context_state.hpp"

namespace cupola::io {

struct BounceBuffer {
  explicit BounceBuffer(int device) : memory(kBounceBufferBytes, device) {}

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

class BounceBufferPool {
 public:
  /// Null where the caller is to make one. It must call `give` in any case.
  std::unique_ptr<BounceBuffer> take(int device) {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [this] { return in_use_ < kMostBounceBuffers; });
    ++in_use_;
    if (idle_.empty()) return nullptr;
    // The latest is the likeliest to be in the CPU's cache.
    const auto same = std::find_if(idle_.rbegin(), idle_.rend(), [&](const auto& bounce) {
      return bounce->queue && bounce->queue->device == device;
    });
    if (same != idle_.rend()) std::swap(*same, idle_.back());
    std::unique_ptr<BounceBuffer> bounce = std::move(idle_.back());
    idle_.pop_back();
    return bounce;
  }

  void give(std::unique_ptr<BounceBuffer> bounce) {
    const std::lock_guard lock(mutex_);
    if (bounce) idle_.push_back(std::move(bounce));
    --in_use_;
    returned_.notify_one();
  }

  std::vector<std::unique_ptr<BounceBuffer>> take_idle() {
    const std::lock_guard lock(mutex_);
    return std::exchange(idle_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<BounceBuffer>> idle_;
  std::size_t in_use_ = 0;
};

/// After a reset its handles are stale, and destroying them could crash.
void abandon_if_lost(std::unique_ptr<BounceBuffer>& bounce) {
  if (!bounce || !bounce->memory.is_lost()) return;
  pinned_total -= kBounceBufferBytes;
  std::ignore = bounce.release();
}

void prepare(std::unique_ptr<BounceBuffer>& bounce, int device) {
  abandon_if_lost(bounce);
  if (!bounce) bounce = std::make_unique<BounceBuffer>(device);
  if (bounce->queue && bounce->queue->device == device) return;
  const Context& context = primary_context(device);
  BounceBuffer::Queue queue{device, Stream(context), {}};
  for (std::size_t slot = 0; slot < kMostSlots; ++slot) queue.copied.emplace_back(context);
  bounce->queue = std::move(queue);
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

ScopedBounceBuffer::ScopedBounceBuffer(int device, std::size_t slot_size)
    : scope_(primary_context(device)),
      bounce_(per_process<BounceBufferPool>().take(device)),
      device_(device),
      slot_size_(slot_size),
      slots_(std::min(kMostSlots, kBounceBufferBytes / slot_size)) {
  try {
    prepare(bounce_, device);
  } catch (...) {
    per_process<BounceBufferPool>().give(std::move(bounce_));
    throw;
  }
}

ScopedBounceBuffer::~ScopedBounceBuffer() {
  // Not `release`, which does nothing at exit: the target may be freed as soon as this returns.
  if (std::ranges::count(in_flight_, true) > 0) api::cuStreamSynchronize.unchecked(bounce_->queue->stream.handle());
  per_process<BounceBufferPool>().give(std::move(bounce_));
}

std::byte* ScopedBounceBuffer::next_slot() {
  slot_ = (slot_ + 1) % slots_;
  if (in_flight_[slot_]) api::cuEventSynchronize(bounce_->queue->copied[slot_].handle());
  return bounce_->memory.data() + slot_ * slot_size_;
}

void ScopedBounceBuffer::copy(const std::byte* target, const std::byte* source, std::size_t size) {
  CUstream stream = bounce_->queue->stream.handle();
  in_flight_[slot_] = true;
  api::cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(target), reinterpret_cast<CUdeviceptr>(source), size, stream);
  api::cuEventRecord(bounce_->queue->copied[slot_].handle(), stream);
}

void ScopedBounceBuffer::drain() {
  api::cuStreamSynchronize(bounce_->queue->stream.handle());
  in_flight_ = {};
}

std::size_t pinned_bytes() { return pinned_total; }

void release_pinned_memory() {
  const Blocking blocking;
  for (std::unique_ptr<BounceBuffer>& bounce : per_process<BounceBufferPool>().take_idle()) abandon_if_lost(bounce);
  Stages& stages = per_process<Stages>();
  const std::lock_guard lock(stages.mutex);
  if (!stages.memory || stages.memory->is_lost()) return;
  // A transfer ends a moment before its stream reaches the event.
  if (const auto last = stages.last.lock(); stages.free && (!last || last->is_done())) stages.free->sync();
  if (stages.free && !stages.free->is_done()) return;
  stages.free.reset();
  stages.memory.reset();
}

}  // namespace cupola::io
