// Transfers that threads carry out, a chunk at a time.

#include <algorithm>
#include <cstring>

#include "cupola/support/host.hpp"
#include "io/cufile/objects.hpp"
#include "io/engine/append.hpp"
#include "io/engine/plan.hpp"
#include "io/engine/ring.hpp"
#include "memory/allocation.hpp"
#include "runtime/context_state.hpp"

namespace cupola::io {
namespace {

constexpr std::size_t kCuFileChunk = 8 << 20;
/// What one system call appends stays together, whoever else writes to the file.
constexpr std::size_t kHostAppendChunk = 1 << 30;

/// What one thread holds while it works on a job.
class ChunkCopier {
 public:
  ChunkCopier(bool write, std::size_t chunk_size, Append* append)
      : write_(write), chunk_size_(chunk_size), append_(append) {}

  void move(std::size_t number, const Span& chunk) {
    if (chunk.uses_cufile()) return move_with_cufile(chunk);
    if (chunk.device >= 0) return move_through_bounce_buffer(number, chunk);
    if (write_) return store(number, chunk, chunk.data);
    if (!chunk.direct) return chunk.file->read(chunk.data, chunk.size, chunk.offset);
    if ((reinterpret_cast<std::uintptr_t>(chunk.data) | chunk.size | chunk.offset) % kBlock == 0) {
      chunk.file->read_blocks(chunk.data, chunk.size, chunk.offset);
    } else {
      std::memcpy(chunk.data, chunk.file->read_blocks(scratch(), chunk.size, chunk.offset), chunk.size);
    }
  }

  void drain() {
    if (bounce_) bounce_->drain();
  }

 private:
  void store(std::size_t number, const Span& chunk, const std::byte* source) const {
    if (append_) return append_->write(number, source, chunk.size);
    chunk.file->write(source, chunk.size, chunk.offset, chunk.direct);
  }

  void move_with_cufile(const Span& chunk) const {
    std::optional<ContextScope> scope;
    if (chunk.device >= 0) scope.emplace(primary_context(chunk.device));
    const std::size_t moved = chunk.file->registered->share()->move(write_, reinterpret_cast<CUdeviceptr>(chunk.base),
                                                                    chunk.data - chunk.base, chunk.size, chunk.offset);
    if (moved < chunk.size) chunk.file->throw_too_short(chunk.file->size(), chunk.offset, chunk.size);
  }

  void move_through_bounce_buffer(std::size_t number, const Span& chunk) {
    if (!bounce_ || bounce_->device() != chunk.device) {
      drain();
      bounce_.emplace(chunk.device, chunk_size_);
    }
    std::byte* slot = bounce_->next_slot();
    if (write_) {
      // The write takes many times as long as the copy, and other threads' copies overlap it.
      bounce_->copy(slot, chunk.data, chunk.size);
      bounce_->drain();
      return store(number, chunk, slot);
    }
    if (chunk.direct) {
      slot = chunk.file->read_blocks(slot, chunk.size, chunk.offset);
    } else {
      chunk.file->read(slot, chunk.size, chunk.offset);
    }
    bounce_->copy(chunk.data, slot, chunk.size);
  }

  /// An aligned buffer for one chunk.
  std::byte* scratch() {
    scratch_.resize(chunk_size_ + kBlock);
    return reinterpret_cast<std::byte*>(round_up(reinterpret_cast<std::uintptr_t>(scratch_.data()), kBlock));
  }

  bool write_;
  std::size_t chunk_size_;
  Append* append_;
  std::optional<ScopedBounceBuffer> bounce_;
  std::vector<std::byte> scratch_;
};

/// Spans cut into chunks, which threads take in the order of the file.
class Job : public std::enable_shared_from_this<Job> {
 public:
  Job(std::vector<Span> spans, const Plan& plan, std::shared_ptr<TransferState> state, std::function<void()> then,
      FlowControl* flow = nullptr)
      : spans_(std::move(spans)),
        write_(plan.write),
        threads_(plan.tuning.threads),
        chunk_size_(plan.tuning.chunk_size_for(flow ? kStageBytes : total_size(spans_))),
        state_(std::move(state)),
        then_(std::move(then)),
        flow_(flow) {
    if (plan.appends()) append_.emplace(*spans_.front().file, *state_);
    for (const Span& span : spans_) {
      const std::size_t step = step_of(span);
      chunks_ += (span.offset + span.size - 1) / step - span.offset / step + 1;
      ends_.push_back(chunks_);
      on_gpu_ |= span.device >= 0;
      uses_cufile_ |= span.uses_cufile();
    }
  }

  /// Makes it start after the work now in these streams.
  void follow(const std::vector<StreamRef>& producers) {
    for (const StreamRef& producer : producers) {
      const ContextScope scope(producer.context);
      const RelaxedCapture relaxed;
      if (api::cuStreamQuery.unchecked(producer.handle) == CUDA_SUCCESS) continue;
      const Event& event = after_.emplace_back(Context::borrow(producer.context), EventOptions{.blocking_sync = true});
      api::cuEventRecord(event.handle(), producer.handle);
    }
  }

