// Transfers that are part of a stream's work.
//
// A stream must never wait for a thread that makes CUDA calls: those can queue behind the waiting stream, and then
// neither moves. So every copy goes into the stream itself, and the stream and threads that touch only the file pace
// each other by two counters in pinned memory. A host function for each step would cost half of the speed.

#include <algorithm>
#include <future>
#include <thread>

#include "cupola/runtime/recording.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "io/engine/plan.hpp"
#include "io/engine/ring.hpp"
#include "memory/allocation.hpp"
#include "memory/stream_uses.hpp"
#include "support/interrupt.hpp"

namespace cupola::io {
namespace {

constexpr std::size_t kLargestCuFileOperation = 1 << 30;
/// Between two looks at the stream's counter.
constexpr std::chrono::microseconds kShortestPause{16};
constexpr std::chrono::microseconds kLongestPause{1000};
constexpr std::chrono::milliseconds kPauseForInterrupt{50};

/// What fits in one stage. While the stream copies one, threads move those after it or before it.
struct Step {
  struct Copy {
    std::byte* device;
    std::byte* staged;
    std::size_t size;
  };

  std::vector<Copy> copies;
  /// What the threads have yet to move.
  std::size_t bytes_left = 0;
};

class Staged final : FlowControl {
 public:
  Staged(Plan plan, std::shared_ptr<TransferState> state, Event end, std::byte* stages)
      : plan_(std::move(plan)),
        state_(std::move(state)),
        end_(std::move(end)),
        counts_(*reinterpret_cast<StepCounts*>(stages + kStageCount * kStageBytes)) {
    cut_into_steps(stages);
  }

  void queue(CUstream stream, Stages& stages) {
    const auto address = [](const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); };
    if (stages.free) api::cuStreamWaitEvent(stream, stages.free->handle(), 0);
    api::cuLaunchHostFunc(stream, call<&Staged::begin>, this);
    for (std::uint32_t step = 0; step < steps_.size(); ++step) {
      if (const std::uint32_t needed = steps_needed(step, plan_.write)) {
        api::cuStreamWaitValue32(stream, address(&counts_.by_threads), needed, CU_STREAM_WAIT_VALUE_GEQ);
      }
      for (const auto& [device, staged, size] : steps_[step].copies) {
        api::cuMemcpyAsync(address(plan_.write ? staged : device), address(plan_.write ? device : staged), size,
                           stream);
      }
      api::cuStreamWriteValue32(stream, address(&counts_.by_stream), step + 1, CU_STREAM_WRITE_VALUE_DEFAULT);
    }
    api::cuLaunchHostFunc(stream, call<&Staged::conclude>, this);
    api::cuEventRecord(end_.handle(), stream);
    stages.free = end_;
    stages.last = state_;
  }

  /// After an error in its context a stream skips its callbacks, and the transfer would never end.
  void watch() {
    const RelaxedCapture relaxed;
    const CUresult status = api::cuEventQuery.unchecked(end_.handle());
    try {
      if (status != CUDA_SUCCESS && status != CUDA_ERROR_NOT_READY) api::cuEventQuery.fail(status);
    } catch (const Error&) {
      state_->fail(std::current_exception());
      conclude();
    }
  }

  void conclude() {
    wait_for_threads();
    // The end lets go of this object.
    if (const auto state = state_; !concluded_.exchange(true)) state->end();
  }

 private:
  template <void (Staged::*method)()>
  static void call(void* self) noexcept {
    (static_cast<Staged*>(self)->*method)();
  }

  /// How many steps the other side must have finished. The side that fills the stages may run a ring ahead.
  static std::uint32_t steps_needed(std::uint32_t step, bool fills) {
    return fills ? std::max(step + 1, kStageCount) - kStageCount : step + 1;
  }

  void cut_into_steps(std::byte* stages) {
    std::size_t used = kStageBytes;
    for (const Span& span : plan_.spans) {
      for (std::size_t skip = 0; skip < span.size;) {
        if (used + 2 * kBlock > kStageBytes) {
          steps_.emplace_back();
          used = 0;
        }
        // With the same alignment as in the file, O_DIRECT needs no further copy.
        if (span.direct) used += (span.offset + skip - used) % kBlock;
        Span part = span.part(skip, std::min(span.size - skip, kStageBytes - used));
        if (part.device >= 0) {
          std::byte* staged = stages + (steps_.size() - 1) % kStageCount * kStageBytes + used;
          steps_.back().copies.push_back({std::exchange(part.data, staged), staged, part.size});
        }
        part.device = -1;
        part.base = nullptr;
        on_host_.push_back(part);
        step_of_span_.push_back(steps_.size() - 1);
        steps_.back().bytes_left += part.size;
        used += part.size;
        skip += part.size;
      }
    }
  }

  void begin() {
    counts_.by_threads = 0;
    counts_.by_stream = 0;
    busy_ = true;
    move_on_host(std::move(on_host_), plan_, state_, *this, [this] {
      const std::lock_guard lock(mutex_);
      // After a failure too, the stream must run to its end.
      counts_.by_threads = steps_.size();
      busy_ = false;
      idle_.notify_all();
    });
  }

  void await(std::size_t span) override {
    const std::uint32_t needed = steps_needed(step_of_span_[span], !plan_.write);
    for (auto pause = kShortestPause; counts_.by_stream < needed && !state_->is_stopped();) {
      std::this_thread::sleep_for(pause);
      pause = std::min(pause + pause / 8, kLongestPause);
      // A stream whose context is lost never comes, and would keep these threads from every later transfer.
      if (pause == kLongestPause) state_->watch_in_background();
    }
  }

