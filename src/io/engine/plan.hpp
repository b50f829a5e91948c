#pragma once

#include <span>
#include <vector>

#include "cupola/io/file.hpp"
#include "io/engine/open_file.hpp"
#include "io/engine/scheduler.hpp"
#include "io/engine/transfer_state.hpp"

namespace cupola::io {

/// Bytes that lie side by side both in memory and in a file.
struct Span {
  const OpenFile* file;
  std::uint64_t offset;
  std::byte* data;
  std::size_t size;
  /// The GPU to copy with, or -1 where the CPU moves the bytes alone.
  int device;
  /// Whether to go round the page cache.
  bool direct;
  /// The start of the allocation, by which cuFile finds a registration.
  std::byte* base = nullptr;

  Span part(std::size_t skip, std::size_t count) const {
    return {file, offset + skip, data + skip, count, device, direct, base};
  }
  bool uses_cufile() const { return file->registered && base; }
};

std::uint64_t total_size(std::span<const Span> spans);

/// A file's options, checked and filled in.
struct Tuning {
  explicit Tuning(const FileOptions& options);

  /// The chunk size for moving `total` bytes.
  std::size_t chunk_size_for(std::uint64_t total) const;

  std::optional<bool> direct;
  int threads;
  std::optional<std::size_t> chunk_size;
};

/// One transfer, checked and ready. It holds what its spans point to.
struct Plan {
  Plan(bool write, const Tuning& tuning) : write(write), tuning(tuning) {}

  /// Adds ranges of one file, and chooses how to move them. Throws where a read would run past its end.
  void add(const std::shared_ptr<const OpenFile>& file, std::span<const Range> ranges);
  /// Throws if the stream to run in, or a producer, is being captured into a graph.
  void refuse_capture() const;
  /// Gives the transfer its place in the order of the calls. The result must be ended or abandoned.
  std::shared_ptr<TransferState> schedule();
  bool appends() const { return write && !spans.empty() && spans.front().file->appends(); }

  bool write;
  Tuning tuning;
  Reporting reporting;
  /// The stream whose work it is to be part of.
  std::optional<Stream> stream;
  std::vector<Span> spans;
  /// The streams whose present work comes first.
  std::vector<StreamRef> producers;
  std::vector<std::shared_ptr<const OpenFile>> files;
  std::vector<Buffer> buffers;
};

/// Carries a plan out, and returns when nothing is in flight.
std::uint64_t run(Plan plan, const Progress& progress);
/// Starts a plan on Cupola's threads.
Transfer start(Plan plan);
/// Makes a plan part of its stream's work.
Transfer enqueue(Plan plan);

/// Holds threads back until a span may be moved, and hears of what they have moved. Spans go by their position.
class FlowControl {
 public:
  virtual ~FlowControl() = default;
  /// Returns early if the transfer is stopped.
  virtual void await(std::size_t span) = 0;
  virtual void moved(std::size_t span, std::size_t bytes) = 0;
};

/// Moves spans of host memory on threads that never call CUDA, then calls `then` on one of them.
void move_on_host(std::vector<Span> spans, const Plan& plan, const std::shared_ptr<TransferState>& state,
                  FlowControl& flow, std::function<void()> then);

}  // namespace cupola::io
