#pragma once

// How the folders below graph/ find out about captures, and tell a graph what its captured work uses.

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "cupola/runtime/stream.hpp"

namespace cupola::capture {

/// Something that queued work needs for as long as it may run.
struct Use {
  /// What it is to the work, so that an update can replace one part and keep the others.
  enum class Role : std::uint8_t { other, kernel, destination, source };
  /// What `owner` points to: anything, a BufferState or a ForeignArray.
  enum class Kind : std::uint8_t { other, buffer, array };

  std::shared_ptr<const void> owner;
  Role role = Role::other;
  Kind kind = Kind::other;
  bool is_written = false;
};

/// How many graph builders are capturing, in all threads.
extern std::atomic<int> open_count;

/// Whether one of Cupola's graph builders is capturing.
inline bool any() noexcept { return open_count.load(std::memory_order_relaxed) > 0; }

/// Gives `uses` to the graph that is capturing `stream`, whichever library began it. The stream's context must be
/// current.
void keep(CUstream stream, std::vector<Use> uses);
/// Takes the uses and returns true if the stream is in a builder's capture.
using BuilderHook = bool (*)(CUstream stream, std::vector<Use>& uses);
/// Installs what `keep` tries first. Call it before `open_count` is raised.
void set_builder_hook(BuilderHook hook) noexcept;

/// The stream of this thread's innermost CaptureScope, or null. Work that names no stream goes there.
const Stream* current_stream() noexcept;
/// Sets what `current_stream` gives. The stream must last until it is replaced.
void set_current_stream(const Stream* stream) noexcept;

/// The streams that other libraries are using on one GPU. A library that is not in use has no entry.
using LibraryStreams = std::array<std::optional<CUstream>, 2>;

/// How the language that embeds Cupola tells it of libraries with a current stream, such as PyTorch.
struct LibraryHooks {
  /// Whether the two functions below may be called on this thread.
  bool (*can_ask)() noexcept = nullptr;
  /// Their current streams on this thread.
  LibraryStreams (*current_streams)(int device) = nullptr;
  /// The streams on which they capture by default, on any thread.
  LibraryStreams (*capture_streams)() = nullptr;
};

/// Installs the hooks. Call it before other threads use Cupola.
void set_library_hooks(const LibraryHooks& hooks) noexcept;

}  // namespace cupola::capture
