#include "io/engine/plan.hpp"

#include <algorithm>

#include "cupola/support/text.hpp"
#include "io/engine/ring.hpp"

namespace cupola::io {
namespace {

constexpr std::size_t kLargestChunk = kLaneBytes / 2;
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
  const std::uint64_t end = write ? 0 : file->size();
  for (const auto& [buffer, offset] : ranges) {
    auto* const base = reinterpret_cast<std::byte*>(buffer.share()->pointer);
    const std::size_t size = buffer.size();
    if (offset > kLargestOffset - size) {
      throw OverflowError(concat(size, " bytes at offset ", offset, " run past the largest offset of any file"));
    }
    if (!write && offset + size > end) file->throw_too_short(end, offset, size);
    if (size == 0) continue;

    const MemoryKind kind = buffer.kind();
    // The CPU could reach managed memory, but would fault each page over.
    const int device = kind.managed || !kind.host_accessible ? std::max(kind.device, 0) : -1;
    spans.push_back({file.get(), offset, reinterpret_cast<std::byte*>(buffer.handle()), size, device, false,
                     kind.managed ? nullptr : base});
    buffers.push_back(buffer);
    if (const StreamRef* stream = buffer.stream_ref()) {
      add_producer(producers, *stream);
    } else if (device >= 0) {
      add_producer(producers, StreamRef::on_device(nullptr, device));
    }
  }

  const std::span added = std::span(spans).subspan(first);
  if (added.empty()) return;
  if (added.front().uses_cufile()) {
    file->method = "cuFile";
    return;
  }
  const bool wanted = tuning.direct ? *tuning.direct : !write && is_cold(*file, added);
  const bool direct = wanted && file->direct_descriptor() >= 0;
  for (Span& span : added) span.direct = direct;
  file->method = direct ? "O_DIRECT" : "buffered";
}

std::shared_ptr<TransferState> Plan::make_state() const {
  return std::make_shared<TransferState>(files.empty() ? "" : files.front()->path(), write, total_size(spans));
}

}  // namespace cupola::io
