#include "cupola/memory/copy.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "cupola/runtime/release_queue.hpp"
#include "cupola/support/text.hpp"
#include "memory/allocation.hpp"
#include "memory/overlap.hpp"
#include "memory/peer_copy.hpp"
#include "memory/submission.hpp"
#include "runtime/wait.hpp"

namespace cupola {
namespace {

/// One copy, checked.
struct Copy {
  Copy(CUdeviceptr target, std::size_t target_size, CUdeviceptr source, std::size_t source_size)
      : target(target), source(source), size(source_size) {
    if (target_size != source_size) {
      throw ValueError(concat("buffer sizes mismatch: the source has ", source_size, " bytes and the destination ",
                              target_size, "; slice the larger one"));
    }
    check_apart(target, source, size);
  }
  Copy(const Buffer& target, const Buffer& source)
      : Copy(address_of(target), target.size(), address_of(source), source.size()) {
    check_write(destination(target));
    if (size) peers = Peers::between(target, source);
  }

  static CUdeviceptr address_of(const Buffer& buffer) {
    buffer.share();
    return buffer.handle();
  }

  void queue(CUstream stream) const {
    if (size) queue_copy({target, source, size}, peers, stream);
  }

  CUdeviceptr target;
  CUdeviceptr source;
  std::size_t size;
  std::optional<Peers> peers;
};

void copy_and_wait(const Copy& copy, std::span<const Operand> operands, const Stream& stream) {
  constexpr const char* kCaptureError =
      "a copy with the program's own memory, or with another library's array, is done when the call returns, so it "
      "cannot be captured; copy between Buffers, or call a view's copy_from";
  recording::forbid("a copy that the host waits for; between arrays on the GPU, call a view's copy_from");
  const auto held = stream.share();
  const Target target(stream);
  const Submission submission(target, operands, kCaptureError);
  {
    const Blocking blocking;
    const ContextScope scope(target.ref.context);
    if (touches_capture(target.ref.handle)) throw StateError(kCaptureError);
    const RelaxedCapture relaxed;
    wait_ahead_if_interruptible(target.ref);
    copy.queue(target.ref.handle);
    api::cuStreamSynchronize(target.ref.handle);
  }
  submission.note_writes();
  release_queued();
}

/// The driver takes options neither on the legacy stream nor into a graph.
void check_stream_takes_options(const StreamRef& stream, const char* what) {
  if (is_legacy(stream.handle)) {
    throw TypeError(
        concat(what, " cannot run on LEGACY_DEFAULT_STREAM; use PER_THREAD_DEFAULT_STREAM or a created one"));
  }
  if (touches_capture(stream)) {
    throw TypeError(concat(what, " cannot be part of a graph capture; use Buffer.copy_to without options"));
  }
}

void check_can_be_ignored(const CopyOptions& options, const char* version) {
  if (options.src_access_order == MemcpySrcAccessOrder::during_api_call) {
    throw StateError(concat("src_access_order=DURING_API_CALL needs a driver for CUDA ", version,
                            " or later; this one reads a source only in stream order"));
  }
}

CUmemcpyAttributes to_driver(const CopyOptions& options) {
  CUmemcpyAttributes attributes{};
  attributes.srcAccessOrder = static_cast<CUmemcpySrcAccessOrder>(options.src_access_order);
  if (options.src_location_hint) attributes.srcLocHint = to_driver(*options.src_location_hint);
  if (options.dst_location_hint) attributes.dstLocHint = to_driver(*options.dst_location_hint);
  attributes.flags = static_cast<unsigned>(options.overlap_mode);
  return attributes;
}

/// The driver's form of a batch, in which a run of copies with equal options names them once.
struct CopyBatch {
  void add(const Copy& copy, const CopyOptions& options) {
    if (!copy.size) return;
    if (copy.peers) return between_gpus.push_back(copy);
    if (!last || *last != options) {
      attributes.push_back(to_driver(options));
      starts.push_back(sizes.size());
    }
    last = &options;
    targets.push_back(copy.target);
    sources.push_back(copy.source);
    sizes.push_back(copy.size);
  }

