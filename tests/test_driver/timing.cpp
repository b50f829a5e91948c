// When queued work runs.

#include <atomic>
#include <utility>

#include "driver/runtime/event.hpp"
#include "test_driver/control.hpp"
#include "test_driver/layer.hpp"

namespace cupola::emulator::driver {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kPollsToFinish = 100;

std::atomic<bool> live = setting("FAKE_CUDA_LIVE", 0) != 0;
bool busy = false;
/// Whether a thread of the layer's will finish the work, and when.
bool stalled = false;
Clock::time_point stalled_until;
int polls = 0;

/// Unless the driver is live, each record takes one millisecond.
auto& record_times = *new std::map<CUevent, int>;

void pause() {
  const Unlocked unlocked;
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void resume() {
  busy = false;
  end_call();
  dispatch();
}

void end_stall() {
  while (Clock::now() < stalled_until) pause();
  resume();
  stalled = false;
}

/// Asking again and again is a way of waiting, so it ends what fake_set_busy began.
void require_idle() {
  if (busy && !stalled && ++polls == kPollsToFinish) resume();
  require(!busy, CUDA_ERROR_NOT_READY);
}

const bool resets = on_reset([] {
  stalled_until = {};
  begin_wait();
});

}  // namespace

bool is_live() { return live; }

bool is_busy() { return busy; }

void end_call() {
  if (!live) run_ready_work();
}

void begin_wait() {
  while (stalled) pause();
  resume();
}

WRAP(cuStreamQuery, 2000, CUstream stream) {
  refuse_if_capturing(stream_of(stream));
  require_idle();
  next(stream);
}

WRAP(cuEventQuery, 2000, CUevent event) {
  if (get<Event>(event).recorded) require_idle();
  next(event);
}

/// Stored pickles hold handles of this form, from a process that is long gone. Such an event is always done.
WRAP(cuIpcOpenEventHandle, 4010, CUevent* out, CUipcEventHandle handle) {
  if (!std::string_view(handle.reserved, sizeof handle.reserved).starts_with("event ")) return next(out, handle);
  const auto event = std::make_shared<Event>();
  event->context = current_context();
  event->flags = CU_EVENT_DISABLE_TIMING;
  *out = add<CUevent>("event", event);
}

void note_record(CUevent event) {
  static int clock = 0;
  record_times[event] = ++clock;
}

void forget_records(CUevent event) { record_times.erase(event); }

WRAP(cuEventElapsedTime, 2000, float* milliseconds, CUevent from, CUevent to) {
  next(milliseconds, from, to);
  require(!busy, CUDA_ERROR_NOT_READY);
  if (!live) *milliseconds = static_cast<float>(record_times[to] - record_times[from]);
}

extern "C" {

void fake_set_live(int on) {
  const Locked locked;
  begin_wait();
  wait_for_all_contexts();
  live = on != 0;
}

void fake_set_busy(int on) {
  const Locked locked;
  if (!on) begin_wait();
  busy = on != 0;
  polls = 0;
}

void fake_stall(int milliseconds) {
  const Locked locked;
  while (stalled && !busy) pause();
  stalled_until = Clock::now() + std::chrono::milliseconds(milliseconds);
  if (milliseconds == 0 || std::exchange(stalled, true)) return;
  busy = true;
  start_thread("cupola-stall", end_stall);
}

void fake_delay_stream(void* stream, int milliseconds) {
  const Locked locked;
  // Not `is_ready`, which would order the stream after all that finishes meanwhile.
  const auto sleep = [=](const Order&) -> Outcome {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    return std::nullopt;
  };
  enqueue(stream_of(static_cast<CUstream>(stream)), {.work = sleep});
  dispatch();
}
}

}  // namespace cupola::emulator::driver