  /// Waits for that work on this thread, which unlike a worker can be interrupted.
  void await_producers() {
    if (after_.empty()) return;
    const RelaxedCapture relaxed;
    for (const Event& event : after_) event.sync();
    after_.clear();
  }

  bool uses_cuda() const noexcept { return on_gpu_ || uses_cufile_ || !after_.empty(); }
  /// Whether waking a thread would cost more than the work.
  bool is_small() const noexcept { return chunks_ <= 1 && state_->total() <= kCuFileChunk; }

  void run_here() {
    working_ = 1;
    work();
  }

  /// Gives false if no earlier transfer is in its way. Otherwise it is posted once they have ended.
  bool defer() {
    return Scheduler::instance().defer(*state_, [self = shared_from_this()] { self->post(); });
  }

  void post() {
    Workers& workers = uses_cuda() ? static_cast<Workers&>(per_process<DeviceWorkers>()) : per_process<HostWorkers>();
    const int count = static_cast<int>(std::clamp<std::size_t>(chunks_, 1, threads_));
    working_ = count;
    for (int posted = 0; posted < count; ++posted) {
      try {
        workers.post([self = shared_from_this()] { self->work(); }, threads_);
      } catch (...) {
        state_->fail(std::current_exception());
        leave();
      }
    }
  }

 private:
  std::size_t step_of(const Span& span) const {
    if (append_ && span.device < 0) return kHostAppendChunk;
    return span.uses_cufile() ? kCuFileChunk : chunk_size_;
  }

  /// Cuts fall on multiples of the step in the file, so the blocks around any chunk fit in a slot.
  Span chunk(std::size_t number, std::size_t index) const {
    const Span& span = spans_[index];
    const std::size_t step = step_of(span);
    const std::uint64_t cut = (span.offset / step + number - (index ? ends_[index - 1] : 0)) * step;
    const std::uint64_t start = std::max(cut, span.offset);
    return span.part(start - span.offset, std::min(cut + step, span.offset + span.size) - start);
  }

  void work() noexcept {
    try {
      std::optional<RelaxedCapture> relaxed;
      if (on_gpu_ || !after_.empty()) relaxed.emplace();
      for (const Event& event : after_) event.sync();
      if (append_) append_->lock();
      ChunkCopier copier(write_, chunk_size_, append_ ? &*append_ : nullptr);
      for (std::size_t number = next_++; number < chunks_; number = next_++) {
        const std::size_t index = std::ranges::upper_bound(ends_, number) - ends_.begin();
        if (flow_) flow_->await(index);
        if (state_->is_stopped()) break;
        const Span piece = chunk(number, index);
        copier.move(number, piece);
        // Not left to the last thread, which may be queued behind appends that wait for another process.
        if (append_ && number + 1 == chunks_) append_->unlock();
        state_->advance(piece.size);
        if (flow_) flow_->moved(index, piece.size);
      }
      copier.drain();
    } catch (...) {
      state_->fail(std::current_exception());
    }
    leave();
  }

  void leave() noexcept {
    if (--working_ > 0) return;
    if (append_) append_->unlock();
    after_.clear();
    std::exchange(then_, {})();
  }

  std::vector<Span> spans_;
  bool write_;
  int threads_;
  std::size_t chunk_size_;
  std::shared_ptr<TransferState> state_;
  std::function<void()> then_;
  FlowControl* flow_;
  std::optional<Append> append_;
  /// The number of chunks up to the end of each span.
  std::vector<std::size_t> ends_;
  std::size_t chunks_ = 0;
  bool on_gpu_ = false;
  bool uses_cufile_ = false;
  std::vector<Event> after_;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<int> working_ = 0;
};

std::shared_ptr<Job> make_job(const Plan& plan, const std::shared_ptr<TransferState>& state) {
  auto job = std::make_shared<Job>(plan.spans, plan, state, [state] { state->end(); });
  job->follow(plan.producers);
  return job;
}

}  // namespace

std::uint64_t run(Plan plan, const Progress& progress) {
  std::shared_ptr<TransferState> state;
  try {
    const Blocking blocking;
    state = plan.schedule();
    const auto job = make_job(plan, state);
    job->await_producers();
    if (!job->defer()) job->is_small() ? job->run_here() : job->post();
  } catch (...) {
    if (state) state->abandon();
    throw;
  }
  try {
    return state->wait(progress);
  } catch (...) {
    state->forget_failure();
    throw;
  }
}

Transfer start(Plan plan) {
  const Blocking blocking;
  const auto state = plan.schedule();
  try {
    const auto job = make_job(plan, state);
    state->detach(std::make_shared<Plan>(std::move(plan)), job->uses_cuda());
    if (!job->defer()) job->post();
  } catch (...) {
    state->abandon();
    throw;
  }
  return Transfer(state);
}

void move_on_host(std::vector<Span> spans, const Plan& plan, const std::shared_ptr<TransferState>& state,
                  FlowControl& flow, std::function<void()> then) {
  std::make_shared<Job>(std::move(spans), plan, state, std::move(then), &flow)->post();
}

}  // namespace cupola::io
