#pragma once

// How the rooms below graph/ tell a graph what its captured work uses, without depending on it.

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>

#include "cupola/runtime/stream.hpp"

namespace cupola::capture {

/// Something that queued work needs for as long as it may run.
struct Use {
  /// What it is to the work, so that an update can replace one part and keep the others.
  enum class Role : std::uint8_t { other, kernel, destination, source };

  std::shared_ptr<const void> owner;
  Role role = Role::other;
  /// `owner` is a BufferState, which an explicit `close()` takes back from the graph.
  bool closable = false;
};

/// How many graph builders are capturing, in all threads.
extern std::atomic<int> open_count;

/// Whether it is worth calling `keep`.
inline bool any() noexcept { return open_count.load(std::memory_order_relaxed) > 0; }

/// Where a graph builder is capturing `stream`, moves `uses` to the node that was just added. The stream's context
/// must be current.
void keep(CUstream stream, std::span<Use> uses);
/// Sets what `keep` does.
void set_keeper(void (*keeper)(CUstream stream, std::span<Use> uses)) noexcept;

/// The stream of this thread's innermost CaptureScope, or null. Work that names no stream goes there.
const Stream* current_stream() noexcept;
/// Sets what `current_stream` gives. The stream must last until it is replaced.
void set_current_stream(const Stream* stream) noexcept;

}  // namespace cupola::capture
