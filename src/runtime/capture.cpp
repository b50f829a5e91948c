#include "cupola/runtime/capture.hpp"

namespace cupola::capture {
namespace {

std::atomic<void (*)(CUstream, std::span<Use>)> installed;
thread_local const Stream* current = nullptr;

}  // namespace

constinit std::atomic<int> open_count{0};

void keep(CUstream stream, std::span<Use> uses) {
  if (const auto keeper = installed.load(std::memory_order_acquire)) keeper(stream, uses);
}

void set_keeper(void (*keeper)(CUstream, std::span<Use>)) noexcept { installed = keeper; }

const Stream* current_stream() noexcept { return current && !current->is_closed() ? current : nullptr; }

void set_current_stream(const Stream* stream) noexcept { current = stream; }

}  // namespace cupola::capture
