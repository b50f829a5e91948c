#include "cupola/memory/buffer.hpp"

#include "cupola/memory/address.hpp"
#include "cupola/support/text.hpp"
#include "memory/allocation.hpp"
#include "memory/home_streams.hpp"
#include "memory/mapping.hpp"
#include "memory/stream_uses.hpp"
#include "runtime/recording_sink.hpp"
#include "runtime/stream_state.hpp"

namespace cupola {

Buffer Buffer::borrow(CUdeviceptr pointer, std::size_t size, std::shared_ptr<void> owner) {
  check_size(size);
  if (pointer + size < pointer) {
    throw OverflowError(concat(size, " bytes at ", hex(pointer), " run past the end of the address space"));
  }
  auto state = std::make_shared<BufferState>(pointer, size);
  state->owner = std::move(owner);
  return Buffer(std::move(state));
}

Buffer Buffer::borrow_host(std::span<const std::byte> bytes) {
  Buffer buffer = borrow(reinterpret_cast<CUdeviceptr>(bytes.data()), bytes.size());
  buffer.share()->set_kind({.host_accessible = true});
  return buffer;
}

Buffer Buffer::adopt(CUdeviceptr pointer, std::size_t size, std::shared_ptr<MemoryResource> resource,
                     const Stream& stream) {
  if (!resource) throw ValueError("Buffer::adopt needs a resource to free the memory; Buffer::borrow needs none");
  Buffer buffer = borrow(pointer, size);
  const StreamRef where = stream.ref();
  bind_stream(*buffer.share(), stream, where);
  if (!touches_capture(where)) note_ready(*buffer.share(), stream);
  buffer.share()->resource = std::move(resource);
  if (recording::Sink* sink = recording::current()) sink->add_allocation(buffer.share());
  return buffer;
}

Buffer::Buffer(std::shared_ptr<BufferState> state) noexcept : Buffer(state->pointer, state->size, std::move(state)) {}

MemoryKind Buffer::kind() const {
  if (const BufferState::CachedKind cached = share()->kind.load(std::memory_order_relaxed); cached.known) [[likely]] {
    return {cached.device, cached.device_accessible, cached.host_accessible, cached.managed};
  }
  const auto state = share();
  const MemoryKind kind = state->resource ? state->resource->kind_of(state->pointer) : MemoryKind::at(state->pointer);
  state->set_kind(kind);
  return kind;
}

bool Buffer::is_mapped() const { return share()->mapped; }

bool Buffer::is_read_only() const { return share()->is_read_only; }

const std::shared_ptr<MemoryResource>& Buffer::memory_resource() const { return share()->resource; }

void Buffer::set_memory_resource(std::shared_ptr<MemoryResource> resource) const {
  if (!resource || !share()->resource)
    throw ValueError("only a resource can take over the free of a resource's buffer");
  share()->resource = std::move(resource);
}

const std::shared_ptr<void>& Buffer::owner() const { return share()->owner; }

const std::shared_ptr<const ForeignArray>& Buffer::foreign_array() const { return share()->array; }

void Buffer::set_foreign_array(std::shared_ptr<const ForeignArray> array) const { share()->array = std::move(array); }

const StreamRef* Buffer::stream_ref() const { return share()->stream ? &share()->stream_ref : nullptr; }

std::optional<Stream> Buffer::stream() const {
  const BufferState& state = *share();
  if (!state.stream || !state.stream->is_default()) return state.stream;
  return Stream::borrow(state.stream_ref.handle, Device(state.stream_ref.device));
}

void Buffer::set_deallocation_stream(const Stream& stream) const {
  const auto state = share();
  const Stream fresh = stream;  // NOLINT(performance-unnecessary-copy-initialization): it may be closed meanwhile
  const StreamRef where = fresh.ref();
  const bool moves = !state->stream || !is_same_stream(state->stream_ref, where);
  if (state->stream) {
    const HomeStream old = own_stream(*state);
    if (!is_same_stream(old.ref, where) && !touches_capture(old.ref)) {
      note_use(*state, record_event(old.ref), id_of(old.ref), true);
      if (!touches_capture(where)) wait_until_ready(*state, where);
    }
  }
  bind_stream(*state, fresh, where);
  if (moves) ++ordering_epoch;
}

void Buffer::close() noexcept {
  if (is_closed()) return;
  if (const BufferState& usual = *share(); usual.resource && !usual.resource->frees_during_capture()) {
    return Handle::close();
  }
  const auto state = share();
  Handle::close();
  if (!state->resource) {
    if (size_ == state->size) end_mapping(*state);
    return;
  }
  // The graph being captured holds the buffers of its launches, yet the free must become one of its nodes.
  if (size_ == state->size) {
    const ContextScope scope(state->stream_ref.context, std::nothrow);
    if (scope && touches_capture(state->stream_ref.handle)) free_allocation(*state);
  }
}

void Buffer::close(const Stream& stream) {
  if (is_closed()) return;
  set_deallocation_stream(stream);
  close();
}

Buffer Buffer::slice(std::size_t offset, std::optional<std::size_t> size) const {
  auto state = share();
  if (offset > size_ || size.value_or(0) > size_ - offset) {
    throw ValueError(concat("a slice of ", size.value_or(0), " bytes at offset ", offset,
                            " runs past the end of a buffer of ", size_));
  }
  return {id() + offset, size.value_or(size_ - offset), std::move(state)};
}

Buffer Buffer::clone(const Stream& stream) const {
  const Buffer source = *this;
  if (!source.memory_resource()) {
    throw ValueError("this buffer has no memory_resource to allocate a copy from; give a destination buffer");
  }
  // A resource may round the size up.
  Buffer copy = allocate(source.size_, stream, *source.memory_resource()).slice(0, source.size_);
  copy.copy_from(source, stream);
  return copy;
}

void forbid_address(const Buffer& buffer) {
  recording::Sink* sink = recording::current();
  if (!sink || buffer.is_closed() || !sink->changes(buffer)) return;
  recording::refuse(*sink, "the address of an array that is another on each call; pass the array itself");
}

Buffer allocate(std::size_t size, const Stream& stream) {
  return allocate(size, stream, *memory_resource(stream.device()));
}

Buffer allocate(std::size_t size, const Stream& stream, MemoryResource& resource) {
  recording::Sink* sink = recording::current();
  if (!sink) return resource.allocate(size, stream);
  const api::DriverWatch::Pause pause;
  Buffer buffer = resource.allocate(size, stream);
  // Replays would all use this one piece.
  if (size > 0 && !(buffer.memory_resource() && sink->changes(buffer))) {
    recording::refuse(*sink,
                      "an allocation from a resource that lends memory which it keeps; give the buffer the "
                      "resource as its memory_resource");
  }
  return buffer;
}

}  // namespace cupola
