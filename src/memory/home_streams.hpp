#pragma once

// The streams that an operand belongs to.

#include <vector>

#include "memory/buffer_state.hpp"

namespace cupola {

/// A stream on which an operand's owner queues its own work.
struct HomeStream {
  StreamRef ref;
  /// Keeps a buffer's stream alive. Empty for another library's.
  std::optional<Stream> owner;
};

/// The other library's array that an operand is, or is a view of. Else null.
inline const ForeignArray* array_of(const Operand& operand) noexcept {
  return operand.buffer && *operand.buffer ? (*operand.buffer)->array.get() : operand.array;
}

/// Rises from 1 whenever a buffer gains a consumer on a GPU or changes its stream, so that graphs look again.
extern std::atomic<std::uint64_t> ordering_epoch;
/// Notes that another library may queue work on a buffer.
void note_gpu_consumer(BufferState& buffer) noexcept;

/// Identifies the calling thread, for its default stream.
const void* this_thread() noexcept;

/// The stream of a buffer that has one, as this thread can name it.
HomeStream own_stream(const BufferState& buffer);

/// Adds, without repeats, the streams on which other libraries may have work for this memory: that of the array's
/// library, or for an exported buffer those of its consumers. `device` stands in for the GPU of host memory.
void add_library_streams(const BufferState* buffer, const ForeignArray* array, int device,
                         std::vector<HomeStream>& homes);
void add_home(HomeStream home, std::vector<HomeStream>& homes);

}  // namespace cupola