  void moved(std::size_t span, std::size_t bytes) override {
    const std::lock_guard lock(mutex_);
    steps_[step_of_span_[span]].bytes_left -= bytes;
    while (finished_ < steps_.size() && steps_[finished_].bytes_left == 0) counts_.by_threads = ++finished_;
  }

  void wait_for_threads() {
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [this] { return !busy_; });
  }

  Plan plan_;
  std::shared_ptr<TransferState> state_;
  Event end_;
  StepCounts& counts_;
  std::vector<Step> steps_;
  std::vector<Span> on_host_;
  std::vector<std::uint32_t> step_of_span_;
  std::uint32_t finished_ = 0;
  std::mutex mutex_;
  std::condition_variable idle_;
  std::atomic<bool> busy_ = false;
  std::atomic<bool> concluded_ = false;
};

void enqueue_staged(Plan plan, const Stream& stream, const std::shared_ptr<TransferState>& state) {
  const StreamRef where = stream.ref();
  const ContextScope scope(where.context);
  Stages& stages = per_process<Stages>();
  const std::lock_guard lock(stages.mutex);
  if (stages.memory && stages.memory->is_lost()) {
    // After a reset the event is stale, and destroying it could crash.
    std::ignore = new std::optional(std::exchange(stages.free, std::nullopt));
    stages.memory.reset();
  }
  if (!stages.memory) stages.memory.emplace(kStagesBytes, where.device);

  const auto staged = std::make_shared<Staged>(std::move(plan), state, Event(stream.context()), stages.memory->data());
  state->detach(staged, true, [staged] { staged->watch(); });
  try {
    staged->queue(where.handle, stages);
  } catch (...) {
    state->cancel();
    api::cuStreamSynchronize.unchecked(where.handle);
    staged->conclude();
    throw;
  }
}

void enqueue_with_cufile(Plan plan, const Stream& stream, const std::shared_ptr<TransferState>& state) {
  struct Queued {
    Plan plan;
    std::vector<std::pair<Span, cufile::StreamOperation>> operations;
  };
  const auto queued = std::make_shared<Queued>(std::move(plan));
  for (std::size_t index = 0; index < queued->plan.spans.size(); ++index) {
    const Span& span = queued->plan.spans[index];
    for (std::size_t skip = 0; skip < span.size; skip += kLargestCuFileOperation) {
      const Span part = span.part(skip, std::min(span.size - skip, kLargestCuFileOperation));
      const Buffer memory = queued->plan.buffers[index].slice(skip, part.size);
      const cufile::FileHandle& file = *span.file->registered;
      queued->operations.emplace_back(
          part, queued->plan.write ? file.write(memory, part.offset, stream) : file.read(memory, part.offset, stream));
    }
  }
  state->detach(queued, true);
  const auto collect = [&all = *queued, state] {
    for (const auto& [part, operation] : all.operations) {
      try {
        const std::size_t moved = operation.wait();
        state->advance(moved);
        if (moved == part.size) continue;
        if (!all.plan.write) part.file->throw_too_short(part.offset + moved, part.offset, part.size);
        throw FileError(concat("cuFile stopped writing at offset ", part.offset + moved, " of"), part.file->path(),
                        EIO);
      } catch (...) {
        state->fail(std::current_exception());
      }
    }
    state->end();
  };
  per_process<CompletionWorkers>().post(collect, kMostThreads);
}

/// What keeps a stream's cuFile transfers in order: the stream, unless its handle means another one in each context.
const void* sequence_of(const Stream& stream) { return stream.is_default() ? nullptr : stream.handle(); }

/// The caller waits, not the stream: the transfers in the way may be on threads that make CUDA calls.
void await_earlier(const TransferState& state, const void* sequence) {
  const auto turn = std::make_shared<std::promise<void>>();
  const std::future<void> arrived = turn->get_future();
  if (!Scheduler::instance().defer(state, [turn] { turn->set_value(); }, sequence)) return;
  while (arrived.wait_for(kPauseForInterrupt) != std::future_status::ready) {
    if (hears_interrupts()) check_interrupt();
  }
}

void enqueue_in_turn(Plan plan, const Stream& stream, const std::shared_ptr<TransferState>& state) {
  recording::forbid("a file transfer");
  const bool with_cufile =
      std::ranges::all_of(plan.spans, [](const Span& span) { return span.uses_cufile() && span.device >= 0; });
  const void* sequence = with_cufile ? sequence_of(stream) : &per_process<Stages>();
  await_earlier(*state, sequence);
  const StreamRef where = stream.ref();
  for (const StreamRef& producer : plan.producers) where.wait(producer);

  if (plan.spans.empty()) return state->end();
  if (with_cufile) {
    enqueue_with_cufile(std::move(plan), stream, state);
  } else {
    for (const auto& file : plan.files) {
      if (file->registered) file->method = "buffered";
    }
    const std::vector<Buffer> buffers = plan.buffers;
    const bool fills_them = !plan.write;
    enqueue_staged(std::move(plan), stream, state);
    note_uses(buffers, where, fills_them);
  }
  Scheduler::instance().note_queued(*state, sequence);
}

}  // namespace

Transfer enqueue(Plan plan) {
  const Stream stream = plan.stream.value();
  const Blocking blocking;
  const auto state = plan.schedule();
  try {
    enqueue_in_turn(std::move(plan), stream, state);
  } catch (...) {
    state->abandon();
    throw;
  }
  return Transfer(state);
}

}  // namespace cupola::io