  std::vector<CUdeviceptr> targets, sources;
  std::vector<std::size_t> sizes, starts;
  std::vector<CUmemcpyAttributes> attributes;
  const CopyOptions* last = nullptr;
  std::vector<Copy> between_gpus;
};

}  // namespace

void check_apart(CUdeviceptr target, CUdeviceptr source, std::size_t size) {
  if (target == source || std::max(target, source) - std::min(target, source) >= size) return;
  throw ValueError(concat("the source at ", hex(source), " and the destination at ", hex(target), ", of ", size,
                          " bytes each, overlap"));
}

void Buffer::fill(std::uint8_t value, const Stream& stream) const { fill(std::as_bytes(std::span(&value, 1)), stream); }

void Buffer::fill(std::span<const std::byte> pattern, const Stream& stream) const {
  share();
  submit_fill(stream, *this, pattern);
}

void submit_fill(const Target& target, const Buffer& buffer, std::span<const std::byte> pattern) {
  const Buffer held = buffer;  // NOLINT(performance-unnecessary-copy-initialization): it may be closed meanwhile
  const std::size_t width = pattern.size();
  if (width != 1 && width != 2 && width != 4)
    throw ValueError(concat("a fill value must be 1, 2, or 4 bytes, not ", width));
  if (held.size() % width)
    throw ValueError(
        concat("the buffer's size, ", held.size(), ", must be divisible by ", width, " to be filled with this value"));
  if (held.handle() % width)
    throw ValueError(
        concat("the buffer's address, ", hex(held.handle()), ", must be aligned to the value's ", width, " bytes"));
  std::uint32_t value = 0;
  std::memcpy(&value, pattern.data(), width);

  const Operand operand = destination(held);
  check_write(operand);
  if (held.size() == 0) return;
  if (recording::Sink* sink = recording::current()) return sink->add_fill(target, held, value, width);
  submit(target, {&operand, 1}, [&](CUstream queue, Submission& /*submission*/) {
    queue_fill(held.handle(), value, width, held.size() / width, queue);
  });
}

void Buffer::copy_from(const Buffer& source, const Stream& stream) const { submit_copy(stream, *this, source); }

void submit_copy(const Target& target, const Buffer& to, const Buffer& from) {
  const CopyOperands operands(to, from);
  const Copy copy(operands.target, operands.source);
  if (copy.size == 0) return;
  if (recording::Sink* sink = recording::current())
    return sink->add_copy(target, to, from, {copy.target, copy.source, copy.size});
  submit(target, operands.both, [&](CUstream queue, Submission& /*submission*/) { copy.queue(queue); });
}

void Buffer::copy_from(const Buffer& source, const Stream& stream, const CopyOptions& options) const {
  const CopyOperands operands(*this, source);
  const Copy copy(operands.target, operands.source);
  check_stream_takes_options(stream.ref(), "a copy with options");
  const bool takes_options = api::cuMemcpyWithAttributesAsync.available();
  if (!takes_options) check_can_be_ignored(options, "13.2");
  if (copy.size == 0) return;
  submit(stream, operands.both, [&](CUstream queue, Submission& /*submission*/) {
    if (!takes_options || copy.peers) return copy.queue(queue);
    CUmemcpyAttributes attributes = to_driver(options);
    api::cuMemcpyWithAttributesAsync(copy.target, copy.source, copy.size, &attributes, queue);
  });
}

void Buffer::copy_from_and_wait(const Buffer& source, const Stream& stream) const {
  const CopyOperands operands(*this, source);
  copy_and_wait({operands.target, operands.source}, operands.both, stream);
}

void Buffer::copy_from_host(std::span<const std::byte> source, const Stream& stream) const {
  const Buffer held = *this;
  const Operand operand = destination(held);
  check_write(operand);
  copy_and_wait({id(), size_, reinterpret_cast<CUdeviceptr>(source.data()), source.size()}, {&operand, 1}, stream);
}

void Buffer::copy_to_host(std::span<std::byte> target, const Stream& stream) const {
  const Buffer held = *this;
  const Operand operand = source(held);
  copy_and_wait({reinterpret_cast<CUdeviceptr>(target.data()), target.size(), id(), size_}, {&operand, 1}, stream);
}

void copy_batch(const Stream& stream, std::span<const Buffer> sources, std::span<const Buffer> targets,
                std::span<const CopyOptions> options) {
  if (sources.empty()) throw ValueError("copy_batch: the batch is empty");
  if (sources.size() != targets.size()) {
    throw ValueError(concat("copy_batch: srcs has length ", sources.size(), ", but dsts has length ", targets.size()));
  }
  if (options.size() > 1 && options.size() != sources.size()) {
    throw ValueError(
        concat("copy_batch: options has length ", options.size(), ", but there are ", sources.size(), " copies"));
  }
  const CopyOptions standard;
  CopyBatch batch;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    try {
      batch.add(Copy(targets[i], sources[i]), options.empty() ? standard : options[options.size() == 1 ? 0 : i]);
    } catch (const ValueError& error) {
      throw ValueError(concat("copy_batch: at index ", i, ", ", error.what()));
    }
  }

  check_stream_takes_options(stream.ref(), "copy_batch");
  const bool is_batched = api::cuMemcpyBatchAsync.available();
  if (!is_batched) {
    for (const CopyOptions& each : options) check_can_be_ignored(each, "13.0");
  }
  std::vector<Operand> operands;
  for (const Buffer& each : targets) operands.push_back(destination(each));
  for (const Buffer& each : sources) operands.push_back(source(each));
  submit(stream, operands, [&](CUstream queue, Submission& /*submission*/) {
    for (const Copy& copy : batch.between_gpus) copy.queue(queue);
    if (is_batched && !batch.sizes.empty()) {
      return api::cuMemcpyBatchAsync(batch.targets.data(), batch.sources.data(), batch.sizes.data(), batch.sizes.size(),
                                     batch.attributes.data(), batch.starts.data(), batch.starts.size(), queue);
    }
    for (std::size_t i = 0; i < batch.sizes.size(); ++i) {
      api::cuMemcpyAsync(batch.targets[i], batch.sources[i], batch.sizes[i], queue);
    }
  });
}

}  // namespace cupola
