#include "graph/launch_operands.hpp"
#include "memory/buffer_state.hpp"

#include <map>

#include "memory/home_streams.hpp"
#include "memory/stream_uses.hpp"

namespace cupola {

LaunchOperands::LaunchOperands(std::span<const std::shared_ptr<const Batch>> batches) {
  // By address too, since each node has its own copy of an array that many use.
  std::map<std::pair<const BufferState*, CUdeviceptr>, std::size_t> positions;
  for (const auto& batch : batches) {
    for (const Use& use : *batch) {
      if (use.kind == Use::Kind::other) continue;
      const auto* buffer = use.kind == Use::Kind::buffer ? static_cast<const BufferState*>(use.owner.get()) : nullptr;
      const auto* array = buffer ? buffer->array.get() : static_cast<const ForeignArray*>(use.owner.get());
      const auto [entry, is_new] = positions.try_emplace({buffer, array ? array->address : 0}, memories_.size());
      if (is_new) memories_.push_back({use.owner, buffer, array, false});
      if (use.is_written) memories_[entry->second] = {use.owner, buffer, array, true};
    }
  }
}

bool LaunchOperands::order_launch(const StreamRef& stream) {
  // The driver refuses such a launch, and a wait would spoil the capture first.
  if (is_captured(stream)) return true;
  bool is_shared = false;
  std::vector<HomeStream> homes;
  for (const Memory& each : memories_) {
    if (!each.array && !each.buffer->has_gpu_consumer) continue;
    is_shared = true;
    if (each.array) each.array->check_in_place();
    add_library_streams(each.buffer, each.array, stream.device, homes);
  }
  for (const HomeStream& home : homes) {
    if (is_captured(home.ref))
      throw StateError("a Graph cannot be launched while its arrays' stream is being captured");
    if (!touches_capture(home.ref)) stream.wait(home.ref);
  }
  for (const Memory& each : memories_) {
    if (each.buffer && !is_allocated_) wait_until_ready(*each.buffer, stream);
    if (each.array && each.is_written) each.array->note_write();
  }
  is_allocated_ = true;
  return is_shared;
}

}  // namespace cupola
