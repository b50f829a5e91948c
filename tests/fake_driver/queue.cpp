// Work that is still in flight. One queue serves every stream.

#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "fake_driver/control.hpp"
#include "fake_driver/fake.hpp"

namespace fake {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kPollsToFinish = 100;

auto& in_flight = *new std::vector<std::function<void()>>;
bool busy = false;
/// Whether the driver's own thread will finish the work, and when.
bool stalled = false;
Clock::time_point stalled_until;
bool draining = false;
int polls = 0;
const bool resets = on_reset([] {
  stalled_until = {};
  finish_work();
});

void pause() {
  const Unlocked unlocked;
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void drain() {
  while (draining) pause();
  draining = true;
  const std::shared_ptr<void> at_end(nullptr, [](void* /*unused*/) { busy = draining = false; });
  for (const auto& work : std::exchange(in_flight, {})) {
    if (!has_faulted()) work();
  }
}

void end_stall() {
  const Locked locked;
  while (Clock::now() < stalled_until) pause();
  try {
    drain();
  } catch (CUresult) {
    busy = false;  // The driver has faulted, or shut down.
  }
  stalled = false;
}

}  // namespace

bool is_busy() { return busy; }

bool is_stalled() { return stalled; }

bool poll_busy() {
  if (busy && !stalled && !draining && ++polls == kPollsToFinish) drain();
  return busy;
}

void submit(std::function<void()> work) {
  while (draining) pause();
  busy ? in_flight.push_back(std::move(work)) : work();
}

void wait_for_stall() {
  while (stalled) pause();
}

void finish_work() {
  wait_for_stall();
  require_no_fault();
  drain();
}

}  // namespace fake

void fake_set_busy(int busy) {
  const fake::Locked locked;
  if (!busy) fake::finish_work();
  fake::busy = busy != 0;
  fake::polls = 0;
}

void fake_stall(int milliseconds) {
  const fake::Locked locked;
  while (fake::draining) fake::pause();
  fake::stalled_until = fake::Clock::now() + std::chrono::milliseconds(milliseconds);
  if (milliseconds == 0 || std::exchange(fake::stalled, true)) return;
  fake::busy = true;
  std::thread(fake::end_stall).detach();
}
