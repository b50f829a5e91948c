#pragma once

#include <array>
#include <cstddef>

#include "cupola/runtime/event.hpp"

namespace cupola {

/// Names an event to another process. It is plain bytes. The event must outlive its imports.
struct IPCEventDescriptor {
  std::array<std::byte, 64> reserved{};
  bool blocking_sync = false;

  friend bool operator==(const IPCEventDescriptor&, const IPCEventDescriptor&) = default;
};

/// Describes an event made with `ipc_enabled`, or one imported.
IPCEventDescriptor ipc_descriptor(const Event& event);
/// Another process's event, to wait for in `context`.
Event import_event(const IPCEventDescriptor& descriptor, const Context& context);
/// Whether it came from `import_event`. Its `context()` is then the importer's, and the exporter's GPU is not known.
bool is_imported(const Event& event);

}  // namespace cupola
