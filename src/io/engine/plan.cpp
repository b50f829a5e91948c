#include "io/engine/plan.hpp"

#include <algorithm>

#include "cupola/support/text.hpp"
#include "io/engine/ring.hpp"
#include "memory/submission.hpp"
#include "runtime/context_state.hpp"
#include "support/limits.hpp"

namespace cupola::io {
namespace {

constexpr std::size_t kLargestChunk = kBounceBufferBytes / 2;
/// Below this, finding out whether data is cached costs more than O_DIRECT saves.
constexpr std::uint64_t kSmallestDirect = 8 << 20;
constexpr std::uint64_t kLargestOffset = INT64_MAX;

int default_threads() {
  static const int threads = std::clamp(cpu_limit(), 1, kMostThreads);
  return threads;
}

/// Scattered small ranges would each read whole blocks, so they stay buffered.
bool is_cold(const OpenFile& file, std::span<const Span> spans) {
  const std::uint64_t total = total_size(spans);
  std::uint64_t first = kLargestOffset;
  std::uint64_t last = 0;
  for (const Span& span : spans) {
    first = std::min(first, span.offset);
    last = std::max(last, span.offset + span.size);
  }
  return total >= kSmallestDirect && total / spans.size() >= 4 * kBlock && !file.is_cached(first, last - first);
}

/// The GPU that copies a buffer's bytes, or -1 where the CPU moves them alone.
int copying_device(const Buffer& buffer, const std::optional<Stream>& stream) {
  const MemoryKind kind = buffer.kind();
  if (!kind.managed) return kind.host_accessible ? -1 : std::max(kind.device, 0);
  // The CPU would fault each page of managed memory over. Any GPU reaches it, so one that is in use already is taken.
  if (stream) return stream->ref().device;
  if (const StreamRef* home = buffer.stream_ref()) return home->device;
  CUcontext current = current_context_handle();
  return current ? device_of_current(current) : kind.device;
}

void add_producer(std::vector<StreamRef>& producers, const StreamRef& stream) {
  const auto same = [&](const StreamRef& known) {
    return known.handle == stream.handle && known.context == stream.context;
  };
  if (std::ranges::none_of(producers, same)) producers.push_back(stream);
}

}  // namespace

std::uint64_t total_size(std::span<const Span> spans) {
  std::uint64_t total = 0;
  for (const Span& span : spans) total += span.size;
  return total;
}

Tuning::Tuning(const FileOptions& options)
    : direct(options.direct), threads(options.threads.value_or(default_threads())), chunk_size(options.chunk_size) {
  if (threads < 1 || threads > kMostThreads) {
    throw ValueError(concat("threads must be from 1 to ", kMostThreads, ", not ", threads));
  }
  if (chunk_size && (*chunk_size == 0 || *chunk_size % kBlock != 0 || *chunk_size > kLargestChunk)) {
    throw ValueError(
        concat("chunk_size must be a multiple of ", kBlock, " up to ", kLargestChunk, ", not ", *chunk_size));
  }
}

// Larger chunks need fewer copies. Smaller ones keep every thread busy in a short transfer.
std::size_t Tuning::chunk_size_for(std::uint64_t total) const {
  return chunk_size.value_or(total >= 4 * kLargestChunk * threads ? kLargestChunk : kLargestChunk / 2);
}

void Plan::add(const std::shared_ptr<const OpenFile>& file, std::span<const Range> ranges) {
  files.push_back(file);
  const std::size_t first = spans.size();
  // cuFile and O_DIRECT need to know the offset.
  const bool appending = write && file->appends();
  const std::uint64_t end = write ? 0 : file->size();
  for (const auto& [buffer, offset] : ranges) {
    auto* const base = reinterpret_cast<std::byte*>(buffer.share()->pointer);
    const std::size_t size = buffer.size();
    if (offset > kLargestOffset - size) {
      throw OverflowError(concat(size, " bytes at offset ", offset, " run past the largest offset of any file"));
    }
    if (!write && offset + size > end) file->throw_too_short(end, offset, size);
    if (size == 0) continue;

    const int device = copying_device(buffer, stream);
    spans.push_back({file.get(), offset, reinterpret_cast<std::byte*>(buffer.handle()), size, device, false,
                     buffer.is_managed() || appending ? nullptr : base});
    if (buffers.empty() || buffers.back().share() != buffer.share()) {
      if (const auto home = prepare_access(buffer, !write, device)) add_producer(producers, home->ref);
    }
    buffers.push_back(buffer);
  }

  const std::span added = std::span(spans).subspan(first);
  if (added.empty()) return;
  if (added.front().uses_cufile()) {
    file->method = "cuFile";
    return;
  }
  const bool wanted = tuning.direct ? *tuning.direct : !write && is_cold(*file, added);
  const bool direct = wanted && !appending && file->direct_descriptor() >= 0;
  for (Span& span : added) span.direct = direct;
  file->method = direct ? "O_DIRECT" : "buffered";
}

void Plan::refuse_capture() const {
  if (stream && stream->ref().is_capturing()) {
    throw StateError("a file cannot be read or written in a stream that is being captured");
  }
}

std::shared_ptr<TransferState> Plan::schedule() {
  std::vector<Intervals::Interval> offsets;
  std::vector<Intervals::Interval> addresses;
  for (const Span& span : spans) {
    const auto address = reinterpret_cast<std::uintptr_t>(span.data);
    offsets.emplace_back(span.offset, span.offset + span.size);
    addresses.emplace_back(address, address + span.size);
  }
  const OpenFile& file = *files.front();
  // Where an append lands depends on every write that makes the file longer.
  if (appends()) offsets = {{std::min<std::uint64_t>(file.size(), kAppendOffset), kLargestOffset}};
  Footprint footprint{write, file.id(), Intervals(std::move(offsets)), Intervals(std::move(addresses))};
  // Where ranges of a batch land on the same bytes, the later one must win.
  if ((write ? footprint.offsets : footprint.addresses).has_overlap()) tuning.threads = 1;

  auto state = std::make_shared<TransferState>(file.path(), write, total_size(spans));
  Scheduler::instance().add(state, std::move(footprint), reporting);
  return state;
}

}  // namespace cupola::io
