#pragma once

// What the resources share.

#include "api/driver.hpp"
#include "cupola/memory/resource.hpp"
#include "memory/buffer_state.hpp"
#include "runtime/captures.hpp"

namespace cupola {

/// Refuses a size that no address space has. It is usually a negative number.
void check_size(std::size_t size);

/// Throws for a failed allocation. Out of memory, it says what was asked and what is free; the stream's context must be
/// current. `limit` is the pool's `max_size`, or 0.
[[noreturn]] void throw_allocation_error(const api::Symbol& call, CUresult status, std::size_t size, MemoryKind kind,
                                         std::size_t limit = 0);

/// Whether a GPU has a feature. A driver from before the attribute counts as a no.
bool supports(const Device& device, CUdevice_attribute attribute);
/// Refuses to make a resource for lack of a feature.
void require_support(bool supported, const Device& device, const char* lack);
/// A machine without NUMA reports -1, and has just node 0.
int nearest_numa_node(const Device& device);

/// Makes `stream`, which is at `where`, the one that the allocation is freed on.
void bind_stream(BufferState& state, const Stream& stream, const StreamRef& where);

/// An allocation that has all but its address. Made before the driver is asked, it leaves nothing to fail afterwards.
std::shared_ptr<BufferState> prepare_allocation(std::size_t size, MemoryKind kind, const Stream& stream,
                                                const StreamRef& where);

/// Gives the allocation back to its resource or owner, behind the work that uses it. A capture may put that off.
void free_allocation(BufferState& state) noexcept;

/// Waits for the stream before memory is freed at once. A stream that has failed has nothing left running.
void wait_before_freeing(const StreamRef& stream);

inline CUmemLocation to_driver(const Location& location) {
  return {static_cast<CUmemLocationType>(location.type), {location.id}};
}

}  // namespace cupola
