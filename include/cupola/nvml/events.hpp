#pragma once

#include <chrono>

#include "cupola/support/handle.hpp"
#include "cupola/system/device.hpp"

namespace cupola::system {

struct EventSetState;

/// Something that happened to a GPU.
struct DeviceEvent {
  Device device;
  EventType type;
  /// For xid_critical_error, the Xid and the MIG instance that it arose in.
  std::uint64_t data;
  unsigned gpu_instance_id, compute_instance_id;
};

/// Records a GPU's events from now on.
class DeviceEvents : public Handle<DeviceEvents, EventSetState> {
 public:
  static constexpr const char* kName = "DeviceEvents";

  /// Starts recording `types`, which must be among the GPU's `supported_event_types`.
  DeviceEvents(const Device& device, const std::vector<EventType>& types);

  /// The oldest event, or nothing if none comes in time.
  std::optional<DeviceEvent> wait(std::chrono::milliseconds timeout) const;

 private:
  explicit DeviceEvents(const std::shared_ptr<EventSetState>& state) noexcept;
};

/// A GPU left or joined the driver.
struct SystemEvent {
  /// Throws for a GPU that is not bound now.
  Device device() const;

  SystemEventType type;
  /// Its PCI domain, bus and device, in 16, 8 and 8 bits.
  unsigned gpu_id;
};

/// Records the system's events from now on. It needs a driver for CUDA 12.9.
class SystemEvents : public Handle<SystemEvents, EventSetState> {
 public:
  static constexpr const char* kName = "SystemEvents";

  /// Starts recording `types`, for every GPU.
  explicit SystemEvents(const std::vector<SystemEventType>& types);

  /// The oldest events, up to `limit` (1 to 65536), or none if none comes in time.
  std::vector<SystemEvent> wait(std::chrono::milliseconds timeout, unsigned limit = 1) const;

 private:
  explicit SystemEvents(const std::shared_ptr<EventSetState>& state) noexcept;
};

}  // namespace cupola::system
