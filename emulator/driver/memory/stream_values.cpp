// Streams that wait for a number in memory, and write one.

#include <atomic>

#include "driver/memory/allocations.hpp"
#include "driver/runtime/stream.hpp"

namespace cupola::emulator::driver {
namespace {

/// A number that the host and kernels may be using at the same time.
template <class T>
class Word {
 public:
  explicit Word(Address address) : address_(address) {
    require(allocation_holding(address) && address % sizeof(T) == 0);
  }

  /// Empty once the memory has been freed.
  std::optional<T> load() const {
    T value = 0;
    if (is_on_host()) return atomic().load();
    if (!find_allocation(address_)) return std::nullopt;
    (void)copy(address_of(&value), address_, sizeof value);
    return value;
  }

  Outcome store(T value) const {
    if (!is_on_host()) return copy(address_, address_of(&value), sizeof value);
    atomic().store(value);
    return std::nullopt;
  }

 private:
  bool is_on_host() const { return find_allocation(address_) && !is_device_address(address_); }
  std::atomic_ref<T> atomic() const { return std::atomic_ref(*reinterpret_cast<T*>(address_)); }

  Address address_;
};

template <class T>
bool satisfies(T found, T value, unsigned condition) {
  switch (condition) {
    case CU_STREAM_WAIT_VALUE_GEQ: return static_cast<std::make_signed_t<T>>(found - value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ: return found == value;
    case CU_STREAM_WAIT_VALUE_AND: return (found & value) != 0;
    default: return static_cast<T>(~(found | value)) != 0;
  }
}

Stream& uncaptured(CUstream handle) {
  Stream& stream = stream_of(handle);
  if (stream.position.capture) unsupported("capturing a wait for a value, or a write of one");
  return stream;
}

template <class T>
void wait_for_value(CUstream stream, Address address, T value, unsigned flags) {
  const unsigned condition = flags & ~CU_STREAM_WAIT_VALUE_FLUSH;
  require(condition <= CU_STREAM_WAIT_VALUE_NOR);
  const auto is_ready = [word = Word<T>(address), address, value, condition] {
    const std::optional<T> found = word.load();
    if (!found) raise_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "a stream waits for a value at " + describe_address(address));
    return !found || satisfies(*found, value, condition);
  };
  enqueue(uncaptured(stream), {.is_ready = is_ready});
}

template <class T>
void write_value(CUstream stream, Address address, T value) {
  const auto work = [word = Word<T>(address), value](const Order&) { return word.store(value); };
  enqueue(uncaptured(stream), {.work = work, .tells_host = true});
}

}  // namespace

DRIVER_FUNCTION(cuStreamWaitValue32, 11070, CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
  wait_for_value(stream, address, value, flags);
}
DRIVER_ALIAS(cuStreamWaitValue32, 8000, 11070)

DRIVER_FUNCTION(cuStreamWaitValue64, 11070, CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
  wait_for_value(stream, address, value, flags);
}
DRIVER_ALIAS(cuStreamWaitValue64, 9000, 11070)

DRIVER_FUNCTION(cuStreamWriteValue32, 11070, CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned) {
  write_value(stream, address, value);
}
DRIVER_ALIAS(cuStreamWriteValue32, 8000, 11070)

DRIVER_FUNCTION(cuStreamWriteValue64, 11070, CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned) {
  write_value(stream, address, value);
}
DRIVER_ALIAS(cuStreamWriteValue64, 9000, 11070)

DRIVER_FUNCTION(cuStreamBatchMemOp, 11070, CUstream stream, unsigned count, CUstreamBatchMemOpParams* all, unsigned) {
  for (const CUstreamBatchMemOpParams& each : std::span(&deref(all), count)) {
    const auto& wait = each.waitValue;
    const auto& write = each.writeValue;
    switch (each.operation) {
      case CU_STREAM_MEM_OP_WAIT_VALUE_32: wait_for_value(stream, wait.address, wait.value, wait.flags); break;
      case CU_STREAM_MEM_OP_WAIT_VALUE_64: wait_for_value(stream, wait.address, wait.value64, wait.flags); break;
      case CU_STREAM_MEM_OP_WRITE_VALUE_32: write_value(stream, write.address, write.value); break;
      case CU_STREAM_MEM_OP_WRITE_VALUE_64: write_value(stream, write.address, write.value64); break;
      case CU_STREAM_MEM_OP_BARRIER: break;
      default: unsupported("the stream memory operation " + std::to_string(each.operation));
    }
  }
}

}  // namespace cupola::emulator::driver
