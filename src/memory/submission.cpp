#include "memory/submission.hpp"

#include <algorithm>

#include "cupola/runtime/host_callback.hpp"
#include "memory/pool_state.hpp"
#include "memory/stream_uses.hpp"
#include "memory/thread_watch.hpp"
#include "runtime/recording_sink.hpp"
#include "runtime/stream_state.hpp"
#include "runtime/stream_watch.hpp"
#include "runtime/wait.hpp"

namespace cupola {
namespace {

using capture::Use;

bool is_own_stream(const BufferState& buffer, const StreamRef& stream) {
  return buffer.stream && is_same_stream(buffer.stream_ref, stream) &&
         (stream.handle != CU_STREAM_PER_THREAD || buffer.thread == this_thread());
}

/// Whether the stream's own order is all that the operand needs.
bool is_at_home(const Operand& operand, const Target& target) {
  const StreamRef& stream = target.ref;
  // Code is unloaded only after the GPU's work.
  if (operand.object && operand.role != Use::Role::kernel) return false;
  if (const ForeignArray* array = operand.array) {
    if (!array->is_freed_in_stream_order || array->device != stream.device) return false;
    const std::optional<CUstream> home = array->stream(stream.device);
    return home && is_same_stream({*home, stream.context}, stream);
  }
  if (!operand.buffer) return true;
  if (!*operand.buffer) throw_closed(Buffer::kName);
  const BufferState& buffer = **operand.buffer;
  const BufferState::CachedKind kind = buffer.kind.load(std::memory_order_relaxed);
  if (!kind.known || kind.host_accessible || buffer.array || buffer.mapped || buffer.has_gpu_consumer) return false;
  if (!target.is_named && buffer.has_uses()) return false;
  return is_own_stream(buffer, stream);
}

/// A graph cannot wait for an event outside it, and another library's is launched unseen. So the host waits.
void wait_on_host_until_ready(const BufferState& buffer) {
  if (!buffer.ready || !is_pending(*buffer.ready)) return;
  const Blocking blocking;
  const ContextScope scope(buffer.ready->context());
  const RelaxedCapture relaxed;
  wait_for_event(*buffer.ready->share());
}

}  // namespace

void check_write(const Operand& operand) {
  if (!operand.is_written) return;
  if (operand.is_read_only || (operand.buffer && *operand.buffer && (*operand.buffer)->is_read_only)) {
    throw ValueError("the array is read-only");
  }
  if (const ForeignArray* array = array_of(operand)) array->check_write();
}

void collect_uses(const Operand& operand, std::vector<Use>& uses) {
  if (operand.object) uses.push_back({operand.share(operand.object), operand.role});
  if (operand.array) uses.push_back({operand.array->share(), operand.role, Use::Kind::array, operand.is_written});
  if (!operand.buffer) return;
  std::shared_ptr<const BufferState> buffer = *operand.buffer;
  if (!buffer) throw_closed(Buffer::kName);
  // What a capture allocated must be free to go within it, where dropping it adds the node that frees it.
  if (buffer->resource && buffer->resource->frees_during_capture() && touches_capture(buffer->stream_ref)) return;
  uses.push_back({std::move(buffer), operand.role, Use::Kind::buffer, operand.is_written});
}

[[gnu::flatten]] Submission::Submission(const Target& target, std::span<const Operand> operands,
                                        const char* capture_refusal)
    : target_(target), operands_(operands) {
  recording::admit("this kind of work, but only launches, fills and plain copies", operands);
  is_captured_ = cupola::is_captured(target.ref);
  StreamWatch::note(target.ref, target.stream);
  const auto is_usual = [&](const Operand& operand) { return is_at_home(operand, target); };
  if (is_captured_ || !std::ranges::all_of(operands, is_usual)) [[unlikely]] {
    prepare(capture_refusal);
  }
}

[[gnu::noinline]] void Submission::prepare(const char* capture_refusal) {
  const StreamRef& stream = target_.ref;
  if (target_.stream && !target_.stream->is_closed()) held_stream_ = *target_.stream;
  held_.reserve(operands_.size());
  for (const Operand& operand : operands_) {
    if (operand.buffer && !*operand.buffer) throw_closed(Buffer::kName);
    held_.push_back({operand.buffer ? *operand.buffer : nullptr,
                     operand.object ? operand.share(operand.object) : nullptr, array_of(operand), &operand});
  }

  std::vector<HomeStream> homes;
  for (const auto& [buffer, object, array, operand] : held_) {
    if (array) array->check_in_place();
    if (buffer && Buffer(buffer).is_host_accessible()) open_pool_to(*buffer, stream.device);
    if (buffer && buffer->stream && !target_.is_named) add_home(own_stream(*buffer), homes);
    add_library_streams(buffer.get(), array, stream.device, homes);
  }
  std::erase_if(homes, [&](const HomeStream& home) { return is_same_stream(home.ref, stream); });

  const auto captured = is_captured_ ? homes.end() : std::ranges::find_if(homes, cupola::is_captured, &HomeStream::ref);
  const bool joins = captured != homes.end();
  if ((joins || is_captured_) && capture_refusal) throw StateError(capture_refusal);
  if (joins && is_legacy(stream.handle)) {
    throw StateError(
        "an array's stream is being captured, and the legacy default stream cannot join a capture; name no stream");
  }
  is_captured_ = is_captured_ || joins;
  is_captured_ ? prepare_capture(joins ? captured->ref : stream, homes) : wait_for_operands(homes);
}

void Submission::wait_for_operands(const std::vector<HomeStream>& homes) {
  for (const auto& [buffer, object, array, operand] : held_) {
    if (!buffer) continue;
    if (!target_.is_named) {
      wait_for_uses(*buffer, target_.ref, operand->is_written);
    } else if (!is_own_stream(*buffer, target_.ref)) {
      wait_until_ready(*buffer, target_.ref);
    }
  }
  for (const HomeStream& home : homes) {
    // The legacy stream is out of bounds while one that it waits for is being captured.
    if (touches_capture(home.ref)) continue;
    queue_wait(target_.ref, record_event(home.ref));
    if (!target_.is_named) followers_.push_back(home);
  }
}

void Submission::prepare_capture(const StreamRef& captured, const std::vector<HomeStream>& homes) {
  // A builder's graph is ordered against its operands when it is launched. Another library's is launched unseen.
  const bool is_foreign = !capture::any();
  const auto id = is_foreign || !homes.empty() ? capture_id(captured) : 0;
  uses_.reserve(held_.size());
  for (const auto& [buffer, object, array, operand] : held_) {
    if (!is_foreign || !array || object || !array->is_graph_memory(id)) collect_uses(*operand, uses_);
    if (!is_foreign || !buffer || array) continue;
    wait_on_host_until_ready(*buffer);
    note_gpu_consumer(*buffer);
  }
  for (const HomeStream& home : homes) {
    if (id == 0 || capture_id(home.ref) != id) continue;
    queue_wait(target_.ref, record_event(home.ref));
    // Even a named stream is joined back, or the capture could not end.
    followers_.push_back(home);
  }
}

void Submission::keep_in_capture() {
  if (!is_captured_) return;
  const ContextScope scope(target_.ref.context);
  capture::keep(target_.ref.handle, uses_);
}

void Submission::note_writes() const {
  if (held_.empty()) {
    for (const Operand& operand : operands_) {
      if (operand.array && operand.is_written) operand.array->note_write();
    }
  }
  for (const Held& each : held_) {
    if (each.array && each.operand->is_written) each.array->note_write();
  }
}

[[gnu::noinline]] void Submission::keep_until_done() {
  const StreamRef& stream = target_.ref;
  if (is_captured_) {
    const ContextScope scope(stream.context);
    capture::keep(stream.handle, std::move(uses_));
  }
  std::optional<Event> recorded;
  const auto end = [&]() -> const Event& {
    if (!recorded)
      recorded = held_stream_ && !held_stream_->is_default() ? held_stream_->record() : record_event(stream);
    return *recorded;
  };
  for (const HomeStream& follower : followers_) queue_wait(follower.ref, end());
  if (is_captured_) return;

  const auto follows = [&](const StreamRef& home) {
    return is_same_stream(home, stream) ||
           std::ranges::any_of(followers_, [&](const HomeStream& each) { return is_same_stream(each.ref, home); });
  };
  std::vector<std::shared_ptr<const void>> owners;
  for (const auto& [buffer, object, array, operand] : held_) {
    if (object && operand->role != Use::Role::kernel) owners.push_back(object);
    bool is_ordered = buffer && buffer->stream && follows(own_stream(*buffer).ref);
    if (array) {
      const auto home = array->is_freed_in_stream_order ? array->stream(array->device) : std::nullopt;
      is_ordered = home && follows(StreamRef::on_device(*home, array->device));
      if (!is_ordered) owners.push_back(array->storage());
    } else if (buffer && (buffer->mapped || (buffer->owner && !buffer->stream))) {
      // A shared buffer is held too: importing it again would otherwise meet its pending free.
      owners.push_back(buffer);
    }
    if (!buffer) continue;
    // The host waits for these uses when it is given the memory. It may then write what a copy has yet to read.
    const bool on_host = Buffer(buffer).is_host_accessible();
    const bool excludes = operand->is_written || (on_host && operand->role == Use::Role::source);
    if (!is_ordered || (on_host && excludes)) note_use(*buffer, end(), id_of(stream), excludes);
  }
  if (!owners.empty()) release_after(end(), id_of(stream), std::make_shared<decltype(owners)>(std::move(owners)));
}

void admit_host_access(const Buffer& buffer, bool is_written) {
  using recording::ThreadWatch;
  if (recording::open_count == 0) return;
  if (recording::Sink* sink = recording::current()) {
    if (!buffer.is_device_accessible() && !sink->changes(buffer)) return;
    recording::refuse(*sink, "the use of an array by the host, a file or another library");
  }
  // A host callback was queued before the recorded work.
  if (HostCallback::is_running()) return;
  const std::shared_ptr<BufferState> held = buffer.share();
  const Operand operand{.buffer = &held, .is_written = is_written};
  ThreadWatch::wait_for_others({&operand, 1}, ThreadWatch::Seen::conflict);
}

std::optional<ChosenStream> prepare_access(const Buffer& buffer, bool is_written, int device) {
  const Buffer held = buffer;  // NOLINT(performance-unnecessary-copy-initialization): it may be closed meanwhile
  admit_host_access(held, is_written);
  const BufferState& state = *held.share();
  const Operand operand{.buffer = &held.share(), .is_written = is_written};
  check_write(operand);
  const bool may_have_work = device >= 0 || state.stream || state.array || state.has_uses();
  if (held.size() == 0 || !may_have_work || !held.is_device_accessible()) {
    if (state.array && is_written) state.array->note_write();
    return std::nullopt;
  }
  ChosenStream home = choose_stream({&operand, 1}, device);
  Submission(home, {&operand, 1},
             "a file cannot be read or written while its buffer's stream is being captured into a graph")
      .note_writes();
  return home;
}

void wait_for_access(const Buffer& buffer, bool is_written) {
  const MemoryKind kind = buffer.kind();
  const std::optional<ChosenStream> home = prepare_access(buffer, is_written, kind.host_accessible ? -1 : kind.device);
  if (!home) return;
  const Blocking blocking;
  const ContextScope scope(home->ref.context);
  const RelaxedCapture relaxed;
  wait_for_stream(home->ref);
}

}  // namespace cupola
