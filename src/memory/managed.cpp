#include "cupola/memory/managed.hpp"

#include <algorithm>

#include "cupola/memory/pool.hpp"
#include "cupola/support/text.hpp"
#include "memory/allocation.hpp"
#include "memory/submission.hpp"

namespace cupola {
namespace {

Buffer managed(const Buffer& buffer) {
  if (buffer.is_managed()) return buffer;
  throw ValueError(
      concat("this needs a managed-memory allocation, and the buffer at ", hex(buffer.handle()), " is not one"));
}

/// Advice belongs to no stream, but the driver wants a context.
CUcontext context_for(const Buffer& buffer) {
  const StreamRef* stream = managed(buffer).stream_ref();
  return stream ? stream->context : Device::current().context().handle();
}

void advise(const Buffer& buffer, CUmem_advise advice, const Location& location = Host{}) {
  const Buffer held = buffer;
  const ContextScope scope(context_for(held));
  const Blocking blocking;
  if (held.size() == 0) return;
  const CUresult status = api::cuMemAdvise.unchecked(held.handle(), held.size(), advice, to_driver(location));
  if (status == CUDA_SUCCESS) return;
  if (status != CUDA_ERROR_NOT_SUPPORTED || !dynamic_cast<MemoryPool*>(held.memory_resource().get()))
    api::cuMemAdvise.fail(status);
  api::cuMemAdvise.fail(status,
                        "the driver does not take this advice for a pool's memory; give the pool a preferred_location, "
                        "or wrap memory from cuMemAllocManaged");
}

/// An empty buffer has `fallback` for each.
std::vector<int> range_attribute(const Buffer& buffer, CUmem_range_attribute which, int fallback, int count = 1) {
  const ContextScope scope(context_for(buffer));
  std::vector<int> values(count, fallback);
  if (buffer.size())
    api::cuMemRangeGetAttribute(values.data(), count * sizeof(int), which, buffer.handle(), buffer.size());
  return values;
}

/// Discarding loses the bytes, so it counts as a write.
template <class Work>
void submit_to(const Stream& stream, std::span<const Buffer> buffers, bool discards, Work work) {
  std::vector<Operand> operands;
  for (const Buffer& buffer : buffers) {
    if (buffer.size() > 0)
      check_write(operands.emplace_back(Operand{.buffer = &buffer.share(), .is_written = discards}));
  }
  if (operands.empty()) return void(stream.share());
  submit(stream, operands, [&](CUstream queue, Submission& /*submission*/) { work(queue); });
}

/// The driver's form of a batch, without the empty buffers.
struct Batch {
  Batch(const char* name, std::span<const Buffer> buffers, std::optional<std::span<const Location>> places) {
    if (buffers.empty()) throw ValueError(concat(name, ": the batch is empty"));
    if (places && places->size() != 1 && places->size() != buffers.size()) {
      throw ValueError(
          concat(name, ": locations has length ", places->size(), ", but there are ", buffers.size(), " buffers"));
    }
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      if (managed(buffers[i]).size() == 0) continue;
      if (places && (places->size() > 1 || locations.empty())) {
        starts.push_back(pointers.size());
        locations.push_back(to_driver((*places)[places->size() > 1 ? i : 0]));
      }
      pointers.push_back(buffers[i].handle());
      sizes.push_back(buffers[i].size());
    }
  }

  template <class Function>
  void queue(const Function& call, CUstream stream) {
    call(pointers.data(), sizes.data(), sizes.size(), locations.data(), starts.data(), starts.size(), 0, stream);
  }

  std::vector<CUdeviceptr> pointers;
  std::vector<std::size_t> sizes, starts;
  std::vector<CUmemLocation> locations;
};

std::optional<Location> location_of(const ManagedBuffer& buffer, CUmem_range_attribute type, CUmem_range_attribute id) {
  switch (range_attribute(buffer, type, 0)[0]) {
    case Location::device: return Device(range_attribute(buffer, id, 0)[0]);
    case Location::host: return Host{};
    case Location::host_numa: return Host{range_attribute(buffer, id, 0)[0]};
    default: return std::nullopt;
  }
}

}  // namespace

