// Giving a buffer's memory to another library, by whichever protocol.

#include "cupola/runtime/host_callback.hpp"
#include "cupola/support/text.hpp"
#include "memory/pool_state.hpp"
#include "memory/stream_uses.hpp"
#include "memory/submission.hpp"
#include "runtime/stream_state.hpp"
#include "runtime/wait.hpp"

namespace cupola {
namespace {

/// The streams whose present work comes before a consumer's. One in a capture would draw the consumer into it.
std::vector<HomeStream> producers_of(const BufferState& buffer, int device) {
  std::vector<HomeStream> homes;
  if (buffer.stream) homes.push_back(own_stream(buffer));
  add_library_streams(nullptr, buffer.array.get(), device, homes);
  std::erase_if(homes, [](const HomeStream& home) { return touches_capture(home.ref); });
  return homes;
}

}  // namespace

void Buffer::order_before(const StreamRef& consumer) const {
  const auto state = share();
  if (size_ == 0 || !is_device_accessible()) return;
  open_pool_to(*state, consumer.device);
  // A graph is ordered when it is launched.
  if (touches_capture(consumer)) return;
  for (const HomeStream& producer : producers_of(*state, consumer.device)) consumer.wait(producer.ref);
  wait_for_uses(*state, consumer, true);
}

void Buffer::export_to(std::optional<CUstream> consumer) const {
  const Buffer self = *this;
  admit_host_access(self);
  if (const auto& array = self.foreign_array()) array->check_in_place();
  if (size_ == 0 || !self.is_device_accessible()) return;
  self.share()->is_exported = true;
  if (consumer || !self.is_host_accessible()) note_gpu_consumer(*self.share());
  if (!consumer) return;
  if (is_legacy(*consumer)) self.share()->is_exported_to_legacy_stream = true;
  self.order_before(self.stream_on_own_gpu(*consumer));
}

StreamRef Buffer::stream_on_own_gpu(CUstream stream) const {
  const MemoryKind memory = kind();
  const bool is_default = is_legacy(stream) || stream == CU_STREAM_PER_THREAD;
  if (!is_default) return Stream::borrow(stream).ref();
  if (!memory.host_accessible) return StreamRef::on_device(stream, memory.device);
  // Every GPU reaches host memory, so there the handle means the current one's.
  const StreamRef* own = stream_ref();
  return own && !Context::current() ? StreamRef{stream, own->context, own->device} : Stream::borrow(stream).ref();
}

std::optional<CUstream> Buffer::export_stream() const {
  const Buffer self = *this;
  self.export_to(std::nullopt);
  BufferState& state = *self.share();
  // Numba, for one, works on the legacy stream when the interface has made it wait.
  note_gpu_consumer(state);
  state.is_exported_to_legacy_stream = true;
  std::optional<CUstream> stream;
  if (state.stream) {
    stream = own_stream(state).ref.handle;
  } else if (state.array && self.size_ > 0) {
    stream = state.array->stream(self.stream_on_own_gpu(CU_STREAM_LEGACY).device);
  }
  if (!stream && (state.ready || state.has_uses())) stream = CU_STREAM_LEGACY;
  if (stream && self.size_ > 0) self.order_before(state.stream ? own_stream(state).ref : stream_on_own_gpu(*stream));
  return stream;
}

std::span<std::byte> Buffer::host_bytes() const {
  admit_host_access(*this);
  if (!is_host_accessible()) {
    throw StateError(concat("the host cannot reach this buffer, which is on GPU ", device_id(), "; use copy_to"));
  }
  const std::span bytes(reinterpret_cast<std::byte*>(id()), size_);
  const auto state = share();
  // A host callback runs in its stream's order, and may make no CUDA call.
  if (HostCallback::is_running() || !process::may_release() || (!state->ready && !state->has_uses())) return bytes;
  std::vector<Event> events = pending_uses(*state, false);
  if (state->ready) events.push_back(*state->ready);
  const Blocking blocking;
  const RelaxedCapture relaxed;
  for (const Event& event : events) {
    const ContextScope scope(event.context());
    wait_for_event(*event.share());
  }
  return bytes;
}

}  // namespace cupola
