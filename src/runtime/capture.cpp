#include "cupola/runtime/capture.hpp"

#include <map>
#include <mutex>

#include "api/driver.hpp"
#include "runtime/body_captures.hpp"
#include "runtime/loan.hpp"

namespace cupola {
namespace {

std::mutex bodies_mutex;

int& bodies_in(CUcontext context) {
  static auto& counts = *new std::map<CUcontext, int>;
  return counts[context];
}

}  // namespace

void count_body_capture(CUcontext context, int change) {
  const std::lock_guard lock(bodies_mutex);
  bodies_in(context) += change;
}

void refuse_during_body_capture(CUcontext context) {
  if (!capture::any()) return;
  const std::lock_guard lock(bodies_mutex);
  if (bodies_in(context) == 0) return;
  api::cuCtxSynchronize.fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                             "a GPU cannot be waited for while the body of a graph's conditional is being captured");
}

}  // namespace cupola

namespace cupola::capture {
namespace {

std::atomic<void (*)(CUstream, std::span<Use>)> installed;
std::atomic<void (*)(CUstream, std::span<const Loan>)> installed_for_loans;
thread_local const Stream* current = nullptr;

}  // namespace

constinit std::atomic<int> open_count{0};

void keep(CUstream stream, std::span<Use> uses) {
  if (const auto keeper = installed.load(std::memory_order_acquire)) keeper(stream, uses);
}

void set_keeper(void (*keeper)(CUstream, std::span<Use>)) noexcept { installed = keeper; }

void keep_loans(CUstream stream, std::span<const Loan> loans) {
  if (const auto keeper = installed_for_loans.load(std::memory_order_acquire)) keeper(stream, loans);
}

void set_loan_keeper(void (*keeper)(CUstream, std::span<const Loan>)) noexcept { installed_for_loans = keeper; }

const Stream* current_stream() noexcept { return current && !current->is_closed() ? current : nullptr; }

void set_current_stream(const Stream* stream) noexcept { current = stream; }

}  // namespace cupola::capture
