#include "cupola/nvml/events.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "cupola/support/text.hpp"
#include "nvml/calls.hpp"

namespace cupola::system {

struct EventSetState {
  EventSetState() = default;
  EventSetState(const EventSetState&) = delete;
  EventSetState& operator=(const EventSetState&) = delete;
  ~EventSetState() {
    if (getpid() != process) return;
    const Blocking blocking;
    if (of_device) api::nvmlEventSetFree.release(of_device);
    nvmlSystemEventSetFreeRequest_t request{nvmlSystemEventSetFreeRequest_v1, of_system};
    if (of_system) api::nvmlSystemEventSetFree.release(&request);
  }

  nvmlEventSet_t of_device = nullptr;
  nvmlSystemEventSet_t of_system = nullptr;
  pid_t process = getpid();
};

namespace {

using std::chrono::milliseconds;

constexpr std::uint64_t kKnownEvents = 0xff9f;

template <class Type>
std::uint64_t to_mask(const std::vector<Type>& types) {
  std::uint64_t mask = 0;
  for (const Type type : types) mask |= static_cast<std::uint64_t>(type);
  return mask;
}

/// Waits in short slices, so that Ctrl-C is heard. NVML also ends a slice early, and calls it a timeout, on any signal.
template <class Function, class Wait>
bool await(const Function& function, milliseconds timeout, Wait wait_for) {
  const auto start = std::chrono::steady_clock::now();
  for (milliseconds left = std::max(timeout, milliseconds(0));;) {
    const nvmlReturn_t status = wait_for(static_cast<unsigned>(std::min(left, milliseconds(100)).count()));
    if (status == NVML_SUCCESS) return true;
    if (status != NVML_ERROR_TIMEOUT) function.fail(status);
    check_interrupt();
    left = timeout - std::chrono::floor<milliseconds>(std::chrono::steady_clock::now() - start);
    if (left.count() <= 0) return false;
  }
}

std::shared_ptr<EventSetState> record(const Device& device, std::uint64_t types) {
  auto state = std::make_shared<EventSetState>();
  call(api::nvmlEventSetCreate, &state->of_device);
  call(api::nvmlDeviceRegisterEvents, device.handle(), types, state->of_device);
  return state;
}

std::shared_ptr<EventSetState> record_system(std::uint64_t types) {
  auto state = std::make_shared<EventSetState>();
  const nvmlSystemEventSetCreateRequest_t create{nvmlSystemEventSetCreateRequest_v1};
  state->of_system = fill(create, api::nvmlSystemEventSetCreate).set;
  nvmlSystemRegisterEventRequest_t request{nvmlSystemRegisterEventRequest_v1, types, state->of_system};
  if (const nvmlReturn_t status = attempt(api::nvmlSystemRegisterEvents, &request)) {
    // Seen with driver 580, even after the first set was freed.
    api::nvmlSystemRegisterEvents.fail(
        status,
        status == NVML_ERROR_UNKNOWN ? "this driver may let a process register for system events only once" : "");
  }
  return state;
}

}  // namespace

std::vector<EventType> Device::supported_event_types() const {
  return to_flags<EventType>(read<unsigned long long>(api::nvmlDeviceGetSupportedEventTypes, handle_), kKnownEvents);
}

DeviceEvents::DeviceEvents(const Device& device, const std::vector<EventType>& types)
    : DeviceEvents(record(device, to_mask(types))) {}

DeviceEvents::DeviceEvents(const std::shared_ptr<EventSetState>& state) noexcept : Handle(state, state->of_device) {}

std::optional<DeviceEvent> DeviceEvents::wait(milliseconds timeout) const {
  const auto state = share();
  nvmlEventData_t event{};
  const auto wait_for = [&](unsigned time) {
    return attempt(api::nvmlEventSetWait_v2, state->of_device, &event, time);
  };
  if (!await(api::nvmlEventSetWait_v2, timeout, wait_for)) return std::nullopt;
  return DeviceEvent{Device::borrow(event.device), static_cast<EventType>(event.eventType), event.eventData,
                     event.gpuInstanceId, event.computeInstanceId};
}

Device SystemEvent::device() const {
  std::array<char, 32> id{};
  std::snprintf(id.data(), id.size(), "%08X:%02X:%02X.0", gpu_id >> 16, gpu_id >> 8 & 0xff, gpu_id & 0xff);
  return Device::from_pci_bus_id(id.data());
}

SystemEvents::SystemEvents(const std::vector<SystemEventType>& types) : SystemEvents(record_system(to_mask(types))) {}

SystemEvents::SystemEvents(const std::shared_ptr<EventSetState>& state) noexcept : Handle(state, state->of_system) {}

std::vector<SystemEvent> SystemEvents::wait(milliseconds timeout, unsigned limit) const {
  if (limit < 1 || limit > 65536) throw ValueError(concat("wait for 1 to 65536 events at a time, not ", limit));
  const auto state = share();
  std::vector<nvmlSystemEventData_v1_t> data(limit);
  nvmlSystemEventSetWaitRequest_t request{nvmlSystemEventSetWaitRequest_v1, 0, state->of_system, data.data(), limit};
  const auto wait_for = [&](unsigned time) {
    request.timeoutms = time;
    const nvmlReturn_t status = attempt(api::nvmlSystemEventSetWait, &request);
    return !status && !request.numEvent ? NVML_ERROR_TIMEOUT : status;
  };
  if (!await(api::nvmlSystemEventSetWait, timeout, wait_for)) return {};
  std::vector<SystemEvent> events(std::min(request.numEvent, limit));
  std::transform(data.begin(), data.begin() + std::ssize(events), events.begin(), [](const auto& event) {
    return SystemEvent{static_cast<SystemEventType>(event.eventType), event.gpuId};
  });
  return events;
}

}  // namespace cupola::system
