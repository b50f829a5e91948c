#include "graph/launch_operands.hpp"

#include <map>

#include "cupola/support/host.hpp"
#include "memory/buffer_state.hpp"
#include "memory/home_streams.hpp"
#include "memory/stream_uses.hpp"
#include "runtime/stream_state.hpp"

namespace cupola {

LaunchOperands::LaunchOperands(std::span<const SharedUses> nodes) {
  // By address too, since each node has its own copy of an array that many use.
  std::map<std::pair<const BufferState*, CUdeviceptr>, std::size_t> positions;
  for (const SharedUses& uses : nodes) {
    for (const Use& use : *uses) {
      if (use.kind == Use::Kind::other) continue;
      const auto* buffer = use.kind == Use::Kind::buffer ? static_cast<const BufferState*>(use.owner.get()) : nullptr;
      const auto* array = buffer ? buffer->array.get() : static_cast<const ForeignArray*>(use.owner.get());
      const auto [entry, is_new] = positions.try_emplace({buffer, array ? array->address : 0}, memories_.size());
      if (is_new) memories_.push_back({use.owner, const_cast<BufferState*>(buffer), array});
      Memory& memory = memories_[entry->second];
      if (use.is_written && !memory.is_written) memory = {use.owner, memory.buffer, array, true};
      memory.is_copied = memory.is_copied || use.role == Use::Role::source;
    }
  }
}

void LaunchOperands::before_launch(const StreamRef& stream) const {
  // The driver refuses such a launch, and a wait would invalidate the capture first.
  if (is_captured(stream)) return;
  std::vector<HomeStream> homes;
  for (const Memory& each : memories_) {
    if (each.array) each.array->check_in_place();
    add_library_streams(each.buffer, each.array, stream.device, homes);
  }
  for (const HomeStream& home : homes) {
    if (is_captured(home.ref))
      throw StateError("a Graph cannot be launched while its arrays' stream is being captured");
    if (!touches_capture(home.ref)) stream.wait(home.ref);
  }
  if (was_launched_) return;
  for (const Memory& each : memories_) {
    if (each.buffer) wait_until_ready(*each.buffer, stream);
  }
}

bool LaunchOperands::after_launch(const Stream& stream, const StreamRef& target) {
  was_launched_ = true;
  bool is_shared = false;
  std::vector<std::pair<BufferState*, bool>> to_note;
  for (const auto& [owner, buffer, array, is_written, is_copied] : memories_) {
    is_shared = is_shared || array || buffer->has_gpu_consumer;
    if (array && is_written) array->note_write();
    if (!buffer) continue;
    // The host waits for these uses when it is given the memory. It may then write what a copy has yet to read.
    const bool host_waits = (is_written || is_copied) && Buffer({owner, buffer}).is_host_accessible();
    const auto library = array && array->is_freed_in_stream_order ? array->stream(array->device) : std::nullopt;
    const bool is_home = library ? is_same_stream(StreamRef::on_device(*library, array->device), target)
                                 : buffer->stream && is_same_stream(own_stream(*buffer).ref, target);
    if (host_waits || !is_home) to_note.emplace_back(buffer, is_written || host_waits);
  }
  // One handle stands for every thread's own default stream.
  if (to_note.empty()) return !is_shared && target.handle != CU_STREAM_PER_THREAD;
  const Blocking blocking;
  const Event end = stream.is_default() ? record_event(target) : stream.record();
  const StreamId id = id_of(target);
  for (const auto& [buffer, is_write] : to_note) note_use(*buffer, end, id, is_write);
  return false;
}

}  // namespace cupola
