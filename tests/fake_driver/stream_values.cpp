// Streams that wait for a number in memory, and write one. The wait holds its caller, as a full queue would.

#include <atomic>
#include <thread>

#include "fake_driver/memory.hpp"

namespace fake {
namespace {

std::atomic_ref<cuuint32_t> word_at(CUstream stream, CUdeviceptr address) {
  stream_of(stream);
  require(find_allocation(address) && address % sizeof(cuuint32_t) == 0);
  return std::atomic_ref(*reinterpret_cast<cuuint32_t*>(address));
}

/// During a stall the caller goes on, and its copies, which are done at once, move the wrong bytes.
void in_order(std::function<void()> step) {
  if (!is_stalled()) finish_work();
  submit(std::move(step));
}

}  // namespace

FAKE(cuStreamWaitValue32, 11070, CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
  require(flags == CU_STREAM_WAIT_VALUE_GEQ, CUDA_ERROR_NOT_SUPPORTED);
  const auto word = word_at(stream, address);
  in_order([word, value] {
    const Unlocked unlocked;
    while (word.load() < value) std::this_thread::sleep_for(std::chrono::microseconds(100));
  });
}

FAKE(cuStreamWriteValue32, 11070, CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned /*flags*/) {
  const auto word = word_at(stream, address);
  in_order([word, value] {
    const Unlocked unlocked;
    word.store(value);
  });
}

}  // namespace fake
