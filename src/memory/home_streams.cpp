#include "memory/home_streams.hpp"

#include <algorithm>

#include "cupola/runtime/recording.hpp"
#include "runtime/stream_state.hpp"

namespace cupola {
namespace {

bool is_on_gpu(const BufferState& buffer) {
  const BufferState::CachedKind kind = buffer.kind.load(std::memory_order_relaxed);
  return kind.known && kind.device >= 0 && (!kind.host_accessible || kind.managed);
}

ChosenStream stream_of(const BufferState& buffer) {
  HomeStream home = own_stream(buffer);
  return {home.ref, std::move(home.owner)};
}

/// Memory on a GPU has its say before the host's, which every GPU reaches.
ChosenStream first_home(std::span<const Operand> operands, int device) {
  const BufferState* on_gpu = nullptr;
  const BufferState* elsewhere = nullptr;
  for (const Operand& operand : operands) {
    const BufferState* buffer = operand.buffer ? operand.buffer->get() : nullptr;
    if (const ForeignArray* array = array_of(operand); array && array->device >= 0) {
      if (const auto stream = array->stream(array->device)) return {StreamRef::on_device(*stream, array->device)};
      if (device < 0) device = array->device;
    } else if (buffer && buffer->stream) {
      const BufferState*& first = is_on_gpu(*buffer) ? on_gpu : elsewhere;
      if (!first) first = buffer;
    } else if (buffer && device < 0 && is_on_gpu(*buffer)) {
      device = buffer->kind.load(std::memory_order_relaxed).device;
    }
  }
  if (on_gpu) return stream_of(*on_gpu);
  if (elsewhere && (device < 0 || device == elsewhere->stream_ref.device)) return stream_of(*elsewhere);
  return {(device < 0 ? Device::current() : Device(device)).default_stream().ref()};
}

/// A stream other than `usual` that the work belongs to, and that is being captured.
std::optional<ChosenStream> find_capture(std::span<const Operand> operands, const StreamRef& usual) {
  const auto is_other = [&](CUstream stream) { return !is_legacy(stream) && stream != usual.handle; };
  const auto if_captured = [&](std::optional<CUstream> stream, int device) -> std::optional<ChosenStream> {
    if (!stream || !is_other(*stream)) return std::nullopt;
    const StreamRef found = StreamRef::on_device(*stream, device);
    return is_captured(found) ? std::optional(ChosenStream{found}) : std::nullopt;
  };
  for (const std::optional<CUstream>& stream : capture::library_streams(usual.device)) {
    if (auto found = if_captured(stream, usual.device)) return found;
  }
  for (const Operand& operand : operands) {
    const BufferState* buffer = operand.buffer ? operand.buffer->get() : nullptr;
    if (const ForeignArray* array = array_of(operand); array && array->device >= 0) {
      if (auto found = if_captured(array->stream(array->device), array->device)) return found;
    } else if (buffer && buffer->stream && is_other(buffer->stream_ref.handle)) {
      if (ChosenStream own = stream_of(*buffer); is_captured(own.ref)) return own;
    }
  }
  return std::nullopt;
}

}  // namespace

constinit std::atomic<std::uint64_t> ordering_epoch{1};

void note_gpu_consumer(BufferState& buffer) noexcept {
  if (!buffer.has_gpu_consumer.exchange(true)) ++ordering_epoch;
}

const void* this_thread() noexcept {
  static thread_local const char marker = 0;
  return &marker;
}

HomeStream own_stream(const BufferState& buffer) {
  const StreamRef& stream = buffer.stream_ref;
  if (stream.handle != CU_STREAM_PER_THREAD || buffer.thread == this_thread()) return {stream, buffer.stream};
  // Another thread's default stream is out of reach, but it and the legacy one wait for each other.
  return {{CU_STREAM_LEGACY, stream.context, stream.device}, Stream::borrow(CU_STREAM_LEGACY, Device(stream.device))};
}

void add_home(HomeStream home, std::vector<HomeStream>& homes) {
  const auto is_same = [&](const HomeStream& known) { return is_same_stream(known.ref, home.ref); };
  if (std::ranges::none_of(homes, is_same)) homes.push_back(std::move(home));
}

void add_library_streams(const BufferState* buffer, const ForeignArray* array, int device,
                         std::vector<HomeStream>& homes) {
  const auto add = [&](std::optional<CUstream> stream) {
    if (stream) add_home({StreamRef::on_device(*stream, device)}, homes);
  };
  if (array && array->device >= 0) device = array->device;
  if (buffer && is_on_gpu(*buffer) && !buffer->kind.load().managed) device = buffer->kind.load().device;
  if (array) add(array->stream(device));
  if (array && array->is_on_legacy_stream) add(CU_STREAM_LEGACY);
  if (!buffer || !buffer->has_gpu_consumer) return;
  // No protocol says who the consumer was.
  for (const std::optional<CUstream>& stream : capture::library_streams(device)) add(stream);
  if (buffer->is_exported_to_legacy_stream) add(CU_STREAM_LEGACY);
}

[[gnu::flatten]] ChosenStream choose_stream(std::span<const Operand> operands, int device) {
  if (const Stream* scoped = capture::any() && !recording::current() ? capture::current_stream() : nullptr)
    return {scoped->ref(), *scoped, true};
  ChosenStream usual = first_home(operands, device);
  if (std::optional<ChosenStream> captured = find_capture(operands, usual.ref)) return std::move(*captured);
  return usual;
}

}  // namespace cupola
