#pragma once

// The one rule of order and lifetime. Every launch, copy and fill goes through a Submission.

#include <vector>

#include "cupola/memory/buffer.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/host.hpp"
#include "memory/home_streams.hpp"

namespace cupola {

/// Where work runs, and who chose that. It refers to its stream.
struct Target {
  /// A stream that the caller named.
  Target(const Stream& stream) : ref(stream.ref()), stream(&stream) {}  // NOLINT(google-explicit-constructor)
  Target(const ChosenStream& chosen)                                    // NOLINT(google-explicit-constructor)
      : ref(chosen.ref), stream(chosen.owner ? &*chosen.owner : nullptr), is_named(chosen.is_scoped) {}
  explicit Target(const StreamRef& named, const Stream* stream = nullptr) : ref(named), stream(stream) {}

  StreamRef ref;
  /// Null for another library's.
  const Stream* stream;
  bool is_named = true;
};

/// Throws ValueError for an operand that is written and may not be.
void check_write(const Operand& operand);
/// Adds what a graph must keep for an operand.
void collect_uses(const Operand& operand, std::vector<capture::Use>& uses);

/// Orders one piece of work against all that concerns its operands, and keeps them alive until it is done. Where its
/// stream is every operand's own, that takes one call of the driver, to ask about a capture.
///
/// The operands must outlive it, and nothing may close them while it is made.
class Submission {
 public:
  /// Makes the stream wait for what comes first. With `capture_refusal`, work that would be captured throws that.
  Submission(const Target& target, std::span<const Operand> operands, const char* capture_refusal = nullptr);

  /// Whether the work goes into a graph.
  bool is_captured() const noexcept { return is_captured_; }
  /// Gives the operands to the node that was just captured. `finish` does so for the last one.
  void keep_in_capture();
  /// Call it once the work is queued.
  void finish() {
    keep_operands();
    note_writes();
  }
  /// The halves of `finish`. Work that has ended when the caller returns, or that holds its operands by itself, needs
  /// only the second. That one is not for a Blocking scope.
  void keep_operands() {
    if (!held_.empty()) keep_until_done();
  }
  void note_writes() const;

 private:
  /// An operand, held since another thread may close it while the GIL is released.
  struct Held {
    std::shared_ptr<BufferState> buffer;
    std::shared_ptr<const void> object;
    const ForeignArray* array;
    const Operand* operand;
  };

  void prepare(const char* capture_refusal);
  void wait_for_operands(const std::vector<HomeStream>& homes);
  void prepare_capture(const StreamRef& captured, const std::vector<HomeStream>& homes);
  void keep_until_done();

  Target target_;
  std::span<const Operand> operands_;
  bool is_captured_ = false;
  // These stay empty in the usual case.
  std::optional<Stream> held_stream_;
  std::vector<Held> held_;
  /// The streams that are to wait for the work.
  std::vector<HomeStream> followers_;
  std::vector<capture::Use> uses_;
};

/// Queues `work(stream, submission)` on buffers, with the stream's context current.
template <class Work>
void submit(const Target& target, std::span<const Operand> operands, Work work, const char* capture_refusal = nullptr) {
  const auto held = target.stream ? target.stream->share() : nullptr;
  Submission submission(target, operands, capture_refusal);
  try {
    const Blocking blocking;
    const ContextScope scope(target.ref.context);
    work(target.ref.handle, submission);
  } catch (const Error&) {
    // Some of it may have been queued. The first error is the one to tell.
    try {
      if (!submission.is_captured()) submission.finish();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
    throw;
  }
  submission.finish();
}

/// What Buffer::fill and Buffer::copy_from do.
void submit_fill(const Target& target, const Buffer& buffer, std::span<const std::byte> pattern);
void submit_copy(const Target& target, const Buffer& to, const Buffer& from);

/// Call it before the host uses memory that a recorded function's work may. It throws RecordingError on a thread that
/// records, and on others it waits until that work is queued.
void admit_host_access(const Buffer& buffer, bool is_written = true);

/// A buffer as the destination or the source of a copy or fill.
inline Operand destination(const Buffer& buffer) {
  return {.buffer = &buffer.share(), .role = capture::Use::Role::destination, .is_written = true};
}
inline Operand source(const Buffer& buffer) { return {.buffer = &buffer.share(), .role = capture::Use::Role::source}; }

/// The two sides of a copy, held since another thread may close them while the GIL is released.
struct CopyOperands {
  CopyOperands(Buffer to, Buffer from) : target(std::move(to)), source(std::move(from)) {}
  CopyOperands(const CopyOperands&) = delete;
  CopyOperands& operator=(const CopyOperands&) = delete;

  Buffer target;
  Buffer source;
  std::array<Operand, 2> both{destination(target), cupola::source(source)};
};

/// For work that runs in no stream, such as a file transfer. Checks a write and tells the buffer's library of it. Gives
/// a stream whose present work includes all that must come first, if there is any. `device` is the GPU that will do the
/// work, or -1 for the CPU.
std::optional<ChosenStream> prepare_access(const Buffer& buffer, bool is_written, int device);
/// The same, and waits for that stream.
void wait_for_access(const Buffer& buffer, bool is_written);

}  // namespace cupola
