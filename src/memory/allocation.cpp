#include "memory/allocation.hpp"

#include "cupola/support/text.hpp"
#include "memory/home_streams.hpp"
#include "runtime/recording_sink.hpp"

namespace cupola {

void check_size(std::size_t size) {
  if (size <= PTRDIFF_MAX) [[likely]] {
    return;
  }
  throw OverflowError(
      concat("a size of ", size, " bytes is too large; is it ", static_cast<std::ptrdiff_t>(size), "?"));
}

void throw_allocation_error(const api::Symbol& call, CUresult status, std::size_t size, MemoryKind kind,
                            std::size_t limit) {
  if (status != CUDA_ERROR_OUT_OF_MEMORY) api::throw_status(status, call.name(), {});
  std::string detail = concat("asked for ", format_bytes(size));
  if (kind.host_accessible || kind.device < 0) {
    detail += kind.managed ? " of managed memory" : " of pinned host memory";
  } else {
    const MemoryInfo info = Device(kind.device).memory_info();
    detail +=
        concat(" on GPU ", kind.device, ", which has ", format_bytes(info.free), " free of ", format_bytes(info.total));
  }
  if (limit) detail += concat("; the pool's max_size is ", format_bytes(limit));
  api::throw_status(status, call.name(), detail);
}

bool supports(const Device& device, CUdevice_attribute attribute) {
  int value = 0;
  return api::cuDeviceGetAttribute.unchecked(&value, attribute, device.id()) == CUDA_SUCCESS && value != 0;
}

void require_support(bool supported, const Device& device, const char* lack) {
  if (!supported) throw StateError(concat("GPU ", device.id(), " (", device.name(), ") does not support ", lack));
}

int nearest_numa_node(const Device& device) { return std::max(device.properties().host_numa_id(), 0); }

void bind_stream(BufferState& state, const Stream& stream, const StreamRef& where) {
  state.stream_ref = where;
  if (where.handle == CU_STREAM_PER_THREAD) state.thread = this_thread();
  // The old stream goes last: destroying it can block.
  const std::optional<Stream> old = std::exchange(state.stream, stream);
}

std::shared_ptr<BufferState> prepare_allocation(std::size_t size, MemoryKind kind, const Stream& stream,
                                                const StreamRef& where) {
  check_size(size);
  auto state = std::make_shared<BufferState>(0, size);
  state->set_kind(kind);
  bind_stream(*state, stream, where);
  free_deferred_buffers();
  if (recording::Sink* sink = recording::current()) sink->add_allocation(state);
  return state;
}

void wait_before_freeing(const StreamRef& stream) { api::cuStreamSynchronize.unchecked(stream.handle); }

}  // namespace cupola
