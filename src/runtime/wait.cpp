#include "runtime/wait.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "api/driver.hpp"
#include "cupola/support/host.hpp"
#include "runtime/event_state.hpp"
#include "support/interrupt.hpp"

namespace cupola {
namespace api {
CUPOLA_DRIVER_FUNCTION(cuCtxGetFlags, 7000);
CUPOLA_DRIVER_FUNCTION(cuCtxRecordEvent, 12050);
}  // namespace api

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// The pause between two polls is this part of the time waited so far, which is also all that polling adds to it.
constexpr int kPauseDivisor = 128;
/// The system cannot sleep for less.
constexpr Clock::duration kShortestSleep = 50us;
constexpr Clock::duration kLongestSleep = 500us;
constexpr Clock::duration kBetweenInterruptChecks = 20ms;
/// A stream that other threads keep feeding is never idle, so past this an event marks the work to wait for.
constexpr Clock::duration kLongestStreamPoll = 100us;

/// Whether the program has asked that waiting leave the processor to others.
bool context_sleeps() {
  unsigned flags = 0;
  api::cuCtxGetFlags.unchecked(&flags);
  return (flags & (CU_CTX_SCHED_BLOCKING_SYNC | CU_CTX_SCHED_YIELD)) != 0;
}

/// Returns once the event is done or has failed.
void poll(const EventState& event) {
  const auto is_running = [&] { return api::cuEventQuery.unchecked(event.handle) == CUDA_ERROR_NOT_READY; };
  if (!is_running()) return;
  const bool sleeps = event.options.blocking_sync || context_sleeps();
  const Clock::time_point start = Clock::now();
  Clock::time_point checked = start;
  do {
    const Clock::time_point now = Clock::now();
    if (now - checked > kBetweenInterruptChecks) {
      check_interrupt();
      checked = now;
    }
    const Clock::duration pause = (now - start) / kPauseDivisor;
    if (sleeps || pause >= kShortestSleep) {
      std::this_thread::sleep_for(std::clamp(pause, kShortestSleep, kLongestSleep));
    } else {
      while (Clock::now() < now + pause) continue;
    }
  } while (is_running());
}

}  // namespace

void wait_for_event(const EventState& event) {
  if (hears_interrupts()) poll(event);
  api::cuEventSynchronize(event.handle);
}

void wait_for_stream(const StreamRef& stream) {
  if (!hears_interrupts()) return api::cuStreamSynchronize(stream.handle);
  CUresult status = api::cuStreamQuery.unchecked(stream.handle);
  if (status == CUDA_ERROR_NOT_READY && !context_sleeps()) {
    const Clock::time_point end = Clock::now() + kLongestStreamPoll;
    while (status == CUDA_ERROR_NOT_READY && Clock::now() < end) status = api::cuStreamQuery.unchecked(stream.handle);
  }
  // The driver's own wait also prints what kernels have printed, and trims memory pools.
  if (status == CUDA_SUCCESS) return api::cuStreamSynchronize(stream.handle);
  if (status != CUDA_ERROR_NOT_READY) api::cuStreamSynchronize.fail(status);
  const Event marker(Context::borrow(stream.context));
  api::cuEventRecord(marker.handle(), stream.handle);
  wait_for_event(*marker.share());
}

void wait_ahead_if_interruptible(const StreamRef& stream) {
  if (hears_interrupts() && api::cuStreamQuery.unchecked(stream.handle) == CUDA_ERROR_NOT_READY)
    wait_for_stream(stream);
}

void wait_for_context(const Context& context) {
  if (hears_interrupts() && api::cuCtxRecordEvent.available()) {
    const Event marker(context);
    const CUresult status = api::cuCtxRecordEvent.unchecked(context.handle(), marker.handle());
    if (status == CUDA_SUCCESS) poll(*marker.share());
    // This refusal has spoiled the capture, after which the driver's own wait would give another status.
    if (status == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) api::cuCtxSynchronize.fail(status);
  }
  api::cuCtxSynchronize();
}

std::optional<Event> record_context(const Context& context) {
  if (!api::cuCtxRecordEvent.available()) {
    api::cuCtxSynchronize();
    return std::nullopt;
  }
  Event event(context);
  api::cuCtxRecordEvent(context.handle(), event.handle());
  return event;
}

}  // namespace cupola