bool ManagedBuffer::read_mostly() const {
  return range_attribute(*this, CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, 0)[0] != 0;
}

void ManagedBuffer::set_read_mostly(bool value) const {
  advise(*this, value ? CU_MEM_ADVISE_SET_READ_MOSTLY : CU_MEM_ADVISE_UNSET_READ_MOSTLY);
}

std::optional<Location> ManagedBuffer::preferred_location() const {
  return location_of(*this, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE,
                     CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID);
}

std::optional<Location> ManagedBuffer::last_prefetch_location() const {
  return location_of(*this, CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE,
                     CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID);
}

void ManagedBuffer::set_preferred_location(const std::optional<Location>& location) const {
  advise(*this, location ? CU_MEM_ADVISE_SET_PREFERRED_LOCATION : CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION,
         location.value_or(Host{}));
}

std::vector<Location> ManagedBuffer::accessed_by() const {
  std::vector<Location> locations;
  for (const int id :
       range_attribute(*this, CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, CU_DEVICE_INVALID, Device::count() + 1)) {
    if (id != CU_DEVICE_INVALID) locations.push_back(id == CU_DEVICE_CPU ? Location(Host{}) : Location(Device(id)));
  }
  return locations;
}

void ManagedBuffer::set_accessed_by(const std::vector<Location>& locations) const {
  for (const Location& location : locations) {
    if (location.type != Location::device && location.type != Location::host) {
      throw ValueError(concat("accessed_by does not support ", location, ": it takes a GPU, or the host as a whole"));
    }
  }
  const std::vector<Location> before = accessed_by();
  for (const Location& location : before) {
    if (!std::ranges::count(locations, location)) advise(*this, CU_MEM_ADVISE_UNSET_ACCESSED_BY, location);
  }
  for (const Location& location : locations) {
    if (!std::ranges::count(before, location)) advise(*this, CU_MEM_ADVISE_SET_ACCESSED_BY, location);
  }
}

void ManagedBuffer::prefetch(const Location& location, const Stream& stream) const {
  const Buffer held = managed(*this);
  submit_to(stream, {&held, 1}, false, [&](CUstream queue) {
    api::cuMemPrefetchAsync(held.handle(), held.size(), to_driver(location), 0, queue);
  });
}

void ManagedBuffer::discard(const Stream& stream) const {
  discard_batch(stream, {static_cast<const Buffer*>(this), 1});
}

void ManagedBuffer::discard_prefetch(const Location& location, const Stream& stream) const {
  discard_prefetch_batch(stream, {static_cast<const Buffer*>(this), 1}, {&location, 1});
}

void prefetch_batch(const Stream& stream, std::span<const Buffer> buffers, std::span<const Location> locations) {
  Batch batch("prefetch_batch", buffers, locations);
  submit_to(stream, buffers, false, [&](CUstream queue) {
    // The batched call is from CUDA 13, and takes no legacy stream.
    if (api::cuMemPrefetchBatchAsync.available() && !is_legacy(queue)) {
      return batch.queue(api::cuMemPrefetchBatchAsync, queue);
    }
    for (std::size_t i = 0; i < batch.sizes.size(); ++i) {
      const CUmemLocation location = batch.locations[std::min(i, batch.locations.size() - 1)];
      api::cuMemPrefetchAsync(batch.pointers[i], batch.sizes[i], location, 0, queue);
    }
  });
}

void discard_batch(const Stream& stream, std::span<const Buffer> buffers) {
  Batch batch("discard_batch", buffers, std::nullopt);
  submit_to(stream, buffers, true, [&](CUstream queue) {
    api::cuMemDiscardBatchAsync(batch.pointers.data(), batch.sizes.data(), batch.sizes.size(), 0, queue);
  });
}

void discard_prefetch_batch(const Stream& stream, std::span<const Buffer> buffers,
                            std::span<const Location> locations) {
  Batch batch("discard_prefetch_batch", buffers, locations);
  submit_to(stream, buffers, true, [&](CUstream queue) { batch.queue(api::cuMemDiscardAndPrefetchBatchAsync, queue); });
}

}  // namespace cupola
